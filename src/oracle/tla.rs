//! Holds each step against the TLA+ model.

use std::sync::Arc;

use base::error::Result;
use base::text::clip;
use itertools::Itertools;

use super::judge::{Basis, Judge, Oracle, StateSource};
use super::trace_record::Run;
use crate::drivers::{Described, Record, SeenState};
use crate::model::{Checker, Model, Ruling};
use crate::trace::Kind;

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let StateSource::Model(model) = basis.states else { return None };
    Some(Box::new(Tla(model.clone())))
}

struct Tla(Arc<Model>);

impl Oracle for Tla {
    fn start(&self, run: &mut Run) -> Result<Box<dyn Judge>> {
        let checker = Checker::start(&mut self.0.space(), self.0.internal.clone())?;
        let judge = TlaJudge { model: self.0.clone(), checker };
        run.start = remaining_states(&judge.checker);
        Ok(Box::new(judge))
    }
}

#[derive(Clone)]
struct TlaJudge {
    model: Arc<Model>,
    checker: Checker,
}

impl Judge for TlaJudge {
    fn follow(&mut self, run: &mut Run, sent: &mut Vec<Record>) -> Result<Ruling> {
        let ruling = match &mut sent[..] {
            [alone] if !alone.has_raced() && alone.is_final => Ruling::PassedOver,
            [alone] if alone.step.is_scheduled() => self.judge_node(alone)?,
            [alone] if !alone.has_raced() => self.checker.judge(&mut self.model.space(), &alone.event)?,
            _ => self.put_in_order(sent)?,
        };
        if let (Ruling::Fine, Some(last)) = (&ruling, sent.last_mut()) {
            last.after = remaining_states(&self.checker);
            run.warnings.extend(
                self.checker
                    .doubted
                    .iter()
                    .map(|what| format!("{what} is false in some, but not all, of the states that explain a trace")),
            );
        }
        Ok(ruling)
    }
}

/// The likeliest comes first, since failures are explained from it: a step that failed seldom took effect.
pub fn remaining_states(checker: &Checker) -> Vec<SeenState> {
    let remaining = checker.remaining().sorted_by_key(|it| it.taken.count_ones());
    remaining.map(|it| SeenState { key: it.cover, state: Described::Model(it.state.clone()) }).collect()
}

impl TlaJudge {
    /// The step's record goes to the mapping.
    fn judge_node(&mut self, Record { step, event, .. }: &mut Record) -> Result<Ruling> {
        let (space, record) = (&mut *self.model.space(), event.record.as_deref().unwrap_or_default());
        event.name = space.mapping.as_ref().map_or_else(|| event.name.clone(), |mapping| mapping.name_of(record));
        let with_record = |message: &str| format!("{message}\nThe record was {}", clip(&record.to_string(), 1_500));
        Ok(match self.checker.judge(space, event).map_err(|error| error.reworded(with_record))? {
            Ruling::Violation(mut violation) if violation.kind == Kind::AcceptedButForbidden => {
                violation.reason = self.checker.why_forbidden(space, event)?;
                Ruling::Violation(Box::new(violation.of_step(step, event)))
            }
            ruling => ruling,
        })
    }

    /// Finds an order of a group that the model allows, if there is one.
    fn put_in_order(&mut self, group: &mut Vec<Record>) -> Result<Ruling> {
        let events = Vec::from_iter(group.iter().map(|record| record.event.clone()));
        let (ruling, order) = if group.iter().any(|record| record.is_final) {
            (Ruling::Inconclusive("a value to save was lost in a group".to_owned()), Vec::new())
        } else {
            let judged = self.checker.judge_group(&mut self.model.space(), &events)?;
            let order = if matches!(judged.ruling, Ruling::Fine) { judged.order } else { Vec::new() };
            (judged.ruling, order)
        };
        let placed = group.drain(..).enumerate().map(|(index, mut record)| {
            let place = order.iter().position(|placed| placed.event == index);
            let midway = place.map(|place| &order[place]);
            record
                .after
                .extend(midway.map(|it| SeenState { key: it.cover, state: Described::Model(it.state.clone()) }));
            (place, record)
        });
        // A failure ends its trace, so a member with one of its own goes last.
        let ranked = placed.sorted_by_key(|(place, record)| (record.failure.is_some(), *place));
        group.extend(ranked.map(|(_, record)| record));
        Ok(ruling)
    }
}
