//! Which laws were put to the test on which resource, and why the others were not.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

/// By the path of one entity.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LawsTested(pub IndexMap<String, ResourceLaws>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResourceLaws {
    pub noun: String,
    /// At how many steps.
    pub tested: IndexMap<String, u64>,
    /// With the reason.
    pub untested: IndexMap<String, String>,
    /// Nothing stands in the way of some law.
    pub is_testable: bool,
    /// The laws that apply to it.
    pub applicable: Vec<String>,
    /// Why no law applies to it at all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uncovered: Option<String>,
}

impl LawsTested {
    /// Takes the lines of a run that has tested nothing yet. What an earlier sitting tested stays.
    pub fn prepare(&mut self, fresh: Self) {
        self.0.retain(|path, line| fresh.0.contains_key(path) || !line.tested.is_empty());
        for (path, mut line) in fresh.0 {
            line.tested = self.0.get(&path).map(|earlier| earlier.tested.clone()).unwrap_or_default();
            line.untested.retain(|law, _| !line.tested.contains_key(law));
            self.0.insert(path, line);
        }
    }

    /// Says whether it is the first time.
    pub fn add(&mut self, path: &str, law: &str) -> bool {
        self.0.get_mut(path).is_some_and(|line| {
            *line.tested.entry(law.to_owned()).or_default() += 1;
            line.untested.shift_remove(law).is_some()
        })
    }

    /// How many laws were tested on some resource, and how many apply to some.
    pub fn share(&self) -> (usize, usize) {
        let tested = BTreeSet::from_iter(self.0.values().flat_map(|it| it.tested.keys()));
        let applicable = BTreeSet::from_iter(self.0.values().flat_map(|it| &it.applicable));
        (tested.len(), applicable.union(&tested).count())
    }

    pub fn has_tested_any(&self) -> bool {
        self.0.values().any(|line| !line.tested.is_empty())
    }

    /// Whether none was tested, though nothing stood in the way of some.
    pub fn is_all_missed(&self) -> bool {
        !self.has_tested_any() && self.0.values().any(|line| line.is_testable)
    }

    pub fn absorb(&mut self, other: Self) {
        for (path, part) in other.0 {
            let line = self.0.entry(path).or_default();
            part.tested.into_iter().for_each(|(law, count)| *line.tested.entry(law).or_default() += count);
            line.untested.extend(part.untested);
            line.untested.retain(|law, _| !line.tested.contains_key(law));
            (line.noun, line.applicable, line.uncovered) = (part.noun, part.applicable, part.uncovered);
            line.is_testable |= part.is_testable;
        }
    }
}
