//! The steps of a trace that are sent together.

use rand::RngExt;
use rand::seq::SliceRandom;

use super::step::{Step, Together, Trace};
use super::type_aliases::Rng;

/// The most requests in one group. The orders of a group grow with the factorial of its size.
pub const MOST_TOGETHER: usize = 16;
pub const LONGEST_DELAY_US: u32 = 10_000_000;

/// Each group, and each step that goes alone.
pub fn groups(trace: &[Step]) -> impl DoubleEndedIterator<Item = &[Step]> {
    trace.chunk_by(Step::is_with)
}

/// Gives one form to what steps were dropped from or moved into: groups of two to `most` steps,
/// numbered from 1, whose first member has no delay.
pub fn tidy(trace: &mut [Step], most: usize) {
    let mut group = 0;
    for members in trace.chunk_by_mut(Step::is_with).flat_map(|members| members.chunks_mut(most.max(1))) {
        let earliest = members.iter().filter_map(|step| step.together).map(|it| it.delay_us).min().unwrap_or(0);
        let is_group = members.len() > 1;
        group += u32::from(is_group);
        for step in members {
            let renumbered = |old: Together| Together { group, delay_us: old.delay_us - earliest };
            step.together = if is_group { step.together.map(renumbered) } else { None };
        }
    }
}

/// The same requests one after another, to one member and with no fault.
pub fn calmed(trace: &[Step]) -> Trace {
    let calm = |step: &Step| Step { together: None, member: None, no_wait: false, ..step.clone() };
    trace.iter().filter(|step| !step.is_fault()).map(calm).collect()
}

/// An offset within a group: none, about a network hop, or about a handler's work.
pub fn random_delay(rng: &mut Rng) -> u32 {
    let longest = [0, 0, 300, 3_000][rng.random_range(0..4)];
    rng.random_range(0..=longest)
}

/// How many steps are to race, where `most` may.
pub fn race_size(most: usize, rng: &mut Rng) -> usize {
    rng.random_range(2..=most.max(2))
}

/// Schedules a race: one member at once and each other after its own delay, in any order.
pub fn race(mut members: Trace, rng: &mut Rng) -> Trace {
    members.shuffle(rng);
    for (place, step) in members.iter_mut().enumerate() {
        step.together = Some(Together { group: 1, delay_us: if place == 0 { 0 } else { random_delay(rng) } });
    }
    members
}

/// Which races and restarts a search may make.
#[derive(Clone, Copy, Debug, Default)]
pub struct Disturbances {
    /// The most steps that go together.
    pub concurrency: usize,
    pub restarts: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tidying_renumbers_splits_and_frees_lone_members() {
        let step = |together: Option<(u32, u32)>| Step {
            together: together.map(|(group, delay_us)| Together { group, delay_us }),
            ..Step::default()
        };
        let mut trace =
            [Some((7, 5)), None, Some((7, 30)), Some((7, 10)), Some((7, 0)), Some((2, 0)), Some((2, 4))].map(step);
        tidy(&mut trace, 2);
        assert_eq!(trace, [None, None, Some((1, 20)), Some((1, 0)), None, Some((2, 0)), Some((2, 4))].map(step));
    }
}
