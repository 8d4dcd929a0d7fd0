//! A live line on a terminal, and a plain one now and then anywhere else.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use base::text::{count, counted};
use indicatif::ProgressBar;

use super::terminal::say;
use crate::results::Summary;

pub struct ProgressLine {
    live: Option<ProgressBar>,
    next_plain: Instant,
    /// The time and the count of requests that the rate is measured from.
    since: (f64, u64),
    /// As they were at the last look, and when that was.
    delays: (Delays, Instant),
    delayed_by: Option<&'static str>,
}

/// Each with the time that it has taken so far.
type Delays = Vec<(&'static str, Duration)>;

/// The first that has taken most of the time between two looks.
fn main_delay(before: &Delays, now: &Delays, time: Duration) -> Option<&'static str> {
    before.iter().zip(now).find(|(before, now)| now.1.saturating_sub(before.1) > time / 2).map(|(it, _)| it.0)
}

impl ProgressLine {
    pub fn new(summary: &Summary, delays: Delays) -> Self {
        Self {
            live: std::io::stderr().is_terminal().then(ProgressBar::new_spinner),
            next_plain: Instant::now() + Duration::from_secs(5),
            since: (summary.elapsed_s, summary.requests),
            delays: (delays, Instant::now()),
            delayed_by: None,
        }
    }

    pub fn update(&mut self, summary: &Summary, delays: Delays) {
        if self.delays.1.elapsed() >= Duration::from_secs(1) {
            self.delayed_by = main_delay(&self.delays.0, &delays, self.delays.1.elapsed());
            self.delays = (delays, Instant::now());
        }
        let (seconds, requests) = (summary.elapsed_s - self.since.0, summary.requests.saturating_sub(self.since.1));
        let line = format!(
            "{}  {} requests ({}/s)  {}  {}  {}{}",
            humantime::format_duration(Duration::from_secs(summary.elapsed_s as u64)),
            count(summary.requests),
            count((requests as f64 / seconds.max(0.001)) as u64),
            counted(summary.model.states, "state"),
            counted(summary.model.transitions, "transition"),
            counted(summary.findings.len() as u64, "finding"),
            self.delayed_by.map(|cause| format!("  ({cause})")).unwrap_or_default(),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_line_names_the_first_cause_that_took_most_of_the_time() {
        let delays = |[start, reset]: [u64; 2]| {
            vec![("start", Duration::from_secs(start)), ("reset", Duration::from_secs(reset))]
        };
        for (now, cause) in [([106, 107], Some("start")), ([101, 107], Some("reset")), ([104, 104], None)] {
            assert_eq!(main_delay(&delays([100, 100]), &delays(now), Duration::from_secs(10)), cause);
        }
    }
}
