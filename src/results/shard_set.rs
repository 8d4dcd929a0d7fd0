//! Whether the campaigns of a merge make a whole night.

use std::collections::BTreeMap;

use base::text::counted;
use itertools::Itertools;

use super::summary::StoppedBy;

const MOST_NAMED: usize = 20;

/// One campaign of a merge.
#[derive(Clone, Debug)]
pub struct Part {
    pub folder: String,
    /// Its index, and how many there are, if it is a shard.
    pub shard: Option<(u32, u32)>,
    pub seed: u64,
    /// Its requests and seconds, which only a copy of it shares.
    pub work: (u64, f64),
    /// It had no limit to reach, so a signal is how it ends.
    pub is_open_ended: bool,
    pub stopped_by: StoppedBy,
    pub untested: Option<String>,
}

impl Part {
    fn flaw(&self) -> Option<String> {
        let what = match (self.stopped_by, &self.untested) {
            (StoppedBy::Error, reason) => {
                format!("failed: {}", reason.as_deref().unwrap_or_default().lines().join(" "))
            }
            (StoppedBy::Running, _) => "has not finished".to_owned(),
            (StoppedBy::Signal, _) if !self.is_open_ended => "was cut short by a signal".to_owned(),
            (_, reason) => format!("is no pass: {}", reason.as_ref()?),
        };
        Some(format!("the campaign in {} {what}", self.folder))
    }
}

/// Each that is missing, doubled, cut short or untested, in words.
pub fn flaws(parts: &[Part]) -> Vec<String> {
    let (mut flaws, mut splits) = (Vec::new(), BTreeMap::<u32, BTreeMap<u32, Vec<&Part>>>::new());
    for (place, part) in parts.iter().enumerate() {
        let is_original = |other: &&Part| (other.seed, other.work) == (part.seed, part.work);
        match (part.shard, parts[..place].iter().find(is_original)) {
            (Some((index, count)), _) => splits.entry(count).or_default().entry(index).or_default().push(part),
            (None, Some(original)) => flaws.push(format!("{} is a copy of {}", part.folder, original.folder)),
            (None, None) => {}
        }
    }
    for (count, shards) in splits {
        let named = (0..count).filter(|index| !shards.contains_key(index)).take(MOST_NAMED);
        flaws.extend(named.map(|index| format!("shard {index}/{count} is missing")));
        let unnamed = (count as usize - shards.len()).saturating_sub(MOST_NAMED) as u64;
        flaws.extend((unnamed > 0).then(|| format!("and so are {}", counted(unnamed, "more shard"))));
        // Several whole nights, each with its own seed, have every shard equally often.
        let nights = shards.values().map(Vec::len).min().unwrap_or(0);
        for (index, all) in shards {
            if all.len() > nights || !all.iter().map(|part| part.seed).all_unique() {
                let folders = all.iter().map(|part| &part.folder).join(" and ");
                flaws.push(format!("shard {index}/{count} appears twice, in {folders}"));
            }
        }
    }
    flaws.extend(parts.iter().filter_map(Part::flaw));
    flaws
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(folder: &str, shard: Option<(u32, u32)>, seed: u64) -> Part {
        let (folder, stopped_by) = (folder.to_owned(), StoppedBy::Time);
        Part { folder, shard, seed, work: (9, 1.0), is_open_ended: false, stopped_by, untested: None }
    }

    #[test]
    fn a_night_is_whole_with_each_shard_equally_often() {
        for (shards, expected) in [
            (&[(0, 2, 1), (1, 2, 1)][..], &[][..]),
            (&[(0, 2, 1), (1, 2, 7)], &[]),
            (&[(0, 2, 1), (1, 2, 1), (0, 2, 2), (1, 2, 2)], &[]),
            (&[(0, 3, 1), (2, 3, 1)], &["shard 1/3 is missing"]),
            (&[(0, 1, 1), (0, 1, 1)], &["shard 0/1 appears twice, in s0 and s1"]),
            (&[(0, 2, 1), (1, 2, 2), (1, 2, 3)], &["shard 1/2 appears twice, in s1 and s2"]),
            (&[(0, 1, 1), (1, 2, 1)], &["shard 0/2 is missing"]),
        ] {
            let parts = shards
                .iter()
                .zip(0..)
                .map(|(&(index, count, seed), place)| part(&format!("s{place}"), Some((index, count)), seed));
            assert_eq!(flaws(&Vec::from_iter(parts)), expected);
        }
        assert_eq!(flaws(&[part("a", Some((0, u32::MAX)), 1)]).len(), MOST_NAMED + 1);
        assert_eq!(flaws(&[part("a", None, 1), part("b", None, 2), part("c", None, 1)]), ["c is a copy of a"]);
    }

    #[test]
    fn a_campaign_must_have_reached_its_end_and_tested_enough() {
        for (stopped_by, is_open_ended, untested, expected) in [
            (StoppedBy::Signal, true, None, None),
            (StoppedBy::Signal, false, None, Some("was cut short by a signal")),
            (StoppedBy::Running, true, None, Some("has not finished")),
            (StoppedBy::Error, true, Some("gone"), Some("failed: gone")),
            (StoppedBy::Time, false, Some("no success"), Some("is no pass: no success")),
        ] {
            let part = Part { stopped_by, is_open_ended, untested: untested.map(str::to_owned), ..part("a", None, 1) };
            assert_eq!(part.flaw(), expected.map(|it| format!("the campaign in a {it}")));
        }
    }
}
