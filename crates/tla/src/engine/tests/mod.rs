//! Both engines on toy specs, with the real TLC.

use std::path::{Path, PathBuf};

use base::error::Result;
use base::stop::Stop;
use tempfile::TempDir;

use super::interface::{Call, Engine};
use super::tlc::toolchain::Toolchain;
use super::{EngineKind, open};
use crate::syntax::sources::ModelSource;

mod agreement;
mod community;
mod errors;
mod generator;
mod questions;
mod values;
mod walks;

const BOTH: [EngineKind; 2] = [EngineKind::Embedded, EngineKind::Tlc];

fn toolchain() -> Toolchain {
    assert!(std::env::var_os("TLA2TOOLS_JAR").is_some(), "TLA2TOOLS_JAR is not set: run the tests with scripts/test");
    Toolchain::find().unwrap()
}

fn source(spec: &Path, cfg: &Path, libraries: &[PathBuf], engine: EngineKind) -> ModelSource {
    if engine != EngineKind::Embedded {
        toolchain();
    }
    ModelSource {
        spec: spec.to_owned(),
        cfg: cfg.to_owned(),
        libraries: libraries.to_vec(),
        engine,
        stop: Stop::default(),
    }
}

/// `Toy.tla` and `Toy.cfg`, in a folder whose name has a space and an accent.
struct Toy {
    folder: TempDir,
    libraries: Vec<PathBuf>,
}

impl Toy {
    /// The body starts on line 2.
    fn new(body: &str, cfg: &str) -> Self {
        let toy = Self { folder: TempDir::with_prefix("modèle d'essai ").unwrap(), libraries: Vec::new() };
        toy.module("Toy", body);
        toy.write("Toy.cfg", cfg);
        toy
    }

    fn module(&self, path: &str, body: &str) {
        let name = path.rsplit('/').next().unwrap();
        self.write(&format!("{path}.tla"), &format!("---- MODULE {name} ----\n{body}\n====\n"));
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), text).unwrap();
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn source(&self, engine: EngineKind) -> ModelSource {
        source(&self.path("Toy.tla"), &self.path("Toy.cfg"), &self.libraries, engine)
    }

    fn open(&self, engine: EngineKind) -> Result<Box<dyn Engine>> {
        open(&self.source(engine))
    }
}

fn call(operator: &str, args: impl IntoIterator<Item = crate::Value>) -> Call {
    Call { operator: operator.into(), args: args.into_iter().collect() }
}
