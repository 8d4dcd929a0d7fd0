//! A child process that cannot outlive us.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

pub const GRACE: Duration = Duration::from_secs(3);

/// A process in a group of its own, with whatever it starts.
///
/// The group's leader is a shell that waits on a pipe from us, and ends the group when the pipe
/// closes. That holds after a `kill -9` too, when no destructor runs.
pub struct Process {
    child: Child,
    guardian: Child,
    /// Reads its output, and so ends when all that it started has.
    reader: JoinHandle<()>,
    /// How long it has between SIGTERM and SIGKILL.
    pub grace: Duration,
}

impl Process {
    pub fn spawn(mut command: Command, reader: JoinHandle<()>) -> io::Result<Self> {
        let mut guardian = Command::new("/bin/sh")
            .args(["-c", "trap '' TERM INT HUP; read line; kill -s TERM 0; sleep 1; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        match command.process_group(guardian.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, guardian, reader, grace: GRACE }),
            Err(cause) => guardian.kill().and(guardian.wait()).and(Err(cause)),
        }
    }

    /// How it ended, if it has or does so within `patience`.
    pub fn exit(&mut self, patience: Duration) -> Option<ExitStatus> {
        let start = Instant::now();
        loop {
            match self.child.try_wait() {
                Ok(None) if start.elapsed() < patience => std::thread::sleep(Duration::from_millis(1)),
                result => return result.ok().flatten(),
            }
        }
    }

    /// As a crash would.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }

    /// The guardian goes on, since it has to end a paused group too.
    pub fn pause(&self) {
        self.signal(Signal::STOP);
        let _ = kill_process(Pid::from_child(&self.guardian), Signal::CONT);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    pub fn group(&self) -> u32 {
        self.guardian.id()
    }

    /// Asks it to end, and says whether it did so in time.
    pub fn terminate(&mut self) -> bool {
        self.signal(Signal::TERM);
        let (start, grace) = (Instant::now(), std::mem::take(&mut self.grace));
        while self.exit(Duration::ZERO).is_none() || !self.reader.is_finished() {
            if start.elapsed() >= grace {
                return false;
            }
            std::thread::sleep(Duration::from_millis(1));
        }
        true
    }

    fn signal(&self, signal: Signal) {
        // The guardian is not reaped until the drop, so its id still names this group.
        let _ = kill_process_group(Pid::from_child(&self.guardian), signal);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.terminate();
        self.kill();
        // In case it left the group. Errors only say that it is gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.guardian.wait();
    }
}

/// How long after a broken connection the target may take to turn out dead.
pub const DYING_TIME: Duration = Duration::from_millis(500);
