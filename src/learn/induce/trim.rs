//! The model that is written: a draft without what decides nothing, and with bounds where it has no end.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::draft::Draft;
use crate::learn::bind::plan::{CallKind, Plan};
use crate::learn::facts::{Facts, Source, Trouble};
use crate::learn::names::pascal;
use crate::learn::rules::formula::{Term, Test};
use crate::learn::rules::model::{Model, Rule, Update};
use crate::learn::rules::reachable::{MOST_COUNTED, sample};
use crate::learn::rules::vocabulary::{Nature, Type, Value};

/// How far the claims about an action are taken back, where fuzzing has shown one wrong and no example does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Retreat {
    MayRefuse,
    ShowsNothing,
    NoGuard,
    LeftOut,
}

pub struct Trimmed {
    pub model: Model,
    /// The actions that it has.
    pub kept: BTreeSet<usize>,
    /// By operation.
    pub left_out: BTreeMap<usize, String>,
    /// What else the model says nothing of, and why.
    pub gaps: Vec<(String, String)>,
}

fn variables<'a>(parts: impl IntoIterator<Item = &'a Term>) -> impl Iterator<Item = usize> {
    parts.into_iter().filter_map(Term::variable)
}

impl Draft {
    pub fn trimmed(&self, plan: &Plan, facts: &Facts, retreats: &BTreeSet<(usize, Retreat)>) -> Trimmed {
        let mut unfit = self.unfit.clone();
        let mut rules = self.model.rules.clone();
        for &(action, retreat) in retreats {
            match retreat {
                // Something is at work that the model does not see, and its subtler clauses may only stand in for that.
                Retreat::MayRefuse => {
                    let is_plain = |part: &&Term| {
                        !matches!(part, Term::Count(_))
                            && part
                                .variable()
                                .is_none_or(|it| self.model.vocabulary.variables[it].nature != Nature::History)
                    };
                    let rule = &mut rules[action];
                    let clauses = rule
                        .guard
                        .drain(..)
                        .zip(rule.refusals.drain(..))
                        .filter(|(test, _)| !test.is_either() && test.parts().iter().all(is_plain));
                    (rule.guard, rule.refusals) = clauses.unzip();
                    rule.may_refuse = true;
                }
                Retreat::ShowsNothing => rules[action].shows.retain(|_| plan.actions[action].picked.is_some()),
                Retreat::NoGuard => {
                    let guard = rules[action].head.premises(&self.model.vocabulary);
                    rules[action] =
                        Rule { refusals: vec![0; guard.len()], guard, may_refuse: true, ..rules[action].clone() };
                }
                Retreat::LeftOut => {
                    _ = unfit.insert(action, "its responses follow no rule that the model can state".to_owned())
                }
            }
        }
        // An entity that nothing makes cannot be named.
        loop {
            let fit = plan.actions.iter().enumerate().filter(|(place, _)| !unfit.contains_key(place));
            let Some((action, _)) = fit.clone().find(|(_, it)| it.lacks_a_maker(fit.clone().map(|(_, it)| it))) else {
                break;
            };
            unfit.insert(action, "it needs a resource that the model cannot make".to_owned());
        }
        let fit = Vec::from_iter((0..rules.len()).filter(|action| !unfit.contains_key(action)));
        let declared = self.deciding(plan, facts, fit.iter().map(|action| (*action, &rules[*action])).collect());
        let is_known = |term: &Term| variables(term.parts()).all(|it| declared.contains(&it));
        let definitions = Vec::from_iter(self.model.definitions.iter().filter(|(_, term)| is_known(term)).cloned());
        let mut kept = BTreeSet::new();
        for &action in &fit {
            let rule = &mut rules[action];
            rule.updates.retain(|update| declared.contains(&update.variable));
            rule.shows
                .retain(|(term, _)| is_known(term) || definitions.iter().any(|(it, _)| term.variable() == Some(*it)));
            rule.doubts.clear();
            rule.remarks = remarks(facts, action);
            self.own_up((plan, facts), action, rule);
            let is_alike = |other: &usize| {
                let (own, theirs) = (&rules[action], &rules[*other]);
                plan.actions[*other].operation == plan.actions[action].operation
                    && (without_premises(own, self), &own.updates, own.may_refuse)
                        == (without_premises(theirs, self), &theirs.updates, theirs.may_refuse)
            };
            let Rule { updates, may_refuse, .. } = &rules[action];
            let is_idle = updates.is_empty() && !may_refuse && without_premises(&rules[action], self).is_empty();
            if is_idle && plan.actions[action].has_key_list {
                unfit.insert(action, "nothing showed that it acts on the entity in its list".to_owned());
            } else if plan.actions[action].variant.is_none() || !kept.iter().any(is_alike) {
                kept.insert(action);
            }
        }
        let is_transition = |action: &usize| {
            let own = &plan.actions[*action];
            own.variant.as_ref().is_some_and(|it| it.role.is_status)
                && kept.iter().any(|it| plan.actions[*it].operation == own.operation)
        };
        let unreached = unfit
            .iter()
            .filter(|(action, _)| is_transition(action))
            .map(|(it, reason)| (rules[*it].head.request.clone(), reason.clone()));
        let restless = self.encoding.demoted.iter().map(|kind| {
            (
                format!("{} status", plan.sorts[*kind].noun),
                "it changes in no known way, as by background work".to_owned(),
            )
        });
        let gaps = unreached.chain(restless).collect();
        let mut left_out = plan.left_out.clone();
        left_out.extend(unfit.into_iter().rev().map(|(action, reason)| (plan.actions[action].operation, reason)));
        kept.iter().for_each(|action| _ = left_out.remove(&plan.actions[*action].operation));
        let rules = kept.iter().map(|action| rules[*action].clone()).collect();
        let mut model =
            Model { vocabulary: self.model.vocabulary.clone(), rules, declared, definitions, bounds: Vec::new() };
        model.bounds = bounds(&model);
        if let Some(users) = plan.users.filter(|users| model.names_a_member(*users)) {
            model.vocabulary.sorts[users].is_quoted = true;
        }
        for (variable, _) in &model.definitions {
            let name = &mut model.vocabulary.variables[*variable].name;
            *name = plan.names.clone().claim(&pascal(name, ""));
        }
        Trimmed { model, kept, left_out, gaps }
    }

    /// The statuses, what guards and lists depend on, what a delete marks, and whatever those are computed from.
    fn deciding(&self, plan: &Plan, facts: &Facts, rules: Vec<(usize, &Rule)>) -> BTreeSet<usize> {
        let all = &self.model.vocabulary.variables;
        let is_picked = |it: &usize| matches!(facts.sources[self.encoding.sources[*it]], Source::Picked(_));
        let mut needed = BTreeSet::from_iter(
            (0..all.len()).filter(|it| all[*it].nature == Nature::Status || self.usable[*it] && is_picked(it)),
        );
        for (action, rule) in &rules {
            needed.extend(variables(rule.guard.iter().flat_map(Test::parts)));
            needed.extend(variables(
                rule.shows.iter().filter(|(it, _)| matches!(it, Term::Those(_))).flat_map(|(it, _)| it.parts()),
            ));
            let is_mark =
                |it: &&Update| all[it.variable].kind.is_switch() && plan.actions[*action].call_kind == CallKind::Delete;
            needed.extend(rule.updates.iter().filter(is_mark).map(|update| update.variable));
        }
        loop {
            let updates =
                rules.iter().flat_map(|(_, rule)| &rule.updates).filter(|update| needed.contains(&update.variable));
            let Some(next) = updates.flat_map(Update::inputs).find(|it| !needed.contains(it)) else { break };
            needed.insert(next);
        }
        needed
    }
}

fn without_premises(rule: &Rule, draft: &Draft) -> Vec<Test> {
    let premises = rule.head.premises(&draft.model.vocabulary);
    rule.guard.iter().filter(|test| !premises.contains(test)).cloned().collect()
}

fn remarks(facts: &Facts, action: usize) -> Vec<String> {
    let remark = |(_, trouble): &(usize, Trouble)| match trouble {
        Trouble::Failed => Some("It has failed, as with a 5xx. Nothing was learned from those cases.".to_owned()),
        Trouble::Broke("access") => {
            Some("It has violated the law `access`. Those cases were learned as refusals.".to_owned())
        }
        Trouble::Broke(law) => {
            Some(format!("It has violated the law `{law}`. No effect was learned from those cases."))
        }
        Trouble::Aliased => None,
    };
    facts.troubles.iter().filter(|(own, _)| *own == action).filter_map(remark).collect()
}

/// For each count that has no end: one step past every value that a rule compares it with or gives it.
fn bounds(model: &Model) -> Vec<(usize, Value, Value)> {
    let counts =
        Vec::from_iter(model.declared.iter().copied().filter(|it| model.vocabulary.variables[*it].kind == Type::Count));
    let states = if counts.is_empty() { Vec::new() } else { sample(model) };
    let bound = |variable: usize| {
        let values = BTreeSet::from_iter(
            states.iter().flat_map(|it| model.vocabulary.entries(variable).map(|member| it.state.0[variable][member])),
        );
        if values.len() < MOST_COUNTED {
            return None;
        }
        let thresholds = model.atoms().filter_map(|test| match test {
            Test::AtLeast(term, least) if variables(term.parts()).contains(&variable) => Some(*least),
            _ => None,
        });
        let own = Vec::from_iter(model.updates().filter(|it| it.variable == variable).flat_map(Update::cases));
        let given =
            own.iter().filter_map(|(_, value)| if let Term::Value(value) = value { Some(*value) } else { None });
        let steps = own.iter().filter_map(|(_, value)| match value {
            Term::Sum(_, step) if let Term::Value(step) = **step => Some(step),
            _ => None,
        });
        let start =
            model.vocabulary.entries(variable).map(|member| model.vocabulary.variables[variable].initial[member]);
        let (least, most) = thresholds.chain(given).chain(start).minmax().into_option()?;
        let (down, up) = steps.chain([0]).minmax().into_option()?;
        Some((variable, (least + down).max(*values.first()?), (most + up).min(*values.last()?)))
    };
    counts.into_iter().filter_map(bound).collect()
}

impl Trimmed {
    /// It differs if any claim does.
    pub fn text(&self) -> String {
        let claims = self.model.rules.iter().map(|rule| format!("{} {}", rule.may_refuse, rule.shows.len()));
        self.model.module(&claims.collect_vec().join(" "), |_| Vec::new())
    }
}
