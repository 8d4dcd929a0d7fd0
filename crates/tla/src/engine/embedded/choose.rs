//! `CHOOSE`. TLC takes the first candidate in its own order, which is known only in part.

use std::cmp::Ordering;

use super::code::Code;
use super::eval::Eval;
use super::failure::{Evaluated, Halt, Why, shown};
use super::frame::Frame;
use super::set_forms::SetForm;
use crate::Value;

/// Past this many candidates of no known order, no later one is waited for to come before them all.
const MOST_RIVALS: usize = 64;

impl Eval<'_> {
    pub fn choose(&self, set: &Code, test: &Code, frame: &Frame) -> Evaluated<Value> {
        // The candidates that no other is known to come before. One whose test fails counts, as TLC would stop there.
        let mut firsts: Vec<(Value, Option<Halt>)> = Vec::new();
        let order = |first: &Value, second: &Value| self.program.order.compare(first, second);
        let form = self.describe_range(set, frame)?;
        let is_in_order = self.is_in_tlc_order(&form);
        self.visit(&form, &mut |member| {
            if firsts.iter().any(|(first, _)| order(first, member) == Some(Ordering::Less)) {
                return Ok(false);
            }
            let failure = match frame.with(member, |frame| self.truth(test, frame)) {
                Ok(false) => return Ok(false),
                Err(halt) if halt.why() != Why::Failed => return Err(halt),
                tested => tested.err(),
            };
            firsts.retain(|(first, _)| order(member, first) != Some(Ordering::Less));
            firsts.push((member.clone(), failure));
            Ok(is_in_order || firsts.len() > MOST_RIVALS)
        })?;
        if let Some(failure) = firsts.iter_mut().find_map(|(_, failure)| failure.take()) {
            return Err(failure);
        }
        match &firsts[..] {
            [] => Err(Halt::failed("no value meets the condition of a CHOOSE")),
            [(only, _)] => Ok(only.clone()),
            _ => {
                let rivals = Value::set(firsts.into_iter().map(|(first, _)| first));
                Err(Halt::failed(format_args!("only TLC knows which of {} a CHOOSE takes", shown(&rivals))))
            }
        }
    }

    /// Whether its members are visited in TLC's order, so that the first candidate is the one.
    fn is_in_tlc_order(&self, set: &SetForm) -> bool {
        match set {
            SetForm::Range(..) => true,
            SetForm::Built(set) if let Value::Set(members) = &**set => self.program.order.agrees_on(members),
            SetForm::Filtered(set, ..) => self.is_in_tlc_order(set),
            SetForm::Subsets(set) => set.is_listed() && self.is_in_tlc_order(set),
            SetForm::Functions(sets) => sets.iter().all(|set| set.is_listed() && self.is_in_tlc_order(set)),
            SetForm::Records(None, sets) => sets.iter().all(|set| set.is_listed() && self.is_in_tlc_order(set)),
            _ => false,
        }
    }
}
