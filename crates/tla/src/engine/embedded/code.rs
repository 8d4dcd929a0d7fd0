//! An expression as it is evaluated: each name is a slot, a variable or a numbered definition.

use std::cell::{Cell, OnceCell, RefCell};

use crate::syntax::ast::{Binder, Span, SymbolId};
use crate::syntax::builtins::Builtin;
use crate::{Set, Value};

pub struct Code {
    pub kind: Kind,
    pub parts: Box<[Code]>,
    pub span: Span,
    /// It is written as a name, such as `owner[j]` or `Len(queue)`, so that a reason shows its value.
    pub is_named: bool,
    /// It speaks of the next state, whatever its parameters stand for.
    pub is_action: bool,
    /// Its value may be a part of another.
    pub may_borrow: bool,
    /// It is a function at a key, and both are names or such paths.
    pub is_path: bool,
}

#[repr(u8)]
pub enum Kind {
    Literal(Value),
    Variable(usize),
    Slot(Address),
    /// Its one part needs no state and no slot.
    Once(OnceCell<Value>),
    /// Its one part needs only variables.
    Remembered(Box<Memory>),
    /// It means the same as its one part.
    Same,
    /// The parts are the arguments.
    Call(Callee),
    CallSlot(Address),
    /// An argument that is an operator.
    Operator(Callee),
    /// A frame with a slot for each part but the last, which is the body.
    Let,
    /// The set, and the body, which has the member in a frame.
    Binding(Binder),
    /// The function, the key, and the new value, which has `@` in a frame.
    Except,
    /// Its one part at a literal key, and the place where that was last found.
    Field(Value, Cell<usize>),
    /// There is a part for each field, in order.
    Record(Set),
    Records(Set),
    /// `UNCHANGED` of its one part, which is these variables.
    Kept(Box<[usize]>),
    Builtin(Builtin),
    /// What the embedded engine does not evaluate.
    Refusal(Box<str>),
}

/// So many frames out, and the place there.
#[derive(Clone, Copy)]
pub struct Address {
    pub hops: u32,
    pub place: u32,
}

#[derive(Clone, Copy)]
pub struct Callee {
    /// A place among the compiled operators.
    pub number: u32,
    /// How far out the frames that it sees begin, if it sees any.
    pub hops: Option<u32>,
}

/// A compiled definition. If it has parameters, they are a frame.
pub struct Operator {
    pub body: Code,
    /// As it is written, whatever instance or replacement leads to it. An operator made for an argument has none.
    pub original: Option<SymbolId>,
    pub is_recursive: bool,
}

/// A definition's last values, which hold for as long as the variables that it reads stay as they are.
pub struct Memory {
    pub variables: Box<[usize]>,
    /// Unprimed and primed, each with the fingerprint of those variables.
    pub last: [RefCell<Option<(u64, Value)>>; 2],
}

impl Code {
    pub fn new(kind: Kind, parts: Vec<Self>, span: Span) -> Self {
        let is_name =
            |kind: &Kind| matches!(kind, Kind::Literal(_) | Kind::Variable(_) | Kind::Slot(_) | Kind::Once(_));
        let is_index = matches!(kind, Kind::Field(..) | Kind::Builtin(Builtin::Index));
        let may_borrow = is_index || is_name(&kind) || matches!(kind, Kind::Builtin(Builtin::Case));
        let is_path = is_index && parts.iter().all(|part| part.is_path || is_name(&part.kind));
        Self { kind, parts: parts.into(), span, is_named: false, is_action: false, may_borrow, is_path }
    }

    /// Without what only keeps its value.
    #[inline]
    pub fn bare(&self) -> &Self {
        let mut code = self;
        while let Kind::Once(_) | Kind::Remembered(_) = code.kind {
            code = &code.parts[0];
        }
        code
    }
}
