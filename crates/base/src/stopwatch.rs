//! Adds up the time in which any thread waits for one thing.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::threads::lock;

#[derive(Default)]
pub struct Stopwatch(Mutex<Reading>);

#[derive(Default)]
struct Reading {
    past: Duration,
    waiting: usize,
    since: Option<Instant>,
}

impl Stopwatch {
    pub fn time<T>(&self, wait: impl FnOnce() -> T) -> T {
        let mut reading = lock(&self.0);
        reading.waiting += 1;
        reading.since.get_or_insert_with(Instant::now);
        drop(reading);
        let result = wait();
        let reading = &mut *lock(&self.0);
        reading.waiting -= 1;
        reading.past += reading.since.take_if(|_| reading.waiting == 0).map_or(Duration::ZERO, |it| it.elapsed());
        result
    }

    /// With the wait that is under way.
    pub fn total(&self) -> Duration {
        let reading = lock(&self.0);
        reading.past + reading.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
