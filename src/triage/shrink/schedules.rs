//! The ways to make a schedule smaller. A delivery whose message is no longer sent drops out by itself.

use base::error::Result;
use foldhash::HashSet;
use itertools::Itertools;

use super::shrinker::Shrinker;
use crate::trace::{Rate, Step, Trace};

/// Beyond this many steps, there are too many pairs to try.
const LONGEST_FOR_PAIRS: usize = 45;

impl Shrinker<'_, '_> {
    /// Gives the rate of the original schedule if it would not fail again.
    pub(super) fn reduce_schedule(&mut self) -> Result<Option<Rate>> {
        if !self.attempt(causes_of_last(&self.best.trace()))? {
            let rate = self.rate()?;
            if rate.failed == 0 {
                return Ok(Some(rate));
            }
        }
        loop {
            let before = self.best.records.len();
            self.drop_steps()?;
            self.drop_stretches_of_nodes()?;
            if self.best.records.len() == before {
                self.drop_and_redirect()?;
            }
            if self.best.records.len() == before && before <= LONGEST_FOR_PAIRS {
                self.drop_any_two()?;
            }
            if self.best.records.len() == before || self.is_spent() {
                return Ok(None);
            }
        }
    }

    /// What one node does for a while is often beside the point, while the others go on.
    fn drop_stretches_of_nodes(&mut self) -> Result<()> {
        for width in [usize::MAX, 8, 4, 2] {
            for first in (0..self.best.records.len()).rev() {
                let trace = self.best.trace();
                let Some(node) = trace.get(first).map(Step::node) else { continue };
                let own = (first..trace.len() - 1).filter(|index| trace[*index].node() == node);
                self.attempt(without(&trace, &Vec::from_iter(own.take(width))))?;
            }
        }
        Ok(())
    }

    /// A later message may do as well as the one that a step named: a vote of the next round for one of this.
    fn drop_and_redirect(&mut self) -> Result<()> {
        for width in [12, 8, 6, 5, 4, 3, 2, 1] {
            for end in (width..self.best.records.len()).rev() {
                let trace = self.best.trace();
                if end < trace.len() {
                    self.attempt(redirected(without(&trace, &Vec::from_iter(end - width..end))))?;
                }
            }
        }
        Ok(())
    }

    fn drop_any_two(&mut self) -> Result<()> {
        let trace = self.best.trace();
        for pair in (0..trace.len() - 1).array_combinations::<2>() {
            if self.attempt(redirected(without(&trace, &pair)))? {
                break;
            }
        }
        Ok(())
    }
}

fn without(trace: &[Step], places: &[usize]) -> Trace {
    trace.iter().enumerate().filter(|(place, _)| !places.contains(place)).map(|(_, step)| step.clone()).collect()
}

/// Each delivery whose sender is gone takes whatever waits on its link.
fn redirected(mut trace: Trace) -> Trace {
    let ids = HashSet::from_iter(trace.iter().map(|step| step.id));
    for step in trace.iter_mut().filter(|step| !ids.contains(&step.sent_by)) {
        (step.sent_by, step.nth) = (None, 0);
    }
    trace
}

/// The steps that can have had an effect on the last one.
fn causes_of_last(trace: &[Step]) -> Trace {
    let (mut nodes, mut senders) = (HashSet::from_iter(trace.last().map(Step::node)), HashSet::default());
    let mut causes = Vec::new();
    for step in trace.iter().rev() {
        if nodes.contains(&step.node()) || senders.contains(&step.id) {
            nodes.insert(step.node());
            senders.insert(step.sent_by);
            causes.push(step.clone());
        }
    }
    causes.reverse();
    causes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_led_to_the_last_step_is_a_cause() {
        let steps = [("a", None), ("b", None), ("c", None), ("a", None), ("c", Some(4)), ("a", None), ("b", Some(4))];
        let step =
            |((node, sent_by), id)| Step { id: Some(id), sent_by, ..Step::default().with_argument("node", node) };
        let trace = Trace::from_iter(steps.into_iter().zip(1..).map(step));
        assert_eq!(Vec::from_iter(causes_of_last(&trace).iter().filter_map(|step| step.id)), [1, 2, 4, 7]);
        let senders = Vec::from_iter(redirected(without(&trace, &[3])).iter().filter_map(|step| step.sent_by));
        assert_eq!((senders, redirected(trace.clone())), (Vec::new(), trace));
    }
}
