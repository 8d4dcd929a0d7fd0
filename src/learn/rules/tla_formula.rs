//! Terms and tests as TLA+.

use itertools::Itertools;

use super::formula::{Filter, Term, Test};
use super::model::Model;
use super::vocabulary::{NOTHING, Type, Value, Variable};

/// Says of a status that its entity has been made, and not deleted.
pub const EXISTS: &str = "Exists";

#[derive(Clone)]
pub struct Notation<'a> {
    pub model: &'a Model,
    /// By slot.
    pub names: Vec<String>,
    /// The entry that an `EXCEPT` is about.
    pub own: Option<Term>,
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

pub fn braces(members: impl IntoIterator<Item = String>) -> String {
    format!("{{{}}}", members.into_iter().join(", "))
}

impl<'a> Notation<'a> {
    pub fn new(model: &'a Model, params: impl IntoIterator<Item = String>) -> Self {
        Self { model, names: params.into_iter().chain(["x", "y"].map(str::to_owned)).collect(), own: None }
    }

    pub fn value(&self, kind: &Type, value: Value) -> String {
        let sorts = &self.model.vocabulary.sorts;
        match kind {
            Type::Flag => if value == 0 { "FALSE" } else { "TRUE" }.to_owned(),
            Type::Count => value.to_string(),
            Type::Word(words) => quoted(&words[value as usize]),
            Type::Member(_) if value == NOTHING => quoted("none"),
            Type::Member(sort) if sorts[*sort].is_quoted => quoted(&sorts[*sort].members[value as usize]),
            Type::Member(sort) => sorts[*sort].members[value as usize].clone(),
            Type::Set(sort) => {
                let members = self.model.vocabulary.members(*sort).filter(|member| value >> member & 1 == 1);
                braces(members.map(|member| self.value(&Type::Member(*sort), member)))
            }
        }
    }

    pub fn values(&self, kind: &Type, values: &[Value]) -> String {
        braces(values.iter().map(|value| self.value(kind, *value)))
    }

    /// `kind` is the type of a bare value.
    pub fn typed(&self, term: &Term, kind: &Type) -> String {
        let variables = &self.model.vocabulary.variables;
        match term {
            _ if self.own.as_ref() == Some(term) => "@".to_owned(),
            Term::Name(slot, _) => self.names[*slot].clone(),
            Term::Value(value) => self.value(kind, *value),
            Term::Cell(variable, None) => variables[*variable].name.clone(),
            Term::Cell(variable, Some(at)) => {
                let Variable { name, index, .. } = &variables[*variable];
                let at = self.typed(at, &index.map_or(Type::Count, Type::Member));
                if self.model.definition(*variable).is_some() {
                    format!("{name}({at})")
                } else {
                    format!("{name}[{at}]")
                }
            }
            Term::Sum(one, other) => match **other {
                Term::Value(less @ ..0) => format!("{} - {}", self.term(one), less.unsigned_abs()),
                _ => format!("{} + {}", self.term(one), self.term(other)),
            },
            Term::With(set, member) if **set == Term::Value(0) => braces([self.term(member)]),
            Term::With(set, member) => format!("{} \\cup {{{}}}", self.term(set), self.term(member)),
            Term::Without(set, member) => format!("{} \\ {{{}}}", self.term(set), self.term(member)),
            Term::Those(filter) if filter.tests.is_empty() => self.model.vocabulary.sorts[filter.sort].name.clone(),
            Term::Those(filter) => braces([self.filter(filter)]),
            Term::Count(filter) => format!("Cardinality({{{}}})", self.filter(filter)),
        }
    }

    pub fn term(&self, term: &Term) -> String {
        self.typed(term, &Type::Count)
    }

    fn filter(&self, Filter { sort, slot, tests }: &Filter) -> String {
        format!("{} \\in {} : {}", self.names[*slot], self.model.vocabulary.sorts[*sort].name, self.all(tests))
    }

    /// A conjunction, on one line.
    pub fn all(&self, tests: &[Test]) -> String {
        match tests {
            [] => "TRUE".to_owned(),
            [only] => self.test(only),
            _ => tests.iter().map(|test| self.operand(test)).join(" /\\ "),
        }
    }

    fn operand(&self, test: &Test) -> String {
        let plain = if let Test::Not(inner) = test { inner } else { test };
        match plain {
            Test::Either(..) | Test::AtLeast(Term::Count(_), 1) => format!("({})", self.test(test)),
            _ => self.test(test),
        }
    }

    pub fn test(&self, test: &Test) -> String {
        let (test, is_so) = if let Test::Not(inner) = test { (&**inner, false) } else { (test, true) };
        let pick = |yes: &'static str, no| if is_so { yes } else { no };
        match test {
            Test::In(term, values) => self.among(term, values, is_so),
            Test::AtLeast(Term::Count(filter), 1) => format!("{}\\E {}", pick("", "~"), self.filter(filter)),
            Test::AtLeast(term, 1) if is_so => format!("{} > 0", self.term(term)),
            Test::AtLeast(term, least) => format!("{} {} {least}", self.term(term), pick(">=", "<")),
            Test::Reaches(one, other) => format!("{} {} {}", self.term(one), pick(">=", "<"), self.term(other)),
            Test::Same(one, other) => format!("{} {} {}", self.term(one), pick("=", "#"), self.term(other)),
            Test::Has(set, member) => format!("{} {} {}", self.term(member), pick("\\in", "\\notin"), self.term(set)),
            Test::Either(one, other) if is_so => format!("{} \\/ {}", self.operand(one), self.operand(other)),
            Test::Either(..) | Test::Not(_) => format!("~({})", self.test(test)),
        }
    }

    fn among(&self, term: &Term, values: &[Value], is_so: bool) -> String {
        let vocabulary = &self.model.vocabulary;
        let (kind, text) = (term.kind(vocabulary), self.term(term));
        let others = Vec::from_iter(vocabulary.domain(&kind).filter(|value| !values.contains(value)));
        let is_living = term.status_of(vocabulary).is_some_and(|(_, status)| vocabulary.living(status) == values);
        match (values, &others[..]) {
            ([value], _) if kind == Type::Flag => format!("{}{text}", if (*value == 1) == is_so { "" } else { "~" }),
            ([value], _) => format!("{text} {} {}", if is_so { "=" } else { "#" }, self.value(&kind, *value)),
            (_, [other]) => format!("{text} {} {}", if is_so { "#" } else { "=" }, self.value(&kind, *other)),
            _ if is_living && is_so => format!("{EXISTS}({text})"),
            _ => format!("{text} {} {}", if is_so { "\\in" } else { "\\notin" }, self.values(&kind, values)),
        }
    }
}
