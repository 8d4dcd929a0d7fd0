//! The laws, as the search gets them.

use std::sync::{Arc, Mutex};

use base::error::{Result, suggest};
use itertools::Itertools;

use super::cases::{Agenda, GENERAL, Walks};
use super::each::LAWS;
use super::judge::LawJudge;
use super::law::{Applies, Law, Subject, needs};
use crate::api::{ApiMap, Resource};
use crate::config::Config;
use crate::oracle::Oracle;
use crate::run::{Suite, TestCases};
use crate::trace::{Disturbances, LawInfo, LawsTested, ResourceLaws};

pub struct LawSuite {
    api: Arc<ApiMap>,
    follows_actions: bool,
}

/// Those that are switched on.
pub fn laws_in(config: &Config) -> impl Iterator<Item = &'static dyn Law> {
    LAWS.iter().copied().filter(|law| config.detect.checks(law.info().name))
}

pub fn check_law_names(config: &Config) -> Result<()> {
    let known = || LAWS.iter().map(|law| law.info().name);
    match config.detect.named_laws().into_iter().find(|name| !known().contains(&name.as_str())) {
        Some(name) => Err(config
            .file
            .error_after("law_violation", name, format!("there is no law `{name}`"))
            .fix(suggest(name, known()))),
        None => Ok(()),
    }
}

impl LawSuite {
    pub fn new(api: &Arc<ApiMap>, follows_actions: bool) -> Self {
        Self { api: api.clone(), follows_actions }
    }

    pub fn oracle(&self) -> Option<Box<dyn Oracle>> {
        self.api.checks_laws.then(|| Box::new(LawJudge::new(self.api.clone(), laws_in(&self.api.config))) as _)
    }

    /// The laws need an entity that can be created, and then read or listed. The error says what is missing.
    fn is_subject(&self, resource: usize) -> Applies {
        // A key that the document or the config gives is that of an entity which is there.
        let makes = |index: usize| {
            let (operation, role) = self.api.operation(index);
            let is_given = role.is_item && role.path_params.last().is_some_and(|it| self.api.is_given(operation, it));
            role.makes(resource) && !is_given
        };
        let Resource { read, lists, takes, is_part, .. } = &self.api.resources.all[resource];
        if *is_part {
            return Ok(());
        }
        needs(takes.is_none(), "it only links other entities")?;
        needs((0..self.api.resources.roles.len()).any(makes), "no operation creates one")?;
        needs(read.is_some() || !lists.is_empty(), "no operation reads or lists one")
    }
}

impl Suite for LawSuite {
    fn untested(&self, disturbances: Disturbances) -> LawsTested {
        let (api, mut all) = (&*self.api, LawsTested::default());
        for (resource, kind) in api.resources.all.iter().enumerate() {
            if let Err(lack) = self.is_subject(resource) {
                // `POST /tickets/{id}/close` is an action on a ticket, and is tested as one.
                let is_within = kind.pattern[..kind.pattern.len() - kind.id_names.len()].iter().any(|it| it == "{}");
                if is_within && kind.read.is_none() && kind.lists.is_empty() {
                    continue;
                }
                let (noun, uncovered) = (kind.noun.clone(), Some(lack.to_owned()));
                all.0.entry(kind.path.to_string()).or_insert(ResourceLaws {
                    noun,
                    uncovered,
                    ..ResourceLaws::default()
                });
                continue;
            }
            let subject = Subject { api, resource, disturbances, follows_actions: self.follows_actions };
            let is_made = if kind.is_part {
                !api.updates_of(resource).is_empty()
            } else {
                api.offered.iter().any(|index| api.operation(*index).1.makes(resource))
            };
            let mut line = ResourceLaws { noun: kind.noun.clone(), ..ResourceLaws::default() };
            for law in LAWS {
                let LawInfo { name, unreached, .. } = *law.info();
                let applies = needs(api.config.detect.checks(name), "switched off")
                    .and(needs(is_made, "no reset, so none is created"))
                    .and(law.applies(&subject));
                line.is_testable |= applies.is_ok();
                line.applicable.extend(applies.is_ok().then(|| name.to_owned()));
                line.untested.insert(name.to_owned(), applies.err().unwrap_or(unreached).to_owned());
            }
            all.0.insert(kind.path.to_string(), line);
        }
        all
    }

    /// Those of a law that is switched off may still show a server error, so they run too.
    fn test_cases(&self, disturbances: Disturbances, longest: usize) -> Option<Box<dyn TestCases + '_>> {
        if self.follows_actions {
            return None;
        }
        let variations = GENERAL.iter().chain(LAWS.iter().flat_map(|law| law.variations())).copied().collect();
        let agenda = Mutex::new(Agenda::new(&self.api, variations, disturbances));
        Some(Box::new(Walks { api: &self.api, agenda, longest }))
    }

    fn checks_laws(&self) -> bool {
        self.api.checks_laws
    }

    fn follows_actions(&self) -> bool {
        self.follows_actions
    }
}

#[cfg(test)]
mod tests {
    use crate::search::Settings;
    use crate::testing::campaign;
    use crate::testing::notes::Notes;

    #[test]
    fn the_laws_that_are_listed_first_exist() {
        let names = Vec::from_iter(super::LAWS.iter().map(|law| law.info().name));
        assert_eq!(crate::findings::GRAVEST_LAWS.iter().find(|it| !names.contains(it)), None);
    }

    #[test]
    fn the_test_cases_reach_each_law_that_applies_and_raise_no_alarm() {
        let (summary, _) =
            campaign(&Notes::new("", true).setup, 2_500, Settings { concurrency: 2, ..Settings::default() });
        let untested = Vec::from_iter(summary.laws.0["/folders/{}/notes/{}"].untested.keys());
        let needs_more =
            ["derived", "bulk", "references", "range", "negation", "order", "selection", "hidden_field", "durable"];
        assert_eq!(untested, needs_more);
        assert_eq!(
            Vec::from_iter(summary.findings.iter().filter_map(|it| it.law.as_ref().and(Some(&it.message)))),
            [""; 0]
        );
    }
}
