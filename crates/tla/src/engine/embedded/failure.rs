//! Why an evaluation ends without a value.

use std::fmt::Display;

use base::text::clip;

use super::code::Code;
use crate::Value;
use crate::syntax::ast::Span;
use crate::syntax::sources::Sources;
use crate::value::Incomparable;

/// Past this weight a value is not written out for a message.
const HEAVIEST_SHOWN: usize = 100_000;

pub type Evaluated<T> = Result<T, Halt>;

/// One word wide, so that results stay small.
pub struct Halt(Box<Details>);

struct Details {
    why: Why,
    cause: String,
    span: Option<Span>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    /// The expression has no value, or none that this engine can give.
    Failed,
    /// Time, memory or depth ran out, so no other way to the value is to be tried.
    Exhausted,
    /// The run is over.
    Abandoned,
    /// A walk has seen enough.
    Found,
}

impl Halt {
    #[cold]
    pub fn new(why: Why, cause: impl Display) -> Self {
        Self(Box::new(Details { why, cause: cause.to_string(), span: None }))
    }

    #[cold]
    pub fn failed(cause: impl Display) -> Self {
        Self::new(Why::Failed, cause)
    }

    #[cold]
    pub fn not_a(kind: &str, value: &Value) -> Self {
        Self::failed(format_args!("{} is not {kind}", shown(value)))
    }

    pub fn why(&self) -> Why {
        self.0.why
    }

    /// The innermost place stays.
    #[cold]
    pub fn at(mut self, code: &Code) -> Self {
        self.0.span.get_or_insert(code.span);
        self
    }

    pub fn message(&self, sources: &Sources) -> String {
        let Details { cause, span, .. } = &*self.0;
        match span {
            Some(span) => format!("{cause}, in `{}` at {}", clip(&sources.text(*span), 80), sources.place(*span)),
            None => cause.clone(),
        }
    }
}

impl From<Incomparable> for Halt {
    #[cold]
    fn from(Incomparable(first, second): Incomparable) -> Self {
        Self::failed(format_args!("TLC cannot compare {} with {}", shown(&first), shown(&second)))
    }
}

pub fn shown(value: &Value) -> String {
    if value.weight() > HEAVIEST_SHOWN { "a large value".to_owned() } else { clip(&value.to_string(), 200) }
}
