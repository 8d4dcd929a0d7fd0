//! The cases that would tell a draft from its rivals: where some test has yet to be seen true, or false, while the
//! guard holds or only one of its clauses fails.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use super::draft::Draft;
use super::guards::{scope, sole_failure};
use super::literals::{Table, rows};
use super::situation::situation;
use crate::learn::facts::Facts;
use crate::learn::rules::formula::{Case, Term, Test};
use crate::learn::rules::model::{Call, Model, Part, Rule};
use crate::learn::rules::page::WELL_TESTED;
use crate::learn::rules::reachable::{Reached, route, sample};
use crate::learn::rules::vocabulary::{Nature, Type, Variable};
use crate::trace::hash_of;

/// For one action, in one round.
const MOST_EXPERIMENTS: usize = 8;
const MOST_CASES: usize = 500;
/// Dearer tests are no rivals worth a trace.
const DEAREST_RIVAL: u32 = 11;
/// For a clause that fails, only simple exceptions are looked for.
const DEAREST_EXCEPTION: u32 = 5;
/// Beside refusals that have no explanation, a clause needs many to be claimed.
const CASES_FOR_A_DOUBT: usize = 4 * WELL_TESTED;

pub struct Experiment {
    pub route: Vec<Call>,
    /// To be sent where the route ends. All but the last should leave the state as it is.
    pub calls: Vec<Call>,
    /// Of the simplest test that it is for.
    pub cost: u32,
}

/// Where a case stands to a guard.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Standing {
    Allowed,
    /// Only the clause at this place forbids it.
    NearMiss(usize),
}

pub fn standing(model: &Model, rule: &Rule, case: Case) -> Option<Standing> {
    match case.passes(&model.vocabulary, rule.clauses()) {
        true => Some(Standing::Allowed),
        false => sole_failure(&model.vocabulary, rule.clauses(), case).map(Standing::NearMiss),
    }
}

impl Experiment {
    pub fn keys(&self) -> impl Iterator<Item = u64> {
        self.calls.iter().map(|call| hash_of((&self.route, call)))
    }
}

impl Draft {
    /// The variables that may decide something, which shows only in states that differ in them: limits, what a doubt
    /// tests, and the fields of the entities that a guard counts.
    pub fn suspects(&self) -> Vec<usize> {
        let Model { vocabulary, rules, .. } = &self.model;
        let doubted = rules.iter().flat_map(|rule| &rule.doubts).flat_map(Test::parts).filter_map(Term::variable);
        let counted = rules.iter().flat_map(|rule| &rule.guard).flat_map(Test::parts);
        let counted = Vec::from_iter(
            counted.filter_map(|part| if let Term::Count(filter) = part { Some(Some(filter.sort)) } else { None }),
        );
        let is_suspect = |it: &Variable| {
            it.is_limit()
                || it.nature == Nature::Shown
                    && matches!(it.kind, Type::Flag | Type::Word(_))
                    && counted.contains(&it.index)
        };
        vocabulary.variables.iter().positions(is_suspect).filter(|it| self.usable[*it]).chain(doubted).collect()
    }

    /// The simplest come first. `tried` has a hash of each route and call that was sent before.
    pub fn experiments(&self, (facts, kept): (&Facts, &BTreeSet<usize>), tried: &HashSet<u64>) -> Vec<Experiment> {
        let reached = sample(&self.model);
        let mut chosen = BTreeMap::<usize, Vec<(Call, u32, bool)>>::new();
        // A variant that has shown nothing of its own is left to chance.
        let is_wanted = |action: &usize| kept.contains(action) || self.model.rules[*action].successes < WELL_TESTED;
        for action in (0..self.model.rules.len()).filter(is_wanted) {
            let is_new = |place: usize, call: Call| !tried.contains(&hash_of((route(&reached, place), call)));
            for (place, call, cost, moves) in
                self.wanted(facts, (action, &reached), &is_new, &|place| chosen.contains_key(&place))
            {
                chosen.entry(place).or_default().push((call, cost, moves));
            }
        }
        let mut all = Vec::new();
        for (place, calls) in chosen {
            let route = route(&reached, place);
            let (moves, mut stays): (Vec<_>, Vec<_>) = calls.into_iter().partition(|(.., moves)| *moves);
            for last in moves.iter().map(Some).pad_using(1, |_| None) {
                let calls = Vec::from_iter(stays.drain(..).chain(last.copied()));
                let cost = calls.iter().map(|(_, cost, _)| *cost).min().unwrap_or(0);
                all.push(Experiment {
                    route: route.clone(),
                    calls: calls.into_iter().map(|(call, ..)| call).collect(),
                    cost,
                });
            }
        }
        all.sort_by_key(|experiment| (experiment.cost, experiment.route.len()));
        all
    }

    /// For each: the place of a state, a call, the cost of what it is for, and whether it should change the state.
    fn wanted(
        &self,
        facts: &Facts,
        (action, reached): (usize, &[Reached]),
        is_new: &dyn Fn(usize, Call) -> bool,
        is_visited: &dyn Fn(usize) -> bool,
    ) -> Vec<(usize, Call, u32, bool)> {
        let (model, rule) = (&self.model, &self.model.rules[action]);
        let examples = facts.examples.iter().filter(|(example, _)| example.call.action == action);
        let seen = Vec::from_iter(
            examples
                .map(|(it, times)| (Case { state: &self.encoding.states[it.before], names: it.call.names }, *times)),
        );
        let is_sendable = |case: &Case| case.passes(&model.vocabulary, &rule.head.premises(&model.vocabulary));
        let seen = Vec::from_iter(
            seen.into_iter().filter(|(case, _)| rule.head.slot_of(Part::Picked).is_none() || is_sendable(case)),
        );
        let open = reached.iter().enumerate().flat_map(|(place, Reached { state, .. })| {
            rule.head.arguments(&model.vocabulary, state).into_iter().map(move |names| (place, Case { state, names }))
        });
        let open = open.filter(|(_, case)| standing(model, rule, *case).is_some());
        // Each situation first, and then more states in which they come.
        let mut situations = HashSet::new();
        let (first, rest): (Vec<_>, Vec<_>) =
            open.partition(|(_, case)| situations.insert(situation(model, (action, *case), &|it| self.usable[it])));
        let spread = |cases: Vec<_>, most: usize| {
            let step = cases.len().div_ceil(most).max(1);
            cases.into_iter().step_by(step)
        };
        let open = Vec::from_iter(
            spread(first, MOST_CASES)
                .chain(spread(rest, MOST_CASES / 2))
                .sorted_by_key(|(place, _): &(usize, Case)| *place),
        );
        let cases = Vec::from_iter(open.iter().map(|(_, case)| *case).chain(seen.iter().map(|(case, _)| *case)));
        let standings = Vec::from_iter(cases.iter().map(|case| standing(model, rule, *case)));
        let table = Table { vocabulary: &model.vocabulary, usable: &self.usable, scope: scope(&rule.head), cases };
        let literals = if open.is_empty() { Vec::new() } else { table.all(&table.groups()) };
        let (roles, callers) = (roles(&table, rule), callers(&table, rule));
        let exceptions = Vec::from_iter(literals.iter().filter(|it| is_about_an_exception(model, &it.test)));
        let call = |row: usize| Call { action, names: open[row].1.names };
        let mut covered = rows((0..standings.len()).map(|row| row >= open.len()));
        let mut wanted = Vec::new();
        for class in standings[..open.len()].iter().flatten().unique() {
            let (members, before) = (rows(standings.iter().map(|it| it.as_ref() == Some(class))), wanted.len());
            let mut choose = |among: &Rows, cost: u32, covered: &mut Rows| {
                let fresh = among.ones().filter(|row| !covered[*row] && is_new(open[*row].0, call(*row)));
                if let Some(row) = fresh.take(12).min_by_key(|row| !is_visited(open[*row].0))
                    && wanted.len() - before < MOST_EXPERIMENTS * callers.len()
                {
                    covered.insert(row);
                    let moves = *class == Standing::Allowed && !rule.head.is_read && rule.successes > 0;
                    wanted.push((open[row].0, call(row), cost, moves));
                }
            };
            let dearest = if *class == Standing::Allowed { DEAREST_RIVAL } else { DEAREST_EXCEPTION };
            // What shuts some callers out of one action may do so here, and would show first in the weakest role.
            let weakest = exceptions.iter().filter_map(|literal| {
                roles.iter().map(|role| &(role & &members) & &literal.rows).find(|among| !among.is_clear())
            });
            for among in roles.iter().map(|role| role & &members).chain(weakest).filter(|_| *class == Standing::Allowed)
            {
                if among.is_disjoint(&covered) {
                    choose(&among, 1, &mut covered);
                }
            }
            for (literal, caller) in literals.iter().filter(|it| it.cost <= dearest).cartesian_product(&callers) {
                let among = &(&literal.rows & &members) & caller;
                if among.is_disjoint(&covered) {
                    choose(&among, literal.cost, &mut covered);
                }
            }
            let times: usize = seen
                .iter()
                .zip(&standings[open.len()..])
                .filter(|(_, it)| it.as_ref() == Some(class))
                .map(|((_, times), _)| times)
                .sum();
            let is_doubt = matches!(class, Standing::NearMiss(place) if *place >= rule.guard.len());
            (times..if is_doubt { CASES_FOR_A_DOUBT } else { WELL_TESTED })
                .for_each(|_| choose(&members, 2, &mut covered));
        }
        wanted
    }
}

/// Whether it tests the value of a variable that is in some guard's either-or.
fn is_about_an_exception(model: &Model, test: &Test) -> bool {
    let Test::In(Term::Cell(variable, _), _) = test else { return false };
    let eithers = model.rules.iter().flat_map(Rule::clauses).filter(|it| it.is_either());
    !matches!(model.vocabulary.variables[*variable].kind, Type::Member(_))
        && eithers.flat_map(Test::parts).any(|part| part.variable() == Some(*variable))
}

/// All cases as one, or those of each user where the action has yet to succeed: it may be for one of them alone.
fn callers(table: &Table, rule: &Rule) -> Vec<Rows> {
    let Some(slot) = rule.head.slot_of(Part::Caller).filter(|_| rule.successes == 0) else {
        return vec![rows(table.cases.iter().map(|_| true))];
    };
    let users = table.vocabulary.members(rule.head.params[slot].sort);
    users.map(|user| rows(table.cases.iter().map(|case| case.names[slot] == user))).collect()
}

/// The cases of each way in which the caller can stand to the entities: as the maker of none, of some, or of all.
fn roles(table: &Table, rule: &Rule) -> Vec<Rows> {
    let Some(caller) = rule.head.slot_of(Part::Caller) else { return Vec::new() };
    let users = Type::Member(rule.head.params[caller].sort);
    let is_holder = |(term, cost): &(Term, u32)| term.kind(table.vocabulary) == users && *cost <= DEAREST_EXCEPTION;
    let holders = Vec::from_iter(table.terms().into_iter().filter(is_holder));
    let role = |case: &Case| {
        Vec::from_iter(holders.iter().map(|(term, _)| term.value(table.vocabulary, *case) == case.names[caller]))
    };
    let all = Vec::from_iter(table.cases.iter().map(role));
    let weakest_first = all.iter().unique().sorted_by_key(|role| role.iter().filter(|holds| **holds).count());
    weakest_first.map(|own| rows(all.iter().map(|role| role == own))).collect()
}
