//! One node's process: a line goes in, and a line comes out.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use base::stop::Stop;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::drivers::process::{DYING_TIME, Process, TargetLog};

pub const LONGEST_LINE: usize = 16 << 20;
/// Most answers come sooner than a sleeping thread could be woken.
const SPINNING: Duration = Duration::from_micros(150);
const BETWEEN_LOOKS: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };

pub struct NodeProcess {
    /// Declared first, so that the node sees the end of its input before any signal.
    input: PipeWriter,
    output: PipeReader,
    process: Process,
    line: Vec<u8>,
    pub has_answered: bool,
}

/// Why no answer came.
pub enum Silence {
    Died(ExitStatus),
    /// It lives on with its input or its output closed.
    HungUp,
    /// With what it had written of a line.
    TimedOut(String),
    TooLong,
    /// It wrote this, besides one line for each input.
    Unasked(String),
    Stopped,
}

impl NodeProcess {
    pub fn spawn(mut command: Command, log: &TargetLog) -> io::Result<Self> {
        let ((its_input, input), (output, its_output), (errors, reader)) = (io::pipe()?, io::pipe()?, log.pipe()?);
        rustix::io::ioctl_fionbio(&input, true)?;
        rustix::io::ioctl_fionbio(&output, true)?;
        command.stdin(its_input).stdout(its_output).stderr(errors);
        let mut process = Process::spawn(command, reader)?;
        // It has nothing to put away.
        process.grace = Duration::from_millis(200);
        Ok(Self { input, output, process, line: Vec::new(), has_answered: false })
    }

    /// How it ended, if it has or does so within `patience`.
    pub fn exit(&mut self, patience: Duration) -> Option<ExitStatus> {
        self.process.exit(patience)
    }

    /// What it has written since its last answer.
    pub fn unasked(&mut self) -> Option<String> {
        let mut bytes = [0; 1024];
        let length = self.output.read(&mut bytes).ok()?;
        Some(text(&bytes[..length])).filter(|text| !text.is_empty())
    }

    /// `work` is done once the line is on its way.
    pub fn ask(
        &mut self,
        mut unsent: &[u8],
        timeout: Duration,
        stop: &Stop,
        work: &mut dyn FnMut(),
    ) -> Result<&[u8], Silence> {
        let (mut start, mut chunk) = (Instant::now(), [0; 4096]);
        self.line.clear();
        loop {
            let moved = match unsent {
                [] => self.output.read(&mut chunk).inspect(|length| self.line.extend(&chunk[..*length])),
                _ => self.input.write(unsent),
            };
            match moved {
                Ok(length @ 1..) if !unsent.is_empty() => {
                    unsent = &unsent[length..];
                    if unsent.is_empty() {
                        work();
                        start = Instant::now();
                    }
                }
                Ok(1..) if self.line.len() > LONGEST_LINE => return Err(Silence::TooLong),
                Ok(length @ 1..) => {
                    let Some(end) = chunk[..length].iter().position(|byte| *byte == b'\n') else { continue };
                    if !chunk[end..length].trim_ascii().is_empty() {
                        return Err(Silence::Unasked(text(&self.line)));
                    }
                    self.has_answered = true;
                    return Ok(&self.line);
                }
                Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                    self.wait(unsent.is_empty(), start, timeout, stop)?;
                }
                _ => return Err(self.exit(DYING_TIME).map_or(Silence::HungUp, Silence::Died)),
            }
        }
    }

    fn wait(&mut self, is_reading: bool, start: Instant, timeout: Duration, stop: &Stop) -> Result<(), Silence> {
        if start.elapsed() < SPINNING {
            std::thread::yield_now();
            return Ok(());
        }
        let (pipe, event) =
            if is_reading { (self.output.as_fd(), PollFlags::IN) } else { (self.input.as_fd(), PollFlags::OUT) };
        if poll(&mut [PollFd::new(&pipe, event)], Some(&BETWEEN_LOOKS)) == Ok(1) {
            return Ok(());
        }
        // A child of its own may hold the pipe open.
        match self.exit(Duration::ZERO) {
            Some(status) => Err(Silence::Died(status)),
            None if stop.is_due() => Err(Silence::Stopped),
            None if start.elapsed() > timeout => Err(Silence::TimedOut(text(&self.line))),
            None => Ok(()),
        }
    }
}

pub fn text(bytes: &[u8]) -> String {
    base::text::clip(String::from_utf8_lossy(bytes).trim(), 400)
}
