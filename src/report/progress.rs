//! A live line on a terminal, and a plain one now and then anywhere else.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::terminal::say;
use crate::results::Summary;
use crate::text::{count, counted};

pub struct ProgressLine {
    live: Option<ProgressBar>,
    next_plain: Instant,
    /// The time and the count of requests that the rate is measured from.
    since: (f64, u64),
}

impl ProgressLine {
    pub fn new(summary: &Summary) -> Self {
        Self {
            live: std::io::stderr().is_terminal().then(ProgressBar::new_spinner),
            next_plain: Instant::now() + Duration::from_secs(5),
            since: (summary.elapsed_s, summary.requests),
        }
    }

    pub fn update(&mut self, summary: &Summary, is_shrinking: bool) {
        let (seconds, requests) = (summary.elapsed_s - self.since.0, summary.requests.saturating_sub(self.since.1));
        let line = format!(
            "{}  {} requests ({}/s)  {}  {}  {}{}",
            humantime::format_duration(Duration::from_secs(summary.elapsed_s as u64)),
            count(summary.requests),
            count((requests as f64 / seconds.max(0.001)) as u64),
            counted(summary.model.states, "state"),
            counted(summary.model.transitions, "transition"),
            counted(summary.findings.len() as u64, "finding"),
            if is_shrinking { "  (shrinking)" } else { "" },
        );
        if seconds > 5.0 {
            self.since = (summary.elapsed_s, summary.requests);
        }
        match &self.live {
            Some(bar) => bar.set_message(line),
            None if Instant::now() >= self.next_plain => {
                say(line);
                // A night's log should stay short.
                self.next_plain = Instant::now() + Duration::from_secs((summary.elapsed_s as u64 / 6).clamp(5, 60));
            }
            None => {}
        }
    }

    /// Prints with the live line out of the way.
    pub fn around(&self, print: impl FnOnce()) {
        match &self.live {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.live.iter().for_each(ProgressBar::finish_and_clear);
    }
}
