//! `tlafuzz corpus rename`.

use std::path::{Path, PathBuf};

use base::error::{Error, Exit, Result, suggest};
use base::text::{counted, printable};

use super::replay::trace_files;
use crate::config::{Config, rename_action};
use crate::har::Loader;
use crate::report::say;
use crate::store::{corpus, write_atomically};
use crate::trace::TraceFile;

#[derive(clap::Args)]
pub struct Options {
    /// The name that the traces have
    old: String,
    /// The action's name in the config, or the operation's id in the document
    new: String,
    /// Trace files, or folders of them
    #[arg(default_value = "corpus")]
    paths: Vec<PathBuf>,
    /// The config file
    #[arg(short, long, value_name = "FILE", default_value = "tlafuzz.toml")]
    config: PathBuf,
}

/// Nothing is written until all has been read, and running it again finishes a run that was cut short.
pub fn run(Options { old, new, paths, config }: &Options) -> Result<Exit> {
    let config = Config::load(config)?;
    check_names(&config, old, new)?;
    let mut changed = Vec::new();
    for path in trace_files(paths)? {
        let file = corpus::read(&path).map_err(|damage| damage.fix("fix or remove it: nothing was changed"))?;
        let renamed = file.with_action_renamed(old, new);
        changed.extend((renamed != file).then_some((path, file, renamed)));
    }
    let edits = rename_action(&config, old, new)?;
    // A mistyped name would give the action's findings new ids.
    if changed.is_empty() && config.waivers.iter().all(|waiver| waiver.action.as_ref() != Some(old)) {
        return Err(Error::input(format!("no trace or waiver has an action {old}")));
    }

    for (path, text) in edits {
        write_atomically(&path.canonicalize().map_err(Error::writing(&path))?, &text)?;
        say(printable(&format!("Updated {}, so that waivers and baselines still hold.", path.display())));
    }
    changed.iter().try_for_each(|(path, file, renamed)| replace(path, file, renamed))?;
    say(printable(&format!("Renamed {old} to {new} in {}.", counted(changed.len() as u64, "trace"))));
    Ok(Exit::Clean)
}

/// A document that only the running target serves is not asked for, so any name may be in it.
fn check_names(config: &Config, old: &str, new: &str) -> Result<()> {
    let source = config.target.openapi.as_ref().map(|source| Some(config.file.of_target().beside(source.literal()?)));
    let file = source.clone().flatten().filter(|path| path.is_file());
    let document = file.map(|path| Loader::of(config, None).load(&path.to_string_lossy())).transpose()?;
    let operations = document.iter().flat_map(|it| &it.document.operations).map(|operation| &*operation.name);
    let known = Vec::from_iter(config.actions.keys().map(|name| &**name).chain(operations));
    if known.contains(&old) {
        return Err(Error::input(format!("there still is an action {old}"))
            .fix("rename it in the config or the document first"));
    }
    if !known.contains(&new) && (source.is_none() || document.is_some()) || new.starts_with('@') || old == new {
        return Err(Error::input(format!("there is no new action {new}")).fix(suggest(new, known)));
    }
    Ok(())
}

/// A file that is named by its content gets its new name, unless a campaign's summary points to it.
fn replace(path: &Path, file: &TraceFile, renamed: &TraceFile) -> Result<()> {
    let folder = path.with_file_name("");
    if !path.ends_with(file.name()) || folder.join("../summary.json").exists() {
        return write_atomically(path, &renamed.text());
    }
    write_atomically(&folder.join(renamed.name()), &renamed.text())?;
    std::fs::remove_file(path).map_err(Error::writing(path))
}
