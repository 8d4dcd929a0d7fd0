//! Holds a cluster's whole history against the model of one node: it must be linearizable.

use std::sync::Arc;

use base::error::Result;

use super::judge::{Basis, Judge, Oracle, StateSource};
use super::tla::remaining_states;
use super::trace_record::Run;
use crate::drivers::{Record, SeenState};
use crate::model::{Checker, Model, Ruling, Space};
use crate::trace::cluster::{Anomaly, Blame};
use crate::trace::{Event, Flight, Kind, Outcome, Violation};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let StateSource::Model(model) = basis.states else { return None };
    Some(Box::new(Histories(model.clone())))
}

struct Histories(Arc<Model>);

impl Oracle for Histories {
    fn start(&self, run: &mut Run) -> Result<Box<dyn Judge>> {
        let checker = Checker::start(&mut self.0.space(), self.0.internal.clone())?;
        run.start = remaining_states(&checker);
        Ok(Box::new(HistoryJudge { model: self.0.clone(), checker }))
    }
}

/// A request with no answer yet is a step of unknown outcome. When its answer comes, the history is judged again.
#[derive(Clone)]
struct HistoryJudge {
    model: Arc<Model>,
    checker: Checker,
}

/// A record's tries, each with the time in which it may have taken effect. The model knows nothing of faults.
fn events(record: &Record) -> impl Iterator<Item = Event> {
    let timing = record.timing.filter(|_| !record.step.is_fault());
    timing.into_iter().flat_map(|timing| {
        let together = Some(Flight { group: 0, start: timing.start, end: timing.end.unwrap_or(timing.start) });
        let own = Event { together, ..record.event.clone() };
        let lost = Event { outcome: Some(Outcome::Unknown), observed: Vec::new(), ..own.clone() };
        std::iter::repeat_n(lost, timing.lost_tries).chain([own])
    })
}

impl Judge for HistoryJudge {
    fn follow(&mut self, run: &mut Run, sent: &mut Vec<Record>) -> Result<Ruling> {
        let (model, Some(record)) = (self.model.clone(), sent.last_mut()) else { return Ok(Ruling::PassedOver) };
        let space = &mut *model.space();
        for event in events(record) {
            match self.checker.judge(space, &event)? {
                Ruling::Fine => {}
                ruling => return self.with_blame(space, ruling, run, (run.records.len(), record)),
            }
        }
        record.after = remaining_states(&self.checker);
        Ok(Ruling::Fine)
    }

    fn follow_late_answer(&mut self, run: &mut Run, index: usize) -> Result<Ruling> {
        let model = self.model.clone();
        let space = &mut *model.space();
        self.checker = Checker::start(space, model.internal.clone())?;
        let ruling = self.checker.judge_history(space, &Vec::from_iter(run.records.iter().flat_map(events)))?;
        if let (Ruling::Fine, Some(last)) = (&ruling, run.records.last_mut()) {
            last.after = remaining_states(&self.checker);
        }
        self.with_blame(space, ruling, run, (index, &run.records[index]))
    }
}

impl HistoryJudge {
    /// Says how an answer goes against the history. On one member with no fault, it is an ordinary violation.
    fn with_blame(
        &self,
        space: &mut Space,
        ruling: Ruling,
        run: &Run,
        (at, record): (usize, &Record),
    ) -> Result<Ruling> {
        let Ruling::Violation(violation) = ruling else { return Ok(ruling) };
        if run.records.iter().chain([record]).any(|it| it.timing.is_some_and(|it| it.has_lost_a_save)) {
            return Ok(Ruling::Inconclusive(format!(
                "a value to save was lost, which may explain this: {}",
                violation.message
            )));
        }
        if violation.kind.is_in_design() || !run.is_disturbed() && !record.step.disturbs() {
            return Ok(Ruling::Violation(violation));
        }
        let (anomaly, violation) = match self.judge_in(space, run.before(at), record)? {
            Ruling::Violation(own) => (self.anomaly(space, run, at, record)?, own),
            _ => (Anomaly::Unexplained, violation),
        };
        let missed = anomaly.missed_step().map(|index| format!("step {}, {}", index + 1, run.records[index].step));
        let (step, missed, cause) = (&record.step, missed.unwrap_or_default(), &violation.message);
        let (action, message) = match anomaly {
            Anomaly::Stale(_) => (&step.action, format!("{step} gave a stale response, from before {missed}: {cause}")),
            Anomaly::Lost(write) => (
                &run.records[write].step.action,
                format!("an acknowledged write is missing after the cluster has healed, that of {missed}: {cause}"),
            ),
            Anomaly::Unexplained => {
                (&step.action, format!("no order of the requests explains the response to {step}: {cause}"))
            }
        };
        let (blame, operator) = (Some(Blame { at, action: action.clone(), anomaly }), Some(anomaly.name().to_owned()));
        Ok(Ruling::Violation(Box::new(Violation {
            kind: Kind::NotLinearizable,
            message,
            operator,
            blame,
            ..*violation
        })))
    }

    fn judge_in(&self, space: &mut Space, states: &[SeenState], record: &Record) -> Result<Ruling> {
        let states = Vec::from_iter(states.iter().filter_map(SeenState::model_state).cloned());
        match Checker::from_states(space, self.model.internal.clone(), &states)? {
            (mut checker, Ruling::Fine) => checker.judge(space, &record.event),
            _ => Ok(Ruling::PassedOver),
        }
    }

    /// Looks for the latest step that was answered before this one was sent, and without which it would be right.
    fn anomaly(&self, space: &mut Space, run: &Run, at: usize, record: &Record) -> Result<Anomaly> {
        let start = record.timing.map(|it| it.start);
        let mut has_healed = false;
        for (index, earlier) in run.records[..at].iter().enumerate().rev() {
            let Some(timing) = earlier.timing else { continue };
            if earlier.step.is_fault() {
                has_healed |= timing.faults.is_empty() && !earlier.step.no_wait;
            } else if earlier.outcome() != Outcome::Unknown
                && timing.end < start
                && matches!(self.judge_in(space, run.before(index), record)?, Ruling::Fine)
            {
                return Ok(if has_healed && run.has_changed_state(index) {
                    Anomaly::Lost(index)
                } else {
                    Anomaly::Stale(index)
                });
            }
        }
        Ok(Anomaly::Unexplained)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use rand::RngExt;

    use super::*;
    use crate::testing::toy::{Toy, rng};
    use crate::trace::{Observation, Rng};

    /// A request to the toy's counter. `Look` has seen `seen`.
    #[derive(Clone, Copy, Debug)]
    struct Call {
        name: &'static str,
        outcome: Outcome,
        seen: u32,
        start: u64,
        end: u64,
    }

    fn random_history(rng: &mut Rng) -> Vec<Call> {
        let call = |start: u64| {
            let (name, outcome) = match rng.random_range(0..10) {
                0..3 => ("Up", Outcome::Ok),
                3 => ("Up", Outcome::Unknown),
                4 => ("Clear", [Outcome::Ok, Outcome::Refused, Outcome::Unknown][rng.random_range(0..3)]),
                _ => ("Look", Outcome::Ok),
            };
            Call {
                name,
                outcome,
                seen: rng.random_range(0..3),
                start: 10 * start,
                end: 10 * start + [5, 5, 15, 35][rng.random_range(0..4)],
            }
        };
        (0..5).map(call).collect()
    }

    /// Tries every order. An unknown call that never took effect is one that comes last.
    fn is_linearizable(calls: &[Call]) -> bool {
        calls.iter().permutations(calls.len()).any(|order| {
            let is_in_time = |(a, b): (&&Call, &&Call)| b.outcome == Outcome::Unknown || b.end > a.start;
            let step = |n: u32, call: &&Call| match (call.name, call.outcome) {
                ("Up", _) => Some(n + 1),
                ("Clear", Outcome::Unknown) => Some(0),
                ("Clear", outcome) => ((n > 0) == (outcome == Outcome::Ok)).then_some(0),
                _ => (n == call.seen).then_some(n),
            };
            order.iter().array_combinations().all(|[a, b]| is_in_time((a, b)))
                && order.iter().try_fold(0, step).is_some()
        })
    }

    #[test]
    fn a_history_passes_if_and_only_if_some_order_explains_it() {
        let (toy, mut rng, mut passed) = (Toy::with_model(None), rng(1), 0);
        let space = &mut *toy.setup.model().unwrap().space();
        for _ in 0..2_000 {
            let calls = random_history(&mut rng);
            let event = |call: &Call| {
                let seen = Observation {
                    operator: "n".into(),
                    args: [].into(),
                    value: call.seen.into(),
                    before: false,
                    missing: None,
                };
                Event {
                    name: call.name.into(),
                    outcome: Some(call.outcome),
                    observed: Vec::from_iter((call.name == "Look").then_some(seen)),
                    together: Some(Flight { group: 0, start: call.start, end: call.end }),
                    ..Event::default()
                }
            };
            let mut checker = Checker::start(space, [].into()).unwrap();
            let ruling = checker.judge_history(space, &Vec::from_iter(calls.iter().map(event))).unwrap();
            assert!(matches!(ruling, Ruling::Fine | Ruling::Violation(_)), "{ruling:?}");
            assert_eq!(matches!(ruling, Ruling::Fine), is_linearizable(&calls), "{calls:?}");
            passed += u32::from(matches!(ruling, Ruling::Fine));
        }
        assert!((200..1_800).contains(&passed), "{passed}");
    }
}
