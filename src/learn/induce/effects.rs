//! What an action does to a variable: where it changes it, to what, and when.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use super::evidence::Evidence;
use super::guards::{narrowed, scope};
use super::literals::{Table, cheapest, rows};
use super::separate::Separation;
use crate::learn::rules::formula::{Case, Term, Test, is_made, merged};
use crate::learn::rules::model::{Change, Entry, Part, Update};
use crate::learn::rules::vocabulary::{GONE, NOTHING, Nature, State, Type, Value, Variable};

const MOST_CASES: usize = 3;
const MOST_TESTS: usize = 4;

/// No rule gives what an action did to a variable.
pub struct Unexplained;

/// The simplest tests that hold in the cases `yes`, and in none of `no`.
pub fn condition(table: &Table, yes: &Rows, no: &Rows) -> Option<Vec<Test>> {
    let mut separation = Separation::new(yes, no);
    if !yes.is_disjoint(no) {
        return None;
    }
    if !no.is_clear() {
        separation.add(&cheapest(table.plain()));
    }
    if !separation.is_exact() {
        let literals = table.all(&table.groups());
        separation.add(&literals);
        // A few cases could be told from the rest by nearly anything.
        if !separation.is_exact() && yes.count_ones(..) >= 8 {
            separation.add_either(&literals);
        }
    }
    let tests = merged(separation.clauses.iter().map(|clause| clause.test.clone()));
    let tests = Vec::from_iter(tests.into_iter().map(|test| narrowed(table, yes, test)));
    (separation.is_exact() && tests.len() <= MOST_TESTS).then_some(tests)
}

/// Tests of the member in a table's last slot, after the one that makes the others safe to evaluate.
pub fn guarded(table: &Table, tests: Vec<Test>, value: Option<&Term>) -> Vec<Test> {
    let slot = table.scope.len() - 1;
    let is_followed =
        |part: &&Term| matches!(part, Term::Cell(_, Some(at)) if at.variable().is_some() && at.mentions(slot));
    let is_about_status = |part: &&Term| {
        part.status_of(table.vocabulary).is_some_and(|(entity, _)| matches!(entity, Term::Name(own, _) if *own == slot))
    };
    let parts = Vec::from_iter(tests.iter().flat_map(Test::parts).chain(value.into_iter().flat_map(Term::parts)));
    let is_needed = parts.iter().any(|part| is_followed(part) || is_about_status(part));
    merged(
        is_made(table.vocabulary, slot, table.scope[slot].0)
            .filter(|_| is_needed)
            .into_iter()
            .chain(tests.iter().cloned()),
    )
}

/// What reaches many entities is taken to reach only those that belong to a parameter, until it is seen to reach others.
pub fn presumed_tie(table: &Table, reached: &Rows) -> Option<Test> {
    let slot = table.scope.len() - 1;
    let is_entity = |term: &Term| matches!(term, Term::Name(own, sort) if *own < slot && table.vocabulary.sorts[*sort].status.is_some());
    let is_tie = |test: &Test| matches!(test, Test::Same(own, holder) if own.variable().is_some() && own.mentions(slot) && is_entity(holder));
    let ties = table.plain().into_iter().filter(|it| is_tie(&it.test) && reached.is_subset(&it.rows));
    ties.min_by_key(|it| it.cost).map(|it| it.test)
}

impl Evidence<'_> {
    /// `None` if the action leaves it as it is.
    pub fn update(&self, action: usize, variable: usize, usable: &[bool]) -> Result<Option<Update>, Unexplained> {
        let (vocabulary, head) = (&self.encoding.vocabulary, &self.plan.actions[action].head);
        let (own, slot) = (&vocabulary.variables[variable], head.params.len());
        let has_changed = |(case, after, _): &(Case, &State, _)| case.state.0[variable] != after.0[variable];
        if !self.successes(action).any(|it| has_changed(&it)) {
            return Ok(None);
        }
        let steps = self.successes(action).map(|(case, after, _)| (case, after));
        let steps = Vec::from_iter(steps.unique_by(|(case, after)| (case.state, case.names, after.0[variable])));
        let table =
            Table { vocabulary, usable, scope: scope(head), cases: steps.iter().map(|(case, _)| *case).collect() };
        let is_only_place = |term: &Term| {
            steps.iter().all(|(case, after)| {
                let place = term.value(vocabulary, *case);
                let is_kept = |member: usize| {
                    member as Value == place || case.state.0[variable][member] == after.0[variable][member]
                };
                place >= 0 && vocabulary.entries(variable).all(is_kept)
            })
        };
        let is_total = |term: &Term| term.variable().is_none_or(|it| vocabulary.variables[it].nature == Nature::Link);
        let places =
            table.terms().into_iter().filter(|(term, _)| Some(term.kind(vocabulary)) == own.index.map(Type::Member));
        let at = places
            .sorted_by_key(|(_, cost)| *cost)
            .map(|(term, _)| term)
            .find(|term| is_total(term) && is_only_place(term));
        let is_new = matches!(&at, Some(Term::Name(slot, _)) if head.params[*slot].part == Part::Made);
        let Some(sort) = own.index.filter(|_| at.is_none()) else {
            let place = |case: &Case| at.as_ref().map_or(0, |at| at.value(vocabulary, *case) as usize);
            let new = Vec::from_iter(steps.iter().map(|(case, after)| after.0[variable][place(case)]));
            let change = match cases(&table, &Term::cell(variable, at.clone()), &new, is_new) {
                Some(cases) => Change::Cases(cases),
                // A status is kept even so, if it is its own entity's that is in doubt.
                // That must not bring a deleted one back.
                None if own.nature == Nature::Status
                    && (is_new || steps.iter().all(|(case, _)| case.state.0[variable][place(case)] > GONE))
                    && head.subject.is_some_and(|slot| at == Some(Term::Name(slot, head.params[slot].sort))) =>
                {
                    Change::OneOf(new.into_iter().sorted().dedup().collect())
                }
                None => return Err(Unexplained),
            };
            return Ok(Some(Update { variable, entry: at.map_or(Entry::Only, Entry::At), change }));
        };
        let each = Vec::from_iter(steps.iter().cartesian_product(vocabulary.members(sort)));
        let new = Vec::from_iter(each.iter().map(|((_, after), member)| after.0[variable][*member as usize]));
        let scope = table.scope.into_iter().chain([(sort, true)]).collect();
        // A status that moves some time after a request would pass for the effect of whichever request came next.
        let is_plausible = |(it, is_usable): (&Variable, &bool)| {
            *is_usable && (own.nature != Nature::Status || it.nature != Nature::History || it.kind != Type::Count)
        };
        let usable = &Vec::from_iter(vocabulary.variables.iter().zip(usable).map(is_plausible));
        let cases_of_each = each.iter().map(|((case, _), member)| case.with(slot, *member)).collect();
        let table = Table { vocabulary, usable, scope, cases: cases_of_each };
        let cases =
            cases(&table, &Term::cell(variable, Some(Term::Name(slot, sort))), &new, false).ok_or(Unexplained)?;
        let changed = rows(
            each.iter().zip(&new).map(|(((case, _), member), new)| case.state.0[variable][*member as usize] != *new),
        );
        let tied = |mut tests: Vec<Test>| {
            tests.extend(
                presumed_tie(&table, &changed).filter(|_| tests.iter().all(|test| !matches!(test, Test::Same(..)))),
            );
            tests
        };
        let cases =
            Vec::from_iter(cases.into_iter().map(|(tests, value)| (guarded(&table, tied(tests), Some(&value)), value)));
        let is_elsewhere = own.nature == Nature::Status && head.subject.is_some_and(|it| head.params[it].sort != sort);
        let is_unrelated = |(tests, value): &(Vec<Test>, Term)| {
            let is_tie =
                |test: &Test| matches!(test, Test::Same(one, other) if one.mentions(slot) != other.mentions(slot));
            *value != Term::Value(GONE) && !tests.iter().any(is_tie)
        };
        if is_elsewhere && cases.iter().any(is_unrelated) {
            return Err(Unexplained);
        }
        Ok(Some(Update { variable, entry: Entry::Each, change: Change::Cases(cases) }))
    }
}

/// What a cell may have become, the likeliest first where the examples allow several.
fn candidates(table: &Table, cell: &Term, changes: &[(Value, Value)], is_new: bool) -> Vec<Term> {
    let kind = cell.kind(table.vocabulary);
    let terms = Vec::from_iter(
        table.terms().into_iter().sorted_by_key(|(_, cost)| *cost).filter(|(it, cost)| it != cell && *cost <= 4),
    );
    let of_kind =
        |kind: Type| terms.iter().map(|(term, _)| term.clone()).filter(move |term| term.kind(table.vocabulary) == kind);
    let values = Vec::from_iter(changes.iter().map(|(_, new)| *new).sorted().dedup().map(Term::Value));
    let pair = |one: &Term, other: Term| (Box::new(one.clone()), Box::new(other));
    match kind {
        Type::Count if !is_new => {
            let steps =
                changes.iter().map(|(old, new)| new - old).sorted().dedup().map(|step| pair(cell, Term::Value(step)));
            let steps = steps.map(|(old, step)| Term::Sum(old, step));
            [Term::Value(0)].into_iter().chain(steps).chain(values).chain(of_kind(kind)).collect()
        }
        // Entities are alike, so no rule can be about one of them.
        Type::Member(sort) if table.vocabulary.sorts[sort].status.is_some() => {
            of_kind(kind).chain([Term::Value(NOTHING)]).collect()
        }
        Type::Member(_) => of_kind(kind).chain(values).collect(),
        Type::Set(sort) => {
            let edits = of_kind(Type::Member(sort)).flat_map(|member| {
                let [(set, more), (none, only)] = [cell, &Term::Value(0)].map(|set| pair(set, member.clone()));
                [Term::With(set.clone(), more.clone()), Term::Without(set, more), Term::With(none, only)]
            });
            edits.chain([Term::Value(0)]).chain(of_kind(kind)).chain(values).collect()
        }
        _ => values.into_iter().chain(of_kind(kind)).collect(),
    }
}

/// `new` is the cell's value after each case.
fn cases(table: &Table, cell: &Term, new: &[Value], is_new: bool) -> Option<Vec<(Vec<Test>, Term)>> {
    let gives =
        |term: &Term| rows(table.cases.iter().zip(new).map(|(case, new)| term.value(table.vocabulary, *case) == *new));
    let olds = table.cases.iter().map(|case| cell.value(table.vocabulary, *case));
    let changes = Vec::from_iter(olds.zip(new.iter().copied()).filter(|(old, new)| old != new));
    let candidates =
        Vec::from_iter(candidates(table, cell, &changes, is_new).into_iter().map(|term| (gives(&term), term)));
    let (kept, mut open, mut cases) = (gives(cell), rows(new.iter().map(|_| true)), Vec::new());
    while !open.is_subset(&kept) {
        if cases.len() >= MOST_CASES {
            return None;
        }
        let mut changed = open.clone();
        changed.difference_with(&kept);
        let ranked = candidates.iter().filter(|(right, _)| !right.is_disjoint(&changed));
        let ranked =
            ranked.sorted_by_key(|(right, _)| (Reverse(right.intersection_count(&changed)), !open.is_subset(right)));
        let (tests, value) = ranked.take(MOST_CASES).find_map(|(right, value)| {
            let mut wrong = open.clone();
            wrong.difference_with(right);
            Some((condition(table, &(right & &changed), &wrong)?, value.clone()))
        })?;
        open.difference_with(&rows(table.cases.iter().map(|case| case.passes(table.vocabulary, &tests))));
        cases.push((tests, value));
    }
    Some(cases)
}
