//! The terms and tests that guards and effects are made of, and their values in a state.

use super::vocabulary::{NOTHING, Nature, State, Type, UNMADE, Value, Vocabulary};

pub const MOST_PARAMS: usize = 5;

/// The members that an action's parameters stand for, and after them the variables that formulas bind.
pub type Names = [Value; MOST_PARAMS + 2];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    /// A place among the names, and its sort.
    Name(usize, usize),
    Value(Value),
    /// A variable, at a member if it has an index.
    Cell(usize, Option<Box<Term>>),
    Sum(Box<Term>, Box<Term>),
    /// A set and a member.
    With(Box<Term>, Box<Term>),
    Without(Box<Term>, Box<Term>),
    Those(Filter),
    Count(Filter),
}

/// The members of a sort that pass some tests, in which `slot` names the member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter {
    pub sort: usize,
    pub slot: usize,
    pub tests: Vec<Test>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    In(Term, Vec<Value>),
    AtLeast(Term, Value),
    /// The first count is at least the second.
    Reaches(Term, Term),
    Same(Term, Term),
    /// A set and a member.
    Has(Term, Term),
    Not(Box<Test>),
    Either(Box<Test>, Box<Test>),
}

/// All that a formula's value depends on.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub state: &'a State,
    pub names: Names,
}

impl Case<'_> {
    pub fn with(mut self, slot: usize, member: Value) -> Self {
        self.names[slot] = member;
        self
    }

    pub fn passes<'t>(self, vocabulary: &Vocabulary, tests: impl IntoIterator<Item = &'t Test>) -> bool {
        tests.into_iter().all(|test| test.holds(vocabulary, self))
    }
}

fn bit(member: Value) -> Value {
    if member == NOTHING { 0 } else { 1 << member }
}

impl Term {
    pub fn cell(variable: usize, at: Option<Self>) -> Self {
        Self::Cell(variable, at.map(Box::new))
    }

    pub fn value(&self, vocabulary: &Vocabulary, case: Case) -> Value {
        let of = |term: &Self| term.value(vocabulary, case);
        match self {
            Self::Name(slot, _) => case.names[*slot],
            Self::Value(value) => *value,
            Self::Cell(variable, at) => {
                let member = at.as_deref().map_or(0, of);
                case.state.0[*variable].get(member as usize).copied().unwrap_or(NOTHING)
            }
            Self::Sum(one, other) => of(one).saturating_add(of(other)),
            Self::With(set, member) => of(set) | bit(of(member)),
            Self::Without(set, member) => of(set) & !bit(of(member)),
            Self::Those(filter) => filter.mask(vocabulary, case),
            Self::Count(filter) => filter.mask(vocabulary, case).count_ones() as Value,
        }
    }

    /// A bare value passes for a count.
    pub fn kind(&self, vocabulary: &Vocabulary) -> Type {
        match self {
            Self::Name(_, sort) => Type::Member(*sort),
            Self::Cell(variable, _) => vocabulary.variables[*variable].kind.clone(),
            Self::Value(_) | Self::Sum(..) | Self::Count(_) => Type::Count,
            Self::With(_, member) | Self::Without(_, member) => match member.kind(vocabulary) {
                Type::Member(sort) => Type::Set(sort),
                other => other,
            },
            Self::Those(filter) => Type::Set(filter.sort),
        }
    }

    /// The entity whose status this is, and that variable.
    pub fn status_of(&self, vocabulary: &Vocabulary) -> Option<(&Self, usize)> {
        let Self::Cell(variable, Some(entity)) = self else { return None };
        (vocabulary.variables[*variable].nature == Nature::Status).then_some((entity, *variable))
    }

    /// Itself and all the terms within it.
    pub fn parts(&self) -> Vec<&Self> {
        let inner = match self {
            Self::Name(..) | Self::Value(_) | Self::Cell(_, None) => Vec::new(),
            Self::Cell(_, Some(at)) => at.parts(),
            Self::Sum(one, other) | Self::With(one, other) | Self::Without(one, other) => {
                [one.parts(), other.parts()].concat()
            }
            Self::Those(filter) | Self::Count(filter) => filter.tests.iter().flat_map(Test::parts).collect(),
        };
        [vec![self], inner].concat()
    }

    pub fn variable(&self) -> Option<usize> {
        if let Self::Cell(variable, _) = self { Some(*variable) } else { None }
    }

    /// Those of its filter, and all within them.
    pub fn tests(&self) -> Vec<&Test> {
        let (Self::Those(filter) | Self::Count(filter)) = self else { return Vec::new() };
        filter.tests.iter().flat_map(Test::atoms).collect()
    }

    pub fn mentions(&self, slot: usize) -> bool {
        self.parts().iter().any(|part| matches!(part, Self::Name(own, _) if *own == slot))
    }
}

impl Filter {
    fn mask(&self, vocabulary: &Vocabulary, case: Case) -> Value {
        let passes = |member: &Value| case.with(self.slot, *member).passes(vocabulary, &self.tests);
        vocabulary.members(self.sort).filter(passes).map(bit).sum()
    }
}

impl Test {
    pub fn holds(&self, vocabulary: &Vocabulary, case: Case) -> bool {
        let of = |term: &Term| term.value(vocabulary, case);
        match self {
            Self::In(term, values) => values.contains(&of(term)),
            Self::AtLeast(term, least) => of(term) >= *least,
            Self::Reaches(one, other) => of(one) >= of(other),
            Self::Same(one, other) => of(one) == of(other),
            Self::Has(set, member) => of(set) & bit(of(member)) != 0,
            Self::Not(test) => !test.holds(vocabulary, case),
            Self::Either(one, other) => one.holds(vocabulary, case) || other.holds(vocabulary, case),
        }
    }

    /// Of all the pairs of tests, some pair fits a few refusals by chance. So it is claimed only where it leaves none.
    pub fn is_either(&self) -> bool {
        matches!(self, Self::Either(..))
    }

    pub fn negated(self) -> Self {
        match self {
            Self::Not(test) => *test,
            test => Self::Not(Box::new(test)),
        }
    }

    /// Itself and all the tests within it.
    pub fn atoms(&self) -> Vec<&Self> {
        match self {
            Self::Not(test) => test.atoms(),
            Self::Either(one, other) => [one.atoms(), other.atoms()].concat(),
            _ => self.parts().into_iter().flat_map(Term::tests).chain([self]).collect(),
        }
    }

    pub fn parts(&self) -> Vec<&Term> {
        match self {
            Self::In(term, _) | Self::AtLeast(term, _) => term.parts(),
            Self::Reaches(one, other) | Self::Same(one, other) | Self::Has(one, other) => {
                [one.parts(), other.parts()].concat()
            }
            Self::Not(test) => test.parts(),
            Self::Either(one, other) => [one.parts(), other.parts()].concat(),
        }
    }
}

/// That the entity in a slot has been made, whether or not it is still there. Nothing for a sort that has no entities.
pub fn is_made(vocabulary: &Vocabulary, slot: usize, sort: usize) -> Option<Test> {
    let status = vocabulary.sorts[sort].status?;
    let values = (1..vocabulary.words(status).len() as Value).collect();
    Some(Test::In(Term::cell(status, Some(Term::Name(slot, sort))), values))
}

/// Whether a test says no more than that an entity is there, or is yet to be made.
pub fn asks_only_to_exist(vocabulary: &Vocabulary, test: &Test) -> bool {
    let Test::In(term, values) = test else { return false };
    let allows_all = |status: usize| vocabulary.living(status).iter().all(|it| values.contains(it));
    term.status_of(vocabulary).is_some_and(|(_, status)| allows_all(status) || *values == [UNMADE])
}

/// The same conjunction, with one test for the values of each term, where the first stood.
pub fn merged(tests: impl IntoIterator<Item = Test>) -> Vec<Test> {
    let mut all = Vec::new();
    for test in tests {
        let joined = all.iter_mut().find_map(|known| match (known, &test) {
            (Test::In(own, values), Test::In(term, allowed)) if own == term => Some((values, allowed)),
            _ => None,
        });
        match joined {
            Some((values, allowed)) => values.retain(|value| allowed.contains(value)),
            None => all.push(test),
        }
    }
    all
}
