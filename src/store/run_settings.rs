//! `settings.json`: how a campaign was run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base::text::shell_word;
use clap::ValueEnum;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::config::{Config, DetectSettings, Narrowing, SearchSettings};
use crate::findings::Finding;
use crate::run::Setup;
use crate::search::Settings;
use crate::secrets::mask_address;
use crate::trace::Severity;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunSettings {
    pub version: u32,
    pub tlafuzz: String,
    pub config: PathBuf,
    /// The command that replays a trace file, without the file.
    pub replay: String,
    pub corpus: Option<PathBuf>,
    #[serde(flatten)]
    pub settings: Settings,
    pub fuzz: SearchSettings,
    pub detect: DetectSettings,
    pub filters: Narrowing,
    /// The SHA-256 of the config and of each file of the model. The config itself may hold secrets.
    pub sources: BTreeMap<String, String>,
}

const CONFIG: &str = "the config";

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text.replace("\r\n", "\n")))
}

impl RunSettings {
    pub const VERSION: u32 = 1;

    pub fn new(setup: &Setup, settings: Settings, corpus: Option<PathBuf>) -> Self {
        let model_files = setup.model().into_iter().flat_map(|model| &model.outline.files);
        let model_files = model_files.filter_map(|path| {
            Some((path.file_name()?.to_string_lossy().into_owned(), digest(&base::text::read(path).ok()?)))
        });
        let word = |text: &str| shell_word(Path::new(text));
        let assignments: String =
            setup.shared.extra_env.iter().map(|(name, value)| format!("{name}={} ", word(value))).collect();
        let config = Some(&setup.config.file.path).filter(|path| path.exists() && !setup.is_comparing());
        let base_url = setup.shared.base_url.as_ref().filter(|_| !setup.is_comparing());
        let document = setup.config.target.openapi.as_ref().and_then(|source| source.literal());
        let document = if setup.config.is_document_replaced { document } else { None };
        let har_origin = setup.config.target.har_origin.as_ref().filter(|_| setup.config.is_har_origin_replaced);
        let is_model_left_out = (setup.catalog.generator().is_some()
            || setup.config.nodes.is_some() && setup.choice.is_unwanted)
            && (setup.config.model.spec.is_some()
                || setup.config.model.url.is_some()
                || setup.choice.is_unwanted && !setup.config.actions.is_empty());
        let flags = [
            config.map(|path| format!(" -c {}", shell_word(path))),
            document.map(|source| format!(" --openapi {}", word(&mask_address(source)))),
            har_origin.map(|origin| format!(" --har-origin {}", word(&mask_address(origin)))),
            setup.version_flags.clone(),
            base_url.map(|url| format!(" --base-url {}", word(&mask_address(url)))),
            Some(setup.config.header_flags.clone()),
            (is_model_left_out && !setup.is_comparing()).then(|| " --no-model".to_owned()),
            setup.choice.tlc_url.as_ref().map(|url| format!(" --tlc-url {}", word(&mask_address(url)))),
            setup
                .choice
                .engine
                .and_then(|engine| engine.to_possible_value())
                .map(|it| format!(" --engine {}", it.get_name())),
            setup
                .config
                .narrowing
                .allow_writes
                .iter()
                .map(|id| format!(" --allow-write {}", word(id)))
                .reduce(|a, b| a + &b),
        ];
        Self {
            version: Self::VERSION,
            tlafuzz: env!("CARGO_PKG_VERSION").to_owned(),
            config: setup.config.file.path.clone(),
            replay: format!("{assignments}tlafuzz replay{}", flags.into_iter().flatten().collect::<String>()),
            corpus,
            settings,
            fuzz: setup.config.search.clone(),
            detect: setup.config.detect.clone(),
            filters: setup.config.narrowing.clone(),
            sources: model_files.chain([(CONFIG.to_owned(), digest(&setup.config.file.whole_text()))]).collect(),
        }
    }

    pub fn was_made_from(&self, config: &Config) -> bool {
        self.sources.get(CONFIG) == Some(&digest(&config.file.whole_text()))
    }

    /// The names of the sources that differ, with commas between.
    pub fn changes_from(&self, other: &Self) -> Option<String> {
        let names = self.sources.keys().chain(other.sources.keys()).unique();
        let changed = names.filter(|name| self.sources.get(*name) != other.sources.get(*name)).join(", ");
        (!changed.is_empty()).then_some(changed)
    }

    /// One that fails as long as the finding is there.
    pub fn replay_command(&self, folder: &Path, finding: &Finding) -> Option<String> {
        let fail_on = if finding.severity < Severity::Critical {
            format!(" --fail-on {}", finding.severity)
        } else {
            String::new()
        };
        Some(format!("{}{fail_on} {}", self.replay, shell_word(&folder.join(finding.reproducer.as_ref()?))))
    }
}
