//! The JVM's process, and the frames on its pipes.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Instant;

use base::error::{Error, Result};
use base::stop::Stop;
use base::temp_folder::TempFolder;
use base::text::clip;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::wire::write_frame;
use crate::engine::backend::{GRACE, abandoned};

const MAX_FRAME_BYTES: usize = 1 << 29;

pub struct Process {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    log: File,
    /// What it reads its files from.
    _folder: TempFolder,
}

impl Process {
    pub fn start(mut command: Command, folder: TempFolder) -> io::Result<Self> {
        let log = tempfile::tempfile()?;
        // In a group of its own, Ctrl-C leaves it running while the campaign winds down.
        command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.try_clone()?);
        let mut child = command.spawn()?;
        let (requests, replies) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        Ok(Self { child, requests, replies: BufReader::with_capacity(1 << 16, replies), log, _folder: folder })
    }

    /// After an error the process is of no more use.
    pub fn exchange(&mut self, request: &[u8], stop: &Stop) -> Result<Vec<u8>> {
        let asked = Instant::now();
        write_frame(&self.requests, request).map_err(|_| self.death())?;
        let moment = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
        while poll(&mut [PollFd::new(self.replies.get_ref(), PollFlags::IN)], Some(&moment)).unwrap_or(0) == 0 {
            if asked.elapsed() > GRACE && stop.is_due() {
                return Err(abandoned());
            }
        }
        self.read_frame().map_err(|_| self.death())
    }

    fn read_frame(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.replies.read_exact(&mut length)?;
        let length = u32::from_be_bytes(length) as usize;
        if length > MAX_FRAME_BYTES {
            return Err(io::ErrorKind::InvalidData.into());
        }
        let mut frame = vec![0; length];
        self.replies.read_exact(&mut frame)?;
        Ok(frame)
    }

    fn death(&mut self) -> Error {
        self.kill();
        let (status, mut log) = (self.child.wait().ok(), Vec::new());
        self.log.rewind().and_then(|()| self.log.read_to_end(&mut log)).ok();
        let log = String::from_utf8_lossy(&log);
        let words: Vec<_> = log.lines().filter(|line| !line.starts_with(char::is_whitespace)).take(3).collect();
        let said = if words.is_empty() { String::new() } else { format!(": {}", clip(&words.join("; "), 400)) };
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        Error::unusable(format!("the JVM that runs TLC died{status}{said}"))
            .fix("check that `java -version` works and that memory is not short, or use `--engine embedded`")
    }

    pub fn kill(&mut self) {
        self.child.kill().ok();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        self.child.wait().ok();
    }
}
