//! The options that several commands share.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base::error::{Error, Result};
use base::stop::Stop;
use tla::EngineKind;
use url::Url;

use crate::config::{Config, Narrowing, Template};
use crate::drivers::SharedTarget;
use crate::drivers::http::Har;
use crate::findings::{Finding, Policy, unfold};
use crate::har::{HOW_TO_RECORD, Loader};
use crate::results::{Minimums, Summary};
use crate::run::{ModelChoice, Setup};
use crate::store::read_json;
use crate::trace::Severity;

#[derive(Default, clap::Args)]
pub struct ConfigOptions {
    /// The config file [default: tlafuzz.toml]
    #[arg(short, long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The OpenAPI document or a HAR file: a file or a URL [default: the config's]
    #[arg(short, long, value_name = "FILE")]
    openapi: Option<String>,
    #[command(flatten)]
    recording: RecordingOptions,
    /// Call only the operations that match: /path, METHOD, a tag or an id. May be repeated
    #[arg(long, value_name = "FILTER")]
    include: Vec<String>,
    /// Never call the operations that match. May be repeated
    #[arg(long, value_name = "FILTER")]
    exclude: Vec<String>,
    /// Send this operation even though it may change old data that no reset brings back. May be repeated
    #[arg(long, value_name = "ID")]
    allow_write: Vec<String>,
    /// A user's credentials, as a header or a file of headers. May be repeated
    #[arg(short = 'H', long, value_name = "NAME: VALUE | @FILE")]
    header: Vec<String>,
    /// The same for a second user, to test what one hides from the other
    #[arg(long, value_name = "NAME: VALUE | @FILE")]
    other_user: Vec<String>,
}

#[derive(Default, clap::Args)]
pub struct RecordingOptions {
    /// A HAR file, whose requests are examples for the document's operations
    #[arg(long, value_name = "FILE")]
    pub examples: Option<PathBuf>,
    /// Use the entries of a HAR file that go to this origin [default: the target's]
    #[arg(long, value_name = "URL")]
    pub har_origin: Option<String>,
}

impl RecordingOptions {
    pub fn loader<'a>(&'a self, target: Option<&'a Url>) -> Loader<'a> {
        Loader { ca_file: None, target, har_origin: self.har_origin.as_deref(), examples: self.examples.as_deref() }
    }

    fn apply(&self, config: &mut Config) {
        if let Some(path) = &self.examples {
            config.target.examples = Some(path.clone());
        }
        if let Some(origin) = &self.har_origin {
            config.target.har_origin = Some(origin.clone());
            config.is_har_origin_replaced = true;
        }
    }
}

impl ConfigOptions {
    /// The config with these flags applied. With a document, there need be no config file.
    pub fn load(&self) -> Result<Config> {
        self.load_from(self.config.as_deref())
    }

    pub fn load_from(&self, path: Option<&Path>) -> Result<Config> {
        let default = Path::new("tlafuzz.toml");
        let mut config = match path {
            None if self.openapi.is_some() && !default.exists() => Config::parse(default, String::new())?,
            None if !default.exists() => {
                let fix = format!("name one with --config, give --openapi, or try `tlafuzz demo`. {HOW_TO_RECORD}");
                return Err(Error::input("there is no config at tlafuzz.toml").fix(fix));
            }
            path => Config::load(path.unwrap_or(default))?,
        };
        if let Some(source) = &self.openapi {
            config.is_document_replaced = true;
            let file = || {
                std::fs::canonicalize(source).map_err(|cause| Error::input(format!("cannot read {source}: {cause}")))
            };
            config.target.openapi = Some(Template::Literal(if source.contains("://") {
                source.clone()
            } else {
                file()?.to_string_lossy().into_owned()
            }));
        }
        self.recording.apply(&mut config);
        self.add_actors(&mut config)?;
        config.narrow(Narrowing {
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            allow_writes: self.allow_write.clone(),
        });
        Ok(config)
    }

    pub fn add_actors(&self, config: &mut Config) -> Result<()> {
        config.add_actor("user", "-H", &self.header)?;
        if config.actors.is_empty() && !self.other_user.is_empty() {
            return Err(Error::input("--other-user needs a first user").fix("give that one's credentials with -H"));
        }
        config.add_actor("other_user", "--other-user", &self.other_user)
    }
}

#[derive(Default, clap::Args)]
#[command(next_help_heading = "Target and model")]
pub struct SetupOptions {
    /// Test the service that runs here, and start none
    #[arg(short = 'u', long, value_name = "URL")]
    pub base_url: Option<String>,
    /// What evaluates the spec [default: the config's, or auto]
    #[arg(long, value_enum)]
    pub engine: Option<EngineKind>,
    /// Post traces to a TLC server that already runs
    #[arg(long, value_name = "URL")]
    pub tlc_url: Option<String>,
    /// Leave the model and its actions out, and go by the OpenAPI document alone
    #[arg(long, conflicts_with_all = ["engine", "tlc_url"])]
    pub no_model: bool,
    #[command(flatten)]
    pub har: HarOptions,
}

#[derive(Default, clap::Args)]
pub struct HarOptions {
    /// Write every request and response to this HAR file, with secrets masked
    #[arg(long, value_name = "FILE")]
    har: Option<PathBuf>,
}

impl HarOptions {
    pub fn shared(&self, stop: Stop) -> Result<SharedTarget> {
        let mut shared = SharedTarget::new(stop);
        shared.har = self.har.as_deref().map(Har::create).transpose()?.map(|har| Arc::new(Mutex::new(har)));
        Ok(shared)
    }
}

impl SetupOptions {
    pub fn shared(&self, stop: Stop) -> Result<SharedTarget> {
        let mut shared = self.har.shared(stop)?;
        shared.base_url = self.base_url.clone();
        Ok(shared)
    }

    pub fn open(&self, config: Config, shared: SharedTarget) -> Result<Setup> {
        Setup::open(config, &self.choice(), shared)
    }

    pub fn choice(&self) -> ModelChoice {
        let (engine, tlc_url) = (self.engine, self.tlc_url.clone());
        ModelChoice { engine, tlc_url, is_unwanted: self.no_model, ..ModelChoice::default() }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Verdict")]
pub struct VerdictOptions {
    /// The lowest severity that exits 1
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "critical")]
    pub fail_on: Severity,
    /// Fail only on findings that this earlier summary.json lacks
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    #[command(flatten)]
    pub minimums: Minimums,
}

impl Default for VerdictOptions {
    fn default() -> Self {
        Self { fail_on: Severity::Critical, baseline: None, minimums: Minimums::default() }
    }
}

impl VerdictOptions {
    pub fn policy(&self, setup: &Setup) -> Result<Policy> {
        let baseline = self.baseline.as_deref().map(baseline_ids).transpose()?.unwrap_or_default();
        Ok(Policy { waivers: setup.config.waivers.clone(), fail_on: self.fail_on, baseline })
    }
}

pub fn baseline_ids(path: &Path) -> Result<BTreeSet<String>> {
    let summary: Summary = read_json(path, "a summary", Summary::VERSION)?;
    Ok(unfold(summary.findings).iter().flat_map(Finding::ids_in_a_baseline).collect())
}

/// A length of time. A bare number is seconds.
pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| std::time::Duration::try_from_secs_f64(seconds).ok());
    seconds
        .or_else(|| humantime::parse_duration(text).ok())
        .ok_or_else(|| "expected a length of time, such as 90s, 20m or 8h".to_owned())
}
