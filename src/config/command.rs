//! A program that the config runs.

use std::ops::Range;

use base::error::Result;

use super::compile::Compiler;
use super::template::{Escape, Template};
use super::value_types::Any;

/// A program and its arguments.
pub struct Command {
    pub span: Range<usize>,
    pub words: Vec<Template>,
}

impl Command {
    /// A list is run as it is. A string goes to the shell, with its values quoted.
    pub(super) fn compile(compiler: &mut Compiler, raw: &Any) -> Result<Self> {
        let words = match raw.get_ref() {
            toml::Value::String(line) => vec![
                Template::Literal("sh".to_owned()),
                Template::Literal("-c".to_owned()),
                compiler.template(line, raw.span(), Escape::Shell)?,
            ],
            toml::Value::Array(words) if !words.is_empty() => {
                words.iter().map(|word| compiler.scalar(word, raw.span())).collect::<Result<_>>()?
            }
            _ => return Err(compiler.error(raw.span(), "expected a command: a list of a program and its arguments")),
        };
        Ok(Self { span: raw.span(), words })
    }
}
