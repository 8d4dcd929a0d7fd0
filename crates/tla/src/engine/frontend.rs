//! What both engines do alike: they check a question, define its expressions, fill in its open arguments, and word
//! its failure.

use std::borrow::Cow;
use std::sync::Arc;

use base::error::{Error, Result};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::backend::{Answer, Backend, Failure, Limits};
use super::interface::{Call, Engine, Outline};
use crate::syntax::cfg::ignored_sections;
use crate::syntax::expression_text::Expression;
use crate::syntax::sources::Sources;
use crate::{Reason, State, Value};

const MOST_EXPRESSIONS: usize = 1_000;

pub struct Frontend<B: Backend> {
    pub(super) backend: B,
    means: B::Means,
    limits: Limits,
    outline: Outline,
    sources: Sources,
    /// Those that have been asked for in the place of an operator, with the names that define them at the end of the spec.
    expressions: IndexMap<Arc<str>, (Arc<str>, Expression)>,
    /// The operators that have been called, and are no expressions.
    arities: HashMap<Arc<str>, usize>,
}

impl<B: Backend> Frontend<B> {
    pub fn open(means: B::Means, sources: Sources, limits: Limits) -> Result<Self> {
        let (backend, mut outline) = B::load(&means, &sources, &limits)?;
        outline.unchecked.extend(ignored_sections(&sources.cfg));
        let (expressions, arities) = Default::default();
        Ok(Self { backend, means, limits, outline, sources, expressions, arities })
    }

    fn define_expressions(&mut self, calls: &[Call]) -> Result<()> {
        let mut all = self.expressions.clone();
        for call in calls.iter().filter(|call| Expression::is_one(&call.operator)) {
            if !all.contains_key(&call.operator) {
                let expression = self.outline.expression(&call.operator).map_err(Error::complaint)?;
                all.insert(call.operator.clone(), (format!("tlafuzz_expression_{}", all.len()).into(), expression));
            }
        }
        if all.len() > MOST_EXPRESSIONS {
            return Err(Error::input(format!(
                "there are more than {MOST_EXPRESSIONS} different expressions, which is the limit"
            )));
        }
        let mut sources = self.sources.clone();
        let units = all.values().map(|(name, expression)| expression.definition(name)).join("\n");
        sources.modules[0] = sources.modules[0].with_units(&units);
        let texts = all.values().skip(self.expressions.len()).map(|(_, it)| format!("`{}`", it.body)).join(" or ");
        let loaded = B::load(&self.means, &sources, &self.limits).map_err(|error| match error.is_abandoned() {
            true => error,
            false => error.without_place().reworded(|cause| format!("{texts}: {cause}")),
        });
        (self.backend, self.expressions) = (loaded?.0, all);
        Ok(())
    }

    /// The calls as the backend knows them.
    fn checked<'c>(&mut self, calls: &'c [Call]) -> Result<Cow<'c, [Call]>> {
        let mut checked = Cow::Borrowed(calls);
        for (position, call) in calls.iter().enumerate() {
            check_integers(&call.args)
                .map_err(|cause| self.outline.failure(call, &cause).fix("use smaller numbers"))?;
            if self.arities.get(&call.operator) == Some(&call.args.len()) {
                continue;
            }
            if Expression::is_one(&call.operator) && !self.expressions.contains_key(&call.operator) {
                self.define_expressions(calls)?;
            }
            let expression = self.expressions.get(&call.operator);
            self.outline.check_call(call, expression.map(|(_, it)| it.params.len()))?;
            match expression {
                Some((name, _)) => checked.to_mut()[position].operator = name.clone(),
                None => drop(self.arities.insert(call.operator.clone(), call.args.len())),
            }
        }
        Ok(checked)
    }

    /// `subject` words a failure that lies in no call.
    fn ask<'s, T>(
        &mut self,
        states: impl IntoIterator<Item = &'s State>,
        calls: &[Call],
        subject: fn(&Sources, &str) -> Error,
        question: impl FnOnce(&mut B, &[Call]) -> Answer<T>,
    ) -> Result<T> {
        let checked = self.checked(calls)?;
        for state in states {
            self.outline.check_state(state)?;
            check_integers(state).map_err(|cause| of_state(&self.sources, &cause))?;
        }
        question(&mut self.backend, &checked).map_err(|failure| match failure {
            Failure::Other(error) => error,
            Failure::Spec { position, cause } => {
                let call = position.and_then(|position| calls.get(position));
                let error =
                    call.map_or_else(|| subject(&self.sources, &cause), |call| self.outline.failure(call, &cause));
                B::fix().into_iter().fold(error, Error::fix)
            }
        })
    }

    /// For each call, those that it stands for: its open arguments take the values that the next-state relation gives.
    fn completed(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<Call>>> {
        let open = Vec::from_iter(calls.iter().filter(|call| call.is_open()).unique_by(|call| &call.operator).cloned());
        let given = self.ask([state], &open, of_state, |backend, open| backend.arguments(state, open))?;
        let complete = |call: &Call| {
            let Some(place) = open.iter().position(|it| call.is_open() && it.operator == call.operator) else {
                return Ok(vec![call.clone()]);
            };
            let lists = given[place].as_ref().ok_or_else(|| {
                let error =
                    self.outline.failure(call, "the next-state relation never calls it, so it gives no values for `_`");
                error.fix("give every parameter, or call the action in the relation that the cfg names")
            })?;
            Ok(call.completions(lists))
        };
        calls.iter().map(complete).collect()
    }
}

impl<B: Backend> Engine for Frontend<B> {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn shares_values(&self) -> bool {
        B::SHARES_VALUES
    }

    fn initial(&mut self) -> Result<Vec<State>> {
        self.ask([], &[], Sources::initial_failure, |backend, _| backend.initial()).map(in_order)
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<State>>> {
        if !calls.iter().any(Call::is_open) {
            let found = self.ask([state], calls, of_state, |backend, calls| backend.successors(state, calls))?;
            return Ok(found.into_iter().map(in_order).collect());
        }
        let completed = self.completed(state, calls)?;
        let mut found = self.successors(state, &completed.concat())?.into_iter();
        Ok(completed.iter().map(|calls| in_order(found.by_ref().take(calls.len()).flatten().collect())).collect())
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Result<Vec<Vec<Value>>> {
        self.ask(states, calls, of_state, |backend, calls| backend.evaluate(states, calls))
    }

    fn broken_properties(&mut self, before: Option<&State>, states: &[State]) -> Result<Vec<Vec<String>>> {
        let subject = |_: &Sources, cause: &str| {
            Error::input(format!("cannot evaluate a PROPERTY or an ACTION_CONSTRAINT: {cause}"))
        };
        self.ask(before.into_iter().chain(states), &[], subject, |backend, _| backend.broken(before, states))
    }

    fn why_disabled(&mut self, state: &State, call: &Call) -> Result<Option<Reason>> {
        let calls = if call.is_open() {
            self.completed(state, std::slice::from_ref(call))?.concat()
        } else {
            vec![call.clone()]
        };
        let reasons = self.ask([state], &calls, of_state, |backend, calls| backend.reasons(state, calls))?;
        Ok(reasons.into_iter().flatten().rev().max_by_key(|reason| reason.held).map(Reason::tidied))
    }
}

fn of_state(_: &Sources, cause: &str) -> Error {
    Error::input(format!("the engine cannot take this state: {cause}"))
}

/// The engines find states in different orders, and some twice.
fn in_order(mut states: Vec<State>) -> Vec<State> {
    states.sort_unstable();
    states.dedup();
    states
}

fn check_integers(values: &[Value]) -> Result<(), String> {
    values
        .iter()
        .find_map(Value::wide_integer)
        .map_or(Ok(()), |number| Err(format!("{number} does not fit in TLC's 32-bit integers")))
}
