//! Answers an engine's questions about one program.

use std::cell::RefCell;
use std::sync::Arc;

use base::error::{Error, Result};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use smallvec::SmallVec;

use super::arguments::Search;
use super::budget::{Budget, MOST_MEMBERS};
use super::code::Code;
use super::compile::Compiled;
use super::eval::{Eval, Next};
use super::failure::{Evaluated, Halt, Why};
use super::frame::{Frame, NO_FRAME, Slot};
use super::operators::set;
use super::program::{Program, Temporal};
use super::reasons::Blame;
use super::scope::{Meaning, Scope, Term};
use crate::engine::backend::{Answer, Backend, Failure, Limits, abandoned};
use crate::engine::interface::{Call, Outline};
use crate::syntax::ast::{Form, Node, SymbolId};
use crate::syntax::sources::{Sources, TRY_TLC};
use crate::{Reason, State, Value};

const MOST_INITIAL_STATES: usize = 100_000;

/// A part of a property that speaks of safety, or an action constraint.
struct Duty {
    name: String,
    code: Code,
    at_start: bool,
    after_step: bool,
    is_action: bool,
}

pub struct Embedded {
    program: Program,
    compiled: Compiled,
    budget: Budget,
    /// Each operator that has been asked for, applied to a frame of its arguments.
    prepared: IndexMap<Arc<str>, Code, RandomState>,
    /// The next-state relation, once its calls have been asked for.
    relation: Option<Code>,
    searches: HashMap<SymbolId, Search>,
    duties: Vec<Duty>,
}

impl Embedded {
    fn compile(&mut self, term: &Term) -> Code {
        self.compiled.add(&self.program, term, &[])
    }

    fn eval<'e>(&'e self, state: &'e [Value], next: &'e Next) -> Eval<'e> {
        let Self { program, compiled, budget, .. } = self;
        budget.begin_call();
        Eval { program, operators: &compiled.operators, budget, state, next, mode: 0, blame: None }
    }

    /// Evaluates with no state, so that reading a variable fails.
    fn at_start<T>(&self, work: impl FnOnce(&Eval) -> Evaluated<T>) -> Evaluated<T> {
        self.budget.begin_question();
        work(&Eval { mode: 1, ..self.eval(&[], &Next::unknown(self.program.variables.len())) })
    }

    fn failure(&self, position: Option<usize>, halt: &Halt) -> Failure {
        match halt.why() {
            Why::Abandoned => Failure::Other(abandoned()),
            _ => Failure::Spec { position, cause: halt.message(&self.program.sources) },
        }
    }

    /// `place` makes an error of the cause.
    fn load_error(&self, halt: &Halt, place: impl FnOnce(String) -> Error) -> Error {
        if halt.why() == Why::Abandoned { abandoned() } else { place(halt.message(&self.program.sources)) }
    }

    fn check_assumptions(&mut self) -> Result<()> {
        for assumption in self.program.spec.assumptions.clone() {
            let code = self.compile(&Scope::default().of(&assumption));
            let fix = format!("change the constants in the cfg; {TRY_TLC}");
            let error = |cause| self.program.sources.error_in(assumption.span, cause).fix(fix);
            match self.at_start(|eval| eval.truth(&code, NO_FRAME)) {
                Ok(true) => {}
                Ok(false) => return Err(error("this assumption is false".to_owned())),
                Err(halt) => {
                    return Err(
                        self.load_error(&halt, |cause| error(format!("cannot evaluate this assumption: {cause}")))
                    );
                }
            }
        }
        Ok(())
    }

    /// Adds the duties of a property. Says whether it has other parts too.
    fn take_apart(&mut self, name: &str, formula: &Term) -> Evaluated<bool> {
        let all = |this: &mut Self, parts: Vec<Term>| {
            parts.iter().try_fold(false, |is_more, part| Ok(this.take_apart(name, part)? || is_more))
        };
        let (term, at_start, after_step, is_action) = match self.program.temporal(formula) {
            Temporal::Initially(predicate) => (predicate, true, false, false),
            Temporal::Always(predicate) => (predicate, true, true, false),
            Temporal::Steps { whole, .. } => (whole, false, true, true),
            Temporal::All(parts) => return all(self, parts),
            Temporal::Each(symbol, members, body) => {
                let members = self.compile(&members);
                let members = self.at_start(|eval| eval.owned(&members, NO_FRAME))?;
                let each = |member: &Value| body.scope.with([(symbol, Meaning::Value(member.clone()))]).of(&body.expr);
                return all(self, set(&members)?.iter().map(each).collect());
            }
            Temporal::Other => return Ok(true),
        };
        let code = self.compile(&term);
        self.duties.push(Duty { name: name.to_owned(), code, at_start, after_step, is_action });
        Ok(false)
    }

    /// The place of each call's operator in `prepared`.
    fn prepare(&mut self, calls: &[Call]) -> Answer<SmallVec<[usize; 8]>> {
        self.budget.begin_question();
        let mut places = SmallVec::with_capacity(calls.len());
        for (position, call) in calls.iter().enumerate() {
            let is_like_last = position > 0 && Arc::ptr_eq(&calls[position - 1].operator, &call.operator);
            let known = if is_like_last { places.last().copied() } else { self.prepared.get_index_of(&call.operator) };
            places.push(known.map_or_else(|| self.add(call, position), Ok)?);
        }
        Ok(places)
    }

    fn add(&mut self, call: &Call, position: usize) -> Answer<usize> {
        let params = Vec::from_iter(self.program.stand_ins.clone().take(call.args.len()));
        let arg =
            |symbol: &SymbolId| Arc::new(Node { form: Form::Apply(*symbol, Vec::new()), span: Default::default() });
        let Some(term) = self.program.term(&call.operator, params.iter().map(arg).collect()) else {
            return Err(Failure::Spec {
                position: Some(position),
                cause: format!("the spec has no `{}`", call.operator),
            });
        };
        let code = self.compiled.add(&self.program, &term, &params);
        Ok(self.prepared.insert_full(call.operator.clone(), code).0)
    }

    /// Does the work for each call in turn. `places` are those of `prepare`.
    fn each_call<T>(
        &self,
        state: &[Value],
        calls: &[Call],
        places: &[usize],
        work: impl Fn(&Eval, &Code, &Frame) -> Evaluated<T>,
    ) -> Answer<Vec<T>> {
        let (next, mut answers) = (Next::unknown(state.len()), Vec::with_capacity(calls.len()));
        for (position, (call, place)) in calls.iter().zip(places).enumerate() {
            let slots: SmallVec<[Slot; 4]> = call.args.iter().map(Slot::Value).collect();
            let answer = work(&self.eval(state, &next), &self.prepared[*place], &Frame { slots: &slots, outer: None });
            answers.push(answer.map_err(|halt| self.failure(Some(position), &halt))?);
        }
        Ok(answers)
    }
}

/// The states that a walk finds.
fn states(eval: &Eval, all: &[Code], frame: &Frame, most: usize) -> Evaluated<Vec<State>> {
    let states = RefCell::new(Vec::new());
    eval.walk_all(all, frame, &|| {
        if states.borrow().len() == most {
            return Err(Halt::new(Why::Exhausted, format_args!("there are more than {most} states")));
        }
        eval.found().map(|state| states.borrow_mut().push(state))
    })?;
    Ok(states.into_inner())
}

impl Backend for Embedded {
    type Means = ();

    const SHARES_VALUES: bool = true;

    fn load((): &(), sources: &Sources, limits: &Limits) -> Result<(Self, Outline)> {
        let has_class =
            |name: &str| sources.libraries.iter().any(|folder| folder.join(format!("{name}.class")).is_file());
        if let Some(module) = sources.modules.iter().find(|module| has_class(&module.name)) {
            return Err(module
                .error_at(0, "TLC evaluates this module with the Java class of its name")
                .fix("use `--engine tlc`"));
        }
        let (compiled, prepared, relation, searches, duties) = Default::default();
        // The resolver goes as deep as the spec's expressions.
        let program = stacker::maybe_grow(64 << 20, 128 << 20, || Program::load(sources))?;
        let mut model =
            Self { program, compiled, budget: Budget::new(limits.clone()), prepared, relation, searches, duties };
        model.check_assumptions()?;
        let listed = |model: &Self, keyword| {
            Vec::from_iter(model.program.listed(keyword).map(|(word, term)| (word.0.clone(), term)))
        };
        let mut properties = Vec::new();
        for (name, term) in listed(&model, "PROPERTY") {
            let known = model.duties.len();
            let is_more = model
                .take_apart(&name, &term)
                .map_err(|halt| model.load_error(&halt, |cause| sources.spec().error_at(0, cause).fix(TRY_TLC)))?;
            properties.push((name, model.duties.len() > known, is_more));
        }
        for (name, term) in listed(&model, "ACTION_CONSTRAINT") {
            let code = model.compile(&term);
            model.duties.push(Duty { name, code, at_start: false, after_step: true, is_action: true });
        }
        let outline = model.program.outline().completed(properties);
        Ok((model, outline))
    }

    fn fix() -> Option<String> {
        Some(format!("fix the definition; {TRY_TLC}"))
    }

    fn initial(&mut self) -> Answer<Vec<State>> {
        let conjuncts = Vec::from_iter(self.program.init.clone().iter().map(|term| self.compile(term)));
        self.at_start(|eval| states(eval, &conjuncts, NO_FRAME, MOST_INITIAL_STATES))
            .map_err(|halt| self.failure(None, &halt))
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Vec<State>>> {
        let places = self.prepare(calls)?;
        self.each_call(state, calls, &places, |eval, action, frame| {
            states(eval, std::slice::from_ref(action), frame, MOST_MEMBERS)
        })
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Answer<Vec<Vec<Value>>> {
        let places = self.prepare(calls)?;
        states
            .iter()
            .map(|state| self.each_call(state, calls, &places, |eval, code, frame| eval.owned(code, frame)))
            .collect()
    }

    fn broken(&mut self, before: Option<&State>, states: &[State]) -> Answer<Vec<Vec<String>>> {
        self.budget.begin_question();
        let broken_in = |state: &State| {
            let (mut broken, next, none) = (Vec::new(), Next::known(state), Next::unknown(state.len()));
            for duty in self.duties.iter().filter(|duty| if before.is_some() { duty.after_step } else { duty.at_start })
            {
                let eval = match before {
                    Some(before) if duty.is_action => self.eval(before, &next),
                    _ => self.eval(state, &none),
                };
                if !broken.contains(&duty.name) && !eval.truth(&duty.code, NO_FRAME)? {
                    broken.push(duty.name.clone());
                }
            }
            Ok(broken)
        };
        states.iter().map(broken_in).collect::<Evaluated<_>>().map_err(|halt| self.failure(None, &halt))
    }

    fn arguments(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Option<Vec<Vec<Value>>>>> {
        if self.relation.is_none() {
            self.relation = self.program.next.clone().map(|next| self.compile(&next));
        }
        self.budget.begin_question();
        let (next, mut answers) = (Next::unknown(state.len()), Vec::new());
        for (position, call) in calls.iter().enumerate() {
            let Some((relation, symbol)) = self.relation.as_ref().zip(self.program.spec.names.get(&*call.operator))
            else {
                answers.push(None);
                continue;
            };
            let (wanted, mut lists) = (self.program.original(*symbol), Vec::new());
            self.searches.entry(wanted).or_insert_with(|| Search::new(&self.compiled.operators, wanted));
            let search = &self.searches[&wanted];
            let collected = search.collect(&self.eval(state, &next), relation, NO_FRAME, &mut lists);
            collected.map_err(|halt| self.failure(Some(position), &halt))?;
            answers.push(search.is_reached(relation, NO_FRAME).then_some(lists));
        }
        Ok(answers)
    }

    fn reasons(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Option<Reason>>> {
        let places = self.prepare(calls)?;
        self.each_call(state, calls, &places, |eval, action, frame| {
            let blame = Blame::default();
            let is_enabled = Eval { blame: Some(&blame), ..*eval }.can_hold(action, frame)?;
            Ok(if is_enabled { None } else { blame.reason.into_inner() })
        })
    }
}
