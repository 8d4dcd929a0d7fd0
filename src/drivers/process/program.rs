//! Starts a command of the config.

use std::io;

use base::error::{Error, Result};

use crate::config::{Command, Config, Template};
use crate::drivers::shared::SharedTarget;

/// `start` gets the program with its arguments, in the config's folder.
pub fn run<T>(
    config: &Config,
    shared: &SharedTarget,
    command: &Command,
    text: &impl Fn(&Template) -> Result<String>,
    start: impl FnOnce(std::process::Command) -> Result<io::Result<T>>,
) -> Result<T> {
    let words = command.words.iter().map(text).collect::<Result<Vec<_>>>()?;
    let mut process = std::process::Command::new(&words[0]);
    process.args(&words[1..]).current_dir(&config.file.folder).envs(shared.extra_env.iter().cloned());
    start(process)?.map_err(|cause| {
        let place = config.file.error(command.span.clone(), format!("cannot run `{}`: {cause}", words[0]));
        Error::unusable(place).fix("install the program, or give its path from the config's folder")
    })
}
