//! Whether a value is in a set, without building the set where its form describes its members.

use std::sync::Arc;

use itertools::Itertools;
use tla_checker::ast::Expr as Code;

use super::code::{all, guard, number, one, over, text, truth, two};
use super::lower::Lowering;
use super::operators::field_name;
use super::scope::{Head, Term};
use crate::syntax::ast::{Binder, SymbolId};
use crate::syntax::builtins::Builtin;
use crate::syntax::builtins::Builtin::*;

/// How far the parts of a set are looked into.
const DEEPEST: usize = 16;
const INFINITE: [Builtin; 4] = [Naturals, Integers, Strings, Sequences];

/// A set whose plain parts have been evaluated, as TLC evaluates them before it asks for any member.
pub enum Set {
    /// For the ends of a range and the fields of records, it is not a set.
    Built(Code),
    Formed(Builtin, Vec<Set>),
    Filtered(Box<Set>, SymbolId, Term),
    /// `UNION {body : symbol \in set}`.
    OneOf(Code, SymbolId, Term),
    Case(Vec<Term>),
}

impl Lowering<'_> {
    /// Whether the set, or a part of it, is written in a form that may be too large to build.
    pub fn is_described(&self, set: &Term) -> bool {
        self.has_part(
            set,
            DEEPEST,
            &[Naturals, Integers, Strings, Sequences, Range, Subsets, Functions, Records, Product],
        )
    }

    pub fn is_infinite(&self, set: &Term) -> bool {
        self.has_part(set, DEEPEST, &INFINITE)
    }

    /// TLC puts off a filter only over a set whose members it has not listed.
    fn is_filtered_at_once(&self, set: &Term, depth: usize) -> bool {
        let within = |part: &Term| depth > 0 && self.is_filtered_at_once(part, depth - 1);
        match self.program.unfold(set).1 {
            Head::Builtin(Range | SetOf, _) => true,
            Head::Builtin(Intersection, parts) => parts.iter().any(within),
            Head::Builtin(Difference, parts) => parts.iter().take(1).all(within),
            Head::Builtin(Union, parts) => parts.iter().all(within),
            Head::Binding(Binder::Filter, _, set, _) => within(&set),
            _ => !self.is_described(set),
        }
    }

    fn has_part(&self, set: &Term, depth: usize, wanted: &[Builtin]) -> bool {
        let within = |part: &Term| depth > 0 && self.has_part(part, depth - 1, wanted);
        match self.program.unfold(set).1 {
            Head::Builtin(builtin, _) if wanted.contains(&builtin) => true,
            Head::Builtin(Intersection, parts) if wanted == INFINITE => parts.iter().all(within),
            Head::Builtin(Difference, parts) if wanted == INFINITE => parts.iter().take(1).all(within),
            Head::Builtin(Union | Intersection | Difference | Tuples | Case | UnionOfAll | SetOf, parts)
            | Head::Builtin(Subsets | Functions | Records | Product, parts) => parts.iter().any(within),
            Head::Binding(Binder::Filter, _, set, _) => within(&set),
            Head::Binding(Binder::Map, _, _, each) => within(&each),
            _ => false,
        }
    }

    pub fn with_set(&mut self, set: &Term, body: impl FnOnce(&mut Self, &Set) -> Code) -> Code {
        let mut named = Vec::new();
        let set = self.describe(set, DEEPEST, &mut named);
        named.into_iter().rfold(body(self, &set), |body, (name, value)| over(Code::Let, &name, value, body))
    }

    /// The value must be cheap to evaluate more than once.
    pub fn member(&mut self, value: Code, set: &Term) -> Code {
        if !self.is_described(set) {
            return guard("Member", [value, self.lower(set)]);
        }
        self.within_limits(set, |this| this.with_set(set, |this, set| this.is_in(&value, set)))
    }

    fn describe(&mut self, set: &Term, depth: usize, named: &mut Vec<(Arc<str>, Code)>) -> Set {
        let program = self.program;
        let head = (depth > 0 && self.is_described(set)).then(|| program.unfold(set).1);
        let mut within = |this: &mut Self, parts: &[Term]| {
            parts.iter().map(|part| this.describe(part, depth - 1, named)).collect_vec()
        };
        match head {
            Some(Head::Builtin(Case, arms)) => {
                // TLC picks the arm even if it never asks for a member.
                let picked = self.case(&arms, |this, arm| this.with_set(arm, |_, _| truth(true)));
                self.keep(picked, named);
                Set::Case(arms)
            }
            Some(Head::Builtin(Tuples, parts)) => self.describe(&parts[0], depth - 1, named),
            Some(Head::Builtin(Functions, parts)) => {
                Set::Formed(Functions, vec![self.build(&parts[0], named), self.describe(&parts[1], depth - 1, named)])
            }
            Some(Head::Builtin(Range, ends)) => Set::Formed(
                Range,
                ends.iter()
                    .map(|end| {
                        let end = guard("Fitting", [self.lower(end)]);
                        self.keep(end, named)
                    })
                    .collect(),
            ),
            Some(Head::Builtin(Records, parts)) => {
                let fields = parts
                    .iter()
                    .tuples()
                    .map(|(field, set)| [Set::Built(text(&field_name(field))), self.describe(set, depth - 1, named)]);
                Set::Formed(Records, fields.flatten().collect())
            }
            // TLC builds the sets of a UNION to sort them, so they must be finite.
            Some(Head::Builtin(UnionOfAll, parts)) if !self.is_infinite(set) => match program.unfold(&parts[0]).1 {
                Head::Builtin(SetOf, sets) => Set::Formed(Union, within(self, &sets)),
                Head::Binding(Binder::Map, symbol, over, body) => Set::OneOf(self.lower(&over), symbol, body),
                _ => self.build(set, named),
            },
            Some(Head::Builtin(builtin, parts)) if !matches!(builtin, UnionOfAll | SetOf) => {
                Set::Formed(builtin, within(self, &parts))
            }
            Some(Head::Binding(Binder::Filter, symbol, set, test)) if !self.is_filtered_at_once(&set, depth) => {
                Set::Filtered(Box::new(self.describe(&set, depth - 1, named)), symbol, test)
            }
            _ => self.build(set, named),
        }
    }

    fn build(&mut self, term: &Term, named: &mut Vec<(Arc<str>, Code)>) -> Set {
        let code = self.lower(term);
        self.keep(code, named)
    }

    fn keep(&mut self, code: Code, named: &mut Vec<(Arc<str>, Code)>) -> Set {
        match code {
            code @ Code::Lit(_) => Set::Built(code),
            code => {
                let name = self.evaluator.fresh_name();
                named.push((name.clone(), code));
                Set::Built(Code::Var(name))
            }
        }
    }

    pub fn is_in(&mut self, value: &Code, set: &Set) -> Code {
        match set {
            Set::Built(set) => guard("Member", [value.clone(), set.clone()]),
            Set::Formed(builtin, parts) => self.is_in_form(value, *builtin, parts),
            Set::Filtered(set, symbol, test) => {
                all([self.is_in(value, set), self.lower(&test.with(*symbol, value.clone()))])
            }
            Set::OneOf(over, symbol, set) => self
                .ranging(Code::Exists, over.clone(), |this, each| this.member(value.clone(), &set.with(*symbol, each))),
            Set::Case(arms) => self.case(arms, |this, set| this.member(value.clone(), set)),
        }
    }

    fn is_in_form(&mut self, value: &Code, builtin: Builtin, parts: &[Set]) -> Code {
        let kind = |kind| guard("IsOfKind", [value.clone(), text(kind)]);
        let is = |shape| all([kind("function"), guard(shape, [value.clone()])]);
        match (builtin, parts) {
            (Strings, _) => kind("string"),
            (Integers, _) => kind("integer"),
            (Naturals, _) => all([kind("integer"), two(Code::Ge, value.clone(), number(0))]),
            (Range, [Set::Built(low), Set::Built(high)]) => {
                guard("IsInRange", [value.clone(), low.clone(), high.clone()])
            }
            (Subsets, [of]) => {
                all([kind("set"), self.ranging(Code::Forall, value.clone(), |this, part| this.is_in(&part, of))])
            }
            (Sequences, [of]) => all([is("IsSequence"), self.has_values_in(value, of)]),
            (Functions, [Set::Built(from), to]) => {
                let has_domain = guard("Equal", [one(Code::Domain, value.clone()), from.clone()]);
                all([kind("function"), has_domain, self.has_values_in(value, to)])
            }
            (Records, _) => {
                let fields = parts
                    .chunks(2)
                    .filter_map(
                        |pair| if let [Set::Built(name), set] = pair { Some((name.clone(), set)) } else { None },
                    )
                    .collect();
                all([is("IsRecord"), self.has_parts_in(value, fields)])
            }
            (Product, _) => all([is("IsTuple"), self.has_parts_in(value, (1..).map(number).zip(parts).collect())]),
            (Intersection, _) => all(parts.iter().map(|part| self.is_in(value, part))),
            (Difference, [first, second]) => all([self.is_in(value, first), one(Code::Not, self.is_in(value, second))]),
            _ => parts.iter().fold(truth(false), |before, part| two(Code::Or, before, self.is_in(value, part))),
        }
    }

    fn has_values_in(&mut self, function: &Code, set: &Set) -> Code {
        self.ranging(Code::Forall, one(Code::Domain, function.clone()), |this, key| {
            this.naming(two(Code::FnApp, function.clone(), key), |this, value| this.is_in(&value, set))
        })
    }

    fn has_parts_in(&mut self, function: &Code, parts: Vec<(Code, &Set)>) -> Code {
        let keys = Code::SetEnum(parts.iter().map(|(key, _)| key.clone()).collect());
        let has_keys = two(Code::Eq, one(Code::Domain, function.clone()), keys);
        let is_in =
            |(key, set)| self.naming(two(Code::FnApp, function.clone(), key), |this, value| this.is_in(&value, set));
        all([has_keys].into_iter().chain(parts.into_iter().map(is_in)))
    }
}
