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
            Form::Instance(replaced, body) => Head::Same(scope.with_instance(replaced).of(body)),
            Form::Unsupported(what, ..) => Head::Unsupported((*what).to_owned()),
        }
    }

    fn apply(&self, id: SymbolId, scope: &Scope, args: Vec<Term>) -> Head<'_> {
        let symbol = &self.spec.symbols[id];
        match (scope.get(id), self.replacement(id), &symbol.role) {
            (Some((Meaning::Term(term), _)), ..) => match term.expr.form {
                Form::Apply(operator, _) if !args.is_empty() => self.apply(operator, &term.scope, args),
                _ => Head::Same(term.clone()),
            },
            (Some((Meaning::Value(value), _)), ..) | (_, Some(Ok(value)), _) => Head::Value(value.clone()),
            (Some((Meaning::Slot(place), own)), ..) => Head::Slot { frame: own.frames() - 1, place: *place, args },
            (_, Some(Err(other)), _) => self.apply(other, &Scope::default(), args),
            (.., Role::Builtin(Builtin::Lacking)) => Head::Unsupported(format!("`{}`", symbol.name)),
            (.., Role::Builtin(builtin)) => Head::Builtin(*builtin, args),
            (_, _, Role::Definition(_)) if let Some((native, arity)) = self.native(id) => {
                // Before these come the parameters of an instance.
                Head::Builtin(native, args[args.len().saturating_sub(arity)..].to_vec())
            }
            (local, _, Role::Definition(definition)) => {
                let home = match local {
                    Some((_, own)) => own.clone(),
                    None if definition.is_local => scope.clone(),
                    None => scope.of_module(),
                };
                Head::Call(Application { symbol: id, definition, home, args })
            }
            _ => match self.variables.iter().position(|variable| *variable == id) {
                Some(index) => Head::Variable(index),
                None => Head::Unsupported(format!("`{}` here", symbol.name)),
            },
        }
    }

    /// Follows names to a form, or to a recursive call. Gives that with the term that it is the head of.
    pub fn unfold(&self, term: &Term) -> (Term, Head<'_>) {
        let mut term = term.clone();
        for _ in 0..MOST_UNFOLDINGS {
            term = match self.head(&term) {
                Head::Same(inner) => inner,
                Head::Let(symbols, body) => {
                    body.scope.with(symbols.into_iter().map(|symbol| (symbol, Meaning::Local))).of(&body.expr)
                }
                Head::Call(call) if !call.definition.is_recursive => call.body(),
                head => return (term, head),
            };
        }
        (term, Head::Unsupported("a definition that leads back to itself".to_owned()))
    }

    pub fn level(&self, term: &Term) -> Level {
        self.spec.level(&term.expr)
    }
}
