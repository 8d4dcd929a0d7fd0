//! What names stand for at run time. Frames live on the stack, and borrow their values.

use std::cell::{Cell, OnceCell};

use super::code::{Address, Code, Operator};
use crate::Value;

pub struct Frame<'f> {
    pub slots: &'f [Slot<'f>],
    pub outer: Option<&'f Frame<'f>>,
}

pub const NO_FRAME: &Frame = &Frame { slots: &[], outer: None };

pub enum Slot<'f> {
    Value(&'f Value),
    /// With a flag that is set when it is read.
    Watched(&'f Value, &'f Cell<bool>),
    Lazy(Lazy<'f>),
    /// A lazy one that was handed on, with the frame that it is evaluated in.
    Passed(&'f Lazy<'f>, &'f Frame<'f>),
    Operator(&'f Operator, &'f Frame<'f>),
    /// A bound name, where a reason looks at a quantifier from outside.
    Unbound,
}

/// An argument or a `LET`. As in TLC, it is evaluated where it is first used, and a prime around the use applies to it.
pub struct Lazy<'f> {
    pub code: &'f Code,
    /// `None` for the frame that it is in.
    pub frame: Option<&'f Frame<'f>>,
    pub value: OnceCell<Value>,
    /// The `Eval::mode` in which the value holds.
    pub mode: u32,
    /// How many variables had been assigned when it was made. Those stay as they are for as long as it lives.
    pub assigned: u32,
}

/// A slot, with what handed it on left out.
pub enum Found<'f> {
    Value(&'f Value),
    Lazy(&'f Lazy<'f>, &'f Frame<'f>),
    Operator(&'f Operator, &'f Frame<'f>),
    Unbound,
}

impl<'f> Frame<'f> {
    #[inline]
    pub fn out(&'f self, hops: u32) -> &'f Self {
        (0..hops).fold(self, |frame, _| frame.outer.unwrap_or(frame))
    }

    #[inline]
    pub fn find(&'f self, address: Address) -> Found<'f> {
        self.out(address.hops).at(address.place as usize)
    }

    #[inline]
    pub fn at(&'f self, place: usize) -> Found<'f> {
        match &self.slots[place] {
            Slot::Value(value) => Found::Value(value),
            Slot::Watched(value, was_read) => {
                was_read.set(true);
                Found::Value(value)
            }
            Slot::Lazy(lazy) => Found::Lazy(lazy, lazy.frame.unwrap_or(self)),
            Slot::Passed(lazy, frame) => Found::Lazy(lazy, frame),
            Slot::Operator(operator, home) => Found::Operator(operator, home),
            Slot::Unbound => Found::Unbound,
        }
    }

    /// A slot that stands for the one at this address, which is not read for it.
    #[inline]
    pub fn handed_on(&'f self, address: Address) -> Slot<'f> {
        let frame = self.out(address.hops);
        match &frame.slots[address.place as usize] {
            Slot::Value(value) => Slot::Value(value),
            Slot::Watched(value, was_read) => Slot::Watched(value, was_read),
            Slot::Lazy(lazy) => Slot::Passed(lazy, lazy.frame.unwrap_or(frame)),
            Slot::Passed(lazy, frame) => Slot::Passed(lazy, frame),
            Slot::Operator(operator, home) => Slot::Operator(operator, home),
            Slot::Unbound => Slot::Unbound,
        }
    }

    /// Does the work in a frame of one value, within this one.
    #[inline]
    pub fn with<T>(&self, value: &Value, work: impl FnOnce(&Frame) -> T) -> T {
        work(&Frame { slots: &[Slot::Value(value)], outer: Some(self) })
    }
}
