//! A learnt model as its four files.

use base::text::{counted, list_of};

use super::bind::config::Surroundings;
use super::bind::plan::{Plan, UNTRIED};
use super::files::CONFIG;
use super::refine::Learnt;
use super::rules::formula::asks_only_to_exist;
use super::rules::model::Rule;
use crate::openapi::Document;

pub const FILES: [&str; 4] = ["rules.md", "Api.tla", "Api.cfg", CONFIG];

const LEAST_SUCCESSES: usize = 3;

const PREFACE: &str = "\
Learnt by `tlafuzz learn` from a running service. It says what that service does, and not what it should do.
An action's first lines are its guard: where they hold the service must say yes, and elsewhere it must refuse.
rules.md says the same in plain sentences. Change a rule here, and `tlafuzz fuzz` tests the service against it.";

impl Learnt {
    /// The texts of `FILES`.
    pub fn texts(&self, plan: &Plan, document: &Document, surroundings: &Surroundings) -> [String; 4] {
        let model = &self.trimmed.model;
        let comments = |rule: &Rule| {
            let conditions = model.conditions(rule).into_iter().map(|(_, sentence)| sentence);
            [rule.head.request.clone()].into_iter().chain(conditions).chain(rule.remarks.clone()).collect()
        };
        let title = if document.title.is_empty() { "the service" } else { &document.title };
        let config = plan.config(surroundings, (model, FILES[1]), &self.reused);
        let left_out = self.left_out(document);
        [model.page(title, &self.standing(&left_out), &left_out), model.module(PREFACE, comments), model.cfg(), config]
    }

    /// What the model has no rule for, and why.
    pub fn left_out(&self, document: &Document) -> Vec<(String, String)> {
        let operations =
            self.trimmed.left_out.iter().map(|(index, reason)| (document.operations[*index].line(), reason.clone()));
        self.trimmed.gaps.iter().cloned().chain(operations).collect()
    }

    pub fn actions(&self) -> usize {
        self.trimmed.model.rules.len()
    }

    /// How far the model can be trusted, in a few sentences.
    pub fn standing(&self, left_out: &[(String, String)]) -> Vec<String> {
        let model = &self.trimmed.model;
        let names = |test: &dyn Fn(&Rule) -> bool| {
            Vec::from_iter(model.rules.iter().filter(|it| test(it)).map(|it| it.head.name.as_str()))
        };
        let listed = |lead: &str, names: &[&str]| (!names.is_empty()).then(|| format!("{lead}: {}.", list_of(names)));
        let trial = match self.passed {
            Some(requests) => {
                format!(
                    "The model passed its trial: fuzzed on a fresh seed, it held for {}.",
                    counted(requests, "request")
                )
            }
            None => "This is a draft. The budget ended before it had passed a trial, so it may raise false alarms."
                .to_owned(),
        };
        let (inexact, barely) = (names(&|it| it.may_refuse), names(&|it| it.successes < LEAST_SUCCESSES));
        let conditional = names(&|rule| rule.guard.iter().any(|test| !asks_only_to_exist(&model.vocabulary, test)));
        let guards = match (conditional.len(), inexact.is_empty()) {
            (0, _) => "No condition was found, other than that an entity exists.".to_owned(),
            (count, true) => {
                format!("{count} of the actions have conditions, which explain every refusal that was seen.")
            }
            (count, false) => format!("{count} of the actions have conditions."),
        };
        let loosened = Vec::from_iter(self.loosened.iter().map(String::as_str));
        let untried = Vec::from_iter(left_out.iter().filter(|(_, why)| why == UNTRIED).map(|(line, _)| line.as_str()));
        let more = [
            listed("Some refusals are not explained, so these have `may_refuse`", &inexact),
            listed("Loosened after they failed a trial", &loosened),
            listed("The budget gave too few successes to be sure of", &barely),
            listed("Not tried within the budget", &untried),
        ];
        [trial, guards].into_iter().chain(more.into_iter().flatten()).collect()
    }

    pub fn has_state(&self) -> bool {
        self.trimmed.model.has_state()
    }
}
