//! Runs candidates, and keeps the smallest that still fails.

use std::sync::Mutex;
use std::time::Instant;

use base::error::Result;
use foldhash::HashSet;

use crate::drivers::Patience;
use crate::oracle::Run;
use crate::run::Runner;
use crate::trace::cluster::{rotated, rotations};
use crate::trace::{Fault, Kind, MOST_TOGETHER, Rate, Step, StepKind, Trace, hash_of, tidy};
use crate::triage::false_guards::Guards;
use crate::triage::network::Odds;
use crate::triage::symptom::Symptom;

/// When shrinking has to stop.
#[derive(Clone, Copy)]
pub struct Budget {
    /// The count of requests that the runner may reach.
    pub requests: u64,
    pub deadline: Instant,
    /// So little has gone on shrinking that even a long shot is worth a try.
    pub has_spare: bool,
}

pub struct Shrinker<'a, 'r> {
    pub runner: &'a mut Runner<'r>,
    pub guards: &'a Mutex<Guards>,
    pub budget: Budget,
    pub patience: Patience,
    /// The shortest run so far. Its last record is its one failure.
    pub best: Run,
    pub symptom: Symptom,
    tried: HashSet<u64>,
    /// How often a candidate is run before it counts as passing.
    pub tries: u32,
    /// The failure needs no step that the model forbids, so a candidate can do without them.
    pub needs_no_refusal: bool,
    /// Set for a failure that the network can bring about.
    pub odds: Option<Odds>,
}

/// What makes a step harder to follow, or to repeat, than the plainest of its kind.
fn awkwardness(step: &Step) -> usize {
    let is_odd_fault = matches!(step.kind(), StepKind::Inject(Fault::Split | Fault::Cut | Fault::Pause | Fault::Kill));
    usize::from(step.check) + usize::from(step.no_wait) + usize::from(is_odd_fault)
}

impl<'a, 'r> Shrinker<'a, 'r> {
    pub fn new(
        runner: &'a mut Runner<'r>,
        guards: &'a Mutex<Guards>,
        budget: Budget,
        patience: Patience,
        best: Run,
        symptom: Symptom,
    ) -> Self {
        let tries = symptom.kind.least_runs();
        Self {
            runner,
            guards,
            budget,
            patience,
            best,
            symptom,
            tried: HashSet::default(),
            tries,
            needs_no_refusal: false,
            odds: None,
        }
    }

    pub fn is_spent(&self) -> bool {
        self.runner.driver.sent() >= self.budget.requests
            || Instant::now() > self.budget.deadline
            || self.runner.setup.shared.stop.is_requested()
    }

    /// Runs a trace on a fresh reset, in each of its rotations. Gives the run up to the symptom, if that came.
    pub fn reproduce(&mut self, trace: &[Step]) -> Result<Option<(Run, Symptom)>> {
        let names = self.runner.setup.catalog.members();
        let mut tried = (0..rotations(trace, names)).map(|by| self.reproduce_as_it_is(&rotated(trace, names, by)));
        tried.find_map(Result::transpose).transpose()
    }

    fn reproduce_as_it_is(&mut self, trace: &[Step]) -> Result<Option<(Run, Symptom)>> {
        let replay = if self.odds.is_some() { Runner::replay_once } else { Runner::replay_with };
        let run = match replay(self.runner, trace, hash_of(trace), self.patience) {
            // What has been found so far must not be lost with a reset that was interrupted.
            Err(_) if self.runner.setup.shared.stop.is_requested() => return Ok(None),
            run => run?,
        };
        for failure in run.failures.iter().filter(|failure| failure.kind == self.symptom.kind) {
            let symptom = Symptom::of(self.runner.setup, self.guards, &run, failure)?;
            if symptom.shows(&self.symptom) {
                return Ok(Some((run.clone().up_to(failure.clone()), symptom)));
            }
        }
        Ok(None)
    }

    /// How often the best trace fails. It is tried more often once it has passed.
    pub fn rate(&mut self) -> Result<Rate> {
        let (enough, most) = if self.symptom.kind == Kind::Timeout {
            (1, 3)
        } else if self.best.has_group() {
            (10, 20)
        } else if self.best.is_history() {
            (4, 5)
        } else if self.symptom.kind == Kind::LawViolation {
            (1, 3)
        } else {
            (2, 10)
        };
        let enough = self.odds.map_or(0, Odds::runs_needed).max(enough);
        let is_slight = !self.best.failures[0].is_critical() && !self.best.failures[0].is_doubtful;
        let (trace, most, mut rate) = (self.best.trace(), most.max(enough), Rate::default());
        while rate.tried < if rate.failed == rate.tried { enough } else { most }
            && !self.runner.setup.shared.stop.is_requested()
            && !((is_slight || self.best.is_history() && rate.tried > 0) && self.is_spent())
        {
            rate.tried += 1;
            if let Some((run, _)) = self.reproduce(&trace)? {
                (rate.failed, self.best) = (rate.failed + 1, run);
            }
        }
        Ok(rate)
    }

    /// Shorter is smaller, then calmer is, and then earlier arguments are.
    pub fn size(&self, trace: &[Step]) -> (usize, usize, Vec<usize>) {
        let timing = trace.iter().filter_map(|step| step.together).map(|it| 1 + usize::from(it.delay_us > 0));
        let rank = |step: &Step| {
            let size = || step.values().map(|value| value.to_string().len()).sum();
            step.input
                .as_ref()
                .map_or_else(|| self.runner.setup.catalog.place(step).unwrap_or_else(size), |input| input.size())
        };
        (
            trace.len(),
            timing.sum::<usize>() + trace.iter().map(awkwardness).sum::<usize>(),
            trace.iter().map(rank).collect(),
        )
    }

    /// Says whether the candidate is the new best.
    pub fn attempt(&mut self, candidate: Trace) -> Result<bool> {
        if self.is_spent() {
            return Ok(false);
        }
        let Some(mut candidate) = self.plausible(candidate)? else { return Ok(false) };
        tidy(&mut candidate, MOST_TOGETHER);
        let size = self.size(&self.best.trace());

        if self.size(&candidate) >= size || !self.tried.insert(hash_of(&candidate)) {
            return Ok(false);
        }
        // Only timing calls for the tries that timing earned.
        let lost_timing = self.best.has_group() && candidate.iter().all(|step| step.together.is_none());
        for _ in 0..if lost_timing { self.symptom.kind.least_runs() } else { self.tries } {
            if self.is_spent() {
                break;
            }
            if let Some(found) = self.reproduce(&candidate)?.filter(|(run, _)| self.size(&run.trace()) < size) {
                (self.best, self.symptom) = found;
                if lost_timing {
                    self.tries = self.symptom.kind.least_runs();
                }
                return Ok(true);
            }
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::testing::toy::{Toy, bare_counter, trace};

    /// Gives what is left of a trace, and whether the budget ran out.
    fn shrunk(setup: &crate::run::Setup, steps: &str, requests: u64) -> (Trace, bool) {
        let (mut runner, guards) = (Runner::open(setup, 0).unwrap(), Mutex::default());
        let run = runner.replay(&trace(steps), 0).unwrap();
        let failure = run.failures[0].clone();
        let symptom = Symptom::of(setup, &guards, &run, &failure).unwrap();
        let budget = Budget { requests, deadline: Instant::now() + Duration::from_secs(600), has_spare: true };
        let mut shrinker =
            Shrinker::new(&mut runner, &guards, budget, Patience::default(), run.up_to(failure), symptom);
        assert_eq!(shrinker.shrink_to_earliest_observation().unwrap(), None);
        (shrinker.best.trace(), shrinker.is_spent())
    }

    #[test]
    fn reads_refusals_round_trips_races_and_restarts_are_cut() {
        for setup in [&Toy::with_model(Some(2)).setup, &bare_counter(2)] {
            for steps in
                ["Clear Look Up Look Up Clear Up", "Up Up Up Clear Up Clear Up Up Clear", "Up+Look ! Up+Look Clear"]
            {
                assert_eq!(shrunk(setup, steps, u64::MAX), (trace("Up Up Clear"), false), "{steps}");
            }
        }
    }

    #[test]
    fn a_budget_that_is_spent_leaves_a_trace_that_still_fails() {
        assert_eq!(shrunk(&bare_counter(2), "Look Up Up Clear", 0), (trace("Look Up Up Clear"), true));
    }
}
