//! Calls, prepared once. Most actions are disabled in most states, so the conditions that an
//! action begins with are split off, and shared between the calls that have them in common.

use std::rc::Rc;

use foldhash::HashMap;
use indexmap::IndexMap;
use tla_checker::ast::Expr;
use tla_checker::level::{Level, LevelAnalysis};
use tla_checker::substitution::substitute_expr;

use super::convert::to_native;
use super::load::Model;
use super::outline::mentions;
use crate::error::Result;
use crate::model::engine::interface::{Call, Outline};

const MAX_PLANS: usize = 8192;
/// Stops the unfolding of a recursive action.
const MAX_UNFOLDING: usize = 6;

pub struct Plan {
    pub whole: Expr,
    pub guards: Vec<usize>,
    /// What is left of the action when its guards hold.
    pub effect: Expr,
}

#[derive(Default)]
pub struct Plans {
    plans: HashMap<Call, Rc<Plan>>,
    /// By their debug text, as expressions have no hash.
    guards: IndexMap<String, Expr>,
}

impl Plans {
    pub fn of(&mut self, calls: &[Call], model: &Model, outline: &Outline) -> Result<Vec<Rc<Plan>>> {
        if self.plans.len() > MAX_PLANS.max(2 * calls.len()) {
            *self = Self::default();
        }
        let mut plans = Vec::with_capacity(calls.len());
        for call in calls {
            if let Some(plan) = self.plans.get(call) {
                plans.push(plan.clone());
                continue;
            }
            outline.check_call(call)?;
            let plan = Rc::new(self.prepare(call, model, outline));
            self.plans.insert(call.clone(), plan.clone());
            plans.push(plan);
        }
        Ok(plans)
    }

    pub fn guard(&self, number: usize) -> &Expr {
        &self.guards[number]
    }

    pub fn guard_count(&self) -> usize {
        self.guards.len()
    }

    fn prepare(&mut self, call: &Call, model: &Model, outline: &Outline) -> Plan {
        let overridden = model.spec.operator_overrides.get(&call.operator);
        let name = overridden.map_or(&call.operator, |replacement| &replacement.target);
        let args: Vec<_> = call.args.iter().map(|arg| Expr::Lit(to_native(arg))).collect();
        let whole = match name.split_once('!') {
            Some((instance, name)) => Expr::QualifiedCall(Box::new(Expr::Var(instance.into())), name.into(), args),
            None if args.is_empty() => Expr::Var(name.clone()),
            None => Expr::FnCall(name.clone(), args),
        };
        if !outline.operators.get(&**name).is_some_and(|operator| operator.is_action) {
            return Plan { effect: whole.clone(), whole, guards: Vec::new() };
        }

        let mut levels = LevelAnalysis::new(&model.spec.vars, &model.definitions);
        let mut is_guard = |expr: &Expr| {
            // The analysis does not look into instances.
            let hides_action = |name: &String| outline.operators.get(name).is_some_and(|used| used.is_action);
            levels.levels(expr).bound <= Level::State && !mentions(expr).iter().any(hides_action)
        };
        let mut conjuncts = Vec::new();
        unfold(whole.clone(), model, MAX_UNFOLDING, &mut is_guard, &mut conjuncts);
        let effects = conjuncts.split_off(conjuncts.iter().take_while(|conjunct| is_guard(conjunct)).count());
        let effect = effects.into_iter().rev().reduce(|rest, first| Expr::And(Box::new(first), Box::new(rest)));
        let guards = conjuncts.into_iter().map(|guard| self.guards.insert_full(format!("{guard:?}"), guard).0);
        Plan { guards: guards.collect(), effect: effect.unwrap_or_else(|| whole.clone()), whole }
    }
}

/// Lists the conjuncts of an action, and makes the substitutions that the checker would make at every step.
fn unfold(expr: Expr, model: &Model, depth: usize, is_guard: &mut dyn FnMut(&Expr) -> bool, conjuncts: &mut Vec<Expr>) {
    let (name, args) = match &expr {
        Expr::And(left, right) => {
            unfold((**left).clone(), model, depth, is_guard, conjuncts);
            return unfold((**right).clone(), model, depth, is_guard, conjuncts);
        }
        Expr::Var(name) => (name, &[][..]),
        Expr::FnCall(name, args) => (name, &args[..]),
        _ => return conjuncts.push(expr),
    };
    match model.definitions.get(name) {
        Some((params, body))
            if depth > 0 && params.len() == args.len() && !model.constants.contains_key(name) && !is_guard(&expr) =>
        {
            let bindings: Vec<_> = params.iter().cloned().zip(args.iter().cloned()).collect();
            unfold(substitute_expr(body, &bindings), model, depth - 1, is_guard, conjuncts);
        }
        _ => conjuncts.push(expr),
    }
}
