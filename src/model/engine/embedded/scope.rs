//! What the names in an expression stand for, once calls, instances and the cfg have had their say.

use super::program::Program;
use crate::model::syntax::ast::{Binder, Definition, Expr, Form, Level, Node, Role, Span, SymbolId};
use crate::model::syntax::builtins::Builtin;
use crate::trace::Value;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use tla_checker::ast::Expr as Code;

/// How many calls are followed before an expression counts as endless.
const MOST_UNFOLDINGS: usize = 1_000;

#[derive(Clone, Default)]
pub struct Scope(Option<Rc<(SymbolId, Meaning, Scope)>>);

#[derive(Clone)]
pub enum Meaning {
    /// An argument, which TLC evaluates where it is used.
    Term(Term),
    /// One that may be evaluated once, beforehand.
    Shared(Rc<Shared>),
    Code(Code),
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

    pub fn is_in_instance(&self, program: &Program) -> bool {
        self.links().any(|(symbol, ..)| matches!(program.spec.symbols[*symbol].role, Role::Constant | Role::Variable))
    }

    fn links(&self) -> impl Iterator<Item = &(SymbolId, Meaning, Self)> {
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

impl Program {
    pub fn head(&self, term: &Term) -> Head<'_> {
        let Term { expr, scope } = term;
        let all = |args: &[Expr]| args.iter().map(|arg| scope.of(arg)).collect();
        match &expr.form {
            Form::Value(value) => Head::Value(value.clone()),
            Form::Apply(symbol, args) => self.apply(*symbol, scope, all(args)),
            Form::Builtin(builtin, args) => Head::Builtin(*builtin, all(args)),
            Form::Let(symbols, body) => Head::Let(symbols.clone(), scope.of(body)),
            Form::Binding(binder, symbol, set, body) => Head::Binding(*binder, *symbol, scope.of(set), scope.of(body)),
            Form::Except { function, key, old, new } => {
                Head::Except { function: scope.of(function), key: scope.of(key), old: *old, new: scope.of(new) }
            }
            Form::Instance(replaced, body) => {
                let replace =
                    |inner: Scope, (symbol, by): &(SymbolId, Expr)| inner.with(*symbol, Meaning::Term(scope.of(by)));
                Head::Same(replaced.iter().fold(scope.clone(), replace).of(body))
            }
            Form::Unsupported(what, ..) => Head::Unsupported((*what).to_owned()),
        }
    }

    /// Of a term that is an operator, with these arguments.
    pub fn apply_term(&self, operator: &Term, args: Vec<Term>) -> Head<'_> {
        match operator.expr.form {
            Form::Apply(symbol, _) => self.apply(symbol, &operator.scope, args),
            _ => Head::Same(operator.clone()),
        }
    }

    pub fn apply(&self, id: SymbolId, scope: &Scope, args: Vec<Term>) -> Head<'_> {
        let symbol = &self.spec.symbols[id];
        match (scope.get(id), self.replacement(id), &symbol.role) {
            (Some(Meaning::Term(term)), ..) if args.is_empty() => Head::Same(term.clone()),
            (Some(Meaning::Term(operator)), ..) => self.apply_term(operator, args),
            (Some(Meaning::Shared(shared)), ..) => Head::Shared(shared.clone()),
            (Some(Meaning::Code(code)), ..) => Head::Code(code.clone()),
            (_, Some(Ok(value)), _) => Head::Value(value.clone()),
            (_, Some(Err(other)), _) => self.apply(other, &Scope::default(), args),
            (.., Role::Builtin(Builtin::Lacking)) => Head::Unsupported(format!("`{}`", symbol.name)),
            (.., Role::Builtin(builtin)) => Head::Builtin(*builtin, args),
            (.., Role::Definition(definition)) => {
                Head::Call(Application { symbol: id, definition, scope: scope.clone(), args })
            }
            _ => match self.variables.iter().position(|variable| *variable == id) {
                Some(index) => Head::Variable(index),
                None => Head::Unsupported(format!("`{}` here", symbol.name)),
            },
        }
    }

    /// Follows names to a form, or to a call at which `stops`. Gives that with the term that it is the head of.
    pub fn unfold_until(&self, term: &Term, stops: impl Fn(&Application) -> bool) -> (Term, Head<'_>) {
        let mut term = term.clone();
        for _ in 0..MOST_UNFOLDINGS {
            term = match self.head(&term) {
                Head::Same(inner) | Head::Let(_, inner) => inner,
                Head::Shared(shared) => shared.term.clone(),
                Head::Call(call) if !stops(&call) => call.body(),
                head => return (term, head),
            };
        }
        (term, Head::Unsupported("a definition that leads back to itself".to_owned()))
    }

    pub fn unfold(&self, term: &Term) -> (Term, Head<'_>) {
        self.unfold_until(term, |call| call.definition.is_recursive)
    }

    pub fn level(&self, term: &Term) -> Level {
        self.spec.level(&term.expr)
    }
}
