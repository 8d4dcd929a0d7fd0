//! A child process that cannot outlive us.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

/// A process in a group of its own, with whatever it starts.
///
/// The group's leader is a shell that waits on a pipe from us, and kills the group when the pipe
/// closes. That holds after a `kill -9` too, when no destructor runs.
pub struct Process {
    child: Child,
    guardian: Child,
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let mut guardian = Command::new("/bin/sh")
            .args(["-c", "trap '' TERM INT HUP; read line; kill -s KILL 0"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        match command.stdin(Stdio::null()).process_group(guardian.id().cast_signed()).spawn() {
            Ok(child) => Ok(Self { child, guardian }),
            Err(cause) => guardian.wait().and(Err(cause)),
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

    pub fn kill(&self) {
        // The guardian is not reaped until the drop, so its id still names this group.
        let _ = kill_process_group(Pid::from_child(&self.guardian), Signal::KILL);
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        // In case it left the group. Errors only say that it is gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
        let _ = self.guardian.wait();
    }
}

/// How long after a broken connection the target may take to turn out dead.
pub const DYING_TIME: Duration = Duration::from_millis(500);
