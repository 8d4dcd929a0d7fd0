//! Every simple test that can be made of an action's parameters, with the cases in which each holds.

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use crate::learn::rules::formula::{Case, Filter, Term, Test};
use crate::learn::rules::vocabulary::{GONE, NOTHING, Nature, Type, Value, Vocabulary};

/// How many links a term may follow.
pub const DEEPEST: usize = 3;
pub const QUANTIFIER_COST: u32 = 4;
/// What no response shows is the last thing that a rule is taken to be about.
const HISTORY_COST: u32 = 9;
const SUM_COST: u32 = 4;

#[derive(Clone)]
pub struct Literal {
    pub test: Test,
    /// The lower, the sooner a person would think of it.
    pub cost: u32,
    pub rows: Rows,
}

/// The members that pass a filter, as the rows in which there is at least one, and two.
pub struct Group {
    pub filter: Filter,
    pub cost: u32,
    pub at_least: [Rows; 2],
    /// Its filter has two tests at most, but for that of a delete's mark.
    is_plain: bool,
}

/// Some cases, and what may be said of them.
pub struct Table<'a> {
    pub vocabulary: &'a Vocabulary,
    /// By variable.
    pub usable: &'a [bool],
    /// The sort of each slot, and whether what it names has been made.
    pub scope: Vec<(usize, bool)>,
    pub cases: Vec<Case<'a>>,
}

/// A term's value in each case, or for each member of a bound variable in each case.
struct Column {
    term: Term,
    kind: Type,
    cost: u32,
    values: Vec<Value>,
}

pub fn rows(truths: impl ExactSizeIterator<Item = bool>) -> Rows {
    let mut rows = Rows::with_capacity(truths.len());
    truths.enumerate().filter(|(_, is_so)| *is_so).for_each(|(place, _)| rows.insert(place));
    rows
}

pub fn complement(rows: &Rows) -> Rows {
    let mut others = rows.clone();
    others.toggle_range(..);
    others
}

impl Group {
    fn size(&self, row: usize) -> Value {
        self.at_least.iter().filter(|rows| rows[row]).count() as Value
    }
}

impl Literal {
    fn with_negation(self) -> [Self; 2] {
        [Self { test: self.test.clone().negated(), cost: self.cost, rows: complement(&self.rows) }, self]
    }
}

impl Table<'_> {
    /// The terms that start from the parameters, or from nothing, each with its cost.
    pub fn terms(&self) -> Vec<(Term, u32)> {
        let own = self.scope.iter().enumerate().flat_map(|(slot, (sort, is_made))| match is_made {
            true => self.terms_from(Term::Name(slot, *sort), *sort, (0, 0)),
            false => vec![(Term::Name(slot, *sort), 0)],
        });
        own.chain(self.variables_of(None).map(|(variable, cost)| (Term::cell(variable, None), cost))).collect()
    }

    fn variables_of(&self, index: Option<usize>) -> impl Iterator<Item = (usize, u32)> {
        let all = self
            .vocabulary
            .variables
            .iter()
            .enumerate()
            .filter(move |(place, it)| self.usable[*place] && it.index == index);
        all.map(|(place, variable)| match variable.nature {
            Nature::Status | Nature::Link => (place, 1),
            Nature::Shown => (place, 2),
            Nature::History => (place, HISTORY_COST),
        })
    }

    fn terms_from(&self, thing: Term, sort: usize, (cost, depth): (u32, usize)) -> Vec<(Term, u32)> {
        let cells = self.variables_of(Some(sort)).flat_map(|(variable, own)| {
            let (cell, about) = (Term::cell(variable, Some(thing.clone())), &self.vocabulary.variables[variable]);
            match about.kind {
                Type::Member(next)
                    if about.nature == Nature::Link
                        && depth < DEEPEST
                        && self.vocabulary.sorts[next].status.is_some() =>
                {
                    self.terms_from(cell, next, (cost + own, depth + 1))
                }
                _ => vec![(cell, cost + own)],
            }
        });
        [(thing.clone(), cost)].into_iter().chain(cells).collect()
    }

    fn columns(&self, terms: &[(Term, u32)], cases: &[Case]) -> Vec<Column> {
        let column = |(term, cost): &(Term, u32)| Column {
            values: cases.iter().map(|case| term.value(self.vocabulary, *case)).collect(),
            kind: term.kind(self.vocabulary),
            term: term.clone(),
            cost: *cost,
        };
        terms.iter().map(column).collect()
    }

    /// The tests of one term against values.
    fn singles(&self, Column { term, kind, cost, values }: &Column) -> Vec<Literal> {
        let among = |allowed: Vec<Value>, more: u32| Literal {
            rows: rows(values.iter().map(|value| allowed.contains(value))),
            test: Test::In(term.clone(), allowed),
            cost: cost + more,
        };
        let domain =
            || self.vocabulary.domain(kind).filter(|value| *value != NOTHING || !matches!(term, Term::Name(..)));
        let both =
            |value: Value, more| [among(vec![value], more), among(domain().filter(|it| *it != value).collect(), more)];
        match kind {
            Type::Flag => both(1, 0).into(),
            Type::Word(_) => {
                let living =
                    term.status_of(self.vocabulary).map(|(_, status)| among(self.vocabulary.living(status), 0));
                living.into_iter().chain(domain().flat_map(|value| both(value, 0))).collect()
            }
            Type::Member(sort) => {
                // Things are alike, so no rule can be about one of them.
                let is_named = self.vocabulary.sorts[*sort].status.is_none();
                domain().filter(|value| is_named || *value == NOTHING).flat_map(|value| both(value, 4)).collect()
            }
            // Among two users, that a set is not empty often only stands for who is in it.
            Type::Set(_) => among(vec![0], 1).with_negation().into(),
            Type::Count => {
                // A limit has only the values that were sent, so of what lies between them each test claims the least.
                let is_limit = term.variable().is_some_and(|it| self.vocabulary.variables[it].is_limit());
                let both = |(rank, (below, least)): (usize, (&Value, &Value))| {
                    let [negation, mut at_least] = Literal {
                        test: Test::AtLeast(term.clone(), *least),
                        cost: cost + rank.min(2) as u32,
                        rows: rows(values.iter().map(|value| value >= least)),
                    }
                    .with_negation();
                    if is_limit {
                        at_least.test = Test::AtLeast(term.clone(), below + 1);
                    }
                    [negation, at_least]
                };
                values.iter().sorted().dedup().tuple_windows().enumerate().flat_map(both).collect()
            }
        }
    }

    /// The test that ties two terms, if their types allow one.
    fn tie(one: &Column, other: &Column) -> Option<Literal> {
        let pairs = one.values.iter().zip(&other.values);
        let (test, rows) = match (&one.kind, &other.kind) {
            (Type::Member(own), Type::Member(theirs)) if own == theirs => {
                let [one, other] =
                    if one.cost >= other.cost { [one, other] } else { [other, one] }.map(|it| it.term.clone());
                (Test::Same(one, other), rows(pairs.map(|(one, other)| one == other)))
            }
            (Type::Set(own), Type::Member(theirs)) if own == theirs => {
                let has = |(set, member): (&Value, &Value)| (0..31).contains(member) && set >> member & 1 == 1;
                (Test::Has(one.term.clone(), other.term.clone()), rows(pairs.map(has)))
            }
            (Type::Member(_), Type::Set(_)) => return Self::tie(other, one),
            _ => return None,
        };
        Some(Literal { test, cost: (one.cost + other.cost).max(1), rows })
    }

    /// Those with no quantifier.
    pub fn plain(&self) -> Vec<Literal> {
        let columns = self.columns(&self.terms(), &self.cases);
        // Among two users, that two parameters differ often only stands for what one of them is to a thing.
        let tie = |[one, other]: [&Column; 2]| {
            Self::tie(one, other).map(|it| Literal { cost: it.cost + u32::from(one.cost + other.cost == 0), ..it })
        };
        let ties = columns.iter().array_combinations().filter_map(tie);
        let counts =
            columns.iter().filter(|it| it.kind == Type::Count && it.cost <= SUM_COST).permutations(2).map(|pair| {
                Literal {
                    test: Test::Reaches(pair[0].term.clone(), pair[1].term.clone()),
                    cost: pair[0].cost + pair[1].cost + 1,
                    rows: rows(pair[0].values.iter().zip(&pair[1].values).map(|(one, other)| one >= other)),
                }
            });
        columns
            .iter()
            .flat_map(|column| self.singles(column))
            .chain(ties.chain(counts).flat_map(Literal::with_negation))
            .collect()
    }

    /// Those, and the tests of how many members a group has.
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

    /// That a group is smaller than a thing's limit. Where that may be 0, it stands for no limit.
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
            (!passing.is_clear()).then_some(())?;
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

    /// That a thing lacks the mark which its delete leaves. To most rules such a thing is as good as gone.
    fn unmarked(&self, sort: usize, own: &[Column]) -> Option<Literal> {
        let (variable, live) = self.vocabulary.sorts[sort].mark?;
        let Column { term, values, .. } = own.iter().find(|it| it.term.variable() == Some(variable))?;
        Some(Literal {
            test: Test::In(term.clone(), vec![live]),
            cost: 0,
            rows: rows(values.iter().map(|it| *it == live)),
        })
    }

    /// That a thing exists, is deleted, has one status, or any but one.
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

/// In the order of their cost, and of those that hold in the same cases only the first.
pub fn cheapest(mut literals: Vec<Literal>) -> Vec<Literal> {
    literals.sort_by_key(|literal| literal.cost);
    literals.into_iter().unique_by(|literal| literal.rows.clone()).collect()
}
