//! Says why an action is disabled: the false conjunct that was furthest along, and the values in it.

use super::convert::from_native;
use super::formula::Formula;
use super::lower::{Lowering, Manner};
use super::scope::Term;
use super::walk::{Walk, Walked};
use crate::syntax::ast::Form;
use crate::syntax::builtins::Builtin;
use crate::{Reason, Value};

const MOST_VALUES: usize = 6;

impl Walk<'_> {
    pub fn blame(&mut self, conjunct: &Formula, wins_ties: bool) -> Walked {
        let Some(furthest) = &self.reason else { return Ok(()) };
        if furthest.as_ref().is_some_and(|it| it.held > self.held || it.held == self.held && !wins_ties) {
            return Ok(());
        }
        let (sources, span) = (&self.program.sources, conjunct.term.span());
        let (module, mut values) = (&sources.modules[span.module], Vec::new());
        let is_case = self.program.spec.builtin(&conjunct.term.expr) == Some(Builtin::Case);
        let parts = conjunct.term.expr.parts().into_iter().step_by(if is_case { 2 } else { 1 });
        parts.for_each(|part| self.gather(&conjunct.term.scope.of(part), &mut values));
        let (file, line) = (module.path.clone(), module.line(span.start));
        self.reason = Some(Some(Reason { file, line, conjunct: sources.text(span), values, held: self.held, is_case }));
        Ok(())
    }

    /// The largest parts that have a name, such as `owner[j]` or `Len(queue)`.
    fn gather(&mut self, term: &Term, values: &mut Vec<(String, Value)>) {
        let is_named = match (&term.expr.form, self.program.spec.builtin(&term.expr)) {
            (_, Some(Builtin::Index | Builtin::Prime)) => true,
            (Form::Apply(symbol, _), _) => self.program.spec.symbols[*symbol].name.starts_with(char::is_alphanumeric),
            _ => false,
        };
        let text = self.program.sources.text(term.span());
        if values.len() == MOST_VALUES || values.iter().any(|(known, _)| *known == text) {
            return;
        }
        let is_described = Lowering::new(self.program, self.evaluator, Manner::WhereUsed).is_described(term);
        let value = if is_named && !is_described { self.value(&term.clone().into()).ok() } else { None };
        match value.and_then(|value| from_native(&value).ok()) {
            Some(value) => values.push((text, value)),
            None => term.expr.parts().into_iter().for_each(|part| self.gather(&term.scope.of(part), values)),
        }
    }
}
