//! Guiders score a trace by what was new in it.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};

use crate::results::Visit;
use crate::run::Score;

/// Decides which traces are worth mutating.
pub trait Guider: Send {
    /// Scores a trace, and remembers what it has seen.
    fn check(&mut self, visit: &Visit) -> Score;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum GuiderKind {
    /// TLCState: new states of the model
    #[default]
    State,
    /// TraceCoverage: a new sequence of events
    Trace,
    /// New triples of state, action and outcome
    Transition,
}

impl GuiderKind {
    pub fn build(self) -> Box<dyn Guider> {
        match self {
            Self::State => Box::new(TlcState::default()),
            Self::Trace => Box::new(TraceCoverage::default()),
            Self::Transition => Box::new(Transitions::default()),
        }
    }
}

fn count_new(seen: &mut HashSet<u64>, hashes: &[u64]) -> Score {
    let new = hashes.iter().filter(|hash| seen.insert(**hash)).count();
    Score::of(new, seen.len())
}

#[derive(Default)]
struct TlcState(HashSet<u64>);

impl Guider for TlcState {
    fn check(&mut self, visit: &Visit) -> Score {
        count_new(&mut self.0, &visit.states)
    }
}

#[derive(Default)]
struct Transitions(HashSet<u64>);

impl Guider for Transitions {
    fn check(&mut self, visit: &Visit) -> Score {
        count_new(&mut self.0, &visit.transitions)
    }
}

/// Nearly every trace is new, so only the latest two generations of hashes are kept.
#[derive(Default)]
struct TraceCoverage {
    states: TlcState,
    recent: HashSet<u64>,
    older: HashSet<u64>,
    distinct: usize,
}

impl Guider for TraceCoverage {
    fn check(&mut self, visit: &Visit) -> Score {
        const GENERATION: usize = 200_000;
        self.states.check(visit);
        let is_new = self.recent.insert(visit.events) && !self.older.contains(&visit.events);
        if self.recent.len() == GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.distinct += usize::from(is_new);
        Score::of(is_new.into(), self.distinct)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scores(kind: GuiderKind) -> Vec<(usize, f64)> {
        let visit = |states: &[u64], transitions: &[u64], events| Visit {
            states: states.into(),
            transitions: transitions.into(),
            events,
        };
        let visits = [visit(&[1, 2, 2], &[7], 100), visit(&[1, 2], &[7, 8, 9, 6], 101), visit(&[1, 3, 4], &[7], 100)];
        let mut guider = kind.build();
        visits.iter().map(|visit| guider.check(visit)).map(|score| (score.new, score.ratio)).collect()
    }

    #[test]
    fn each_guider_counts_its_own_kind_of_novelty() {
        assert_eq!(scores(GuiderKind::State), [(2, 1.0), (0, 0.0), (2, 0.5)]);
        assert_eq!(scores(GuiderKind::Trace), [(1, 1.0), (1, 0.5), (0, 0.0)]);
        assert_eq!(scores(GuiderKind::Transition), [(1, 1.0), (3, 0.75), (0, 0.0)]);
    }
}
