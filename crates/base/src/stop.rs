//! The request to finish early, from a signal or a failed worker.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;

use crate::error::{Error, Result};
use crate::threads::lock;

#[derive(Clone, Debug, Default)]
pub struct Stop {
    is_requested: Arc<AtomicBool>,
    owns_process: bool,
    /// When `--time` is up.
    deadline: Arc<Mutex<Option<Instant>>>,
    /// Set while a campaign has used up its allowance for finishing too.
    is_overdue: Arc<AtomicBool>,
}

/// `nohup` asks that a closed terminal change nothing.
fn ignores_hangup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    ignored.is_some_and(|signals| signals >> (SIGHUP - 1) & 1 == 1)
}

impl Stop {
    /// The first Ctrl-C or SIGTERM asks for a clean finish, and the second ends the process. SIGHUP only ever asks,
    /// since one closed terminal sends several.
    pub fn on_signals() -> Result<Self> {
        let (stop, was_asked) = (Self { owns_process: true, ..Self::default() }, Arc::<AtomicBool>::default());
        let listen = || {
            for signal in [SIGINT, SIGTERM] {
                flag::register_conditional_shutdown(signal, 128 + signal, was_asked.clone())?;
                flag::register(signal, was_asked.clone())?;
                flag::register(signal, stop.is_requested.clone())?;
            }
            if ignores_hangup() { Ok(()) } else { flag::register(SIGHUP, stop.is_requested.clone()).map(drop) }
        };
        listen().map_err(|cause| Error::unusable(format!("cannot listen for signals: {cause}")))?;
        Ok(stop)
    }

    /// Whether the process is the command line's, and not that of a caller of the library.
    pub fn owns_process(&self) -> bool {
        self.owns_process
    }

    pub fn request(&self) {
        self.is_requested.store(true, Ordering::Relaxed);
    }

    pub fn is_requested(&self) -> bool {
        self.is_requested.load(Ordering::Relaxed) || self.is_overdue()
    }

    pub fn is_overdue(&self) -> bool {
        self.is_overdue.load(Ordering::Relaxed)
    }

    /// Runs `work`, and asks it to stop if it takes longer than `limit`.
    pub fn within<T>(&self, limit: Option<Duration>, work: impl FnOnce() -> T) -> T {
        let (done, timer) = mpsc::channel::<()>();
        let result = std::thread::scope(|scope| {
            scope.spawn(move || {
                let is_late = limit.is_some_and(|it| timer.recv_timeout(it) == Err(RecvTimeoutError::Timeout));
                self.is_overdue.fetch_or(is_late, Ordering::Relaxed);
            });
            let _done = done;
            work()
        });
        self.is_overdue.store(false, Ordering::Relaxed);
        result
    }

    /// Sets the deadline, or puts it off.
    pub fn allow_until(&self, time: Instant) {
        let mut deadline = lock(&self.deadline);
        *deadline = deadline.max(Some(time));
    }

    /// Whether work that drags on should be given up.
    pub fn is_due(&self) -> bool {
        self.is_requested() || lock(&self.deadline).is_some_and(|deadline| deadline < Instant::now())
    }

    /// Sleeps, unless a stop comes first. Says whether it slept the whole time.
    pub fn pause(&self, time: Duration) -> bool {
        let start = Instant::now();
        while !self.is_requested() {
            match time.checked_sub(start.elapsed()) {
                Some(left) => std::thread::sleep(left.min(Duration::from_millis(50))),
                None => return true,
            }
        }
        false
    }
}
