//! Chooses mutators by what they have paid.

use rand::seq::IndexedRandom;

use crate::trace::Rng;

/// Each result counts this much less with every later one, since what pays changes as a run goes on.
const FADING: f64 = 0.998;
/// A mutator starts as if it had paid the average for this many requests.
const PRIOR_REQUESTS: f64 = 200.0;
/// One that pays nothing keeps this share of an average one's turns.
const LEAST_WEIGHT: f64 = 0.1;

/// By mutator: what its mutants found, and the requests that they took.
pub struct Credit(Vec<(f64, f64)>);

impl Credit {
    pub fn new(mutators: usize) -> Self {
        Self(vec![(0.0, 0.0); mutators])
    }

    pub fn note(&mut self, mutator: usize, new: usize, requests: u64) {
        self.0.iter_mut().for_each(|(new, requests)| (*new, *requests) = (*new * FADING, *requests * FADING));
        let own = &mut self.0[mutator];
        *own = (own.0 + new as f64, own.1 + requests as f64);
    }

    pub fn choose(&self, rng: &mut Rng) -> Option<usize> {
        let (new, requests) = self.0.iter().fold((1.0, 1.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
        let weight = |place: &usize| {
            let (own_new, own_requests) = self.0[*place];
            let of_average = (own_new * requests / new + PRIOR_REQUESTS) / (own_requests + PRIOR_REQUESTS);
            of_average.powi(3).max(LEAST_WEIGHT)
        };
        Vec::from_iter(0..self.0.len()).choose_weighted(rng, weight).ok().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::toy::rng;

    #[test]
    fn the_one_that_pays_gets_most_turns_and_the_other_some() {
        let (mut credit, mut rng) = (Credit::new(2), rng(1));
        let mut turns_of_second = |credit: &Credit| (0..1_000).filter(|_| credit.choose(&mut rng) == Some(1)).count();
        assert!((400..600).contains(&turns_of_second(&credit)));
        for paying in [1, 0] {
            (0..2_000).for_each(|turn| credit.note(turn % 2, usize::from(turn % 2 == paying), 20));
            let turns = turns_of_second(&credit);
            assert!(if paying == 1 { 900..999 } else { 1..100 }.contains(&turns), "{turns}");
        }
    }
}
