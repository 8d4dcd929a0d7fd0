//! `tlafuzz init`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::error::{Error, Exit, Result};
use base::stop::Stop;
use base::text::{printable, shell_word};
use tla::{EngineKind, ModelSource};
use url::Url;

use super::shared_options::RecordingOptions;
use crate::api::{ApiMap, check_allowed};
use crate::config::Config;
use crate::drivers::http::parse_base_url;
use crate::har::HOW_TO_RECORD;
use crate::learn::files::{ADDRESS_VARIABLE, CONFIG, relative, write_all};
use crate::learn::init::{Scaffold, Settings, from_document, from_spec};
use crate::report::{say, terminal};
use crate::secrets::mask_address;

const INFERRED_DOCUMENT: &str = "openapi.json";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tlafuzz init --openapi api.yaml --base-url http://127.0.0.1:8080
  tlafuzz init --spec Jobs.tla --openapi api.yaml --out fuzz")]
pub struct Options {
    /// The OpenAPI document, or a HAR file to infer one from. With no --spec, the config has no model and tests the laws
    #[arg(short, long, value_name = "FILE")]
    openapi: Option<String>,
    #[command(flatten)]
    recording: RecordingOptions,
    /// The TLA+ module whose actions get a table each
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
    /// Its TLC configuration [default: the spec's name, with .cfg]
    #[arg(long, value_name = "FILE", requires = "spec")]
    cfg: Option<PathBuf>,
    /// A further folder or jar of modules, now and in the config. May be repeated
    #[arg(long, value_name = "PATH", requires = "spec")]
    library: Vec<PathBuf>,
    /// The address of the service. It is never taken from the document
    #[arg(short = 'u', long, value_name = "URL", value_parser = parse_base_url)]
    base_url: Option<Url>,
    /// Keep only the operations that match: /path, METHOD, a tag or an id. May be repeated
    #[arg(long, value_name = "FILTER", requires = "openapi")]
    include: Vec<String>,
    /// Leave out the operations that match. May be repeated
    #[arg(long, value_name = "FILTER", requires = "openapi")]
    exclude: Vec<String>,
    /// Let this operation change old data though no reset brings it back. May be repeated
    #[arg(long, value_name = "ID", requires = "openapi")]
    allow_write: Vec<String>,
    /// What evaluates a --spec, now and in the config [default: auto]
    #[arg(long, value_enum)]
    engine: Option<EngineKind>,
    /// The folder to write to
    #[arg(long, value_name = "DIR", default_value = ".")]
    out: PathBuf,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
}

pub fn run(options: &Options) -> Result<Exit> {
    let loader = options.recording.loader(options.base_url.as_ref());
    let loaded = options.openapi.as_deref().map(|source| loader.load(source)).transpose()?;
    let (mut document, inferred) = loaded.map(|it| (it.document, it.inferred)).unzip();
    // The HAR file holds credentials, so the config names the document in its place.
    let inferred = inferred.flatten().map(|it| format!("{it:#}\n"));
    if let Some(document) = &mut document {
        document.warnings.iter().for_each(|warning| terminal::warn(warning));
        document.retain(&options.include, &options.exclude)?;
        check_allowed(&options.allow_write, document.every_operation().map(|operation| &*operation.name))?;
    }
    let mut settings = options.settings()?;
    if inferred.is_some() {
        settings.openapi = Some(INFERRED_DOCUMENT.to_owned());
    }
    if let Some(document) = &mut document
        && settings.base_url.as_ref().is_some_and(|url| url.path() != "/")
    {
        // An address with a path of its own replaces the document's.
        document.base_path.clear();
        document.operations.iter_mut().for_each(|operation| operation.base_path.clear());
    }
    let blank = Arc::new(Config::parse(Path::new("tlafuzz.toml"), String::new())?);
    let api = document.map(|document| ApiMap::new(&blank, document, true)).transpose()?;
    let mut scaffold = match (&options.spec, &api) {
        (Some(spec), api) => {
            let cfg = options.cfg.clone().unwrap_or_else(|| spec.with_extension("cfg"));
            let engine = options.engine.unwrap_or_default();
            let source = ModelSource {
                spec: spec.clone(),
                cfg,
                libraries: options.library.clone(),
                engine,
                stop: Stop::default(),
            };
            from_spec(&source, api.as_ref(), &settings)?
        }
        (None, Some(api)) => from_document(api, &settings),
        (None, None) => {
            let fix = format!("give --openapi or --spec. {HOW_TO_RECORD}");
            return Err(Error::input("there is nothing to start from").fix(fix));
        }
    };
    scaffold.required.extend(options.has_secret_address().then(|| ADDRESS_VARIABLE.to_owned()));
    let place = |name: &str| if options.out == Path::new(".") { name.into() } else { options.out.join(name) };
    let path = place(CONFIG);
    Config::parse(&path, scaffold.config.clone()).map_err(|error| {
        error.reworded(|cause| format!("the config would not load, so nothing is written: {cause}"))
    })?;
    let mut files = vec![(path, scaffold.config.as_str())];
    files.extend(inferred.as_deref().map(|text| (place(INFERRED_DOCUMENT), text)));
    write_all(&options.out, &files, options.force)?;
    files.iter().for_each(|(path, _)| say(format!("Wrote {}", printable(&path.to_string_lossy()))));
    say_what_is_next(options, &scaffold);
    Ok(Exit::Clean)
}

impl Options {
    fn has_secret_address(&self) -> bool {
        self.openapi.as_ref().is_some_and(|source| source.contains("://") && mask_address(source) != *source)
    }

    fn settings(&self) -> Result<Settings> {
        let from_config = |path: &Path| relative(path, &self.out);
        let openapi = self.openapi.as_ref().map(|source| match source.contains("://") {
            true if self.has_secret_address() => Ok(format!("{{{{ env.{ADDRESS_VARIABLE} }}}}")),
            true => Ok(source.clone()),
            false => from_config(source.as_ref()),
        });
        Ok(Settings {
            base_url: self.base_url.clone(),
            openapi: openapi.transpose()?,
            examples: self.recording.examples.as_deref().map(from_config).transpose()?,
            har_origin: self.recording.har_origin.clone().filter(|_| self.recording.examples.is_some()),
            include: self.include.clone(),
            exclude: self.exclude.clone(),
            allow_writes: self.allow_write.clone(),
            spec: self.spec.as_deref().map(from_config).transpose()?,
            cfg: self.cfg.as_deref().map(from_config).transpose()?,
            libraries: self.library.iter().map(|path| from_config(path)).collect::<Result<_>>()?,
            engine: self.engine,
        })
    }
}

fn say_what_is_next(options: &Options, scaffold: &Scaffold) {
    let address = options.base_url.is_none().then(|| "Set `target.base_url` to the service's address".to_owned());
    scaffold.notes.iter().chain(&address).for_each(|note| say(format!("- {}.", printable(note))));
    say("\nNext:");
    let export = |names: &[String]| format!("  export {}=…", names.join("=… "));
    if !scaffold.required.is_empty() {
        say(export(&scaffold.required));
    }
    if !scaffold.optional.is_empty() {
        say(format!(
            "{}    # optional: a second user, with another role if there are roles",
            export(&scaffold.optional)
        ));
    }
    let config = match options.out == Path::new(".") {
        true => String::new(),
        false => printable(&format!(" -c {}", shell_word(&options.out.join(CONFIG)))),
    };
    say(format!("  tlafuzz doctor{config}\n  tlafuzz fuzz{config} --time 1m"));
}
