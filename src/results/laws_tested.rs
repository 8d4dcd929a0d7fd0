//! Which laws were put to the test on which resource, and why the others were not.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::drivers::ApiMap;
use crate::oracle::laws::obstacles;
use crate::trace::Law;

/// Why a law may go untested though nothing in the document stands in its way.
fn unreached(law: Law) -> &'static str {
    match law {
        Law::Total => "no total seen",
        Law::Access => "never hidden",
        _ => "not reached",
    }
}

/// By the path of one entity.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LawsTested(pub IndexMap<String, ResourceLaws>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ResourceLaws {
    pub noun: String,
    /// At how many steps.
    pub tested: BTreeMap<Law, u64>,
    /// With the reason.
    pub untested: BTreeMap<Law, String>,
}

fn path_of(api: &ApiMap, resource: usize) -> String {
    format!("/{}", api.resources.all[resource].pattern.join("/"))
}

impl LawsTested {
    /// Adds a line for each resource that can be made, and then read or listed.
    pub fn prepare(&mut self, api: &ApiMap, races_and_restarts: (bool, bool)) {
        let resources = &api.resources;
        // A key that the document or the config gives is that of an entity which is there.
        let makes = |index: usize, resource: usize| {
            let (operation, role) = api.operation(index);
            role.makes(resource)
                && !(role.is_item && role.path_params.last().is_some_and(|name| api.is_given(operation, name)))
        };
        for (index, resource) in resources.all.iter().enumerate() {
            if (resource.read.is_some() || !resource.lists.is_empty())
                && (0..resources.roles.len()).any(|it| makes(it, index))
            {
                let line = self.0.entry(path_of(api, index)).or_default();
                let untested = obstacles(api, index, races_and_restarts)
                    .into_iter()
                    .filter(|(law, _)| !line.tested.contains_key(law));
                line.untested =
                    untested.map(|(law, obstacle)| (law, obstacle.unwrap_or(unreached(law)).to_owned())).collect();
                line.noun.clone_from(&resource.noun);
            }
        }
    }

    /// Beside a model the laws send no write of their own, and races and restarts are the model's to judge.
    pub fn leave_to_the_model(&mut self) {
        let reasons = self.0.values_mut().flat_map(|line| &mut line.untested);
        for (_, reason) in reasons.filter(|(law, _)| {
            matches!(
                law,
                Law::IdempotentPut | Law::ReadOnly | Law::StaleVersion | Law::WrongParent | Law::Race | Law::Durable
            )
        }) {
            "only with no model".clone_into(reason);
        }
    }

    /// Says whether it is the first time.
    pub fn add(&mut self, api: &ApiMap, resource: usize, law: Law) -> bool {
        self.0.get_mut(&path_of(api, resource)).is_some_and(|line| {
            *line.tested.entry(law).or_default() += 1;
            line.untested.remove(&law).is_some()
        })
    }

    pub fn has_tested_any(&self) -> bool {
        self.0.values().any(|line| !line.tested.is_empty())
    }

    /// Whether none was tested, though nothing stood in the way of some.
    pub fn is_all_missed(&self) -> bool {
        !self.has_tested_any()
            && self.0.values().flat_map(|line| &line.untested).any(|(law, reason)| reason == unreached(*law))
    }

    pub fn absorb(&mut self, other: Self) {
        for (path, part) in other.0 {
            let line = self.0.entry(path).or_default();
            part.tested.into_iter().for_each(|(law, count)| *line.tested.entry(law).or_default() += count);
            line.untested.extend(part.untested);
            line.untested.retain(|law, _| !line.tested.contains_key(law));
            line.noun = part.noun;
        }
    }

    /// For each law: the nouns that it was tested on, and the others by reason.
    pub fn by_law(&self) -> Vec<LawLine<'_>> {
        let line = |law: Law| {
            let tested =
                self.0.values().filter(|it| it.tested.contains_key(&law)).map(|it| it.noun.as_str()).unique().collect();
            let mut untested = IndexMap::<_, Vec<_>>::new();
            for (resource, reason) in self.0.values().filter_map(|it| Some((it, it.untested.get(&law)?))) {
                let nouns = untested.entry(reason.as_str()).or_default();
                nouns.extend(Some(resource.noun.as_str()).filter(|noun| !nouns.contains(noun)));
            }
            LawLine { law, statement: law.statement(), tested, untested }
        };
        Law::all().filter(|_| !self.0.is_empty()).map(line).collect()
    }
}

#[derive(Serialize)]
pub struct LawLine<'a> {
    pub law: Law,
    pub statement: String,
    pub tested: Vec<&'a str>,
    pub untested: IndexMap<&'a str, Vec<&'a str>>,
}
