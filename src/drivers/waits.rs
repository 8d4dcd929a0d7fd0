//! Waiting for a target that throttles, or that refuses a login, and when to give it up.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::stop::Stop;
use base::stopwatch::Stopwatch;
use base::threads::lock;
use humantime::format_duration;

/// The longest wait that a run with no time limit sits out.
const LONGEST_WAIT: Duration = Duration::from_secs(600);
/// So many logins in a row may fail before there is a pause between them. It doubles each time, up to a second.
const LOGINS_WITHOUT_PAUSE: u32 = 3;

/// All workers share it.
pub struct Waits {
    stop: Stop,
    /// When the run began, and how long it may take.
    limit: OnceLock<(Instant, Duration)>,
    state: Mutex<State>,
    pub for_start: Stopwatch,
    pub for_reset: Stopwatch,
    pub for_response: Stopwatch,
    /// While the target throttles, or refuses logins.
    pub for_turn: Stopwatch,
}

#[derive(Default)]
struct State {
    not_before: Option<Instant>,
    /// No step has been answered since the target asked for this wait.
    throttled_since: Option<Instant>,
    throttled: u64,
    /// By actor: how many logins in a row have failed, and how the last did.
    failed_logins: BTreeMap<String, (u32, String)>,
}

/// What kept a run's requests from the operations.
#[derive(Clone, Default)]
pub struct Hindrances {
    /// How many responses asked for a wait.
    pub throttled: u64,
    /// For how long the run has done nothing but wait.
    pub waiting_for: Duration,
    /// An actor's logins have been failing, in this way.
    pub failed_login: Option<String>,
    /// The service has only ever turned this actor's credentials away, with this status.
    pub locked_out: Option<(String, u16)>,
}

impl Waits {
    pub fn new(stop: Stop) -> Self {
        let (limit, state, for_start, for_reset, for_response, for_turn) = Default::default();
        Self { stop, limit, state, for_start, for_reset, for_response, for_turn }
    }

    pub fn limit_to(&self, time: Duration) {
        self.limit.get_or_init(|| (Instant::now(), time));
    }

    fn time_left(&self) -> Option<Duration> {
        self.limit.get().map(|(start, time)| time.saturating_sub(start.elapsed()))
    }

    /// Says whether the whole time passed before the run's end.
    fn pause(&self, time: Duration) -> bool {
        let possible = self.time_left().map_or(time, |left| left.min(time));
        self.for_turn.time(|| self.stop.pause(possible)) && possible == time
    }

    /// Makes every worker wait. It is an error if most of the run would be lost so.
    pub fn hold_off(&self, status: u16, wait: Duration) -> Result<()> {
        let mut state = lock(&self.state);
        state.throttled += 1;
        let waited = state.throttled_since.get_or_insert_with(Instant::now).elapsed();
        let is_too_long = match (self.limit.get(), self.time_left()) {
            (Some((_, time)), Some(left)) => wait > left && (waited + left) * 2 > *time,
            _ => wait.saturating_add(waited) > LONGEST_WAIT,
        };
        if is_too_long {
            let wait = format_duration(Duration::from_secs(wait.as_secs().max(1)));
            let message =
                format!("the target returns {status} and asks to wait {wait}, which would take most of the run");
            return Err(Error::unusable(message).fix("set `target.rate` below its limit, or give a longer --time"));
        }
        state.not_before = state.not_before.max(Instant::now().checked_add(wait));
        Ok(())
    }

    /// Sits out what `hold_off` has asked for. False if the run ends first.
    pub fn await_turn(&self) -> bool {
        let not_before = lock(&self.state).not_before;
        not_before.and_then(|moment| moment.checked_duration_since(Instant::now())).is_none_or(|left| self.pause(left))
    }

    pub fn note_answered_step(&self) {
        lock(&self.state).throttled_since = None;
    }

    pub fn note_login(&self, actor: &str) {
        lock(&self.state).failed_logins.remove(actor);
    }

    /// Backs off. It is an error once `most` logins in a row have failed.
    pub fn note_failed_login(&self, actor: &str, reason: &str, most: u32) -> Result<()> {
        let mut state = lock(&self.state);
        let (count, last) = state.failed_logins.entry(actor.to_owned()).or_default();
        (*count, *last) = (*count + 1, reason.to_owned());
        let count = *count;
        drop(state);
        if count >= most {
            let error = Error::unusable(format!("{count} times in a row, {reason}"));
            return Err(error.fix(format!("check the credentials under [actors.{actor}]")));
        }
        if let Some(doublings) = count.checked_sub(LOGINS_WITHOUT_PAUSE) {
            self.pause(Duration::from_millis(20 << doublings.min(6)).min(Duration::from_secs(1)));
        }
        Ok(())
    }

    pub fn hindrances(&self) -> Hindrances {
        let state = lock(&self.state);
        let mut failing = state.failed_logins.values().filter(|(count, _)| *count >= LOGINS_WITHOUT_PAUSE);
        Hindrances {
            throttled: state.throttled,
            waiting_for: state.throttled_since.map_or(Duration::ZERO, |since| since.elapsed()),
            failed_login: failing.next().map(|(_, reason)| reason.clone()),
            locked_out: None,
        }
    }
}
