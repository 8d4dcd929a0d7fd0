//! `[detect.renamed]`: the names that the ids of findings go by.

use std::collections::BTreeMap;

use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// For each renamed action, the name that it first had.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Renames(BTreeMap<String, String>);

impl Renames {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, action: &str) -> bool {
        self.0.contains_key(action)
    }

    /// A new action that takes a name which another has given up must not share that one's ids.
    pub fn first_name(&self, action: &str) -> String {
        let mut name = action.to_owned();
        while self.0.values().contains(&name) {
            name.push('\'');
        }
        self.0.get(action).cloned().unwrap_or(name)
    }

    /// Sorted.
    pub fn first_names(&self, actions: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
        actions.into_iter().map(|action| self.first_name(action.as_ref())).sorted().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_actions_go_by_one_name() {
        let renames =
            Renames([("Settle", "Pay"), ("Charge", "Pay'")].map(|(new, old)| (new.into(), old.into())).into());
        assert_eq!(renames.first_names(["Ship", "Settle", "Charge", "Pay"]), ["Pay", "Pay'", "Pay''", "Ship"]);
    }
}
