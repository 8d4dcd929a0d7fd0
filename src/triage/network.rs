//! Tells a step that gets no answer from a network that drops requests: the step's failure comes back more often.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::drivers::Record;
use crate::oracle::Run;
use crate::trace::{Failure, Kind, Rate, RequestCounts, hash_of};

/// The odds below which chance is no explanation.
const LEAST_ODDS: f64 = 1e-5;
/// What is assumed of any network's connections, before it has been seen to lose one.
const LEAST_LOSS: f64 = 0.01;
/// After this many that did not come back, the network is known to drop requests.
const ENOUGH_DISMISSED: u64 = 3;
const MOST_SUSPECTS: usize = 100_000;

#[derive(Default)]
pub struct Network {
    by_action: HashMap<Arc<str>, Losses>,
    /// The steps that met with a mishap when they were last sent, each with the state that it was sent in.
    suspects: HashSet<u64>,
    pub dismissed: u64,
}

#[derive(Clone, Copy, Default)]
struct Losses {
    sent: u64,
    /// Broken connections, and timeouts.
    lost: [u64; 2],
}

/// What the run so far says of one mishap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Odds {
    /// The chance of such a one at any step.
    pub chance: f64,
    /// Its action has far more of them than the others.
    pub stands_out: bool,
    /// The network is known to drop requests, and this step was not lost when it was last sent in this state.
    pub is_commonplace: bool,
}

impl Network {
    /// Counts a run's records from `first` on. A read that was sent again counts twice, as it was lost as a write is.
    pub fn note(&mut self, run: &Run, first: usize) {
        let is_telling = |(_, record): &(usize, &Record)| record.event.together.is_none() || record.had_mishap();
        for (index, record) in run.records.iter().enumerate().skip(first).filter(is_telling) {
            if !self.suspects.is_empty() && !record.had_mishap() {
                self.suspects.remove(&situation(run, index));
            }
            let losses = self.by_action.entry(record.step.action.clone()).or_default();
            let RequestCounts { sent, lost, timed_out, .. } = record.answer.requests;
            *losses = Losses { sent: losses.sent + sent, lost: [losses.lost[0] + lost, losses.lost[1] + timed_out] };
        }
    }

    pub fn weigh(&mut self, run: &Run, failure: &Failure) -> Odds {
        let (action, is_timeout) = (run.records[failure.at].step.action(), failure.kind == Kind::Timeout);
        let count = |is_own: bool| {
            let losses = self.by_action.iter().filter(|(name, _)| (***name == *action) == is_own);
            losses.fold((0, 0), |(sent, lost), (_, it)| (sent + it.sent, lost + it.lost[usize::from(is_timeout)]))
        };
        let ((sent, lost), (others_sent, others_lost)) = (count(true), count(false));
        // Until some have stayed away, the others' may be defects too.
        let seen = if self.dismissed > 0 { others_lost as f64 / others_sent.max(1) as f64 } else { 0.0 };
        let chance = if is_timeout { seen } else { seen.max(LEAST_LOSS) };
        // Larger requests are lost more often, so a little more than the others is not enough.
        let stands_out = others_sent > 0 && is_beyond_chance(lost, sent, (3.0 * seen).max(LEAST_LOSS));
        if self.suspects.len() == MOST_SUSPECTS {
            self.suspects.clear();
        }
        let is_commonplace =
            self.suspects.insert(situation(run, failure.at)) && self.dismissed >= ENOUGH_DISMISSED && !stands_out;
        Odds { chance, stands_out, is_commonplace }
    }
}

impl Odds {
    /// How many failures in a row rule chance out.
    pub fn runs_needed(self) -> u32 {
        (1..10).find(|runs| is_beyond_chance((*runs).into(), (*runs).into(), self.chance)).unwrap_or(10)
    }

    pub fn rule_out_chance(self, rate: Rate) -> bool {
        self.stands_out || is_beyond_chance(rate.failed.into(), rate.tried.into(), self.chance)
    }
}

fn situation(run: &Run, index: usize) -> u64 {
    let step = &run.records[index].step;
    hash_of((&step.action, &step.args, run.before(index).first().map(|state| state.key)))
}

/// By Chernoff's bound on the binomial distribution's tail.
fn is_beyond_chance(failed: u64, tried: u64, chance: f64) -> bool {
    let share = failed as f64 / tried.max(1) as f64;
    let term = |seen: f64, expected: f64| if seen > 0.0 { seen * (seen / expected).ln() } else { 0.0 };
    share > chance && -(tried as f64) * (term(share, chance) + term(1.0 - share, 1.0 - chance)) < LEAST_ODDS.ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_chance_cannot_explain_stands_out() {
        for (failed, tried, chance, is_beyond) in [
            (1, 1, 0.0, true),
            (0, 10, 0.0, false),
            (2, 2, 0.01, false),
            (3, 3, 0.01, true),
            (1, 10, 0.01, false),
            (5, 10, 0.01, true),
            (3, 3, 0.2, false),
            (1_100, 100_000, 0.01, false),
            (30, 100, 0.03, true),
        ] {
            assert_eq!(is_beyond_chance(failed, tried, chance), is_beyond, "{failed} of {tried} at {chance}");
        }
    }
}
