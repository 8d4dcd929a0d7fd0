//! A process that outlives a killed run, to note what the database held at that moment.
//!
//! That is how the next run can tell whether anyone has worked on the database since. It changes nothing itself.

use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use base::error::{Error, Result};

use super::backup::Backup;
use super::driver::{Address, Database};

/// What a request is given to take effect, besides twice the time of the slowest so far.
const LEAST_GRACE: Duration = Duration::from_millis(10);

pub struct Watcher {
    child: Child,
    slowest: Duration,
}

impl Watcher {
    /// `binary` is tlafuzz. The address goes through the pipe, where no other user can read it.
    pub fn start(binary: &Path, address: &Address, backup: &Backup) -> io::Result<Self> {
        let mut command = Command::new(binary);
        command.args(["snapshot", "watch"]).process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(backup.last_seen_file()?).stderr(Stdio::null()).spawn()?;
        let watcher = Self { child, slowest: Duration::ZERO };
        watcher.tell(serde_json::to_string(address)?);
        Ok(watcher)
    }

    /// Without a watcher the next run asks the user, so its death does not end this one.
    fn tell(&self, line: String) {
        let _ = self.child.stdin.as_ref().map(|mut pipe| pipe.write_all((line + "\n").as_bytes()));
    }

    /// A request that is under way when we die may still change the database.
    pub fn expect_request(&self) {
        self.tell((LEAST_GRACE + 2 * self.slowest).as_micros().to_string());
    }

    pub fn note_duration(&mut self, duration: Duration) {
        self.slowest = self.slowest.max(duration);
    }

    /// Ends it without a look at the database.
    pub fn dismiss(mut self) {
        // An error only says that it is gone.
        let _ = self.child.kill();
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}

/// The watcher's own work: waits for its input to end, and prints the database's digests from then on.
pub fn watch() -> Result<()> {
    const LOOKS_EVERY: Duration = Duration::from_millis(20);
    let mut lines = io::stdin().lock().lines().map_while(Result::ok);
    let address = serde_json::from_str(&lines.next().unwrap_or_default());
    let mut database = Database::new(address.map_err(|_| Error::input("only tlafuzz itself runs this command"))?)?;
    let due = |line: String| Instant::now() + Duration::from_micros(line.parse::<u32>().unwrap_or(u32::MAX).into());
    let settled = lines.map(due).fold(Instant::now(), Instant::max).min(Instant::now() + database.address.patience);
    loop {
        let left = settled.saturating_duration_since(Instant::now());
        writeln!(io::stdout(), "{}", database.snapshot()?.digest()?).map_err(Error::unusable)?;
        if left.is_zero() {
            return Ok(());
        }
        std::thread::sleep(left.min(LOOKS_EVERY));
    }
}
