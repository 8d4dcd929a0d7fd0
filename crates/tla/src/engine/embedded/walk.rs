//! Finds the states that a formula allows, taking its parts in TLC's order.

use std::borrow::Cow;
use std::cell::Cell;

use super::budget::check_members;
use super::code::{Code, Kind};
use super::eval::{Assigned, Eval, NO_CASE, Next};
use super::failure::{Evaluated, Halt, Why};
use super::frame::{Found, Frame, Slot};
use crate::syntax::ast::Binder;
use crate::syntax::builtins::Builtin::*;
use crate::value::Items;
use crate::{State, Value};

/// What to do with each way in which a formula holds.
pub type Then<'t> = &'t dyn Fn() -> Evaluated<()>;

impl Eval<'_> {
    /// The forms that take much stack have functions of their own, so that this one is quick to enter.
    pub fn walk(&self, code: &Code, frame: &Frame, then: Then) -> Evaluated<()> {
        match &code.kind {
            Kind::Builtin(And) => self.walk_all(&code.parts, frame, then),
            Kind::Builtin(Or) => self.walk_any(code, frame, then),
            Kind::Binding(Binder::Exists) => self.walk_exists(code, frame, then),
            Kind::Builtin(Equal) if let Some(variable) = self.target(&code.parts[0], frame) => {
                self.assign(variable, Assigned::To(self.owned(&code.parts[1], frame)?), then)
            }
            Kind::Kept(variables) if !self.is_primed() && variables.iter().all(|it| self.is_open(*it)) => {
                self.keep_all(variables, then)
            }
            _ if Self::leads_on(code, frame) && !self.is_recursive_test(code) => self.walk_into(code, frame, then),
            _ => self.walk_other(code, frame, then),
        }
    }

    #[inline(never)]
    fn walk_any(&self, code: &Code, frame: &Frame, then: Then) -> Evaluated<()> {
        self.branching(code, frame, then, |then| code.parts.iter().try_for_each(|part| self.walk(part, frame, then)))
    }

    #[inline(never)]
    fn walk_exists(&self, code: &Code, frame: &Frame, then: Then) -> Evaluated<()> {
        self.branching(code, frame, then, |then| {
            // A body that ends without reading the member would do the same for every other.
            let each = |member: &Value| {
                let was_read = Cell::new(false);
                let inner = Frame { slots: &[Slot::Watched(member, &was_read)], outer: Some(frame) };
                self.walk(&code.parts[1], &inner, then).map(|()| !was_read.get())
            };
            self.range_over(&code.parts[0], frame, each).map(drop)
        })
    }

    #[inline(never)]
    fn walk_into(&self, code: &Code, frame: &Frame, then: Then) -> Evaluated<()> {
        self.enter(code, frame, |body, frame| self.walk(body, frame, then)).map_err(|halt| halt.at(code))
    }

    #[inline(never)]
    fn walk_other(&self, code: &Code, frame: &Frame, then: Then) -> Evaluated<()> {
        let parts = &*code.parts;
        match &code.kind {
            Kind::Binding(Binder::Forall) => {
                let mut members = Items::new();
                self.range_over(&parts[0], frame, |member| {
                    members.push(member.clone());
                    check_members(Some(members.len())).map(|_| false)
                })?;
                self.in_turn(&members, then, &|member, then| {
                    frame.with(member, |frame| self.walk(&parts[1], frame, then))
                })
            }
            Kind::Builtin(Case) => match self.find_arm(code, frame)? {
                Some(arm) => self.walk(arm, frame, then),
                None if self.blame.is_some() => self.reject(code, frame),
                None => Err(Halt::failed(NO_CASE).at(code)),
            },
            Kind::Builtin(Implies) if self.truth(&parts[0], frame)? => self.walk(&parts[1], frame, then),
            Kind::Builtin(Implies) => then(),
            Kind::Builtin(In) if let Some(variable) = self.target(&parts[0], frame) => {
                self.branching(code, frame, then, |then| {
                    let each =
                        |member: &Value| self.assign(variable, Assigned::To(member.clone()), then).map(|()| false);
                    self.range_over(&parts[1], frame, each).map(drop)
                })
            }
            Kind::Kept(_) | Kind::Builtin(Unchanged) => self.keep(code, frame, &parts[0], frame, then),
            Kind::Builtin(OrStutter) => self.branching(code, frame, then, |then| {
                self.walk(&parts[0], frame, then)?;
                self.keep(code, frame, &parts[1], frame, then)
            }),
            Kind::Builtin(Changing) => self.walk(&parts[0], frame, &|| {
                if self.is_unchanged(&parts[1], frame)? { self.reject(code, frame) } else { self.pass(then) }
            }),
            _ if self.truth(code, frame)? => self.pass(then),
            _ => self.reject(code, frame),
        }
    }

    /// The initial predicate may assign within a recursion, and shows no sign of it.
    pub fn is_recursive_test(&self, code: &Code) -> bool {
        let Kind::Call(callee) = code.kind else { return false };
        self.operators[callee.number as usize].is_recursive && !code.is_action && !self.is_primed()
    }

    pub fn walk_all(&self, all: &[Code], frame: &Frame, then: Then) -> Evaluated<()> {
        // Most actions end at one of their first tests, which need nothing to come back to.
        let mut rest = all;
        while let [first, others @ ..] = rest
            && self.blame.is_none()
            && self.is_plain_test(first, frame)
        {
            if !self.truth(first, frame)? {
                return Ok(());
            }
            rest = others;
        }
        match rest {
            [] => then(),
            [last] => self.walk(last, frame, then),
            [first, others @ ..] => {
                self.walk(first, frame, &|| self.budget.deeper(|| self.walk_all(others, frame, then)))
            }
        }
    }

    #[inline]
    fn is_plain_test(&self, code: &Code, frame: &Frame) -> bool {
        match code.kind {
            Kind::Builtin(Equal | In) => self.target(&code.parts[0], frame).is_none(),
            Kind::Builtin(builtin) => {
                matches!(builtin, Not | Unequal | NotIn | Subset | Less | AtMost | Greater | AtLeast)
            }
            _ => false,
        }
    }

    /// The conjunction of what `each` walks.
    fn in_turn<T>(&self, all: &[T], then: Then, each: &dyn Fn(&T, Then) -> Evaluated<()>) -> Evaluated<()> {
        let Some((first, rest)) = all.split_first() else { return then() };
        each(first, &|| self.budget.deeper(|| self.in_turn(rest, then, each)))
    }

    /// Of the branches that give no variable a value, one is as good as all.
    #[inline]
    fn branching(
        &self,
        whole: &Code,
        frame: &Frame,
        then: Then,
        branches: impl FnOnce(Then) -> Evaluated<()>,
    ) -> Evaluated<()> {
        let (assigned, has_passed, has_held) = (self.next.assigned.get(), Cell::new(false), Cell::new(false));
        let furthest = || self.blame.and_then(|blame| blame.furthest());
        let before = furthest();
        branches(&|| {
            has_held.set(true);
            if self.next.assigned.get() == assigned && has_passed.replace(true) { Ok(()) } else { then() }
        })?;
        // Where every branch fails at its first conjunct, none of them is more to blame than another.
        self.blame
            .filter(|_| !has_held.get())
            .map_or(Ok(()), |blame| blame.note(self, whole, frame, before < furthest()))
    }

    #[inline]
    fn reject(&self, conjunct: &Code, frame: &Frame) -> Evaluated<()> {
        self.blame.map_or(Ok(()), |blame| blame.note(self, conjunct, frame, false))
    }

    #[inline]
    fn pass(&self, then: Then) -> Evaluated<()> {
        self.blame.map_or_else(then, |blame| blame.holding(1, then))
    }

    #[inline]
    fn is_open(&self, variable: usize) -> bool {
        matches!(self.next.variables.borrow()[variable].0, Assigned::Not)
    }

    /// The variable that `=` or `\in` assigns, if this is its left side.
    #[inline]
    fn target(&self, code: &Code, frame: &Frame) -> Option<usize> {
        let variable = match (&code.kind, &*code.parts) {
            (Kind::Builtin(Prime), [Code { kind: Kind::Variable(variable), .. }]) if !self.is_primed() => *variable,
            (Kind::Builtin(Index) | Kind::Field(..), _) => return None,
            _ => self.primed_variable(code, frame, self.is_primed())?,
        };
        self.is_open(variable).then_some(variable)
    }

    fn primed_variable(&self, code: &Code, frame: &Frame, is_primed: bool) -> Option<usize> {
        match code.kind {
            Kind::Variable(variable) if is_primed => Some(variable),
            Kind::Builtin(Prime) if !is_primed => self.primed_variable(&code.parts[0], frame, true),
            Kind::Slot(address) => {
                let Found::Lazy(lazy, frame) = frame.find(address) else { return None };
                self.budget.deeper(|| Ok(self.primed_variable(lazy.code, frame, is_primed))).ok()?
            }
            Kind::Once(_) => None,
            _ if (is_primed || code.is_action) && Self::leads_on(code, frame) && !self.is_recursive_test(code) => {
                self.enter(code, frame, |body, frame| Ok(self.primed_variable(body, frame, is_primed))).ok()?
            }
            _ => None,
        }
    }

    fn assign(&self, variable: usize, value: Assigned, then: Then) -> Evaluated<()> {
        let count = self.next.assigned.get();
        self.next.assigned.set(count + 1);
        self.next.variables.borrow_mut()[variable] = (value, count + 1);
        let walked = self.pass(then);
        self.next.variables.borrow_mut()[variable].0 = Assigned::Not;
        self.next.assigned.set(count);
        walked
    }

    /// None of them has a value yet.
    fn keep_all(&self, variables: &[usize], then: Then) -> Evaluated<()> {
        let count = self.next.assigned.get();
        let set = |value: fn() -> Assigned| {
            let mut all = self.next.variables.borrow_mut();
            variables.iter().for_each(|variable| all[*variable] = (value(), count + 1));
        };
        self.next.assigned.set(count + variables.len() as u32);
        set(|| Assigned::Unchanged);
        let walked = self.blame.map_or_else(then, |blame| blame.holding(variables.len(), then));
        set(|| Assigned::Not);
        self.next.assigned.set(count);
        walked
    }

    /// `UNCHANGED kept`, which is a part of `whole`.
    fn keep(&self, whole: &Code, outer: &Frame, kept: &Code, frame: &Frame, then: Then) -> Evaluated<()> {
        match kept.kind {
            Kind::Variable(variable) if !self.is_primed() && self.is_open(variable) => {
                self.assign(variable, Assigned::Unchanged, then)
            }
            Kind::Builtin(Tuple) => {
                self.in_turn(&kept.parts, then, &|item, then| self.keep(whole, outer, item, frame, then))
            }
            // TLC does not look into a call that has arguments.
            _ if Self::leads_on(kept, frame)
                && (kept.parts.is_empty() || !matches!(kept.kind, Kind::Call(_) | Kind::CallSlot(_))) =>
            {
                self.enter(kept, frame, |body, frame| self.keep(whole, outer, body, frame, then))
            }
            _ if self.is_unchanged(kept, frame).map_err(|halt| halt.at(whole))? => self.pass(then),
            _ => self.reject(whole, outer),
        }
    }

    pub fn is_enabled(&self, action: &Code, frame: &Frame) -> Evaluated<bool> {
        let state = if self.is_primed() { Cow::Owned(self.found()?) } else { Cow::Borrowed(self.state) };
        let next = Next::unknown(state.len());
        Eval { state: &state, next: &next, mode: (self.mode | 1) + 1, blame: None, ..*self }.can_hold(action, frame)
    }

    pub fn can_hold(&self, action: &Code, frame: &Frame) -> Evaluated<bool> {
        match self.walk(action, frame, &|| Err(Halt::new(Why::Found, ""))) {
            Err(halt) if halt.why() == Why::Found => Ok(true),
            walked => walked.map(|()| false),
        }
    }

    /// The state that has been assigned.
    pub fn found(&self) -> Evaluated<State> {
        let variables = self.next.variables.borrow();
        let mut state = Vec::with_capacity(variables.len());
        for (index, (assigned, _)) in variables.iter().enumerate() {
            state.push(Value::clone(match assigned {
                Assigned::To(value) => value,
                Assigned::Unchanged => &self.state[index],
                Assigned::Not => {
                    let name = self.program.variable_name(index);
                    return Err(Halt::failed(format_args!("it leaves the variable {name} unassigned")));
                }
            }));
        }
        self.next.note_all_read();
        Ok(state)
    }
}
