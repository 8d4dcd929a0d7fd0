//! What of a run goes into the corpus.

use foldhash::HashSet;

use crate::oracle::Run;
use crate::trace::{Trace, calmed};

/// `useful_length` records brought news. `held` has the kinds of race and restart that the corpus holds.
pub fn corpus_entries(run: &Run, useful_length: usize, held: &mut HashSet<u64>) -> Vec<Trace> {
    let sound = run.sound_length();
    let steps = |length: usize| Trace::from_iter(run.records.iter().take(length.min(sound)).map(|it| it.step.clone()));
    // One trace for each kind of race and restart, with the reads after it. The others are stored calm, to replay alike.
    let new_kinds = run.disturbances().filter(|(_, kind)| held.insert(*kind));
    if run.is_history() {
        return Vec::from_iter(
            (new_kinds.count() > 0 || useful_length > 0).then(|| steps(sound)).filter(|it| !it.is_empty()),
        );
    }
    let disturbed =
        new_kinds.last().map(|(last, _)| (last + 1..sound).find(|index| run.moved(*index)).unwrap_or(sound));
    let calm = calmed(&steps(useful_length.min(run.repeatable_length())));
    disturbed.map(steps).into_iter().chain([calm]).filter(|trace| !trace.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::toy::{Toy, trace};
    use crate::trace::{Failure, Kind};

    #[test]
    fn the_corpus_gets_what_was_new_and_one_trace_for_each_disturbance() {
        let (toy, mut held) = (Toy::new(), HashSet::default());
        for (ran, useful, fails_at, entries) in [
            ("Up Up Look", 2, None, vec!["Up Up"]),
            ("Up Up Look", 0, None, vec![]),
            ("Up Up Look", 3, Some(1), vec!["Up"]),
            ("Up ! Look Up", 4, None, vec!["Up ! Look", "Up Look Up"]),
            ("Up Up ! Look", 0, None, vec![]),
            ("Up Clear ! Look", 0, None, vec!["Up Clear ! Look"]),
            ("Up+Up Look Clear", 2, None, vec!["Up+Up Look", "Up Up"]),
            ("Up Up+Up", 0, None, vec![]),
        ] {
            let mut run = toy.replay(ran);
            run.failures.extend(fails_at.map(|at| Failure { at, ..Failure::new(Kind::ErrorResponse, 500, "") }));
            assert_eq!(
                corpus_entries(&run, useful, &mut held),
                Vec::from_iter(entries.into_iter().map(trace)),
                "{ran}"
            );
        }
    }
}
