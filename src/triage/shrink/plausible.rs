//! What the model says of a candidate, at the cost of no request.

use base::error::Result;
use itertools::Itertools;

use super::shrinker::Shrinker;
use crate::model::{Checker, Leg, Routes, Ruling, is_uncertain};
use crate::trace::{Event, Kind, Outcome, Step, Trace};

impl Shrinker<'_, '_> {
    /// Asks the model first, which costs no request: it drops the steps that can no longer succeed,
    /// and rejects a candidate whose last step is no longer allowed, or no longer forbidden.
    pub fn plausible(&self, mut candidate: Trace) -> Result<Option<Trace>> {
        let setup = self.runner.setup;
        if candidate.iter().any(|step| setup.catalog.objection(step).is_some()) {
            return Ok(None);
        }
        if self.best.is_history() {
            // A wrong answer needs its step, and a stale one needs an earlier step too.
            let (failure, calls) = (&self.best.failures[0], candidate.iter().filter(|step| !step.is_fault()));
            let needed = failure.blame().map_or(0, |blame| 1 + usize::from(blame.anomaly.missed_step().is_some()));
            let action = &self.best.records[failure.culprit()].step.action;
            let fits =
                needed == 0 || calls.clone().count() >= needed && calls.into_iter().any(|it| it.action == *action);
            return Ok(Some(candidate).filter(|it| fits && !it.is_empty()));
        }
        let Some(last) = candidate.pop() else { return Ok(None) };
        if let Some(model) = setup.bound_model() {
            let space = &mut *model.space();
            let mut checker = Checker::start(space, model.internal.clone())?;
            let mut judge = |step: &Step, outcome| {
                if step.is_fault() {
                    return checker.judge(space, &model.restart);
                }
                let name = setup.config.actions[&step.action].operator.get_ref().clone();
                checker.judge(space, &Event { name, params: step.args.clone(), outcome, ..Event::default() })
            };
            let mut kept = Vec::new();
            let mut steps = candidate.into_iter();
            while let Some(step) = steps.next() {
                // What follows a group depends on its order, which only the API can say.
                if step.together.is_some() {
                    return Ok(Some(kept.into_iter().chain([step]).chain(steps).chain([last]).collect()));
                }
                match judge(&step, None)? {
                    Ruling::PassedOver if self.needs_no_refusal => {}
                    Ruling::Fine | Ruling::PassedOver => kept.push(step),
                    _ => return Ok(None),
                }
            }
            let was_refused = self.best.records.last().is_some_and(|record| record.is_refused());
            let fits = match (&self.symptom.guard, self.symptom.kind) {
                (_, Kind::NotLinearizable) => false,
                (Some(_), _) => matches!(judge(&last, Some(Outcome::Refused))?, Ruling::Fine),
                (None, Kind::ObservationMismatch) if was_refused => true,
                (None, _) => !matches!(judge(&last, None)?, Ruling::PassedOver),
            };
            if !fits {
                return Ok(None);
            }
            candidate = kept;
        }
        candidate.push(last);
        Ok(Some(candidate))
    }

    pub fn shortest_route(&self, index: usize, trusts_branches: bool) -> Result<Option<Trace>> {
        const MOST_QUESTIONS: usize = 300;
        let Some(model) = self.runner.setup.model() else { return Ok(None) };
        let space = &mut *model.space();
        let [starts, ends] = [0, index].map(|index| {
            Vec::from_iter(self.best.before(index).iter().filter_map(|place| Some(space.id(place.model_state()?))))
        });
        // Only the trace's own steps are tried, which keeps the search small in any model.
        let own = self.best.records.iter().filter_map(|record| self.runner.setup.catalog.place(&record.step));
        let own = Vec::from_iter(own.sorted().dedup());
        let (mut routes, mut questions) = (Routes::from(starts), 0);
        while let Some((from, cost)) = routes.nearest() {
            if ends.contains(&from) {
                let legs = routes.back_from(from).into_iter().rev();
                return Ok(Some(
                    legs.filter_map(|leg| Some(model.choices.get(leg.edge.choice as usize)?.step.clone())).collect(),
                ));
            }
            if space.known_edges(from).is_none() {
                questions += 1;
                if questions > MOST_QUESTIONS || space.cover_within_bounds(from)?.is_none() {
                    continue;
                }
            }
            let edges = space.edges_under(from, &own)?;
            for (place, edge) in edges.iter().enumerate() {
                let doubt = if is_uncertain(&edges, place) { if trusts_branches { 1 } else { 400 } } else { 0 };
                routes.offer(Leg { from, edge: *edge }, cost + 100 + doubt);
            }
        }
        Ok(None)
    }
}
