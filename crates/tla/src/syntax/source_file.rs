//! One module or cfg: its text, its syntax tree, and what can be told from them without resolving a name.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use base::error::Error;
use regex::Regex;
use tree_sitter::{Node, Parser, Tree};

use super::parser_limits::excess;

static CFG_TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*"|\(\*|\*\)|\\\*|\w+|<-|={4,}|\S"#).ok());

#[derive(Clone)]
pub struct SourceFile {
    /// The name of the module. A cfg has that of its spec.
    pub name: String,
    pub path: PathBuf,
    pub text: String,
    /// Outside comments. A string is one token.
    pub tokens: Vec<Range<usize>>,
    /// It comes with tlafuzz, and is no file of the user's.
    pub is_built_in: bool,
    /// `None` for a cfg, and past the limits of the parser.
    tree: Option<Tree>,
    line_ends: Vec<usize>,
}

impl SourceFile {
    pub fn module(path: &Path, text: &str) -> Self {
        let mut file = Self::cfg(path, text, "");
        if excess(&file.text).is_none() {
            file.tree = parse(&file.text);
            file.tokens = Vec::from_iter(file.nodes().filter(is_token).map(|node| node.byte_range()));
        }
        let name = file.words().skip_while(|word| *word != "MODULE").nth(1).unwrap_or_default().to_owned();
        file.named(name)
    }

    /// Its tokens are found without the grammar.
    pub fn cfg(path: &Path, text: &str, name: &str) -> Self {
        let (text, mut tokens, mut at, mut comments) = (clean(text), Vec::new(), 0, 0);
        while let Some(token) = CFG_TOKEN.as_ref().and_then(|token| token.find_at(&text, at)) {
            at = token.end();
            match token.as_str() {
                "(*" => comments += 1,
                "*)" if comments > 0 => comments -= 1,
                quoted if comments > 0 && quoted.starts_with('"') => at = token.start() + 1,
                _ if comments > 0 => {}
                "\\*" => at += text[at..].lines().next().map_or(0, str::len),
                _ => tokens.push(token.range()),
            }
        }
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Self { name: name.to_owned(), path: path.to_owned(), text, tokens, is_built_in: false, tree: None, line_ends }
    }

    pub fn named(self, name: String) -> Self {
        Self { name, ..self }
    }

    /// The file's first module, or as much of it as parses.
    pub fn root(&self) -> Option<Node<'_>> {
        let root = self.tree.as_ref()?.root_node();
        let first = children(root).into_iter().next();
        Some(first.filter(|first| first.kind() == "module").unwrap_or(root))
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        self.root().into_iter().flat_map(descendants)
    }

    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.tokens.iter().map(|token| &self.text[token.clone()])
    }

    pub fn text_of(&self, node: Node) -> &str {
        &self.text[node.byte_range()]
    }

    /// The modules named by `EXTENDS` and `INSTANCE`. Where the file does not parse, any name may be one.
    pub fn imports(&self) -> Vec<&str> {
        if self.tree.is_none() || self.failure().is_some() {
            return self
                .words()
                .filter(|word| word.chars().all(|it| it.is_ascii_alphanumeric() || it == '_'))
                .collect();
        }
        let lists = self.nodes().filter(|node| matches!(node.kind(), "extends" | "instance")).flat_map(children);
        lists.filter(|node| node.kind() == "identifier_ref").map(|node| self.text_of(node)).collect()
    }

    /// The first place that the grammar cannot read.
    pub fn failure(&self) -> Option<usize> {
        let root = self.root().filter(Node::has_error)?;
        let is_within_another = |node: &Node| children(*node).iter().any(Node::has_error);
        let failure =
            descendants(root).find(|node| node.is_missing() || node.is_error() && !is_within_another(node))?;
        // Where it could not recover, the error covers all that it had read.
        let is_all = failure.start_position().row < failure.end_position().row && root.kind() != "module";
        Some(if is_all { failure.end_byte() } else { failure.start_byte() })
    }

    /// The module's own definition of `name`.
    pub fn definition(&self, name: &str) -> Option<Node<'_>> {
        let units = children(self.root()?).into_iter();
        let mut units =
            units.flat_map(|unit| if unit.kind() == "local_definition" { children(unit) } else { vec![unit] });
        units.find(|unit| unit.child_by_field_name("name").is_some_and(|own| self.text_of(own) == name))
    }

    /// The tokens of a definition's body, in which `Instance!Name` is one.
    pub fn body_of(&self, name: &str) -> Option<Vec<String>> {
        let body = self.definition(name)?.child_by_field_name("definition")?;
        let mut words: Vec<String> = Vec::new();
        let mut is_joined = false;
        for token in descendants(body).filter(is_token) {
            let is_bang = token.kind() == "!" && token.parent().is_some_and(|it| it.kind() == "subexpr_prefix");
            match words.last_mut() {
                Some(last) if is_joined || is_bang => last.push_str(self.text_of(token)),
                _ => words.push(self.text_of(token).to_owned()),
            }
            is_joined = is_bang;
        }
        Some(words)
    }

    /// The names that it writes as fields of records.
    pub fn record_fields(&self) -> impl Iterator<Item = &str> {
        let parts = self.nodes().filter(|node| matches!(node.kind(), "record_literal" | "set_of_records"));
        parts.flat_map(children).filter(|node| node.kind() == "identifier").map(|node| self.text_of(node))
    }

    pub fn mention(&self, name: &str) -> Option<usize> {
        self.tokens.iter().find(|token| self.text[(*token).clone()] == *name).map(|token| token.start)
    }

    /// The same module with more units at its end.
    pub fn with_units(&self, units: &str) -> Self {
        let end = self.tokens.iter().rfind(|token| self.text[(*token).clone()].starts_with("===="));
        let (body, closing) = self.text.split_at(end.map_or(self.text.len(), |end| end.start));
        Self::module(&self.path, &format!("{body}\n{units}\n{closing}")).named(self.name.clone())
    }

    pub fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    pub fn error_at(&self, offset: usize, message: impl Display) -> Error {
        let offset = offset.min(self.text.trim_end().len());
        let line_start = self.text.as_bytes()[..offset].iter().rposition(|byte| *byte == b'\n');
        let start = line_start.map_or(0, |end| end + 1);
        let length = self.text[start..].lines().next().map_or(0, str::len);
        Error::at(&self.path, &self.text, start..start + length, message)
    }

    pub fn error_on_line(&self, line: usize, message: impl Display) -> Error {
        self.error_at(self.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum(), message)
    }
}

/// Columns decide how lists of `/\` nest, and TLC's parser takes a tab to the next multiple of eight.
fn clean(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let (mut column, mut in_string, mut is_escaped) = (0, false, false);
    for letter in text.replace("\r\n", "\n").replace('\r', "\n").chars() {
        let width = if letter == '\t' { 8 - column % 8 } else { 1 };
        match letter {
            '\t' if !in_string => clean.push_str(&" ".repeat(width)),
            _ => clean.push(letter),
        }
        column = if letter == '\n' { 0 } else { column + width };
        in_string = letter != '\n' && in_string != (letter == '"' && !is_escaped);
        is_escaped = in_string && letter == '\\' && !is_escaped;
    }
    clean
}

fn parse(text: &str) -> Option<Tree> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_tlaplus::LANGUAGE.into()).ok()?;
    // PlusCal is a comment to TLC, so its failures are no concern of ours.
    parser.parse(text.replace("--algorithm", "  algorithm").replace("--fair", "  fair"), None)
}

fn is_prose(node: &Node) -> bool {
    matches!(node.kind(), "comment" | "block_comment" | "extramodular_text")
}

fn is_token(node: &Node) -> bool {
    !node.byte_range().is_empty() && (node.child_count() == 0 || matches!(node.kind(), "string" | "double_line"))
}

/// The named ones, without comments.
pub fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !is_prose(child)).collect()
}

/// The node and all below it, in the order of the text, without comments.
pub fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut open = vec![node];
    std::iter::from_fn(move || {
        let node = open.pop()?;
        if !is_token(&node) {
            let first = open.len();
            open.extend(node.children(&mut node.walk()).filter(|child| !is_prose(child)));
            open[first..].reverse();
        }
        Some(node)
    })
}
