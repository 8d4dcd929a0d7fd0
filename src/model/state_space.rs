//! The part of the state space that has been asked about, remembered under a memory cap.

use std::collections::BTreeSet;
use std::slice::from_ref;
use std::sync::Arc;

use base::error::{Error, Result};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use itertools::{Either, Itertools};
use tla::{Call, Engine, Outline, Reason, Value, state_text};

use super::choice_sample::Sampler;
use super::engine_handle::{EngineHandle, Promise};
use super::mapping::Mapping;
use super::record_values::RecordValues;
use super::state_facts::{Facts, facts_of};
use super::state_ref::StateRef;
use super::state_survey::{Survey, successors_of, survey};
use crate::trace::{Args, Json, Step};

/// A state's place in the cache. It holds until `Space::trim` begins a new generation.
pub type StateId = u32;
pub type CallId = u32;
/// A place among the outline's properties.
pub type PropertyId = u32;

/// A successor under one of the choices. Numbers past the last choice are the internal actions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    pub choice: u32,
    pub to: StateId,
}

struct Node {
    state: StateRef,
    facts: Option<Facts>,
    /// Sorted by choice.
    edges: Option<Arc<[Edge]>>,
    /// The choice that first led here.
    came_by: Option<u32>,
}

pub struct Space {
    engine: EngineHandle,
    pub outline: Arc<Outline>,
    /// The outline's, and those of the records that came as arguments.
    pub record_fields: BTreeSet<String>,
    pub mapping: Option<Mapping>,
    choices: Arc<[Choice]>,
    choice_calls: Arc<[Call]>,
    sampler: Arc<Sampler>,
    every_choice: Arc<[u32]>,
    /// For the states whose edges are those of a sample: its choices.
    sampled: HashMap<StateId, Arc<[u32]>>,
    initial: Arc<[StateRef]>,
    nodes: IndexMap<u64, Node, RandomState>,
    calls: IndexSet<Call, RandomState>,
    /// For the first calls, the choice that makes each.
    choice_of_call: Vec<u32>,
    call_of_choice: Vec<CallId>,
    pub(super) resolved: Resolved,
    pub(super) record_values: RecordValues,
    steps: HashMap<(StateId, CallId), Box<[StateId]>>,
    /// The property that a step breaks. A step from nowhere leads to an initial state.
    broken: HashMap<(Option<StateId>, StateId), Option<PropertyId>>,
    values: HashMap<(StateId, CallId), u32>,
    distinct_values: IndexSet<Value, RandomState>,
    surveying: Option<(u64, Promise<Survey>)>,
    bytes: usize,
    byte_limit: usize,
    pub generation: u32,
    /// Whether coverage keys leave the run. If not, fingerprints serve, which cost nothing.
    pub needs_keys: bool,
}

impl Space {
    pub fn new(engine: EngineHandle, choices: Arc<[Choice]>, internal: &[Call], byte_limit: usize) -> Result<Self> {
        let initial = engine.ask(|engine| engine.initial())?;
        let numbered =
            choices.iter().map(|choice| (choice.action, &choice.call)).chain((choices.len()..).zip(internal));
        let mut space = Self {
            sampler: Arc::new(Sampler::new(numbered)),
            every_choice: (0..(choices.len() + internal.len()) as u32).collect(),
            sampled: HashMap::default(),
            outline: engine.outline.clone(),
            record_fields: engine.outline.record_fields.clone(),
            engine,
            choice_calls: choices.iter().map(|choice| &choice.call).chain(internal).cloned().collect(),
            mapping: None,
            broken: HashMap::default(),
            choices,
            initial: initial.into_iter().map(StateRef::new).collect(),
            nodes: IndexMap::default(),
            calls: IndexSet::default(),
            choice_of_call: Vec::new(),
            call_of_choice: Vec::new(),
            resolved: Resolved::default(),
            record_values: RecordValues::default(),
            steps: HashMap::default(),
            values: HashMap::default(),
            distinct_values: IndexSet::default(),
            surveying: None,
            bytes: 0,
            byte_limit,
            generation: 0,
            needs_keys: true,
        };
        space.name_choices();
        Ok(space)
    }

    fn name_choices(&mut self) {
        self.call_of_choice =
            self.choice_calls.iter().map(|call| self.calls.insert_full(call.clone()).0 as CallId).collect();
        let firsts = self.call_of_choice.iter().zip(0..).unique_by(|(call, _)| **call);
        self.choice_of_call = firsts.map(|(_, choice)| choice).collect();
    }

    /// Forgets everything if the cap is passed. Call it only where no id is held.
    pub fn trim(&mut self) {
        if self.bytes > self.byte_limit {
            self.nodes.clear();
            self.sampled.clear();
            self.calls.clear();
            self.resolved = Resolved::default();
            self.steps.clear();
            self.broken.clear();
            self.values.clear();
            self.distinct_values.clear();
            self.bytes = 0;
            self.generation += 1;
            self.name_choices();
        }
    }

    /// Counts memory that someone else keeps for as long as this generation lasts.
    pub fn charge(&mut self, bytes: usize) {
        self.bytes += bytes;
    }

    pub fn engine(&self) -> &EngineHandle {
        &self.engine
    }

    pub fn initial(&self) -> Arc<[StateRef]> {
        self.initial.clone()
    }

    /// Whether every trace starts there.
    pub fn is_initial(&self, id: StateId) -> bool {
        matches!(&*self.initial, [only] if only.fingerprint() == self.state(id).fingerprint())
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn id(&mut self, state: &StateRef) -> StateId {
        let entry = self.nodes.entry(state.fingerprint());
        let id = entry.index() as StateId;
        entry.or_insert_with(|| {
            self.bytes += state.bytes() + 400;
            Node { state: state.clone(), facts: None, edges: None, came_by: None }
        });
        id
    }

    pub fn state(&self, id: StateId) -> &StateRef {
        &self.nodes[id as usize].state
    }

    pub fn text(&self, state: &StateRef) -> String {
        state_text(&self.outline.variables, &state.values())
    }

    pub fn call_id(&mut self, call: &Call) -> CallId {
        self.calls.get_index_of(call).unwrap_or_else(|| {
            self.bytes += 900 + call.args.iter().map(Value::unshared_bytes).sum::<usize>();
            self.calls.insert_full(call.clone()).0
        }) as CallId
    }

    pub fn call(&self, id: CallId) -> &Call {
        &self.calls[id as usize]
    }

    /// Adds the successors of a state under one call to `found`.
    pub fn successors(&mut self, id: StateId, call: CallId, found: &mut Vec<StateId>) -> Result<()> {
        self.learn_steps(id, &[call])?;
        found.extend(self.known_successors(id, call));
        Ok(())
    }

    /// After `learn_steps`.
    fn known_successors(&self, id: StateId, call: CallId) -> impl Iterator<Item = StateId> {
        match self.surveyed(id, call) {
            Some(edges) => Either::Left(edges.iter().map(|edge| edge.to)),
            None => Either::Right(self.steps[&(id, call)].iter().copied()),
        }
    }

    /// The edges of these choices, at the cost of no others.
    pub fn edges_under(&mut self, id: StateId, choices: &[usize]) -> Result<Vec<Edge>> {
        let calls = Vec::from_iter(choices.iter().map(|choice| self.call_of_choice[*choice]));
        self.learn_steps(id, &calls)?;
        let edges = choices.iter().zip(calls).flat_map(|(&choice, call)| {
            self.known_successors(id, call).map(move |to| Edge { choice: choice as u32, to })
        });
        Ok(edges.collect())
    }

    fn surveyed(&self, id: StateId, call: CallId) -> Option<&[Edge]> {
        let (choice, edges) = (self.choice_of_call.get(call as usize)?, self.known_edges(id)?);
        let was_asked = self.sampled.get(&id).is_none_or(|asked| asked.binary_search(choice).is_ok());
        was_asked.then(|| edges_of(edges, *choice as usize))
    }

    /// Asks about the calls whose successors are not known, in one trip.
    fn learn_steps(&mut self, id: StateId, calls: &[CallId]) -> Result<()> {
        self.collect_survey(id)?;
        let is_new = |call: &CallId| self.surveyed(id, *call).is_none() && !self.steps.contains_key(&(id, *call));
        let new = Vec::from_iter(calls.iter().copied().filter(is_new));
        if !new.is_empty() {
            let asked = Vec::from_iter(new.iter().map(|call| self.call(*call).clone()));
            let answers = self.engine.ask(|engine| self.state(id).successors(engine, &asked))?;
            for (call, states) in new.into_iter().zip(answers) {
                let ids: Box<[_]> = states.iter().map(|state| self.id(state)).collect();
                self.bytes += 64 + 4 * ids.len();
                self.steps.insert((id, call), ids);
            }
        }
        Ok(())
    }

    /// For each state, the first property that the step to it breaks.
    pub fn broken_properties(&mut self, from: Option<StateId>, states: &[StateId]) -> Result<Vec<Option<PropertyId>>> {
        let is_new = |to: &StateId| {
            !self.outline.properties.is_empty() && from != Some(*to) && !self.broken.contains_key(&(from, *to))
        };
        let new = Vec::from_iter(states.iter().copied().filter(is_new));
        if !new.is_empty() {
            let before = from.map(|id| self.state(id).values());
            let asked = Vec::from_iter(new.iter().map(|id| self.state(*id).values().into_owned()));
            let names = self.engine.ask(|engine| engine.broken_properties(before.as_deref(), &asked))?;
            let first = |names: Vec<String>| {
                (0..).zip(&self.outline.properties).find(|(_, name)| names.contains(name)).map(|(id, _)| id)
            };
            self.bytes += 32 * new.len();
            self.broken.extend(new.into_iter().map(|to| (from, to)).zip(names.into_iter().map(first)));
        }
        Ok(states.iter().map(|to| self.broken.get(&(from, *to)).copied().flatten()).collect())
    }

    /// Of the reasons in these states, the one that is furthest along in the action.
    pub fn why_disabled(&self, states: Vec<StateRef>, call: Call) -> Result<Option<Reason>> {
        let reasons = self.engine.ask(move |engine| {
            states.iter().map(|state| engine.why_disabled(&state.values(), &call)).collect::<Result<Vec<_>>>()
        });
        Ok(reasons?.into_iter().flatten().rev().max_by_key(|reason| reason.held))
    }

    /// The value's number, which equal values share, and the value.
    pub fn value(&mut self, id: StateId, call: CallId) -> Result<(u32, &Value)> {
        self.collect_survey(id)?;
        let number = match self.values.get(&(id, call)) {
            Some(number) => *number,
            None => {
                let (state, asked) = (self.state(id), from_ref(self.call(call)));
                let mut values = self.engine.ask(|engine| engine.evaluate(from_ref(&state.values()), asked))?;
                self.keep_value(id, call, values.swap_remove(0).swap_remove(0))
            }
        };
        Ok((number, &self.distinct_values[number as usize]))
    }

    fn keep_value(&mut self, id: StateId, call: CallId, value: Value) -> u32 {
        let size = value.unshared_bytes();
        let (number, is_new) = self.distinct_values.insert_full(value);
        self.bytes += 28 + if is_new { 64 + size } else { 0 };
        self.values.insert((id, call), number as u32);
        number as u32
    }

    pub fn facts(&mut self, id: StateId) -> Result<&Facts> {
        if self.nodes[id as usize].facts.is_none() {
            self.learn_facts(&[id])?;
        }
        self.nodes[id as usize]
            .facts
            .as_ref()
            .ok_or_else(|| Error::unusable("the engine left a state out of its answer"))
    }

    /// Finds the facts of many states in one trip.
    pub fn learn_facts(&mut self, ids: &[StateId]) -> Result<()> {
        ids.iter().try_for_each(|id| self.collect_survey(*id))?;
        let ids: Vec<_> = ids.iter().copied().filter(|id| self.nodes[*id as usize].facts.is_none()).collect();
        if !ids.is_empty() {
            let states = Vec::from_iter(ids.iter().map(|id| self.state(*id)));
            let facts = self.engine.ask(|engine| facts_of(engine, &states, self.needs_keys))?;
            ids.iter().zip(facts).for_each(|(id, facts)| self.nodes[*id as usize].facts = Some(facts));
        }
        Ok(())
    }

    /// A state's coverage key, or `None` outside the constraints. Most cfgs need no engine for it.
    pub fn cover_within_bounds(&mut self, id: StateId) -> Result<Option<u64>> {
        if !self.outline.has_bounds() && self.outline.view.is_none() && self.needs_keys {
            return Ok(Some(self.state(id).key()));
        }
        self.facts(id).map(|facts| facts.in_bounds.then_some(facts.cover))
    }

    pub fn known_edges(&self, id: StateId) -> Option<&[Edge]> {
        self.nodes[id as usize].edges.as_deref()
    }

    /// The choices whose edges are known in a state that has any, in order.
    pub fn asked(&self, id: StateId) -> Arc<[u32]> {
        self.sampled.get(&id).unwrap_or(&self.every_choice).clone()
    }

    pub fn is_sampled(&self, id: StateId) -> bool {
        self.sampled.contains_key(&id)
    }

    /// How many choices a state is first asked about.
    pub fn sample_size(&self) -> usize {
        self.sampler.size()
    }

    /// The successors of a state under every choice.
    pub fn all_edges(&mut self, id: StateId) -> Result<Arc<[Edge]>> {
        self.collect_survey(id)?;
        if self.sampled.remove(&id).is_some() {
            self.nodes[id as usize].edges = None;
        }
        self.surveyed_edges(id, None)
    }

    /// The successors of a state under the choices that are `asked`: in a wide model, a sample.
    pub fn edges(&mut self, id: StateId) -> Result<Arc<[Edge]>> {
        self.collect_survey(id)?;
        self.surveyed_edges(id, self.partial_sampler())
    }

    fn surveyed_edges(&mut self, id: StateId, sampler: Option<Arc<Sampler>>) -> Result<Arc<[Edge]>> {
        if self.known_edges(id).is_none() {
            let survey = self.engine.ask(self.surveyor(id, sampler))?;
            self.keep_survey(id, survey)?;
        }
        Ok(self.nodes[id as usize].edges.clone().unwrap_or_default())
    }

    fn partial_sampler(&self) -> Option<Arc<Sampler>> {
        (!self.sampler.is_whole()).then(|| self.sampler.clone())
    }

    /// Sets the engine to work on a state while a request is on its way there.
    pub fn prefetch(&mut self, id: StateId) {
        let state = self.state(id).fingerprint();
        if self.known_edges(id).is_none() && self.surveying.as_ref().is_none_or(|(other, _)| *other != state) {
            self.surveying = Some((state, self.engine.ask_ahead(self.surveyor(id, self.partial_sampler()))));
        }
    }

    fn surveyor(
        &self,
        id: StateId,
        sampler: Option<Arc<Sampler>>,
    ) -> impl Fn(&mut dyn Engine) -> Result<Survey> + use<> {
        let Node { state, came_by, .. } = &self.nodes[id as usize];
        let (state, came_by, needs_keys) = (state.clone(), *came_by, self.needs_keys);
        let (choices, calls) = (self.choices.clone(), self.choice_calls.clone());
        move |engine| {
            let successors = successors_of(engine, (&state, came_by), &calls, sampler.as_deref())?;
            survey(engine, &state, &choices, successors, needs_keys)
        }
    }

    fn collect_survey(&mut self, id: StateId) -> Result<()> {
        let nodes = &self.nodes;
        match self.surveying.take_if(|(state, _)| *state == nodes[id as usize].state.fingerprint()) {
            Some((_, promise)) => self.keep_survey(id, promise.wait()?),
            None => Ok(()),
        }
    }

    fn keep_survey(&mut self, id: StateId, survey: Survey) -> Result<()> {
        let mut edges = Vec::new();
        for (choice, state) in
            survey.successors.iter().flat_map(|(choice, states)| states.iter().map(|it| (*choice, it)))
        {
            let to = self.id(state);
            self.nodes[to as usize].came_by.get_or_insert(choice);
            edges.push(Edge { choice, to });
        }
        if survey.successors.len() < self.choice_calls.len() {
            self.bytes += 48 + 4 * survey.successors.len();
            self.sampled.insert(id, survey.successors.iter().map(|(choice, _)| *choice).collect());
        }
        for (call, value) in survey.values {
            let call = self.call_id(&call);
            self.keep_value(id, call, value);
        }
        self.bytes += 16 + size_of_val(edges.as_slice());
        let successors: Vec<_> = edges.iter().map(|edge| edge.to).collect();
        let node = &mut self.nodes[id as usize];
        (node.edges, node.facts) = (Some(edges.into()), Some(survey.facts));
        if self.outline.has_bounds() || self.outline.view.is_some() {
            self.learn_facts(&successors)?;
        }
        Ok(())
    }
}

/// Those of one choice, from edges in order.
pub fn edges_of(edges: &[Edge], choice: usize) -> &[Edge] {
    let start = edges.partition_point(|edge| (edge.choice as usize) < choice);
    &edges[start..edges.partition_point(|edge| edge.choice as usize <= choice)]
}

/// An action with one combination of arguments.
#[derive(Clone, Debug)]
pub struct Choice {
    pub step: Step,
    /// The action's place in the config.
    pub action: usize,
    pub call: Call,
    /// What a success shows of the state after it.
    pub shows: Vec<Call>,
}

#[derive(Default)]
pub struct Resolved {
    pub(super) actions: HashMap<(Arc<str>, Args), CallId>,
    pub(super) observations: HashMap<(Arc<str>, Arc<[Json]>), CallId>,
}
