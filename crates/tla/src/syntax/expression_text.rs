//! An expression that stands where an operator's name could: `owner[j]`, or `LAMBDA j : owner[j]` if it has parameters.

use std::path::Path;

use super::builtins::is_standard_name;
use super::source_file::{SourceFile, children, descendants};

const MOST_BYTES: usize = 4_096;

#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    pub params: Vec<String>,
    pub body: String,
    /// The names that it uses and does not bind, other than those of the standard modules.
    pub free: Vec<String>,
}

impl Expression {
    /// Whether the text is more than a name.
    pub fn is_one(text: &str) -> bool {
        !text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_!".contains(letter))
    }

    /// The text comes from logs too, so it must be one expression that brings in no module.
    pub fn read(text: &str) -> Result<Self, String> {
        if text.len() > MOST_BYTES {
            return Err(format!("an expression is longer than the limit of {MOST_BYTES} bytes"));
        }
        let (params, body) = expression_parts(text);
        let params = params.into_iter().map(str::to_owned).collect();
        let mut expression = Self { params, body: body.to_owned(), free: Vec::new() };
        let unit = expression.definition("E");
        let file = SourceFile::module(Path::new(""), &format!("---- MODULE M ----\n{unit}\n===="));
        let definition = file.definition("E").filter(|_| file.failure().is_none());
        let is_whole = |it: &tree_sitter::Node| {
            file.text[it.end_byte()..] == *"\n===="
                && it.child_by_field_name("definition").is_some_and(|body| body.kind() == "parentheses")
        };
        let definition = definition.filter(is_whole).ok_or_else(|| format!("`{body}` is not a TLA+ expression"))?;
        if definition
            .child_by_field_name("definition")
            .is_some_and(|it| file.text[..it.start_byte()].matches("==").count() != 1)
        {
            return Err(format!("`{text}` does not name its parameters"));
        }
        let nodes = Vec::from_iter(descendants(definition));
        if nodes.iter().any(|node| node.kind() == "instance") {
            return Err(format!("`{body}` has an INSTANCE, which belongs in the spec"));
        }
        let is_bound = |name: &str| nodes.iter().any(|node| node.kind() == "identifier" && file.text_of(*node) == name);
        let mut prefix = String::new();
        for node in nodes.iter().filter(|node| node.kind() == "identifier_ref") {
            let (before, after) = (file.text[..node.start_byte()].trim_end(), node.parent());
            let is_prefix = std::iter::successors(after, tree_sitter::Node::parent)
                .take(2)
                .any(|it| it.kind() == "subexpr_component" && children(it)[0].start_byte() == node.start_byte());
            let is_field = before.ends_with('.') && !before.ends_with("..");
            prefix.push_str(file.text_of(*node));
            if is_prefix {
                prefix.push('!');
            } else if let name = std::mem::take(&mut prefix)
                && !is_field
                && !is_bound(&name)
                && !is_standard_name(&name)
            {
                expression.free.push(name);
            }
        }
        Ok(expression)
    }

    /// The body starts a line, so that its lists keep their columns.
    pub fn definition(&self, name: &str) -> String {
        let params = if self.params.is_empty() { String::new() } else { format!("({})", self.params.join(", ")) };
        format!("{name}{params} == (\n {}\n)", self.body.replace('\n', "\n "))
    }
}

/// The operator of an observation may be an expression, with a `LAMBDA` to name its arguments.
pub fn expression_operator(params: &[&str], body: &str) -> String {
    if params.is_empty() { body.to_owned() } else { format!("LAMBDA {} : {body}", params.join(", ")) }
}

pub fn expression_parts(operator: &str) -> (Vec<&str>, &str) {
    match operator.strip_prefix("LAMBDA ").and_then(|rest| rest.split_once(':')) {
        Some((params, body)) => (params.split(',').map(str::trim).collect(), body.strip_prefix(' ').unwrap_or(body)),
        None => (Vec::new(), operator),
    }
}
