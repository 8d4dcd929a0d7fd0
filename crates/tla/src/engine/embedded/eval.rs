//! Gives code its value. A value that is part of a state, a frame or the code is borrowed from there.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use smallvec::SmallVec;

use super::budget::Budget;
use super::code::{Callee, Code, Kind, Memory, Operator};
use super::failure::{Evaluated, Halt, Why, shown};
use super::frame::{Found, Frame, Lazy, NO_FRAME, Slot};
use super::program::Program;
use super::reasons::Blame;
use crate::syntax::ast::Binder;
use crate::syntax::builtins::Builtin;
use crate::value::Items;
use crate::{Function, Set, Value};

pub const NO_CASE: &str = "no condition of a CASE is true";

/// An evaluation in one state, or in one step.
#[derive(Clone, Copy)]
pub struct Eval<'e> {
    pub program: &'e Program,
    pub operators: &'e [Operator],
    pub budget: &'e Budget,
    pub state: &'e [Value],
    pub next: &'e Next,
    /// Odd under a prime, where variables are those of `next`. The initial predicate is evaluated so. Each `ENABLED`
    /// adds two.
    pub mode: u32,
    /// Set if the reason for a failure is wanted.
    pub blame: Option<&'e Blame>,
}

/// The state that is being found.
pub struct Next {
    /// Each with how many had been assigned once it was.
    pub variables: RefCell<SmallVec<[(Assigned, u32); 16]>>,
    pub assigned: Cell<u32>,
    /// Of those that have been read, the last to be assigned.
    latest_read: Cell<u32>,
}

pub enum Assigned {
    Not,
    Unchanged,
    To(Value),
}

impl Next {
    pub fn unknown(variables: usize) -> Self {
        Self::new((0..variables).map(|_| Assigned::Not))
    }

    pub fn known(state: &[Value]) -> Self {
        Self::new(state.iter().cloned().map(Assigned::To))
    }

    pub fn note_all_read(&self) {
        self.latest_read.set(self.assigned.get());
    }

    fn new(variables: impl Iterator<Item = Assigned>) -> Self {
        Self {
            variables: RefCell::new(variables.map(|it| (it, 0)).collect()),
            assigned: 0.into(),
            latest_read: 0.into(),
        }
    }
}

impl<'e> Eval<'e> {
    #[inline]
    pub fn is_primed(&self) -> bool {
        self.mode % 2 == 1
    }

    #[inline(always)]
    pub fn value<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Evaluated<Cow<'a, Value>> {
        match self.at_hand(code, frame) {
            Some(value) => Ok(Cow::Borrowed(value)),
            None if code.may_borrow => self.looked_up(code, frame),
            None => self.computed(code, frame).map(Cow::Owned),
        }
    }

    #[inline(always)]
    pub fn owned(&self, code: &Code, frame: &Frame) -> Evaluated<Value> {
        self.at_hand(code, frame).map_or_else(|| self.computed(code, frame), |value| Ok(value.clone()))
    }

    /// The value of a name, or of a part of one, if it takes no work and cannot fail. Most code is of this kind.
    #[inline(always)]
    fn at_hand<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Option<&'a Value> {
        match &code.kind {
            Kind::Literal(value) => Some(value),
            Kind::Slot(address) => match frame.find(*address) {
                Found::Value(value) => Some(value),
                Found::Lazy(lazy, _) => self.kept(lazy),
                _ => None,
            },
            Kind::Variable(index) if !self.is_primed() => self.state.get(*index),
            Kind::Once(kept) => kept.get(),
            _ if code.is_path => self.part_at_hand(code, frame),
            _ => None,
        }
    }

    #[inline(never)]
    fn part_at_hand<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Option<&'a Value> {
        let Value::Fn(function) = self.at_hand(code.parts.first()?, frame)? else { return None };
        match &code.kind {
            Kind::Field(key, last) => field(function, key, last),
            _ => function.get(self.at_hand(code.parts.get(1)?, frame)?),
        }
    }

    /// Of code that `may_borrow`.
    #[inline(never)]
    fn looked_up<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Evaluated<Cow<'a, Value>> {
        let parts = &*code.parts;
        let found = || match &code.kind {
            Kind::Variable(index) => self.next_value(*index),
            Kind::Slot(address) if let Found::Lazy(lazy, frame) = frame.find(*address) => self.force(lazy, frame),
            Kind::Once(kept) => {
                let value = self.budget.deeper(|| self.owned(&parts[0], frame))?;
                Ok(Cow::Borrowed(kept.get_or_init(|| value)))
            }
            Kind::Field(key, last) => self.index(&parts[0], frame, key, Some(last)),
            Kind::Builtin(Builtin::Index) => self.index(&parts[0], frame, &*self.value(&parts[1], frame)?, None),
            Kind::Builtin(Builtin::Case) => self.value(self.arm(code, frame)?, frame),
            _ => Err(Halt::failed("this has no value here")),
        };
        found().map_err(|halt| halt.at(code))
    }

    #[inline(never)]
    fn computed(&self, code: &Code, frame: &Frame) -> Evaluated<Value> {
        let parts = &*code.parts;
        match &code.kind {
            _ if code.may_borrow => self.looked_up(code, frame).map(Cow::into_owned),
            Kind::Builtin(builtin) => self.builtin(*builtin, code, frame),
            Kind::Remembered(memory) => self.remembered(memory, &parts[0], frame),
            Kind::Except => self.except(parts, frame),
            Kind::Record(fields) => self.record(fields, parts, frame),
            Kind::Binding(binder) => self.binding(*binder, code, frame),
            Kind::Records(_) => self.built_set(code, frame),
            Kind::Kept(_) => self.is_unchanged(&parts[0], frame).map(Value::Bool),
            Kind::Refusal(what) => Err(Halt::failed(format_args!("the embedded engine does not evaluate {what}"))),
            _ => self.entered(code, frame),
        }
        .map_err(|halt| halt.at(code))
    }

    #[inline(never)]
    fn entered(&self, code: &Code, frame: &Frame) -> Evaluated<Value> {
        self.enter(code, frame, |body, frame| self.owned(body, frame))
    }

    #[inline(never)]
    fn record(&self, fields: &Set, parts: &[Code], frame: &Frame) -> Evaluated<Value> {
        self.budget.admit(Value::Fn(Function::on(fields.clone(), self.all(parts, frame)?)))
    }

    #[inline(always)]
    pub fn all(&self, parts: &[Code], frame: &Frame) -> Evaluated<Items> {
        let mut values = Items::with_capacity(parts.len());
        for part in parts {
            values.push(self.owned(part, frame)?);
        }
        Ok(values)
    }

    #[inline]
    pub fn next_value(&self, index: usize) -> Evaluated<Cow<'e, Value>> {
        let (value, order) = &self.next.variables.borrow()[index];
        self.next.latest_read.set(self.next.latest_read.get().max(*order));
        match value {
            Assigned::To(value) => Ok(Cow::Owned(value.clone())),
            Assigned::Unchanged => Ok(Cow::Borrowed(&self.state[index])),
            Assigned::Not => {
                let prime = if self.state.is_empty() { "" } else { "'" };
                Err(Halt::failed(format_args!("{}{prime} has no value yet", self.program.variable_name(index))))
            }
        }
    }

    #[inline]
    pub fn kept<'a>(&self, lazy: &'a Lazy) -> Option<&'a Value> {
        lazy.value.get().filter(|_| lazy.mode == self.mode)
    }

    fn force<'a>(&'a self, lazy: &'a Lazy<'a>, frame: &'a Frame<'a>) -> Evaluated<Cow<'a, Value>> {
        let (value, may_keep) = self.forcing(lazy, || self.value(lazy.code, frame))?;
        Ok(if may_keep { Cow::Borrowed(lazy.value.get_or_init(|| value.into_owned())) } else { value })
    }

    /// Also says whether what the work found holds for as long as `lazy` lives.
    #[inline]
    pub fn forcing<T>(&self, lazy: &Lazy, work: impl FnOnce() -> Evaluated<T>) -> Evaluated<(T, bool)> {
        let outer = self.next.latest_read.replace(0);
        let found = self.budget.deeper(work);
        let latest = self.next.latest_read.get();
        self.next.latest_read.set(latest.max(outer));
        Ok((found?, lazy.mode == self.mode && latest <= lazy.assigned))
    }

    #[inline(never)]
    fn remembered(&self, memory: &Memory, code: &Code, frame: &Frame) -> Evaluated<Value> {
        let Some(key) = self.memory_key(memory) else { return self.owned(code, frame) };
        if let Some(value) = self.recall(memory, key) {
            return Ok(value);
        }
        self.owned(code, frame).inspect(|value| self.remember(memory, key, value))
    }

    /// `None` while one of its variables has no value.
    pub fn memory_key(&self, memory: &Memory) -> Option<u64> {
        if !self.is_primed() {
            return Some(crate::fingerprint(memory.variables.iter().map(|index| &self.state[*index])));
        }
        let is_assigned = |index: &usize| !matches!(self.next.variables.borrow()[*index].0, Assigned::Not);
        let values = memory.variables.iter().map(|index| is_assigned(index).then(|| self.next_value(*index).ok())?);
        Some(crate::fingerprint(values.collect::<Option<SmallVec<[_; 4]>>>()?.iter().map(|value| &**value)))
    }

    pub fn recall(&self, memory: &Memory, key: u64) -> Option<Value> {
        memory.last.iter().find_map(|last| last.borrow().as_ref().filter(|it| it.0 == key).map(|it| it.1.clone()))
    }

    pub fn remember(&self, memory: &Memory, key: u64, value: &Value) {
        memory.last[usize::from(self.is_primed())].replace(Some((key, value.clone())));
    }

    #[inline]
    pub fn callee<'a>(&'a self, callee: Callee, frame: &'a Frame<'a>) -> (&'a Operator, &'a Frame<'a>) {
        (&self.operators[callee.number as usize], callee.hops.map_or(NO_FRAME, |hops| frame.out(hops)))
    }

    #[inline]
    fn lazy<'a>(&self, code: &'a Code, frame: Option<&'a Frame<'a>>) -> Slot<'a> {
        Slot::Lazy(Lazy { code, frame, value: Default::default(), mode: self.mode, assigned: self.next.assigned.get() })
    }

    #[inline(always)]
    fn argument<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Slot<'a> {
        match &code.kind {
            Kind::Literal(value) => Slot::Value(value),
            Kind::Slot(address) => frame.handed_on(*address),
            Kind::Operator(callee) => {
                let (operator, home) = self.callee(*callee, frame);
                Slot::Operator(operator, home)
            }
            _ => self.lazy(code, Some(frame)),
        }
    }

    /// The operator that a call calls, or that an argument passes, with the frames that it sees.
    #[inline(always)]
    pub fn operator<'a>(&'a self, code: &Code, frame: &'a Frame<'a>) -> Evaluated<(&'a Operator, &'a Frame<'a>)> {
        match code.kind {
            Kind::Call(callee) | Kind::Operator(callee) => Ok(self.callee(callee, frame)),
            Kind::CallSlot(address) | Kind::Slot(address)
                if let Found::Operator(operator, home) = frame.find(address) =>
            {
                Ok((operator, home))
            }
            _ => Err(Halt::failed("this is not an operator").at(code)),
        }
    }

    /// Whether the code only leads to other code, which `enter` gives.
    #[inline]
    pub fn leads_on(code: &Code, frame: &Frame) -> bool {
        match code.kind {
            Kind::Slot(address) => matches!(frame.find(address), Found::Lazy(..)),
            Kind::Once(_) | Kind::Remembered(_) | Kind::Same | Kind::Call(_) | Kind::CallSlot(_) | Kind::Let => true,
            _ => false,
        }
    }

    /// Does the work on what a call, a `LET` or an argument stands for.
    #[inline]
    pub fn enter<T>(
        &self,
        code: &Code,
        frame: &Frame,
        work: impl FnOnce(&Code, &Frame) -> Evaluated<T>,
    ) -> Evaluated<T> {
        let within = |body, slots: &[Slot], outer| {
            let own = Frame { slots, outer: Some(outer) };
            self.budget.deeper(|| work(body, if slots.is_empty() { outer } else { &own }))
        };
        match (&code.kind, &*code.parts) {
            (Kind::Call(_) | Kind::CallSlot(_), args) => {
                let (operator, home) = self.operator(code, frame)?;
                with_slots(args, |arg| self.argument(arg, frame), |slots| within(&operator.body, slots, home))
            }
            (Kind::Slot(address), _) if let Found::Lazy(lazy, frame) = frame.find(*address) => {
                within(lazy.code, &[], frame)
            }
            (_, [definitions @ .., body]) => {
                with_slots(definitions, |it| self.lazy(it, None), |slots| within(body, slots, frame))
            }
            _ => Err(Halt::failed("this has no value here")),
        }
    }

    /// Of an operator that is an argument.
    pub fn apply<const N: usize>(&self, operator: &Code, frame: &Frame, args: [&Value; N]) -> Evaluated<Value> {
        let (operator, home) = self.operator(operator, frame)?;
        self.budget.deeper(|| self.owned(&operator.body, &Frame { slots: &args.map(Slot::Value), outer: Some(home) }))
    }

    #[inline]
    pub fn truth(&self, code: &Code, frame: &Frame) -> Evaluated<bool> {
        match code.kind {
            Kind::Builtin(builtin) if builtin.is_test() => self.test(builtin, &code.parts, frame),
            _ => self.value(code, frame).and_then(|value| super::operators::truth(&value)),
        }
        .map_err(|halt| halt.at(code))
    }

    #[inline]
    pub fn integer(&self, code: &Code, frame: &Frame) -> Evaluated<i64> {
        super::operators::integer(&*self.value(code, frame)?).map_err(|halt| halt.at(code))
    }

    /// The result of a `CASE` or an `IF` that applies, if one does.
    #[inline]
    pub fn find_arm<'c>(&self, case: &'c Code, frame: &Frame) -> Evaluated<Option<&'c Code>> {
        let mut arms = &*case.parts;
        while let [condition, result, rest @ ..] = arms {
            if self.truth(condition, frame)? {
                return Ok(Some(result));
            }
            arms = rest;
        }
        Ok(arms.first())
    }

    #[inline]
    pub fn arm<'c>(&self, case: &'c Code, frame: &Frame) -> Evaluated<&'c Code> {
        self.find_arm(case, frame)?.ok_or_else(|| Halt::failed(NO_CASE).at(case))
    }

    pub fn primed(&self, code: &Code, frame: &Frame) -> Evaluated<Value> {
        match code.kind {
            _ if self.is_primed() => Err(Halt::failed("what is primed cannot be primed again")),
            Kind::Variable(index) => self.next_value(index).map(Cow::into_owned),
            _ => Self { mode: self.mode + 1, ..*self }.owned(code, frame),
        }
    }

    pub fn is_unchanged(&self, code: &Code, frame: &Frame) -> Evaluated<bool> {
        Ok(self.value(code, frame)?.equals(&self.primed(code, frame)?)?)
    }

    #[inline]
    fn index<'a>(
        &'a self,
        function: &'a Code,
        frame: &'a Frame<'a>,
        key: &Value,
        last: Option<&Cell<usize>>,
    ) -> Evaluated<Cow<'a, Value>> {
        if matches!(function.bare().kind, Kind::Call(_) | Kind::Binding(Binder::Function)) && self.is_rule(function) {
            return self.by_rule(function, frame, key).map(Cow::Owned);
        }
        match self.value(function, frame) {
            Ok(Cow::Borrowed(function)) => value_at(function, key, last).map(Cow::Borrowed),
            Ok(Cow::Owned(function)) => value_at(&function, key, last).cloned().map(Cow::Owned),
            // It may be infinite, or have no value at another key.
            Err(halt) if halt.why() == Why::Failed && self.ends_in_rule(function, frame) => {
                self.by_rule(function, frame, key).map(Cow::Owned)
            }
            Err(halt) => Err(halt),
        }
    }

    /// Whether it is a function that is written out, and is better applied than built: nothing would keep its value.
    fn is_rule(&self, function: &Code) -> bool {
        match function.bare().kind {
            Kind::Call(callee) => {
                let Operator { body, is_recursive, .. } = &self.operators[callee.number as usize];
                let written = if *is_recursive { body.bare() } else { body };
                matches!(written.kind, Kind::Binding(Binder::Function))
            }
            _ => matches!(function.kind, Kind::Binding(Binder::Function)),
        }
    }

    #[cold]
    fn ends_in_rule(&self, code: &Code, frame: &Frame) -> bool {
        let found = match code.kind {
            _ if Self::leads_on(code, frame) => {
                self.enter(code, frame, |body, frame| Ok(self.ends_in_rule(body, frame)))
            }
            Kind::Builtin(Builtin::Case) => self.arm(code, frame).map(|arm| self.ends_in_rule(arm, frame)),
            _ => Ok(matches!(code.kind, Kind::Binding(Binder::Function))),
        };
        found.unwrap_or(false)
    }

    /// Applies `[x \in S |-> e]` without building it.
    fn by_rule(&self, code: &Code, frame: &Frame, key: &Value) -> Evaluated<Value> {
        match (&code.kind, &*code.parts) {
            (Kind::Binding(Binder::Function), [domain, body]) if self.is_member(key, domain, frame)? => {
                frame.with(key, |frame| self.owned(body, frame))
            }
            (Kind::Binding(Binder::Function), _) => Err(outside_domain(key)),
            (Kind::Builtin(Builtin::Case), _) => self.by_rule(self.arm(code, frame)?, frame, key),
            _ => self.enter(code, frame, |body, frame| self.by_rule(body, frame, key)),
        }
    }

    #[inline(never)]
    fn except(&self, parts: &[Code], frame: &Frame) -> Evaluated<Value> {
        let whole = self.value(&parts[0], frame)?;
        let function = super::operators::function(&whole)?;
        // For a key that the function lacks, TLC changes nothing.
        let place = function.place(&*self.value(&parts[1], frame)?)?;
        let Some((place, old)) = place.and_then(|place| Some((place, function.values().get(place)?))) else {
            return Ok(whole.into_owned());
        };
        let new = frame.with(old, |frame| self.owned(&parts[2], frame))?;
        if new == *old { Ok(whole.into_owned()) } else { self.budget.admit(Value::Fn(function.replaced(place, new))) }
    }
}

/// A few slots are made where they stay, on the stack.
#[inline(always)]
fn with_slots<'c, T>(parts: &'c [Code], slot: impl Fn(&'c Code) -> Slot<'c>, work: impl FnOnce(&[Slot]) -> T) -> T {
    let (one, two, three, more);
    work(match parts {
        [] => &[],
        [first] => {
            one = [slot(first)];
            &one
        }
        [first, second] => {
            two = [slot(first), slot(second)];
            &two
        }
        [first, second, third] => {
            three = [slot(first), slot(second), slot(third)];
            &three
        }
        _ => {
            more = Vec::from_iter(parts.iter().map(slot));
            &more
        }
    })
}

#[inline]
fn value_at<'v>(function: &'v Value, key: &Value, last: Option<&Cell<usize>>) -> Evaluated<&'v Value> {
    let function = super::operators::function(function)?;
    last.map_or_else(|| function.get(key), |last| field(function, key, last)).ok_or_else(|| outside_domain(key))
}

/// `last` is where the field was found the time before.
#[inline(always)]
fn field<'v>(record: &'v Function, name: &Value, last: &Cell<usize>) -> Option<&'v Value> {
    if !matches!((record.keys()?.get(last.get()), name), (Some(Value::Str(there)), Value::Str(name)) if there == name) {
        last.set(record.place(name).ok()??);
    }
    record.values().get(last.get())
}

#[cold]
pub fn outside_domain(key: &Value) -> Halt {
    Halt::failed(format_args!("{} is not in the function's domain", shown(key)))
}
