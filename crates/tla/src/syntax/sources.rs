//! The files of a model. Both engines load clean copies from a temporary folder, so that line
//! ends, byte-order marks and paths make no difference, and nothing is written beside the spec.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use base::error::{Error, Result};
use base::stop::Stop;
use base::temp_folder::TempFolder;
use base::text::clip;
use itertools::Itertools;

use super::ast::Span;
use super::cfg::without_ignored_sections;
use super::community;
use super::source_file::SourceFile;
use crate::engine::EngineKind;

pub const TRY_TLC: &str = "if TLC accepts the spec, use `--engine tlc`";

#[derive(Clone)]
pub struct Sources {
    /// The spec, then the modules that it needs and that are built in or files of the user's.
    pub modules: Vec<SourceFile>,
    pub cfg: SourceFile,
    pub libraries: Vec<PathBuf>,
}

impl Sources {
    pub fn read(source: &ModelSource) -> Result<Self> {
        let read = |path: &Path| Ok::<_, Error>(SourceFile::module(path, &base::text::read(path)?));
        let spec = read(&source.spec)?;
        if spec.name.is_empty() {
            return Err(spec.error_at(0, "this is not a TLA+ module").fix("begin it with `---- MODULE Name ----`"));
        }
        let cfg = SourceFile::cfg(&source.cfg, &base::text::read(&source.cfg)?, &spec.name);
        let absolute = |library: &PathBuf| {
            library.canonicalize().map_err(|cause| {
                Error::input(format!("cannot read the library {}: {cause}", library.display()))
                    .fix("name a folder of modules, or a jar")
            })
        };
        let libraries: Vec<_> = source.libraries.iter().map(absolute).collect::<Result<_>>()?;
        let folders: Vec<_> = source.spec.parent().into_iter().chain(libraries.iter().map(PathBuf::as_path)).collect();

        let mut modules = vec![spec];
        let mut done = 0;
        while let Some(module) = modules.get(done) {
            let imports: Vec<_> = module.imports().into_iter().map(str::to_owned).collect();
            for name in imports {
                if modules.iter().any(|module| module.name == name) {
                    continue;
                }
                let found = folders.iter().map(|folder| folder.join(format!("{name}.tla"))).find(|path| path.is_file());
                if let Some(built_in) = community::module(&name, found.as_deref(), &libraries) {
                    modules.push(built_in);
                } else if let Some(path) = found {
                    modules.push(read(&path)?.named(name));
                }
            }
            done += 1;
        }
        Ok(Self { modules, cfg, libraries })
    }

    pub fn spec(&self) -> &SourceFile {
        &self.modules[0]
    }

    pub fn module(&self, name: &str) -> Option<&SourceFile> {
        self.modules.iter().find(|module| module.name == name)
    }

    pub fn paths(&self) -> Vec<PathBuf> {
        let files = [self.spec(), &self.cfg].into_iter().chain(&self.modules[1..]);
        files.filter(|file| !file.is_built_in).map(|file| file.path.clone()).collect()
    }

    pub fn record_fields(&self) -> BTreeSet<String> {
        self.modules.iter().flat_map(SourceFile::record_fields).map(str::to_owned).collect()
    }

    /// Writes what `text_of` makes of each file to a new folder.
    pub fn stage(&self, text_of: impl Fn(&SourceFile) -> String) -> Result<TempFolder> {
        let folder = TempFolder::new()?;
        let modules =
            self.modules.iter().filter(|it| !it.is_built_in || !community::has_compiled_java(&self.libraries));
        let modules = modules.map(|module| (format!("{}.tla", module.name), text_of(module)));
        for (name, text) in
            modules.chain([(format!("{}.cfg", self.cfg.name), text_of(&without_ignored_sections(&self.cfg)))])
        {
            let path = folder.path().join(name);
            std::fs::write(&path, text + "\n").map_err(Error::writing(&path))?;
        }
        Ok(folder)
    }

    pub fn error_in(&self, span: Span, message: impl Display) -> Error {
        self.modules[span.module].error_at(span.start, message).fix(format!("fix this line; {TRY_TLC}"))
    }

    /// As `file:line`.
    pub fn place(&self, span: Span) -> String {
        let module = &self.modules[span.module];
        format!("{}:{}", module.path.display(), module.line(span.start))
    }

    /// On one line.
    pub fn text(&self, span: Span) -> String {
        self.modules[span.module].text[span.start..span.end].split_whitespace().join(" ")
    }

    /// An error at the first place that names `name`, which is its declaration.
    pub fn error_at_name(&self, name: &str, message: impl Display) -> Error {
        let place = self.modules.iter().find_map(|module| Some((module, module.mention(name)?)));
        let (module, offset) = place.unwrap_or((self.spec(), 0));
        module.error_at(offset, message)
    }

    /// An error at the line of the cfg that holds a name which `message` holds too.
    pub fn cfg_error(&self, message: &str) -> Error {
        let quoted = message.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let names = quoted.filter(|word| word.len() < 4 || word.contains(char::is_lowercase));
        let offset = names.filter_map(|name| self.cfg.mention(name)).next();
        self.cfg.error_at(offset.unwrap_or(0), message).fix("make the cfg agree with the spec")
    }

    pub fn unassigned_constant(&self, name: &str) -> Error {
        self.error_at_name(name, format!("the constant `{name}` has no value"))
            .fix(format!("add `CONSTANT {name} = …` to {}", self.cfg.path.display()))
    }

    pub fn missing_module(&self, name: &str) -> Error {
        self.error_at_name(name, format!("cannot find the module `{name}`"))
            .fix(format!("put {name}.tla beside the spec, or name its folder or jar as a library"))
    }

    pub fn no_initial_predicate(&self) -> Error {
        self.cfg.error_at(0, "the cfg names no initial predicate").fix("add `SPECIFICATION Spec`, or `INIT` and `NEXT`")
    }

    pub fn initial_failure(&self, cause: &str) -> Error {
        let words = self.cfg.words();
        let name = words.skip_while(|word| !matches!(*word, "INIT" | "SPECIFICATION")).nth(1).unwrap_or_default();
        let place = self.modules.iter().find_map(|module| Some((module, module.definition(name)?.start_byte())));
        let (module, offset) = place.unwrap_or((self.spec(), 0));
        module
            .error_at(offset, format!("cannot list the initial states: {}", clip(cause, 1000)))
            .fix("the initial predicate must give every variable one of a few values")
    }
}

/// Where a model is, and what should evaluate it.
#[derive(Clone, Debug)]
pub struct ModelSource {
    pub spec: PathBuf,
    pub cfg: PathBuf,
    /// Further folders and jars that hold modules.
    pub libraries: Vec<PathBuf>,
    pub engine: EngineKind,
    /// An evaluation that drags on gives way to this.
    pub stop: Stop,
}
