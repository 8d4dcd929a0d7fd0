//! Starts the embedded engine as a child, so that an evaluation can be stopped and its memory bounded.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use base::error::{Error, Result};

use super::program::Program;
use super::server::{ROLE, write_sources};
use crate::engine::child::launcher::{Launcher, Limits};
use crate::engine::child::process::Process;
use crate::engine::child::wire::{read_failure, read_properties};
use crate::engine::interface::Outline;
use crate::syntax::sources::{Sources, TRY_TLC};

pub struct Embedded;

impl Launcher for Embedded {
    fn start(&self, sources: &Sources, limits: &Limits) -> Result<(Process, Outline)> {
        let has_class =
            |name: &str| sources.libraries.iter().any(|folder| folder.join(format!("{name}.class")).is_file());
        if let Some(module) = sources.modules.iter().find(|module| has_class(&module.name)) {
            return Err(module
                .error_at(0, "TLC evaluates this module with the Java class of its name")
                .fix("use `--engine tlc`"));
        }
        let program = Program::load(sources)?;
        let unusable = |cause| Error::unusable(format!("cannot start the embedded engine: {cause}"));
        // This one is still there if the file has been replaced since the run began.
        let own = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
        let mut command = Command::new(own.map_or_else(std::env::current_exe, Ok).map_err(unusable)?);
        command.env(ROLE, limits.patience.as_millis().to_string());
        // The allocator would set a gigabyte aside at once, which is all that the child may have.
        command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let mut process = Process::start(command, None, death).map_err(unusable)?;
        let mut request = vec![b'L'];
        write_sources(&mut request, sources);
        let reply = process.exchange(&request, &limits.stop)?;
        if let Some(properties) = reply.strip_prefix(b"K").and_then(|mut body| read_properties(&mut body)) {
            return Ok((process, program.outline().completed(properties)));
        }
        let (position, cause) = read_failure(&reply)?;
        Err(match program.spec.assumptions.get(position) {
            Some(assumption) => {
                sources.error_in(assumption.span, cause).fix(format!("change the constants in the cfg; {TRY_TLC}"))
            }
            None => sources.spec().error_at(0, cause).fix(TRY_TLC),
        })
    }

    fn fix(&self) -> Option<String> {
        Some(format!("fix the definition; {TRY_TLC}"))
    }
}

fn death(status: Option<ExitStatus>, said: &str) -> Error {
    // Rust aborts when it gets no memory, and the evaluator panics when it gets no stack.
    if status.is_some_and(|status| status.signal() == Some(signal_hook::consts::SIGABRT) || status.code() == Some(1)) {
        return Error::input("a value is too large for the engine's memory").fix(TRY_TLC);
    }
    Error::unusable(format!("the embedded engine died{said}")).fix("check that memory is not short")
}
