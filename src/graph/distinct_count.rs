//! Counts distinct hashes in bounded memory.

use base::text::counted;
use foldhash::HashSet;

const MOST_KEPT: usize = 400_000;

/// Exact at first. Each time it is full, it keeps only the half of all hashes that end in one more zero bit.
#[derive(Default)]
pub struct Distinct {
    kept: HashSet<u64>,
    zeros: u32,
}

impl Distinct {
    pub fn add(&mut self, hash: u64) {
        if hash.trailing_zeros() >= self.zeros && self.kept.insert(hash) && self.kept.len() > MOST_KEPT {
            self.zeros += 1;
            self.kept.retain(|hash| hash.trailing_zeros() >= self.zeros);
        }
    }

    /// `12 states`, or `about 1,200,000 states`.
    pub fn counted(&self, noun: &str) -> String {
        let about = if self.zeros > 0 { "about " } else { "" };
        format!("{about}{}", counted((self.kept.len() as u64) << self.zeros, noun))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::mix;

    #[test]
    fn the_count_is_exact_until_it_is_full_and_then_a_labelled_estimate() {
        let mut distinct = Distinct::default();
        (0..3_000).for_each(|number| distinct.add(mix(0, number % 1_000)));
        assert_eq!(distinct.counted("key"), "1,000 keys");
        (0..1_000_000).for_each(|number| distinct.add(mix(mix(0, number), 0)));
        let estimate: u64 = distinct
            .counted("key")
            .strip_prefix("about ")
            .unwrap()
            .replace(" keys", "")
            .replace(',', "")
            .parse()
            .unwrap();
        assert!(estimate.abs_diff(1_001_000) < 10_000 && distinct.kept.len() <= MOST_KEPT, "{estimate}");
    }
}
