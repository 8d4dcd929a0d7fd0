//! Finds what stands at the head of a term, by looking its name up in its scope and in the spec.

use super::program::Program;
use super::scope::{Application, Head, Meaning, Scope, Term};
use crate::syntax::ast::{Expr, Form, Level, Role, SymbolId};
use crate::syntax::builtins::Builtin;

/// How many calls are followed before an expression counts as endless.
const MOST_UNFOLDINGS: usize = 1_000;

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
            (Some(Meaning::Passed(code, is_primed)), ..) => Head::Passed(code.clone(), *is_primed),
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

impl Scope {
    pub fn is_in_instance(&self, program: &Program) -> bool {
        self.links().any(|(symbol, ..)| matches!(program.spec.symbols[*symbol].role, Role::Constant | Role::Variable))
    }
}
