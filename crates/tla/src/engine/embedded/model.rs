//! Answers an engine's questions about one program.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use tla_checker::ast::{Expr as Code, Value as Native};

use super::convert::{from_native, to_native};
use super::evaluator::Evaluator;
use super::formula::{Formula, Parts, Purpose, Shape};
use super::program::{Program, Temporal};
use super::scope::{Scope, Term};
use super::walk::{Halt, Walk, Walked};
use crate::engine::interface::Call;
use crate::syntax::ast::{Form, Level, Node, SymbolId};
use crate::{Reason, State, Value};

const MOST_INITIAL_STATES: usize = 100_000;

/// An operator, applied to names that stand for its arguments.
pub struct Prepared {
    formula: Formula,
    params: Vec<Arc<str>>,
}

/// A part of a property that speaks of safety.
struct Duty {
    /// Its place among the cfg's properties.
    property: usize,
    formula: Formula,
    at_start: bool,
    after_step: bool,
    is_action: bool,
}

pub struct Model<'p> {
    program: &'p Program,
    evaluator: Evaluator,
    prepared: HashMap<Arc<str>, Rc<Prepared>>,
    /// The next-state relation, taken apart to find the calls of one operator.
    searches: HashMap<SymbolId, Rc<Formula>>,
    duties: Rc<[Duty]>,
    /// Each with whether it has a part that speaks of safety, and one that does not.
    pub properties: Vec<(String, bool, bool)>,
}

/// A state as the evaluator takes it.
pub struct Loaded(Vec<Native>);

impl From<&State> for Loaded {
    fn from(state: &State) -> Self {
        Self(state.iter().map(to_native).collect())
    }
}

impl From<String> for Halt {
    fn from(cause: String) -> Self {
        Self::Failed(cause)
    }
}

impl<'p> Model<'p> {
    pub fn new(program: &'p Program) -> Walked<Self> {
        let (prepared, searches, duties, properties) = Default::default();
        let mut model = Self { program, evaluator: Evaluator::new(program)?, prepared, searches, duties, properties };
        let mut duties = Vec::new();
        for (property, (word, term)) in program.listed("PROPERTY").enumerate() {
            model.properties.push((word.0.clone(), false, false));
            model.take_apart(property, &term, &mut duties)?;
        }
        Ok(Self { duties: duties.into(), ..model })
    }

    fn take_apart(&mut self, property: usize, formula: &Term, duties: &mut Vec<Duty>) -> Walked {
        let (term, at_start, after_step, is_action) = match self.program.temporal(formula) {
            Temporal::Initially(predicate) => (predicate, true, false, false),
            Temporal::Always(predicate) => (predicate, true, true, false),
            Temporal::Steps { whole, .. } => (whole, false, true, true),
            Temporal::All(parts) => return parts.iter().try_for_each(|part| self.take_apart(property, part, duties)),
            Temporal::Each(symbol, set, body) => {
                let members = self.walk(&[], Purpose::NextStates).members(&set.into())?;
                return members
                    .iter()
                    .try_for_each(|it| self.take_apart(property, &body.with(symbol, Code::Lit(it.clone())), duties));
            }
            Temporal::Other => {
                self.properties[property].2 = true;
                return Ok(());
            }
        };
        self.properties[property].1 = true;
        duties.push(Duty { property, formula: term.into(), at_start, after_step, is_action });
        Ok(())
    }

    /// In a state, and perhaps a next one.
    fn walk(&mut self, states: &[&Loaded], purpose: Purpose) -> Walk<'_> {
        let mut walk = Walk::new(self.program, &mut self.evaluator, purpose);
        let named = walk
            .evaluator
            .variables
            .iter()
            .zip(states)
            .flat_map(|(names, state)| names.iter().cloned().zip(state.0.iter().cloned()));
        walk.env = named.collect();
        walk
    }

    pub fn assumption(&mut self, index: usize) -> Walked<bool> {
        let formula = Scope::default().of(&self.program.spec.assumptions[index]).into();
        self.walk(&[], Purpose::NextStates).truth(&formula)
    }

    pub fn initial(&mut self) -> Walked<Vec<State>> {
        let (conjuncts, mut states) =
            (Vec::from_iter(self.program.init.iter().cloned().map(Formula::from)), Vec::new());
        self.walk(&[], Purpose::InitialStates).walk_all(&conjuncts, &mut |walk| {
            if states.len() == MOST_INITIAL_STATES {
                return Err(format!("there are more than {MOST_INITIAL_STATES}").into());
            }
            states.push(found(walk)?);
            Ok(())
        })?;
        Ok(states)
    }

    fn prepare(&mut self, call: &Call) -> Walked<Rc<Prepared>> {
        if let Some(prepared) = self.prepared.get(&call.operator) {
            return Ok(prepared.clone());
        }
        let (params, stand_ins) =
            (Vec::from_iter(call.args.iter().map(|_| self.evaluator.fresh_name())), self.program.stand_ins.clone());
        let arg = |symbol| Rc::new(Node { form: Form::Apply(symbol, Vec::new()), span: Default::default() });
        let term = self.program.term(&call.operator, stand_ins.clone().take(params.len()).map(arg).collect());
        let term = term.ok_or_else(|| format!("the spec has no `{}`", call.operator))?;
        let term = stand_ins.zip(&params).fold(term, |term, (symbol, name)| term.with(symbol, Code::Var(name.clone())));
        let prepared = Rc::new(Prepared { formula: term.into(), params });
        self.prepared.insert(call.operator.clone(), prepared.clone());
        Ok(prepared)
    }

    fn calling<T>(
        &mut self,
        state: &Loaded,
        call: &Call,
        work: impl FnOnce(&mut Walk, &Formula) -> Walked<T>,
    ) -> Walked<T> {
        let prepared = self.prepare(call)?;
        let mut walk = self.walk(&[state], Purpose::NextStates);
        prepared
            .params
            .iter()
            .zip(&*call.args)
            .for_each(|(name, arg)| drop(walk.env.insert(name.clone(), to_native(arg))));
        work(&mut walk, &prepared.formula)
    }

    pub fn successors(&mut self, state: &Loaded, call: &Call) -> Walked<Vec<State>> {
        let mut states = Vec::new();
        self.calling(state, call, |walk, action| {
            walk.walk(action, &mut |walk| found(walk).map(|state| states.push(state)))
        })?;
        Ok(states)
    }

    pub fn value(&mut self, state: &Loaded, call: &Call) -> Walked<Value> {
        self.calling(state, call, |walk, formula| {
            if formula.looks_ahead(walk.program) {
                return walk.truth(formula).map(Value::Bool);
            }
            Ok(from_native(&walk.value(formula)?)?)
        })
    }

    pub fn reason(&mut self, state: &Loaded, call: &Call) -> Walked<Option<Reason<Value>>> {
        self.calling(state, call, |walk, action| {
            walk.reason = Some(None);
            match walk.walk(action, &mut |_| Err(Halt::Found)) {
                Err(Halt::Found) => Ok(None),
                walked => walked.map(|()| walk.reason.take().flatten()),
            }
        })
    }

    /// The properties that are false in an initial state, or in a step.
    pub fn broken(&mut self, before: Option<&Loaded>, state: &Loaded) -> Walked<Vec<usize>> {
        let mut broken = Vec::new();
        for duty in
            self.duties.clone().iter().filter(|duty| if before.is_some() { duty.after_step } else { duty.at_start })
        {
            let states = Vec::from_iter(before.filter(|_| duty.is_action).into_iter().chain([state]));
            if !broken.contains(&duty.property) && !self.walk(&states, Purpose::NextStates).truth(&duty.formula)? {
                broken.push(duty.property);
            }
        }
        Ok(broken)
    }

    /// Each list of arguments that the next-state relation calls the operator with. `None` if it never does.
    pub fn arguments(&mut self, state: &Loaded, operator: &str) -> Walked<Option<Vec<Vec<Value>>>> {
        let program = self.program;
        let (Some(next), Some(symbol)) = (&program.next, program.spec.names.get(operator)) else { return Ok(None) };
        let symbol = program.original(*symbol);
        let relation = self.searches.entry(symbol).or_insert_with(|| Rc::new(next.clone().into())).clone();
        let (mut walk, mut lists) = (self.walk(&[state], Purpose::ArgumentsOf(symbol)), Vec::new());
        if !relation.calls(program, symbol) {
            return Ok(None);
        }
        collect(&mut walk, &relation, symbol, &mut lists)?;
        Ok(Some(lists))
    }
}

/// Conjuncts that speak of one state count as conditions, and the other actions are passed by.
fn collect(walk: &mut Walk, formula: &Formula, symbol: SymbolId, lists: &mut Vec<Vec<Value>>) -> Walked {
    if !formula.calls(walk.program, symbol) {
        return Ok(());
    }
    let Shape(_, parts) = walk.shape(formula);
    match parts {
        Parts::Arguments(args) => {
            lists.push(args.iter().map(|arg| Ok(from_native(&walk.value(arg)?)?)).collect::<Walked<_>>()?)
        }
        Parts::Any(all) => all.iter().try_for_each(|part| collect(walk, part, symbol, lists))?,
        Parts::All(all) => {
            for part in all {
                let is_condition =
                    walk.program.level(&walk.shape(part).0.term) <= Level::State && !part.calls(walk.program, symbol);
                if is_condition && !walk.truth(part)? {
                    break;
                }
                collect(walk, part, symbol, lists)?;
            }
        }
        Parts::Exists(ranging) | Parts::Forall(ranging) => {
            for member in walk.members(&ranging.set)?.iter() {
                walk.binding(&ranging.name, member.clone(), |walk| collect(walk, &ranging.body, symbol, lists))?;
            }
        }
        Parts::Case(arms) if let Some(arm) = walk.arm(arms)? => collect(walk, arm, symbol, lists)?,
        Parts::Implies(condition, then) if walk.truth(condition)? => collect(walk, then, symbol, lists)?,
        _ => {}
    }
    Ok(())
}

fn found(walk: &Walk) -> Walked<State> {
    let value = |name: &Arc<str>| match walk.env.get(name) {
        Some(value) => Ok(from_native(value)?),
        None => Err(format!("it leaves the variable {} unassigned", name.trim_matches(['#', '\''])).into()),
    };
    walk.targets().iter().map(value).collect()
}
