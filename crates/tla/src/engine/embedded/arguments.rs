//! Finds the arguments with which the next-state relation calls an operator.

use std::cell::RefCell;

use foldhash::HashMap;

use super::code::{Code, Kind, Operator};
use super::eval::Eval;
use super::failure::Evaluated;
use super::frame::{Found, Frame};
use crate::Value;
use crate::syntax::ast::{Binder, SymbolId};
use crate::syntax::builtins::Builtin;

/// A search for the calls of one operator in one relation.
pub struct Search {
    wanted: SymbolId,
    /// For each compiled operator, whether it is the wanted one or leads to it.
    leads_there: Vec<bool>,
    /// What `is_within` has found, by the address of the code.
    known: RefCell<HashMap<usize, bool>>,
}

impl Search {
    pub fn new(operators: &[Operator], wanted: SymbolId) -> Self {
        let leads_there = operators.iter().map(|operator| operator.original == Some(wanted)).collect();
        let mut search = Self { wanted, leads_there, known: RefCell::default() };
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            // An operator is numbered before those that it calls, so this order needs few rounds.
            for (number, operator) in operators.iter().enumerate().rev() {
                if !search.leads_there[number] && search.is_within(&operator.body) {
                    (search.leads_there[number], has_grown) = (true, true);
                }
            }
        }
        search
    }

    fn is_within(&self, code: &Code) -> bool {
        matches!(code.kind, Kind::Call(callee) | Kind::Operator(callee) if self.leads_there[callee.number as usize])
            || code.parts.iter().any(|part| super::budget::with_room(|| self.is_within(part)))
    }

    /// Also through what its names stand for.
    pub fn is_reached(&self, code: &Code, frame: &Frame) -> bool {
        let is_within = |code: &Code| {
            *self.known.borrow_mut().entry(std::ptr::from_ref(code).addr()).or_insert_with(|| self.is_within(code))
        };
        match code.kind {
            Kind::Slot(address) | Kind::CallSlot(address) => match frame.find(address) {
                Found::Lazy(lazy, frame) => super::budget::with_room(|| self.is_reached(lazy.code, frame)),
                Found::Operator(operator, _) => operator.original == Some(self.wanted) || is_within(&operator.body),
                _ => false,
            },
            // An action may have been passed in, or named by a LET.
            _ => is_within(code) || passed(frame).any(|code| code.is_action && is_within(code)),
        }
    }

    /// Conjuncts that speak of one state count as conditions, and the other actions are passed by.
    pub fn collect(&self, eval: &Eval, code: &Code, frame: &Frame, lists: &mut Vec<Vec<Value>>) -> Evaluated<()> {
        if !self.is_reached(code, frame) {
            return Ok(());
        }
        let parts = &*code.parts;
        match code.kind {
            Kind::Call(_) | Kind::CallSlot(_) if eval.operator(code, frame)?.0.original == Some(self.wanted) => {
                lists.push(eval.all(parts, frame)?.into_vec());
            }
            Kind::Builtin(Builtin::Or) => parts.iter().try_for_each(|part| self.collect(eval, part, frame, lists))?,
            Kind::Builtin(Builtin::OrStutter | Builtin::Changing) => self.collect(eval, &parts[0], frame, lists)?,
            Kind::Builtin(Builtin::And) => {
                for part in parts {
                    if is_condition(part, frame) && !self.is_within(part) && !eval.truth(part, frame)? {
                        break;
                    }
                    self.collect(eval, part, frame, lists)?;
                }
            }
            Kind::Binding(Binder::Exists | Binder::Forall) => {
                eval.range_over(&parts[0], frame, |member| {
                    frame.with(member, |frame| self.collect(eval, &parts[1], frame, lists)).map(|()| false)
                })?;
            }
            Kind::Builtin(Builtin::Case) if let Some(arm) = eval.find_arm(code, frame)? => {
                self.collect(eval, arm, frame, lists)?;
            }
            Kind::Builtin(Builtin::Implies) if eval.truth(&parts[0], frame)? => {
                self.collect(eval, &parts[1], frame, lists)?
            }
            _ if Eval::leads_on(code, frame) && !eval.is_recursive_test(code) => {
                eval.enter(code, frame, |body, frame| self.collect(eval, body, frame, lists))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The code of every argument and `LET` in sight.
fn passed<'f>(frame: &'f Frame<'f>) -> impl Iterator<Item = &'f Code> {
    let frames = std::iter::successors(Some(frame), |frame| frame.outer);
    frames.flat_map(|frame| (0..frame.slots.len()).map(|place| frame.at(place))).filter_map(|found| match found {
        Found::Lazy(lazy, _) => Some(lazy.code),
        Found::Operator(operator, _) => Some(&operator.body),
        _ => None,
    })
}

fn is_condition(code: &Code, frame: &Frame) -> bool {
    match code.kind {
        Kind::Slot(address) | Kind::CallSlot(address) if !code.is_action => match frame.find(address) {
            Found::Lazy(lazy, frame) => super::budget::with_room(|| is_condition(lazy.code, frame)),
            Found::Operator(operator, _) => !operator.body.is_action,
            _ => true,
        },
        _ => !code.is_action,
    }
}
