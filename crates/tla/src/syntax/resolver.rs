//! The names in scope while a spec is resolved.

use std::fmt::Display;
use std::sync::Arc;

use base::error::{Error, Result, suggest};
use indexmap::IndexMap;
use tree_sitter::Node;

use super::ast::{Expr, Form, Names, Node as Syntax, Role, Span, Spec, SymbolId};
use super::source_file::{SourceFile, children};
use super::sources::{Sources, TRY_TLC};

/// What a module gives to those that extend or instantiate it.
#[derive(Default)]
pub struct Exports {
    pub names: Names,
    pub assumptions: Vec<Expr>,
}

pub struct Resolver<'a> {
    pub sources: &'a Sources,
    pub spec: Spec,
    /// `None` for a module that is being resolved.
    pub modules: IndexMap<String, Option<Arc<Exports>>>,
    /// The file being read.
    pub module: usize,
    /// Innermost last.
    pub names: Names,
    pub language: Names,
    /// What `@` stands for.
    pub old_value: Option<SymbolId>,
    pub depth: usize,
}

impl<'a> Resolver<'a> {
    pub fn file(&self) -> &'a SourceFile {
        &self.sources.modules[self.module]
    }

    pub fn span(&self, node: Node) -> Span {
        Span { module: self.module, start: node.start_byte(), end: node.end_byte() }
    }

    pub fn at(&self, node: Node, form: Form) -> Expr {
        Arc::new(Syntax { form, span: self.span(node) })
    }

    pub fn error(&self, node: Node, message: impl Display) -> Error {
        self.file().error_at(node.start_byte(), message).fix(format!("fix this line; {TRY_TLC}"))
    }

    pub fn unreadable(&self, node: Node) -> Error {
        self.error(node, "the embedded engine cannot read this")
    }

    pub fn field<'t>(&self, node: Node<'t>, name: &str) -> Result<Node<'t>> {
        node.child_by_field_name(name).ok_or_else(|| self.unreadable(node))
    }

    /// Of an identifier or an operator's symbol, however it is spelt.
    pub fn name_of(&self, node: Node) -> String {
        match node.kind() {
            "identifier" | "identifier_ref" | "boolean_set" | "string_set" => self.file().text_of(node).to_owned(),
            "nat_number_set" => "Nat".to_owned(),
            "int_number_set" => "Int".to_owned(),
            "real_number_set" => "Real".to_owned(),
            "iff" => "\\equiv".to_owned(),
            "prefix_op_symbol" | "infix_op_symbol" | "postfix_op_symbol" => {
                children(node).first().map(|symbol| self.name_of(*symbol)).unwrap_or_default()
            }
            symbol => format!("\\{symbol}"),
        }
    }

    pub fn find(&self, name: &str) -> Option<SymbolId> {
        self.names.get(name).or_else(|| self.language.get(name)).copied()
    }

    pub fn lookup(&self, name: &str, node: Node) -> Result<SymbolId> {
        self.find(name).ok_or_else(|| {
            let is_word = !name.starts_with('\\');
            let error = self
                .error(node, format!("`{}` is not defined", if is_word { name } else { self.file().text_of(node) }));
            let words = self.names.keys().map(String::as_str).filter(|known| !known.starts_with('\\'));
            let fix = if is_word { suggest(name, words) } else { "extend the module that has it".to_owned() };
            error.fix(format!("{fix}; {TRY_TLC}").replace("?; if", "? If"))
        })
    }

    /// TLA+ lets no name hide another.
    pub fn introduce(&mut self, node: Node, arities: Vec<usize>, role: Role) -> Result<SymbolId> {
        let name = self.name_of(node);
        if self.find(&name).is_some() {
            return Err(self.error(node, format!("`{}` is already defined", self.file().text_of(node))));
        }
        let symbol = self.spec.add(&name, self.span(node), arities, role);
        self.names.insert(name, symbol);
        Ok(symbol)
    }

    /// Of `x`, `Op(_, _)` or `_ + _`.
    pub fn declare(&mut self, node: Node, role: Role) -> Result<SymbolId> {
        let name = if node.kind() == "operator_declaration" { self.field(node, "name")? } else { node };
        let placeholders = children(node).iter().filter(|part| part.kind() == "placeholder").count();
        self.introduce(name, vec![0; placeholders], role)
    }

    /// Forgets afterwards the names that `work` brings.
    pub fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let known = self.names.len();
        let result = work(self);
        self.names.truncate(known);
        result
    }
}

/// Who sees a definition.
#[derive(Clone, Copy, PartialEq)]
pub enum Visibility {
    Exported,
    Module,
    Let,
}
