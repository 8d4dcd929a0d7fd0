//! How many workers send to one service at a time. More join while it is slow and keeps its speed, and they drop out
//! when its responses slow down or it asks for a wait.

use std::sync::{Condvar, Mutex};
use std::time::Duration;

use base::threads::lock;

/// Below this, waiting is not what holds a run up, and one worker keeps a seed's run repeatable.
const SLOW: Duration = Duration::from_millis(20);
const FEWEST_SAMPLES: usize = 8;

#[derive(Default)]
pub struct Pace {
    state: Mutex<State>,
    freed: Condvar,
}

#[derive(Default)]
struct State {
    /// 0 while the number of workers is fixed.
    most: usize,
    /// So many requests may be in flight whatever the latency.
    least: usize,
    workers: usize,
    in_flight: usize,
    samples: Vec<Duration>,
    /// The median latency that the service has when it is not loaded.
    unloaded: Option<Duration>,
    has_backed_off: bool,
}

impl State {
    fn note(&mut self, latency: Duration, is_overloaded: bool) {
        self.samples.push(latency);
        if !is_overloaded && self.samples.len() < FEWEST_SAMPLES.max(2 * self.workers) {
            return;
        }
        self.samples.sort();
        let median = self.samples[self.samples.len() / 2];
        self.samples.clear();
        // A service also slows down as its data grows.
        let unloaded =
            self.unloaded.map_or(median, |old| if self.workers == 1 { (old + median) / 2 } else { old.min(median) });
        self.unloaded = Some(unloaded);
        if is_overloaded || median > 2 * unloaded && self.workers > 1 {
            (self.workers, self.has_backed_off) = ((self.workers / 2).max(1), true);
        } else if unloaded >= SLOW && median < unloaded.mul_f32(1.3) {
            self.workers = self.most.min(if self.has_backed_off { self.workers + 1 } else { 2 * self.workers });
        }
    }
}

impl Pace {
    pub fn adapt(&self, least: usize, most: usize) {
        *lock(&self.state) = State { least, most, workers: 1, ..State::default() };
    }

    /// How many workers may begin a trace. `None` if that is not adapted.
    pub fn workers(&self) -> Option<usize> {
        Some(lock(&self.state).workers).filter(|it| *it > 0)
    }

    /// `send` gives its result, its latency, and whether the service said that it is overloaded.
    pub fn in_turn<T>(&self, send: impl FnOnce() -> (T, Duration, bool)) -> T {
        let is_full = |state: &mut State| state.most > 0 && state.in_flight >= state.workers.max(state.least);
        self.freed.wait_while(lock(&self.state), is_full).unwrap_or_else(|it| it.into_inner()).in_flight += 1;
        let (result, latency, is_overloaded) = send();
        let mut state = lock(&self.state);
        state.in_flight = state.in_flight.saturating_sub(1);
        if state.most > 0 {
            state.note(latency, is_overloaded);
            self.freed.notify_all();
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of workers over 2,000 responses, whose latency in ms depends on that number.
    fn workers_with(latency: impl Fn(usize) -> u64) -> Vec<usize> {
        let mut state = State { most: 16, workers: 1, ..State::default() };
        let respond = |_| {
            state.note(Duration::from_millis(latency(state.workers)), false);
            state.workers
        };
        (0..2_000).map(respond).collect()
    }

    #[test]
    fn workers_join_only_while_a_slow_service_keeps_its_speed() {
        assert_eq!(workers_with(|_| 2).into_iter().max(), Some(1));
        assert_eq!(workers_with(|_| 100)[60], 16);
        let one_at_a_time = workers_with(|workers| 50 * workers as u64);
        assert_eq!(one_at_a_time.into_iter().max(), Some(2));
        let four_at_a_time = workers_with(|workers| 50 * workers.div_ceil(4).pow(2) as u64);
        assert!(four_at_a_time[100..].iter().all(|it| (2..=5).contains(it)), "{four_at_a_time:?}");
    }

    #[test]
    fn a_request_to_wait_halves_them() {
        let mut state = State { most: 16, workers: 8, ..State::default() };
        state.note(Duration::from_millis(100), true);
        assert_eq!(state.workers, 4);
    }
}
