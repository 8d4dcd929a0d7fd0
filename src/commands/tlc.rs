//! `tlafuzz tlc`.

use base::error::{Exit, Result};

use crate::model::install_tlc::{JAR_SHA256, JAR_URL, install};
use crate::report::say;

#[derive(clap::Subcommand)]
pub enum Options {
    /// Download tla2tools.jar into the cache
    #[command(after_help = "Example:
  tlafuzz tlc install")]
    Install {
        /// Where to get it, such as a mirror
        #[arg(long, default_value = JAR_URL)]
        url: String,
        /// The SHA-256 that it must have
        #[arg(long, value_name = "HEX", default_value = JAR_SHA256)]
        sha256: String,
    },
}

pub fn run(Options::Install { url, sha256 }: &Options) -> Result<Exit> {
    say(format!("Installed {}", install(url, sha256)?.display()));
    Ok(Exit::Clean)
}
