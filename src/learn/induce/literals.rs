//! Every simple test that can be made of an action's parameters, with the cases in which each holds.

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use crate::learn::rules::formula::{Case, Term, Test};
use crate::learn::rules::vocabulary::{NOTHING, Nature, Type, Value, Vocabulary};

/// How many links a term may follow.
pub const DEEPEST: usize = 3;
pub const QUANTIFIER_COST: u32 = 4;
/// What no response shows is the last entity that a rule is taken to be about.
pub const HISTORY_COST: u32 = 9;
pub const SUM_COST: u32 = 4;

#[derive(Clone)]
pub struct Literal {
    pub test: Test,
    /// The lower, the sooner a person would think of it.
    pub cost: u32,
    pub rows: Rows,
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
pub struct Column {
    pub term: Term,
    pub kind: Type,
    pub cost: u32,
    pub values: Vec<Value>,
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

impl Literal {
    pub fn with_negation(self) -> [Self; 2] {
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

    pub fn variables_of(&self, index: Option<usize>) -> impl Iterator<Item = (usize, u32)> {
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

    pub fn terms_from(&self, entity: Term, sort: usize, (cost, depth): (u32, usize)) -> Vec<(Term, u32)> {
        let cells = self.variables_of(Some(sort)).flat_map(|(variable, own)| {
            let (cell, about) = (Term::cell(variable, Some(entity.clone())), &self.vocabulary.variables[variable]);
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
        [(entity.clone(), cost)].into_iter().chain(cells).collect()
    }

    pub fn columns(&self, terms: &[(Term, u32)], cases: &[Case]) -> Vec<Column> {
        let column = |(term, cost): &(Term, u32)| Column {
            values: cases.iter().map(|case| term.value(self.vocabulary, *case)).collect(),
            kind: term.kind(self.vocabulary),
            term: term.clone(),
            cost: *cost,
        };
        terms.iter().map(column).collect()
    }

    /// The tests of one term against values.
    pub fn singles(&self, Column { term, kind, cost, values }: &Column) -> Vec<Literal> {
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
                // Entities are alike, so no rule can be about one of them.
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
    pub fn tie(one: &Column, other: &Column) -> Option<Literal> {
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
        // Among two users, that two parameters differ often only stands for what one of them is to an entity.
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
}

/// In the order of their cost, and of those that hold in the same cases only the first.
pub fn cheapest(mut literals: Vec<Literal>) -> Vec<Literal> {
    literals.sort_by_key(|literal| literal.cost);
    literals.into_iter().unique_by(|literal| literal.rows.clone()).collect()
}
