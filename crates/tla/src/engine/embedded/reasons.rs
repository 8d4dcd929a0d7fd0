//! Says why an action is disabled: the false conjunct that was furthest along, and the values in it.

use std::cell::{Cell, RefCell};

use itertools::Itertools;

use super::code::{Code, Kind};
use super::eval::Eval;
use super::failure::{Evaluated, Why};
use super::frame::{Frame, Slot};
use super::set_forms::SetForm;
use super::walk::Then;
use crate::syntax::builtins::Builtin;
use crate::{Reason, Value};

const MOST_VALUES: usize = 6;

#[derive(Default)]
pub struct Blame {
    /// How many conjuncts have held on the way here.
    held: Cell<usize>,
    pub reason: RefCell<Option<Reason>>,
}

impl Blame {
    pub fn furthest(&self) -> Option<usize> {
        self.reason.borrow().as_ref().map(|reason| reason.held)
    }

    /// Goes on, with so many more conjuncts that hold.
    pub fn holding(&self, count: usize, then: Then) -> Evaluated<()> {
        let before = self.held.replace(self.held.get() + count);
        let walked = then();
        self.held.set(before);
        walked
    }

    pub fn note(&self, eval: &Eval, conjunct: &Code, frame: &Frame, wins_ties: bool) -> Evaluated<()> {
        let held = self.held.get();
        if self.furthest().is_some_and(|furthest| furthest > held || furthest == held && !wins_ties) {
            return Ok(());
        }
        let (sources, span) = (&eval.program.sources, conjunct.span);
        let (module, mut values) = (&sources.modules[span.module], Vec::new());
        let is_case = matches!(conjunct.kind, Kind::Builtin(Builtin::Case));
        if is_case {
            conjunct.parts.iter().step_by(2).try_for_each(|condition| eval.gather(condition, frame, &mut values))?;
        } else {
            eval.gather_parts(conjunct, frame, &mut values)?;
        }
        let values = values.into_iter().map(|(text, value)| (text, value.to_string())).collect();
        let (file, line) = (module.path.clone(), module.line(span.start));
        self.reason.replace(Some(Reason { file, line, conjunct: sources.text(span), values, held, is_case }));
        Ok(())
    }
}

impl Eval<'_> {
    /// The largest parts that have a name and a value, such as `owner[j]` or `Len(queue)`.
    fn gather(&self, code: &Code, frame: &Frame, values: &mut Vec<(String, Value)>) -> Evaluated<()> {
        let text = self.program.sources.text(code.span);
        if values.len() == MOST_VALUES || values.iter().any(|(known, _)| *known == text) {
            return Ok(());
        }
        match code.is_named.then(|| self.describe(code, frame)) {
            Some(Ok(SetForm::Built(value))) => values.push((text, value.into_owned())),
            Some(Err(halt)) if halt.why() == Why::Abandoned => return Err(halt),
            _ => self.budget.deeper(|| self.gather_parts(code, frame, values))?,
        }
        Ok(())
    }

    fn gather_parts(&self, code: &Code, frame: &Frame, values: &mut Vec<(String, Value)>) -> Evaluated<()> {
        let unbound = Frame { slots: &[Slot::Unbound], outer: Some(frame) };
        match (&code.kind, &*code.parts) {
            (Kind::Once(_) | Kind::Remembered(_) | Kind::Same, [inner]) if inner.span == code.span => {
                self.gather_parts(inner, frame, values)
            }
            // What an instance puts in for a name is written elsewhere.
            (Kind::Same, _) if code.is_named => Ok(()),
            (Kind::Let | Kind::Slot(_), _) if !code.is_named && Self::leads_on(code, frame) => {
                self.enter(code, frame, |body, frame| self.gather(body, frame, values))
            }
            (Kind::Binding(_) | Kind::Except, [parts @ .., body]) => {
                parts.iter().try_for_each(|part| self.gather(part, frame, values))?;
                self.gather(body, &unbound, values)
            }
            (_, parts) => {
                parts.iter().sorted_by_key(|part| part.span.start).try_for_each(|part| self.gather(part, frame, values))
            }
        }
    }
}
