//! Recognises a failure that has been shrunk before, so that it is only counted.

use std::sync::Arc;

use foldhash::HashMap;

use super::symptom::Symptom;
use crate::model::is_within;

const MOST_REMEMBERED: usize = 50_000;

#[derive(Default)]
pub struct KnownFailures {
    found: HashMap<Symptom, Vec<Known>>,
    /// How often each was met that did not hold up.
    dismissed: HashMap<Symptom, u64>,
}

/// The way to a failure.
pub struct Approach {
    /// Sorted. A trace without them all has found another way.
    pub moves: Vec<Arc<str>>,
    /// What the state before the failing step has had each time.
    pub circumstances: Vec<u64>,
}

struct Known {
    id: String,
    approach: Approach,
    met: u64,
}

impl Approach {
    fn is_part_of(&self, other: &Self) -> bool {
        is_within(&self.moves, &other.moves) && is_within(&self.circumstances, &other.circumstances)
    }
}

impl KnownFailures {
    /// Another bug may hide behind a known one's looks, so ever more rarely one is shrunk all the same.
    pub fn recognise(&mut self, symptom: &Symptom, approach: &Approach, never_again: bool) -> Option<String> {
        let entries = self.found.get_mut(symptom)?;
        let place = entries.iter().position(|entry| entry.approach.is_part_of(approach)).or(never_again.then_some(0))?;
        let entry = &mut entries[place];
        entry.met += 1;
        let is_due = entry.met.is_power_of_two() && entry.met.ilog2().is_multiple_of(3);
        (never_again || !is_due).then(|| entry.id.clone())
    }

    pub fn remember(&mut self, symptom: Symptom, id: &str, approach: Approach) {
        if self.found.len() > MOST_REMEMBERED {
            self.found.clear();
        }
        let entries = self.found.entry(symptom).or_default();
        if !entries.iter().any(|entry| entry.id == id && entry.approach.is_part_of(&approach)) {
            entries.push(Known { id: id.to_owned(), approach, met: 1 });
        }
    }

    pub fn dismiss(&mut self, symptom: Symptom) {
        *self.dismissed.entry(symptom).or_default() += 1;
    }

    /// Whether the target has been seen to change by itself: other violations have come to nothing.
    pub fn is_noisy_besides(&self, symptom: &Symptom) -> bool {
        self.dismissed.keys().any(|other| other != symptom)
    }

    /// What has come to nothing a few times is looked into ever more rarely.
    pub fn is_muted(&mut self, symptom: &Symptom) -> bool {
        let Some(met) = self.dismissed.get_mut(symptom).filter(|_| !self.found.contains_key(symptom)) else {
            return false;
        };
        let is_muted = *met > 2 && !(met.is_power_of_two() && met.ilog2().is_multiple_of(3));
        *met += u64::from(is_muted);
        is_muted
    }
}
