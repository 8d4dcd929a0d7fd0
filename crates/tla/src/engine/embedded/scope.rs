//! What the names in an expression stand for, once calls, instances and the cfg have had their say.

use std::sync::Arc;

use crate::Value;
use crate::syntax::ast::{Binder, Definition, Expr, Span, SymbolId};
use crate::syntax::builtins::Builtin;

#[derive(Clone, Default)]
pub struct Scope(Option<Arc<Layer>>);

struct Layer {
    names: Vec<(SymbolId, Meaning)>,
    /// How many frames there are at run time, with its own if it has slots.
    frames: usize,
    /// It replaces a module's constants and variables.
    is_instance: bool,
    outer: Scope,
}

#[derive(Clone)]
pub enum Meaning {
    /// It is evaluated where it is used.
    Term(Term),
    Value(Value),
    /// A place in the layer's frame.
    Slot(usize),
    /// A definition of a `LET`, which sees the layer's names.
    Local,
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
    /// What the definition sees.
    pub home: Scope,
    pub args: Vec<Term>,
}

/// What a term is at its top.
pub enum Head<'p> {
    Value(Value),
    Variable(usize),
    /// Frames count from the outermost. With arguments, the slot holds an operator.
    Slot {
        frame: usize,
        place: usize,
        args: Vec<Term>,
    },
    /// It means the same as this one.
    Same(Term),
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
    fn layer(&self, names: Vec<(SymbolId, Meaning)>, frames: usize, is_instance: bool) -> Self {
        Self(Some(Arc::new(Layer { names, frames, is_instance, outer: self.clone() })))
    }

    /// With names that need no slots.
    pub fn with(&self, names: impl IntoIterator<Item = (SymbolId, Meaning)>) -> Self {
        self.layer(Vec::from_iter(names), self.frames(), false)
    }

    pub fn with_instance(&self, replaced: &[(SymbolId, Expr)]) -> Self {
        let names = replaced.iter().map(|(symbol, by)| (*symbol, Meaning::Term(self.of(by))));
        self.layer(names.collect(), self.frames(), true)
    }

    /// With a frame that has `outer` others around it.
    pub fn with_frame(&self, outer: usize, slots: &[SymbolId], locals: &[SymbolId]) -> Self {
        let slots = slots.iter().zip(0..).map(|(symbol, place)| (*symbol, Meaning::Slot(place)));
        self.layer(slots.chain(locals.iter().map(|symbol| (*symbol, Meaning::Local))).collect(), outer + 1, false)
    }

    pub fn frames(&self) -> usize {
        self.0.as_ref().map_or(0, |layer| layer.frames)
    }

    fn layers(&self) -> impl Iterator<Item = (&Self, &Layer)> {
        let scopes = std::iter::successors(Some(self), |scope| scope.0.as_ref().map(|layer| &layer.outer));
        scopes.filter_map(|scope| Some((scope, scope.0.as_deref()?)))
    }

    /// With the scope that brings the name.
    pub fn get(&self, symbol: SymbolId) -> Option<(&Meaning, &Self)> {
        self.layers().find_map(|(scope, layer)| Some((&layer.names.iter().find(|(own, _)| *own == symbol)?.1, scope)))
    }

    /// What a module's own definitions see from here.
    pub fn of_module(&self) -> Self {
        self.layers().find(|(_, layer)| layer.is_instance).map(|(scope, _)| scope.clone()).unwrap_or_default()
    }

    /// Tells it from the others that exist.
    pub fn address(&self) -> usize {
        self.0.as_ref().map_or(0, |layer| Arc::as_ptr(layer).addr())
    }

    pub fn of(&self, expr: &Expr) -> Term {
        Term { expr: expr.clone(), scope: self.clone() }
    }
}

impl Term {
    pub fn span(&self) -> Span {
        self.expr.span
    }
}

impl Application<'_> {
    /// With the arguments put in for the parameters.
    pub fn body(&self) -> Term {
        let args = self.args.iter().cloned().map(Meaning::Term);
        self.home.with(self.definition.params.iter().copied().zip(args)).of(&self.definition.body)
    }
}
