//! What the names in an expression stand for, once calls, instances and the cfg have had their say.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use tla_checker::ast::Expr as Code;

use crate::Value;
use crate::syntax::ast::{Binder, Definition, Expr, Form, Node, Span, SymbolId};
use crate::syntax::builtins::Builtin;

#[derive(Clone, Default)]
pub struct Scope(Option<Rc<(SymbolId, Meaning, Scope)>>);

#[derive(Clone)]
pub enum Meaning {
    /// An argument, which TLC evaluates where it is used.
    Term(Term),
    /// One that may be evaluated once, beforehand.
    Shared(Rc<Shared>),
    Code(Code),
    /// The value of a recursive definition's argument, and whether that was worked out under a prime.
    Passed(Code, bool),
    /// A recursive definition, within its own body.
    Recursion(Rc<Recursion>),
}

pub struct Shared {
    pub term: Term,
    pub name: Arc<str>,
    pub is_primed: bool,
    pub is_used: Cell<bool>,
}

pub struct Recursion {
    pub name: Arc<str>,
    pub depth: Arc<str>,
    pub is_primed: bool,
    /// Those of its arguments that are operators.
    pub operators: Vec<Term>,
}

/// An expression with the scope that it was written in.
#[derive(Clone)]
pub struct Term {
    pub expr: Expr,
    pub scope: Scope,
}

/// A definition with its arguments.
#[derive(Clone)]
pub struct Application<'p> {
    pub symbol: SymbolId,
    pub definition: &'p Definition,
    pub scope: Scope,
    pub args: Vec<Term>,
}

/// What a term is at its top.
pub enum Head<'p> {
    Value(Value),
    Variable(usize),
    Code(Code),
    Passed(Code, bool),
    /// It means the same as this one.
    Same(Term),
    Shared(Rc<Shared>),
    Call(Application<'p>),
    Let(Vec<SymbolId>, Term),
    Builtin(Builtin, Vec<Term>),
    Binding(Binder, SymbolId, Term, Term),
    Except {
        function: Term,
        key: Term,
        old: SymbolId,
        new: Term,
    },
    Unsupported(String),
}

impl Scope {
    pub fn with(&self, symbol: SymbolId, meaning: Meaning) -> Self {
        Self(Some(Rc::new((symbol, meaning, self.clone()))))
    }

    pub fn get(&self, symbol: SymbolId) -> Option<&Meaning> {
        self.links().find(|(own, ..)| *own == symbol).map(|(_, meaning, _)| meaning)
    }

    pub fn links(&self) -> impl Iterator<Item = &(SymbolId, Meaning, Self)> {
        std::iter::successors(self.0.as_deref(), |(_, _, outer)| outer.0.as_deref())
    }

    pub fn of(&self, expr: &Expr) -> Term {
        Term { expr: expr.clone(), scope: self.clone() }
    }
}

impl Term {
    pub fn span(&self) -> Span {
        self.expr.span
    }

    /// The same, with a name bound.
    pub fn with(&self, symbol: SymbolId, code: Code) -> Self {
        self.scope.with(symbol, Meaning::Code(code)).of(&self.expr)
    }

    /// Another form, in the same place and scope.
    pub fn beside(&self, form: Form) -> Self {
        self.scope.of(&Rc::new(Node { form, span: self.span() }))
    }

    /// What was passed, where this is a parameter that was handed on.
    pub fn passed(&self) -> &Self {
        match &self.expr.form {
            Form::Apply(symbol, args)
                if args.is_empty()
                    && let Some(Meaning::Term(term)) = self.scope.get(*symbol) =>
            {
                term.passed()
            }
            _ => self,
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(Self::passed);
        let address = |term: &Self| term.scope.0.as_ref().map(Rc::as_ptr);
        Rc::ptr_eq(&own.expr, &other.expr) && address(own) == address(other)
    }
}

impl Application<'_> {
    pub fn body(&self) -> Term {
        let params = self.definition.params.iter().zip(&self.args);
        let scope =
            params.fold(self.scope.clone(), |scope, (param, arg)| scope.with(*param, Meaning::Term(arg.clone())));
        scope.of(&self.definition.body)
    }
}
