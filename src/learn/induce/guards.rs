//! An action's guard: the simplest condition that explains its successes and refusals.

use std::cell::LazyCell;

use fixedbitset::FixedBitSet as Rows;
use indexmap::IndexMap;
use itertools::Itertools;

use super::evidence::Evidence;
use super::literals::{Literal, QUANTIFIER_COST, Table, rows};
use super::separate::{PLAUSIBLE, Separation};
use crate::learn::facts::Trouble;
use crate::learn::rules::formula::{Case, Names, Term, Test, asks_only_to_exist, merged};
use crate::learn::rules::model::{Head, Param, Part, Rule};
use crate::learn::rules::vocabulary::{GONE, State, Vocabulary};

const MOST_DISJUNCTIONS: usize = 2;
const MOST_CLAUSES: usize = 6;
/// A clause is claimed once it explains so many refusals that simpler ones do not, or one if it is simple itself.
const LEAST_SUPPORT: usize = 3;

const SURCHARGE: u32 = 4;
/// Refusals for each distinct case.
const EXHAUSTED: usize = 2;
/// Where some refusals have no explanation, every clause must explain so many.
const LEAST_SUPPORT_IF_INEXACT: usize = 10;

pub fn scope(head: &Head) -> Vec<(usize, bool)> {
    head.params.iter().map(|param| (param.sort, param.part != Part::Made)).collect()
}

impl Evidence<'_> {
    /// Each case of an action, with how often it was accepted and refused. A refusal is one for any entity to pick.
    fn outcomes(&self, action: usize) -> IndexMap<(&State, Names), [usize; 2]> {
        let (head, vocabulary) = (&self.plan.actions[action].head, &self.encoding.vocabulary);
        let mut all = IndexMap::<_, [usize; 2]>::new();
        for (example, times) in &self.examples[action] {
            let (state, names) = (&self.encoding.states[example.before], example.call.names);
            let cases = match head.slot_of(Part::Picked).filter(|_| example.success.is_none()) {
                Some(slot) => {
                    let is_alike =
                        |other: &Names| (0..head.params.len()).all(|it| it == slot || other[it] == names[it]);
                    head.arguments(vocabulary, state).into_iter().filter(is_alike).collect()
                }
                None => vec![names],
            };
            cases.into_iter().for_each(|names| {
                all.entry((state, names)).or_default()[usize::from(example.success.is_none())] += times
            });
        }
        all
    }

    pub fn guard(&self, action: usize, usable: &[bool], rule: &mut Rule) {
        let (vocabulary, outcomes) = (&self.encoding.vocabulary, self.outcomes(action));
        let cases = outcomes.keys().map(|&(state, names)| Case { state, names }).collect();
        let table = Table { vocabulary, usable, scope: scope(&rule.head), cases };
        let [yes, no] = [0, 1].map(|outcome| rows(outcomes.values().map(|times| times[outcome] > 0)));
        rule.successes = outcomes.values().map(|times| times[0]).sum();
        // What happens to an entity that cannot be read, or moves by itself, is not known, and an elaborate rule would
        // only fit the gaps.
        let is_blind = |(slot, param): (usize, &Param)| {
            let is_unread = || rule.head.subject == Some(slot) && self.plan.kinds[param.sort].reader.is_none();
            param.part == Part::Named && (is_unread() || self.encoding.demoted.contains(&param.sort))
        };
        let dearest = if rule.head.params.iter().enumerate().any(is_blind) { PLAUSIBLE } else { u32::MAX };
        let (bold, claimed) = separations(&table, [&yes, &no], dearest, |row| outcomes[row][1]);
        let premises = rule.head.premises(vocabulary);
        // A request for a deleted entity that only ever fails, or is never sent, is due a refusal.
        let is_unsent = self.plan.is_confined && !rule.head.is_read;
        let has_failed = (is_unsent || self.facts.troubles.contains(&(action, Trouble::Failed))) && !yes.is_clear();
        let tests = merged(premises.iter().chain(claimed.clauses.iter().map(|it| &it.test)).cloned());
        rule.guard = tests
            .into_iter()
            .map(|test| if premises.contains(&test) && !has_failed { test } else { narrowed(&table, &yes, test) })
            .collect();
        rule.may_refuse = !is_exact(&claimed);
        rule.untried = untried(&table, &rule.head);
        let is_doubt = |it: &Literal| rule.may_refuse && !claimed.unexplained().is_subset(&it.rows);
        rule.doubts = bold.clauses.into_iter().filter(is_doubt).map(|it| it.test).take(MOST_CLAUSES).collect();
        self.count_refusals(action, rule);
    }

    /// Gives a variant the guard of its plain action, unless some example of its own speaks against that.
    pub fn share_guard(&self, action: usize, plain: &Rule, rule: &mut Rule) {
        let vocabulary = &self.encoding.vocabulary;
        let guard = merged(rule.head.premises(vocabulary).into_iter().chain(plain.guard.clone()));
        let agrees = |(&(state, names), times): (&(&State, Names), &[usize; 2])| match (Case { state, names })
            .passes(vocabulary, &guard)
        {
            true => times[1] == 0 || plain.may_refuse,
            false => times[0] == 0,
        };
        let outcomes = self.outcomes(action);
        let has_same_slots = rule.head.params.iter().zip(&plain.head.params).all(|(own, other)| own.name == other.name);
        if has_same_slots && plain.successes > 0 && rule.successes > 0 && outcomes.iter().all(agrees) {
            (rule.guard, rule.doubts, rule.may_refuse) = (guard, Vec::new(), plain.may_refuse);
            self.count_refusals(action, rule);
        }
    }

    fn count_refusals(&self, action: usize, rule: &mut Rule) {
        rule.refusals = vec![0; rule.guard.len()];
        for ((state, names), [_, times]) in self.outcomes(action) {
            let failed = sole_failure(&self.encoding.vocabulary, &rule.guard, Case { state, names });
            failed.into_iter().for_each(|place| rule.refusals[place] += times);
        }
    }
}

/// For each entity that a request names, the statuses that it had in no example.
fn untried(table: &Table, head: &Head) -> Vec<Test> {
    let of_slot = |slot: usize| {
        let (vocabulary, sort) = (table.vocabulary, head.params[slot].sort);
        let status = vocabulary.sorts[sort].status?;
        let (term, mut values) = (Term::cell(status, Some(Term::Name(slot, sort))), vocabulary.living(status));
        values.retain(|value| table.cases.iter().all(|case| term.value(vocabulary, *case) != *value));
        (!values.is_empty()).then_some(Test::In(term, values))
    };
    head.params.iter().positions(|param| param.part == Part::Named).filter_map(of_slot).collect()
}

fn is_exact(separation: &Separation) -> bool {
    separation.is_exact() && separation.clauses.len() <= MOST_CLAUSES
}

/// Two ways to tell the accepted rows from the refused: the boldest that fits, and the one that has enough examples to
/// be claimed. No test costs more than `dearest`, and `refusals` says how often a row was refused.
fn separations<'a>(
    table: &Table,
    [yes, no]: [&'a Rows; 2],
    dearest: u32,
    refusals: impl Fn(usize) -> usize,
) -> (Separation<'a>, Separation<'a>) {
    let groups = if no.is_clear() || yes.is_clear() { Vec::new() } else { table.groups() };
    let (literals, sums) = (LazyCell::new(|| table.all(&groups)), LazyCell::new(|| table.sums(&groups)));

    let attempt = |(least_gain, surcharge), dearest: u32| {
        let mut separation = Separation::new(yes, no);
        (separation.least_gain, separation.surcharge) = (least_gain, surcharge);
        if !separation.is_exact() && !yes.is_clear() {
            let literals = &literals[..literals.partition_point(|it| it.cost <= dearest)];
            separation.add(literals);
            // The same case with both outcomes has no explanation.
            if !separation.is_exact() && yes.is_disjoint(no) {
                separation.add(if dearest > PLAUSIBLE { &sums } else { &[] });
                let mut excepted = separation.clone();
                (0..MOST_DISJUNCTIONS)
                    .take_while(|_| !separation.is_exact() && separation.add_either(literals))
                    .for_each(drop);
                excepted.add_exception(literals);
                if excepted.is_exact() && (!separation.is_exact() || excepted.cost() < separation.cost()) {
                    return excepted;
                }
            }
        }
        separation
    };
    // An either-or of plain tests may be simpler than the quantifier that would be found before it.
    let separate = |demand, dearest| {
        let (any, modest) = (attempt(demand, dearest), LazyCell::new(|| attempt(demand, QUANTIFIER_COST)));
        let is_plain = any.is_exact() && any.clauses.iter().all(|it| it.cost <= QUANTIFIER_COST + 2);
        if !is_plain && modest.is_exact() && (!any.is_exact() || modest.cost() <= any.cost()) {
            modest.clone()
        } else {
            any
        }
    };

    let (bold, mut claimed) = (separate(([1, 1], 0), dearest), separate(([1, LEAST_SUPPORT], SURCHARGE), dearest));
    // Where the same few cases keep coming, there are no more with which to put a clause to the test.
    let left = claimed.unexplained();
    if !left.is_clear() && left.ones().map(refusals).sum::<usize>() >= EXHAUSTED * left.count_ones(..) {
        claimed = separate(([1, LEAST_SUPPORT], 0), dearest);
    }
    if !is_exact(&claimed) {
        claimed = attempt(([LEAST_SUPPORT_IF_INEXACT; 2], 0), QUANTIFIER_COST + 1);
        claimed.clauses.retain(|clause| clause.cost <= PLAUSIBLE && !clause.test.is_either());
        claimed.drop_coincidences(|test| asks_only_to_exist(table.vocabulary, test));
    }
    (bold, claimed)
}

/// The place of the one test that fails.
pub fn sole_failure<'t>(
    vocabulary: &Vocabulary,
    tests: impl IntoIterator<Item = &'t Test>,
    case: Case,
) -> Option<usize> {
    tests.into_iter().positions(|test| !test.holds(vocabulary, case)).exactly_one().ok()
}

/// A status test that allows no absent entity, unless a success had one.
pub fn narrowed(table: &Table, yes: &Rows, mut test: Test) -> Test {
    if let Test::In(term, values) = &mut test
        && term.status_of(table.vocabulary).is_some()
    {
        values.retain(|value| {
            *value > GONE || yes.ones().any(|row| term.value(table.vocabulary, table.cases[row]) == *value)
        });
    }
    test
}
