//! The engine that needs no Java: the `tla-checker` crate.

mod convert;
mod load;
mod outline;
mod prepared_calls;

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Once};

use tla_checker::ast::{Env, State as NativeState, Value as Native};
use tla_checker::eval::{EvalContext, eval, eval_with_context, init_states, make_primed_names, next_states};

use super::interface::{Call, Engine, Outline, in_order};
use super::sources::Sources;
use crate::error::{Error, Result};
use crate::trace::{State, Value};
use convert::{from_native, to_native};
use load::{Model, TRY_TLC};
use prepared_calls::{Plan, Plans};

pub struct Embedded {
    sources: Sources,
    model: Model,
    outline: Outline,
    plans: Plans,
    context: EvalContext,
    primed: Vec<Arc<str>>,
}

impl Embedded {
    pub fn open(sources: Sources) -> Result<Self> {
        let load = || Model::load(&sources).and_then(|model| Ok((outline::describe(&model, &sources)?, model)));
        let (outline, model) = guarded(|| Ok(load())).map_err(|cause| sources.spec().error_at(0, cause))??;
        let context = EvalContext { state_vars: model.spec.vars.clone() };
        let primed = make_primed_names(&context.state_vars);
        Ok(Self { sources, model, outline, plans: Plans::default(), context, primed })
    }

    /// The checker searches an environment from its front, so the variables go there.
    fn bind(&self, values: &[Native]) -> Env {
        let constants = self.model.constants.iter().map(|(name, value)| (name.clone(), value.clone()));
        self.context.state_vars.iter().cloned().zip(values.iter().cloned()).chain(constants).collect()
    }

    /// Whether the plan's guards hold, or `None` if only the whole action can tell.
    fn admits(&self, plan: &Plan, env: &mut Env, known: &mut [Option<bool>]) -> Option<bool> {
        for &guard in &plan.guards {
            if known[guard].is_none() {
                let Ok(Native::Bool(truth)) = eval(self.plans.guard(guard), env, &self.model.definitions) else {
                    return None;
                };
                known[guard] = Some(truth);
            }
            if known[guard] == Some(false) {
                return Some(false);
            }
        }
        Some(true)
    }

    fn failure(&self, call: &Call, cause: &str) -> Error {
        // The checker suggests a flag of its own command line.
        let cause = cause.split(" (pass --").next().unwrap_or(cause);
        self.outline.failure(call, cause).mend(format!("mend the definition; {TRY_TLC}"))
    }
}

impl Engine for Embedded {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn initial(&mut self) -> Result<Vec<State>> {
        self.model.activate(&self.sources)?;
        let Model { spec, init, constants, definitions, .. } = &self.model;
        let states = guarded(|| {
            let states = init_states(init, &spec.vars, constants, definitions).map_err(|cause| cause.to_string())?;
            states.iter().map(|state| state.values.iter().map(from_native).collect()).collect()
        });
        states.map(in_order).map_err(|cause| self.sources.initial_failure(&cause))
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<State>>> {
        self.outline.check_state(state)?;
        self.model.activate(&self.sources)?;
        let plans = self.plans.of(calls, &self.model, &self.outline)?;
        let current = NativeState { values: state.iter().map(to_native).collect() };
        let mut guard_env = self.bind(&current.values);
        let mut action_env = self.model.constants.clone();
        let mut known = vec![None; self.plans.guard_count()];
        // A variable that did not change keeps its canonical value, unconverted.
        let canonical = |next: &NativeState| -> Result<State, String> {
            let values = next.values.iter().zip(&current.values).zip(state);
            values.map(|((new, old), kept)| if new == old { Ok(kept.clone()) } else { from_native(new) }).collect()
        };
        let mut found = Vec::with_capacity(calls.len());
        let outcome = guarded(|| {
            for plan in &plans {
                let action = match self.admits(plan, &mut guard_env, &mut known) {
                    Some(false) => {
                        found.push(Vec::new());
                        continue;
                    }
                    Some(true) => &plan.effect,
                    None => {
                        guard_env = self.bind(&current.values);
                        &plan.whole
                    }
                };
                let Model { spec, definitions, .. } = &self.model;
                let steps = next_states(action, &current, &spec.vars, &self.primed, &mut action_env, definitions)
                    .map_err(|cause| cause.to_string())?;
                found.push(in_order(steps.iter().map(|step| canonical(&step.state)).collect::<Result<_, _>>()?));
            }
            Ok(())
        });
        outcome.map_err(|cause| self.failure(&calls[found.len()], &cause))?;
        Ok(found)
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Result<Vec<Vec<Value>>> {
        self.model.activate(&self.sources)?;
        let plans = self.plans.of(calls, &self.model, &self.outline)?;
        let values_in = |state: &State| {
            self.outline.check_state(state)?;
            let mut env = self.bind(&state.iter().map(to_native).collect::<Vec<_>>());
            let values = calls.iter().zip(&plans).map(|(call, plan)| {
                let value = guarded(|| {
                    let value = eval_with_context(&plan.whole, &mut env, &self.model.definitions, &self.context);
                    from_native(&value.map_err(|cause| cause.to_string())?)
                });
                value.map_err(|cause| self.failure(call, &cause))
            });
            values.collect()
        };
        states.iter().map(values_in).collect()
    }
}

/// Runs the checker's code. A panic in it becomes an error and prints nothing.
fn guarded<T>(work: impl FnOnce() -> Result<T, String>) -> Result<T, String> {
    thread_local!(static IN_CHECKER: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IN_CHECKER.get() {
                report(info);
            }
        }));
    });
    let was_inside = IN_CHECKER.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IN_CHECKER.set(was_inside);
    outcome.unwrap_or_else(|payload| {
        let cause = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(format!("the embedded engine failed ({})", cause.unwrap_or("no reason given")))
    })
}
