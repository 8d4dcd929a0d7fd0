//! What a model speaks of: its sets and variables, and the values that they have in one state.

use std::ops::Range;

use crate::learn::names::spoken;

/// A number, a flag as 0 or 1, the place of a word or a member, or a set as a mask of its members.
pub type Value = i32;

/// What a variable holds that names no member.
pub const NOTHING: Value = -1;
/// The first two words of every status, which are the same for all. The others are those of an entity that exists.
pub const UNMADE: Value = 0;
pub const GONE: Value = 1;
pub const MOST_MEMBERS: usize = 4;
/// The words of a variable that says only whether a field has a value.
pub const PRESENCE: [&str; 2] = ["none", "set"];

/// A constant set: the users, the entities of a kind, or the values of an enum.
#[derive(Clone, Debug, Default)]
pub struct Sort {
    pub name: String,
    pub noun: String,
    pub members: Vec<String>,
    /// Its members are strings, and no model values.
    pub is_quoted: bool,
    /// For entities: the variable that says where each is in its life.
    pub status: Option<usize>,
    /// Where a delete only marks an entity: that variable, and its value before.
    pub mark: Option<(usize, Value)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Flag,
    Count,
    Word(Vec<String>),
    Member(usize),
    Set(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Nature {
    Status,
    /// It names a member from the time that its entity is made.
    Link,
    /// A field of a response.
    Shown,
    /// No response shows it. It records what has been done.
    History,
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    /// What a sentence calls it.
    pub label: String,
    /// It shows a field that may be a limit.
    pub may_be_limit: bool,
    /// The sort that it has a value for each member of.
    pub index: Option<usize>,
    pub kind: Type,
    pub nature: Nature,
    pub initial: [Value; MOST_MEMBERS],
}

#[derive(Clone, Debug, Default)]
pub struct Vocabulary {
    pub sorts: Vec<Sort>,
    pub variables: Vec<Variable>,
}

/// By variable, and then by member.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct State(pub Vec<[Value; MOST_MEMBERS]>);

impl Vocabulary {
    pub fn initial(&self) -> State {
        State(self.variables.iter().map(|variable| variable.initial).collect())
    }

    pub fn members(&self, sort: usize) -> Range<Value> {
        0..self.sorts[sort].members.len() as Value
    }

    /// The places at which a variable has a value.
    pub fn entries(&self, variable: usize) -> Range<usize> {
        0..self.variables[variable].index.map_or(1, |sort| self.sorts[sort].members.len())
    }

    pub fn words(&self, variable: usize) -> &[String] {
        match &self.variables[variable].kind {
            Type::Word(words) => words,
            _ => &[],
        }
    }

    /// All the values of a type that has a few.
    pub fn domain(&self, kind: &Type) -> Range<Value> {
        match kind {
            Type::Flag => 0..2,
            Type::Word(words) => 0..words.len() as Value,
            Type::Member(sort) => NOTHING..self.members(*sort).end,
            Type::Count | Type::Set(_) => 0..0,
        }
    }

    /// The values of a status that an entity has while it exists.
    pub fn living(&self, status: usize) -> Vec<Value> {
        (GONE + 1..self.words(status).len() as Value).collect()
    }

    /// `None` for a member that is no entity.
    pub fn status(&self, state: &State, sort: usize, member: Value) -> Option<Value> {
        Some(state.0[self.sorts[sort].status?][member as usize])
    }
}

impl Type {
    pub fn is_presence(&self) -> bool {
        matches!(self, Self::Word(words) if *words == PRESENCE)
    }

    /// Whether it is off or on, as 0 or 1.
    pub fn is_switch(&self) -> bool {
        *self == Self::Flag || self.is_presence()
    }
}

impl Variable {
    /// Whether it may be the most that its entity holds of others.
    pub fn is_limit(&self) -> bool {
        self.kind == Type::Count && self.nature == Nature::Shown && self.may_be_limit
    }

    /// It starts as nothing, zero or its first word.
    pub fn new(name: &str, index: Option<usize>, kind: Type, nature: Nature) -> Self {
        let initial = [if matches!(kind, Type::Member(_)) { NOTHING } else { 0 }; MOST_MEMBERS];
        Self { name: name.to_owned(), label: spoken(name), may_be_limit: false, index, kind, nature, initial }
    }
}
