//! An action's guard: the simplest condition that explains its successes and refusals.

use fixedbitset::FixedBitSet as Rows;
use indexmap::IndexMap;
use itertools::Itertools;

use super::evidence::Evidence;
use super::literals::{Table, rows};
use super::separate::Separation;
use crate::learn::rules::formula::{Case, Names, Test, merged};
use crate::learn::rules::model::{Head, Part, Rule};
use crate::learn::rules::vocabulary::{GONE, State, Vocabulary};

const MOST_DISJUNCTIONS: usize = 2;
const MOST_CLAUSES: usize = 6;
/// A clause is claimed once it alone explains so many different refusals, or one if it is among the simplest.
const LEAST_SUPPORT: usize = 3;
const SIMPLE: u32 = 3;
/// Where some refusals have no explanation: the most that the chance may be that a clause's are among them.
const MOST_CHANCE: f64 = 0.000_1;

pub fn scope(head: &Head) -> Vec<(usize, bool)> {
    head.params.iter().map(|param| (param.sort, param.part != Part::Made)).collect()
}

impl Evidence<'_> {
    /// Each case of an action, with how often it was accepted and refused. A refusal is one for any thing to pick.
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
        let mut separation = Separation::new(&yes, &no);
        if !no.is_clear() && !yes.is_clear() {
            let groups = table.groups();
            let literals = table.all(&groups);
            separation.add(&literals);
            // The same case with both outcomes has no explanation.
            if !separation.is_exact() && yes.is_disjoint(&no) {
                separation.add(&table.sums(&groups));
                (0..MOST_DISJUNCTIONS)
                    .take_while(|_| !separation.is_exact() && separation.add_either(&literals))
                    .for_each(drop);
            }
        }
        let unexplained = separation.unexplained().count_ones(..);
        let is_exact = unexplained == 0 && separation.clauses.len() <= MOST_CLAUSES;
        let chance = (unexplained as f64 / (unexplained + yes.count_ones(..)).max(1) as f64).max(0.3);
        let cost = |test: &Test| separation.clauses.iter().find(|it| it.test == *test).map_or(0, |it| it.cost);
        let tests = merged(
            rule.head.premises(vocabulary).into_iter().chain(separation.clauses.iter().map(|it| it.test.clone())),
        );
        let premises = rule.head.premises(vocabulary);
        let tests = Vec::from_iter(
            tests.into_iter().map(|test| if premises.contains(&test) { test } else { narrowed(&table, &yes, test) }),
        );
        let refused = Vec::from_iter(table.cases.iter().zip(outcomes.values()).filter(|(_, times)| times[1] > 0));
        let sole = Vec::from_iter(
            refused.iter().filter_map(|(case, times)| Some((sole_failure(vocabulary, &tests, **case)?, times[1]))),
        );
        for (place, test) in tests.iter().enumerate() {
            let own = Vec::from_iter(sole.iter().filter(|(failed, _)| *failed == place).map(|(_, times)| *times));
            let is_claimed = match is_exact {
                true => own.len() >= LEAST_SUPPORT || cost(test) <= SIMPLE,
                false => chance.powf(own.len() as f64) <= MOST_CHANCE,
            };
            let premise = premises.get(place).cloned();
            rule.doubts.extend((!is_claimed && premise.as_ref() != Some(test)).then(|| test.clone()));
            if let Some(claimed) = is_claimed.then(|| test.clone()).or(premise) {
                rule.guard.push(claimed);
                rule.refusals.push(own.iter().sum());
            }
        }
        rule.may_refuse = !is_exact || !rule.doubts.is_empty();
    }
}

/// The place of the one test that fails.
pub fn sole_failure<'t>(
    vocabulary: &Vocabulary,
    tests: impl IntoIterator<Item = &'t Test>,
    case: Case,
) -> Option<usize> {
    tests.into_iter().positions(|test| !test.holds(vocabulary, case)).exactly_one().ok()
}

/// A status test that allows no absent thing, unless a success had one.
fn narrowed(table: &Table, yes: &Rows, mut test: Test) -> Test {
    if let Test::In(term, values) = &mut test
        && term.status_of(table.vocabulary).is_some()
    {
        values.retain(|value| {
            *value > GONE || yes.ones().any(|row| term.value(table.vocabulary, table.cases[row]) == *value)
        });
    }
    test
}
