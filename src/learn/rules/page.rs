//! rules.md: a learnt model for those who read no TLA+.

use std::collections::BTreeSet;

use base::text::printable;
use itertools::Itertools;

use super::model::{Model, Rule};
use super::reachable::{Reached, sample};
use super::sentences::capitalized;
use super::vocabulary::{GONE, State, UNMADE};
use crate::learn::names::{plural, snake, spoken};

/// A rule is tested this often where the budget allows. Higher counts are not shown, so that two runs read the same.
pub const WELL_TESTED: usize = 10;

/// Of a kind's flags, those that its diagram shows.
const MOST_FLAGS: usize = 2;

const PREFACE: &str = "\
This page says what the service **does**, and not what it should do. `tlafuzz learn` wrote it from the service's answers,
so a bug that is already there stands here as a rule. Read each one, and ask whether it is intended. Look for what is
missing too: a request succeeds whenever all its conditions hold.

The same rules are in `Api.tla`, which `tlafuzz fuzz` tests the service against. They were tried on two entities of each kind,
and with one sample of each number and text, so an amount in a rule may be only that sample's.
After each rule is how often it was tested: the successes of a request, and the refusals that only one condition explains.
";

/// Text from a service or a document, which must stay text.
fn escaped(text: &str) -> String {
    printable(text).chars().flat_map(|it| "\\*[]<>&|#!".contains(it).then_some('\\').into_iter().chain([it])).collect()
}

fn code(text: &str) -> String {
    format!("`{}`", printable(text).replace('`', "'"))
}

fn times(count: usize) -> String {
    if count < WELL_TESTED { count.to_string() } else { format!("{WELL_TESTED}+") }
}

impl Model {
    /// `left_out` has each operation that no rule is about, and why.
    pub fn page(&self, title: &str, standing: &[String], left_out: &[(String, String)]) -> String {
        let standing = standing.iter().map(|line| format!("- {}\n", escaped(line))).join("");
        let mut text = format!("# The rules of {}\n\n{standing}\n{PREFACE}", escaped(title));
        let (sorts, states) = (&self.vocabulary.sorts, sample(self));
        let subject = |rule: &Rule| rule.head.listed.or(rule.head.subject.map(|slot| rule.head.params[slot].sort));
        for sort in (0..sorts.len()).filter(|sort| sorts[*sort].status.is_some()) {
            text += &format!(
                "\n## {}\n\n{}",
                capitalized(&plural(&spoken(&sorts[sort].noun))),
                self.lifecycle(sort, &states)
            );
            text.extend(self.derivations(Some(sort)).iter().map(|sentence| format!("\n{}\n", escaped(sentence))));
            text.extend(self.rules.iter().filter(|rule| subject(rule) == Some(sort)).map(|rule| self.section(rule)));
        }
        let others = (0..sorts.len()).filter(|sort| sorts[*sort].status.is_none()).map(Some).chain([None]);
        let derived =
            others.flat_map(|sort| self.derivations(sort)).map(|sentence| format!("\n{}\n", escaped(&sentence)));
        let rest =
            derived.chain(self.rules.iter().filter(|rule| subject(rule).is_none()).map(|rule| self.section(rule)));
        text.extend(
            Some(String::from_iter(rest))
                .filter(|it| !it.is_empty())
                .map(|rest| format!("\n## Other requests\n{rest}")),
        );
        if !left_out.is_empty() {
            text += "\n## Untested\n\nThe model has no rule for these.\n\n";
            text.extend(left_out.iter().map(|(line, reason)| format!("- {}: {}.\n", code(line), escaped(reason))));
        }
        text
    }

    fn section(&self, rule: &Rule) -> String {
        let mut text = format!(
            "\n### {}\n\n{} (successes: {})\n\n",
            rule.head.name,
            code(&rule.head.request),
            times(rule.successes)
        );
        for (place, sentence) in self.conditions(rule) {
            let tested = place.map(|place| format!(" (refusals: {})", times(rule.refusals[place]))).unwrap_or_default();
            text += &format!("- {}{tested}\n", escaped(&sentence));
        }
        text + &self.consequences(rule).iter().chain(&rule.remarks).map(|it| format!("- {}\n", escaped(it))).join("")
    }

    /// Every move of an entity, but for its going with another that is deleted.
    fn lifecycle(&self, sort: usize, states: &[Reached]) -> String {
        let Some(status) = self.vocabulary.sorts[sort].status else { return String::new() };
        let (variables, words) = (&self.vocabulary.variables, self.vocabulary.words(status));
        let flags =
            self.declared.iter().filter(|it| variables[**it].index == Some(sort) && variables[**it].kind.is_switch());
        let flags = Vec::from_iter(flags.take(MOST_FLAGS));
        let stage = |state: &State, member: usize| {
            let word = state.0[status][member];
            let set = flags.iter().filter(|it| word > GONE && state.0[***it][member] == 1).map(|it| {
                spoken(&variables[**it].label) + if variables[**it].kind.is_presence() { " set" } else { "" }
            });
            (word != UNMADE).then(|| [words[word as usize].clone()].into_iter().chain(set).join(", "))
        };
        let mut moves = BTreeSet::new();
        for before in states.iter().map(|reached| &reached.state) {
            for (call, after) in self.moves(before) {
                let head = &self.rules[call.action].head;
                let own =
                    head.subject.filter(|slot| head.params[*slot].sort == sort).map(|slot| call.names[slot] as usize);
                for member in
                    self.vocabulary.entries(status).filter(|it| own == Some(*it) || after.0[status][*it] != GONE)
                {
                    let [from, to] = [before, &after].map(|state| stage(state, member));
                    moves.extend((from != to).then_some((call.action, from, to)));
                }
            }
        }
        // A word may be one of Mermaid's own, so it is only a label.
        let node = |stage: &Option<String>| stage.as_ref().map_or("[*]".to_owned(), |it| format!("s_{}", snake(it)));
        let stages = BTreeSet::from_iter(moves.iter().flat_map(|(_, from, to)| [from, to]));
        let labels = stages
            .into_iter()
            .filter_map(|stage| Some(format!("    state \"{}\" as {}\n", stage.as_ref()?, node(stage))));
        let arrows = moves
            .iter()
            .map(|(it, from, to)| format!("    {} --> {}: {}\n", node(from), node(to), self.rules[*it].head.name));
        format!("```mermaid\nstateDiagram-v2\n{}```\n", String::from_iter(labels.chain(arrows)))
    }
}
