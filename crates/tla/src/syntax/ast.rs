//! A spec with its names resolved, and its many notations reduced to a few forms.

use std::sync::Arc;

use indexmap::IndexMap;

use super::builtins::Builtin;
use crate::Value;

/// A place in `Spec::symbols`. No two binders share one.
pub type SymbolId = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    /// A place in `Sources::modules`.
    pub module: usize,
    pub start: usize,
    pub end: usize,
}

pub type Expr = Arc<Node>;

#[derive(Debug)]
pub struct Node {
    pub form: Form,
    pub span: Span,
}

#[derive(Debug)]
pub enum Form {
    Value(Value),
    /// An operator that is itself an argument has no arguments.
    Apply(SymbolId, Vec<Expr>),
    Builtin(Builtin, Vec<Expr>),
    Let(Vec<SymbolId>, Expr),
    /// A name, the set that it ranges over, and the body.
    Binding(Binder, SymbolId, Expr, Expr),
    /// One key of a function replaced. `old` is the `@` in `new`.
    Except {
        function: Expr,
        key: Expr,
        old: SymbolId,
        new: Expr,
    },
    /// A module's expression, with its constants and variables replaced.
    Instance(Arc<[(SymbolId, Expr)]>, Expr),
    /// What this is, in words, the level that it has at least, and its body.
    Unsupported(&'static str, Level, Option<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binder {
    Exists,
    Forall,
    Choose,
    Filter,
    Map,
    Function,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    #[default]
    Constant,
    State,
    Action,
    Temporal,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub span: Span,
    /// For each parameter, how many arguments that takes in turn.
    pub arities: Vec<usize>,
    pub role: Role,
    /// The symbol itself, unless an instance made it of another.
    pub original: SymbolId,
    pub level: Level,
}

#[derive(Clone, Debug)]
pub enum Role {
    Variable,
    Constant,
    /// A parameter, or a name that a binder brings.
    Bound,
    Builtin(Builtin),
    Definition(Definition),
    /// `RECURSIVE`, and not defined yet.
    Announced,
    /// The `I` of `I == INSTANCE M`.
    Instance,
}

#[derive(Clone, Debug)]
pub struct Definition {
    pub params: Vec<SymbolId>,
    pub body: Expr,
    pub is_recursive: bool,
    /// Made by `LET` or `LAMBDA`, so that it sees the names around it.
    pub is_local: bool,
}

pub type Names = IndexMap<String, SymbolId>;

#[derive(Default)]
pub struct Spec {
    pub symbols: Vec<Symbol>,
    /// What the root module can name, and its cfg.
    pub names: Names,
    /// The same for every module.
    pub names_in: IndexMap<String, Names>,
    /// Those of the root module and of what it extends.
    pub assumptions: Vec<Expr>,
}

impl Node {
    /// Its parts, without the bodies of the definitions that it uses or makes.
    pub fn parts(&self) -> Vec<&Expr> {
        match &self.form {
            Form::Value(_) => Vec::new(),
            Form::Unsupported(_, _, body) => body.iter().collect(),
            Form::Apply(_, args) | Form::Builtin(_, args) => args.iter().collect(),
            Form::Let(_, body) => vec![body],
            Form::Binding(_, _, set, body) => vec![set, body],
            Form::Except { function, key, new, .. } => vec![function, key, new],
            Form::Instance(replaced, body) => replaced.iter().map(|(_, by)| by).chain([body]).collect(),
        }
    }
}

impl Symbol {
    pub fn definition(&self) -> Option<&Definition> {
        if let Role::Definition(definition) = &self.role { Some(definition) } else { None }
    }
}

impl Role {
    pub fn local(params: Vec<SymbolId>, body: Expr) -> Self {
        Self::Definition(Definition { params, body, is_recursive: false, is_local: true })
    }
}

impl Spec {
    pub fn add(&mut self, name: &str, span: Span, arities: Vec<usize>, role: Role) -> SymbolId {
        let original = self.symbols.len();
        self.symbols.push(Symbol { name: name.to_owned(), span, arities, role, original, level: Level::Constant });
        original
    }
}
