//! `--old` and `--new`: joins two versions of a service into one setup.

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex};

use base::error::{Error, Result};
use base::text::shell_word;
use itertools::Itertools;

use super::shared_options::{ConfigOptions, SetupOptions};
use crate::compare::ComparedTarget;
use crate::config::{Config, Reset, Template};
use crate::drivers::SharedTarget;
use crate::drivers::http::{ApiUsage, HttpTarget, load_document};
use crate::findings::{Cause, Finding};
use crate::openapi::{Document, Operation};
use crate::run::{ModelChoice, Setup};
use crate::secrets::mask_address;
use crate::trace::{Kind, Severity};

#[derive(Default, clap::Args)]
pub struct VersionOptions {
    /// The version that works: a config file, or a base URL
    #[arg(long, value_name = "CONFIG | URL", requires = "new", conflicts_with = "base_url")]
    pub old: Option<String>,
    /// The version to compare with it: a config file, or a base URL
    #[arg(long, value_name = "CONFIG | URL", requires = "old")]
    pub new: Option<String>,
}

struct Version {
    config: Config,
    base_url: Option<String>,
}

fn is_url(text: &str) -> bool {
    text.contains("://")
}

impl Version {
    fn load(text: &str, options: &ConfigOptions) -> Result<Self> {
        let config = if is_url(text) { options.load() } else { options.load_from(Some(Path::new(text))) }?;
        if config.nodes.is_some() || config.cluster.is_some() {
            return Err(Error::input(format!(
                "{text} is for nodes or a cluster, and only one service can be compared"
            )));
        }
        Ok(Self { config, base_url: is_url(text).then(|| text.to_owned()) })
    }

    fn is_started(&self) -> bool {
        self.base_url.is_none() && self.config.target.start.is_some()
    }

    fn address(&self) -> Option<&str> {
        let own = self.config.target.base_url.as_ref().and_then(Template::literal);
        self.base_url.as_deref().or(own).filter(|_| !self.is_started()).map(|it| it.trim_end_matches('/'))
    }

    fn has_config_of(&self, other: &Self) -> bool {
        self.config.file.path == other.config.file.path
    }

    /// Whether the two are one service, which has to be reset by one hand.
    fn is(&self, other: &Self) -> bool {
        let has_one_place =
            self.base_url == other.base_url && !(self.is_started() && self.config.target.has_own_port());
        self.address().is_some_and(|own| other.address() == Some(own)) || self.has_config_of(other) && has_one_place
    }
}

/// Makes what either config forbids hold for both.
fn reconcile(old: &mut Version, new: &mut Version) -> Result<()> {
    if let Some(actor) = old.config.actors.keys().find(|name| !new.config.actors.contains_key(*name)) {
        return Err(Error::input(format!("{} has no actor `{actor}`", new.config.file.path.display()))
            .fix("give both versions the same actors"));
    }
    if old.has_config_of(new)
        && !old.is(new)
        && !(old.is_started() && new.is_started())
        && matches!(old.config.target.reset, Reset::Database(_) | Reset::Command(_) | Reset::Checkpoint)
    {
        return Err(Error::input(format!(
            "the reset in {} can reach only one of the versions",
            old.config.file.path.display()
        ))
        .fix("give each version a config of its own"));
    }
    let (old, new) = (&mut old.config, &mut new.config);
    if old.target.reset.wipes() != new.target.reset.wipes() {
        let lacking = if old.target.reset.wipes() { new } else { old };
        return Err(Error::input(format!(
            "{} has no reset that puts the data back, and the other version has one",
            lacking.file.path.display()
        ))
        .fix("give both a `target.reset`, or neither"));
    }
    old.waivers.extend(new.waivers.iter().filter(|_| old.file.path != new.file.path).cloned());
    old.target.exclude.extend(new.target.exclude.iter().cloned());
    old.target.allow_writes.retain(|id| new.target.allow_writes.contains(id));
    // A write that is no step is not held to the ownership rule when it is sent again.
    old.detect.forbids_experiments = !old.target.reset.wipes();
    old.detect.leave_shapes_to_a_model();
    Ok(())
}

impl VersionOptions {
    /// The config that the search goes by.
    pub fn load(&self, options: &ConfigOptions) -> Result<Config> {
        self.old.as_ref().map_or_else(|| options.load(), |old| Ok(Version::load(old, options)?.config))
    }

    /// With no versions, the usual setup. Gives a finding for each operation that only the new version's document has.
    pub fn open(
        &self,
        config: Config,
        (options, flags): (&ConfigOptions, &SetupOptions),
        mut shared: SharedTarget,
    ) -> Result<(Setup, Vec<Finding>)> {
        let Some((old_text, new_text)) = self.old.as_ref().zip(self.new.as_ref()) else {
            return Ok((flags.open(config, shared)?, Vec::new()));
        };
        let mut old = Version { config, base_url: is_url(old_text).then(|| old_text.clone()) };
        let mut new = Version::load(new_text, options)?;
        reconcile(&mut old, &mut new)?;
        let is_one = old.is(&new);
        shared.base_url = old.base_url;
        let (new_config, new_shared) = (Arc::new(new.config), Arc::new(shared.beside(new.base_url)));
        let (document, opened) = if is_one { None } else { load_document(&new_config, &new_shared)? }.unzip();
        let choice = ModelChoice { is_unwanted: old.config.target.openapi.is_some(), ..flags.choice() };
        let mut setup = Setup::open(old.config, &choice, shared)?;
        let old = (setup.target as Box<dyn Any>).downcast::<HttpTarget>();
        let old = *old.map_err(|_| Error::input("only an HTTP service can be compared"))?;
        let added =
            old.usage.api.as_ref().zip(document).map(|(api, new)| added_operations(&api.document, new, &new_config));
        let added = added.transpose()?.unwrap_or_default();
        old.usage.api.iter().for_each(|api| _ = new_shared.document.set(api.document.clone()));
        let usage = Arc::new(ApiUsage::new(new_config, old.usage.api.clone(), old.usage.steps));
        let new =
            HttpTarget { usage, shared: new_shared, opened: Mutex::new(opened.flatten()), has_model: old.has_model };
        setup.target = Box::new(ComparedTarget::new(old, (!is_one).then_some(new)));
        let word = |text: &String| shell_word(Path::new(&if is_url(text) { mask_address(text) } else { text.clone() }));
        let config = options.config.iter().map(|path| format!(" -c {}", shell_word(path))).join("");
        setup.version_flags = Some(format!("{config} --old {} --new {}", word(old_text), word(new_text)));
        Ok((setup, added))
    }
}

/// Fails if the new version's `include` leaves out what the old one's lets through, since that would be sent to it.
fn added_operations(old: &Document, mut new: Document, config: &Config) -> Result<Vec<Finding>> {
    new.retain(&config.target.include, &config.target.exclude)?;
    // The names of path parameters are no part of a request.
    let shape = |it: &Operation| (it.method.clone(), it.path.split(['{', '}']).step_by(2).join("{}"));
    let is_among = |all: &[Operation], one: &Operation| all.iter().any(|it| shape(it) == shape(one));
    if let Some(operation) = old.operations.iter().find(|it| is_among(&new.left_out, it)) {
        return Err(Error::input(format!("only the old version's config includes {}", operation.line()))
            .fix("give both versions the same `target.include`"));
    }
    let added = new.operations.iter().filter(|it| !is_among(&old.operations, it) && !is_among(&old.left_out, it));
    let finding = |operation: &Operation| Finding {
        id: Cause::Shared(Kind::BehaviourChange, &["added", &operation.line()]).id(),
        severity: Severity::Info,
        suggestion: "The old version has nothing to compare it with. Test it with `tlafuzz explore`.".to_owned(),
        ..Finding::new(
            Kind::BehaviourChange,
            &operation.name,
            format!("the operation {} is new", operation.line()),
            None,
        )
    };
    Ok(added.map(finding).collect())
}
