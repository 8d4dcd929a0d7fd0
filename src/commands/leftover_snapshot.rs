//! `tlafuzz snapshot`.

use std::path::PathBuf;

use base::error::{Error, Exit, Result};
use base::text::printable;

use crate::config::Config;
use crate::drivers::{Address, Backup, Database, environment, watch};
use crate::report::say;

#[derive(clap::Subcommand)]
pub enum Options {
    /// Put the database back as that run found it. What was written since is lost
    #[command(after_help = "Example:\n  tlafuzz snapshot restore -c api/tlafuzz.toml")]
    Restore(Which),
    /// Remove the snapshot, and keep the database as it is
    #[command(after_help = "Example:\n  tlafuzz snapshot discard -c api/tlafuzz.toml")]
    Discard(Which),
    #[command(hide = true)]
    Watch,
}

#[derive(clap::Args)]
pub struct Which {
    /// The config whose `target.reset` names the database
    #[arg(short, long, value_name = "FILE", default_value = "tlafuzz.toml")]
    config: PathBuf,
}

pub fn run(options: &Options) -> Result<Exit> {
    let (Options::Restore(which) | Options::Discard(which)) = options else { return watch().map(|()| Exit::Clean) };
    let config = Config::load(&which.config)?;
    let address = Address::of(&config, &minijinja::context! { env => environment(&[]) })?;
    let lacking = || Error::input(format!("{} does not reset by a database snapshot", which.config.display()));
    let mut database = Database::new(address.ok_or_else(lacking)?)?;
    let (label, mut backups) = (printable(&database.label()), Backup::left_of(&mut database)?);
    match options {
        _ if backups.is_empty() => return Err(Error::input(format!("no run has left a snapshot of {label}"))),
        Options::Restore(_) if backups.len() > 1 => {
            let folders = Vec::from_iter(backups.iter().map(|backup| backup.folder.display().to_string()));
            let error = Error::input(format!("{label} has several snapshots: {}", folders.join(", ")));
            return Err(error.fix("remove the folders of those that you do not want"));
        }
        Options::Restore(_) => {
            say(format!("Restored {label} as of {}", backups.swap_remove(0).restore(&mut database)?))
        }
        _ => {
            backups.into_iter().try_for_each(Backup::remove)?;
            say(format!("Discarded the snapshot of {label}"));
        }
    }
    Ok(Exit::Clean)
}
