//! The tests that count entities: how many pass a filter, such as the open tickets of a team.

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use super::literals::{Column, HISTORY_COST, Literal, QUANTIFIER_COST, SUM_COST, Table, cheapest, complement, rows};
use crate::learn::rules::formula::{Filter, Term, Test};
use crate::learn::rules::vocabulary::{GONE, Type, Value};

/// The members that pass a filter, as the rows in which there is at least one, and two.
pub struct Group {
    pub filter: Filter,
    pub cost: u32,
    pub at_least: [Rows; 2],
    /// Its filter has two tests at most, but for that of a delete's mark.
    is_plain: bool,
}

impl Group {
    fn size(&self, row: usize) -> Value {
        self.at_least.iter().filter(|rows| rows[row]).count() as Value
    }
}

impl Table<'_> {
    /// The plain tests, and those of how many members a group has.
    pub fn all(&self, groups: &[Group]) -> Vec<Literal> {
        let some = groups.iter().map(|Group { filter, cost, at_least, .. }| Literal {
            test: Test::AtLeast(Term::Count(filter.clone()), 1),
            cost: *cost,
            rows: at_least[0].clone(),
        });
        let two = groups.iter().filter(|group| group.is_plain && !group.at_least[1].is_clear()).map(|group| Literal {
            test: Test::AtLeast(Term::Count(group.filter.clone()), 2),
            cost: group.cost + 2,
            rows: group.at_least[1].clone(),
        });
        let counted = some.chain(two).chain(self.rooms(groups));
        cheapest(self.plain().into_iter().chain(counted.flat_map(Literal::with_negation)).collect())
    }

    /// That a group is smaller than an entity's limit. Where that may be 0, it stands for no limit.
    fn rooms(&self, groups: &[Group]) -> Vec<Literal> {
        let is_limit = |(term, cost): &(Term, u32)| {
            *cost <= SUM_COST && term.variable().is_some_and(|it| self.vocabulary.variables[it].is_limit())
        };
        let limits = self.columns(&Vec::from_iter(self.terms().into_iter().filter(is_limit)), &self.cases);
        let room = |(limit, group): (&Column, &Group)| {
            let below = Test::Reaches(Term::Count(group.filter.clone()), limit.term.clone()).negated();
            let unlimited = Test::AtLeast(limit.term.clone(), 1).negated();
            Literal {
                test: if limit.values.contains(&0) { Test::Either(unlimited.into(), below.into()) } else { below },
                cost: group.cost + limit.cost - 1,
                rows: rows(limit.values.iter().enumerate().map(|(row, limit)| *limit == 0 || group.size(row) < *limit)),
            }
        };
        limits.iter().cartesian_product(groups).map(room).collect()
    }

    /// The tests of a count plus the size of a group, as where what is held and what is free share one room.
    pub fn sums(&self, groups: &[Group]) -> Vec<Literal> {
        let terms = self
            .terms()
            .into_iter()
            .filter(|(term, cost)| term.kind(self.vocabulary) == Type::Count && *cost <= SUM_COST);
        let (columns, mut all) = (self.columns(&Vec::from_iter(terms), &self.cases), Vec::new());
        for (column, group) in columns.iter().cartesian_product(groups.iter().filter(|it| it.is_plain)) {
            let values = column.values.iter().enumerate().map(|(row, value)| value + group.size(row)).collect();
            let term = Term::Sum(Box::new(column.term.clone()), Box::new(Term::Count(group.filter.clone())));
            all.extend(self.singles(&Column {
                term,
                kind: Type::Count,
                cost: column.cost + group.cost + SUM_COST,
                values,
            }));
        }
        cheapest(all)
    }

    /// For each sort: its members with one status, that are tied to a parameter, and have one more property.
    pub fn groups(&self) -> Vec<Group> {
        let outer = self.columns(&self.terms(), &self.cases);
        let sorts = (0..self.vocabulary.sorts.len()).filter(|sort| self.variables_of(Some(*sort)).next().is_some());
        let all = sorts.flat_map(|sort| self.groups_of(sort, &outer)).filter(|group| !group.at_least[0].is_clear());
        all.sorted_by_key(|group| group.cost).unique_by(|group| group.at_least.clone()).collect()
    }

    fn groups_of(&self, sort: usize, outer: &[Column]) -> Vec<Group> {
        let (slot, members, count) = (self.scope.len(), self.vocabulary.members(sort), self.cases.len());
        // The rows of each member follow those of the one before, from the start of a block.
        let stride = count.next_multiple_of(BLOCK);
        let padded = |member| self.cases.iter().cycle().take(stride).map(move |case| case.with(slot, member));
        let cases = Vec::from_iter(members.clone().flat_map(padded));
        let terms = self.terms_from(Term::Name(slot, sort), sort, (0, 0));
        let is_recorded = |(term, cost): &&(Term, u32)| {
            *cost >= HISTORY_COST && !matches!(term.kind(self.vocabulary), Type::Member(_))
        };
        let own = self.columns(&Vec::from_iter(terms.iter().filter(|it| !is_recorded(it)).cloned()), &cases);
        let widened = |column: &Column| Column {
            values: members.clone().flat_map(|_| column.values.iter().copied().cycle().take(stride)).collect(),
            term: column.term.clone(),
            kind: column.kind.clone(),
            ..*column
        };
        let outer = Vec::from_iter(
            outer.iter().filter(|it| matches!(it.kind, Type::Member(_) | Type::Set(_)) && it.cost <= 3).map(widened),
        );
        let (mut ties, mut others, mut statuses) = (Vec::new(), Vec::new(), Vec::new());
        for column in &own {
            let is_itself = matches!(column.term, Term::Name(..));
            for tie in outer.iter().filter_map(|other| Self::tie(column, other)) {
                let [negation, tie] = tie.with_negation();
                others.push(Literal { cost: negation.cost + u32::from(!is_itself), ..negation });
                ties.extend((!is_itself || matches!(tie.test, Test::Has(..))).then_some(tie));
            }
            match column.term.status_of(self.vocabulary) {
                Some((Term::Name(..), status)) => statuses = self.status_subsets(column, status),
                _ if is_itself || column.cost > 2 => {}
                _ => others.extend(self.singles(column)),
            }
        }
        let pairs = ties
            .iter()
            .enumerate()
            .flat_map(|(place, tie)| ties[place + 1..].iter().chain(&others).map(move |other| vec![tie, other]));
        let rests =
            Vec::from_iter([Vec::new()].into_iter().chain(ties.iter().chain(&others).map(|it| vec![it])).chain(pairs));
        let unmarked = self.unmarked(sort, &own);
        let mut starts = Vec::from_iter(statuses.iter().map(|status| vec![status]).pad_using(1, |_| Vec::new()));
        starts.extend(statuses.iter().cartesian_product(&unmarked).map(|(status, unmarked)| vec![status, unmarked]));
        let group = |(start, rest): (Vec<&Literal>, &Vec<&Literal>)| {
            let parts = [&start[..], rest].concat();
            let mut passing = parts.first()?.rows.clone();
            parts[1..].iter().for_each(|part| passing.intersect_with(&part.rows));
            if passing.is_clear() {
                return None;
            }
            let is_loose = rest.first().is_none_or(|first| ties.iter().all(|tie| !std::ptr::eq(tie, *first)));
            Some(Group {
                filter: Filter { sort, slot, tests: parts.iter().map(|part| part.test.clone()).collect() },
                cost: QUANTIFIER_COST
                    + parts.iter().map(|part| part.cost).sum::<u32>()
                    + 2 * u32::from(is_loose)
                    + u32::from(unmarked.is_some() && start.len() == 1),
                at_least: tallied(&passing, count),
                is_plain: start.len().min(1) + rest.len() <= 2,
            })
        };
        starts.into_iter().cartesian_product(&rests).filter_map(group).collect()
    }

    /// That an entity lacks the mark which its delete leaves. To most rules such an entity is as good as gone.
    fn unmarked(&self, sort: usize, own: &[Column]) -> Option<Literal> {
        let (variable, live) = self.vocabulary.sorts[sort].mark?;
        let Column { term, values, .. } = own.iter().find(|it| it.term.variable() == Some(variable))?;
        Some(Literal {
            test: Test::In(term.clone(), vec![live]),
            cost: 0,
            rows: rows(values.iter().map(|it| *it == live)),
        })
    }

    /// That an entity exists, is deleted, has one status, or any but one.
    fn status_subsets(&self, column: &Column, status: usize) -> Vec<Literal> {
        let living = self.vocabulary.living(status);
        let others = |value: &Value| Vec::from_iter(living.iter().copied().filter(|it| it != value));
        let narrow = living.iter().flat_map(|value| [(vec![*value], 1), (others(value), 2)]);
        let subsets = [(living.clone(), 0), (vec![GONE], 4)]
            .into_iter()
            .chain(narrow)
            .filter(|(it, _)| !it.is_empty())
            .unique_by(|(it, _)| it.clone());
        let literal = |(allowed, cost): (Vec<Value>, u32)| Literal {
            rows: rows(column.values.iter().map(|value| allowed.contains(value))),
            test: Test::In(column.term.clone(), allowed),
            cost,
        };
        subsets.map(literal).collect()
    }
}

const BLOCK: usize = fixedbitset::Block::BITS as usize;

/// Of `count` cases, those in which at least one member passes, and at least two.
fn tallied(passing: &Rows, count: usize) -> [Rows; 2] {
    let width = count.div_ceil(BLOCK);
    let (mut one, mut two) = (vec![0; width], vec![0; width]);
    for (place, block) in passing.as_slice().iter().enumerate() {
        two[place % width] |= one[place % width] & block;
        one[place % width] |= block;
    }
    [one, two].map(|blocks| {
        let mut rows = Rows::with_capacity_and_blocks(count, blocks);
        rows.intersect_with(&complement(&Rows::with_capacity(count)));
        rows
    })
}
