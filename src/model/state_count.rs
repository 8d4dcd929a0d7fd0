//! Counts a small model's states in the background, so that coverage can be given as a share.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use base::error::Result;
use base::stop::Stop;
use crossbeam_channel::Receiver;
use foldhash::{HashMap, HashSet};
use tla::{Call, Engine};

use super::engine_handle::Origin;
use super::state_facts::facts_of;
use super::state_ref::{StateRef, in_order};

/// A larger model is not counted.
pub const MOST_STATES: usize = 200_000;

/// Every state that the config's actions and the internal ones can reach within the constraints.
pub struct StateCount {
    /// One state for each coverage key, nearest first.
    pub states: Vec<(u64, StateRef)>,
    /// The pairs of state and call in which the call is enabled.
    pub transitions: u64,
    /// For each call, whether any state enables it.
    pub ever_enabled: Vec<bool>,
    pub ever_disabled: Vec<bool>,
    /// By a state's fingerprint: the state and the call that first led to it. An initial state has none.
    came_by: HashMap<u64, Option<(u64, usize)>>,
}

impl StateCount {
    /// The fewest calls that reach a state. The internal ones are numbered after the choices.
    pub fn route_to(&self, state: &StateRef) -> Vec<usize> {
        let before = |key: u64| self.came_by.get(&key).copied().flatten();
        let mut calls = Vec::from_iter(
            std::iter::successors(before(state.fingerprint()), |(key, _)| before(*key)).map(|(_, call)| call),
        );
        calls.reverse();
        calls
    }
}

pub struct Counting {
    result: Receiver<StateCount>,
    stop: Stop,
}

impl Counting {
    /// Uses an engine of its own at the lowest priority, so that it never holds up a request.
    pub fn start(origin: Origin, choices: Vec<Call>, internal: Arc<[Call]>) -> Self {
        let (done, result) = crossbeam_channel::bounded(1);
        let stop = Stop::default();
        let stopped = stop.clone();
        let count = move || {
            // Linux gives each thread its own priority. Elsewhere this would slow the whole process.
            if cfg!(target_os = "linux") {
                let _ = rustix::process::nice(19);
            }
            match origin.open().and_then(|mut engine| walk(engine.as_mut(), &choices, &internal, &stopped)) {
                Ok(count) => drop(count.map(|count| done.send(count))),
                Err(error) => tracing::debug!("the model's states cannot be counted: {error}"),
            }
        };
        // Without the thread there is no count, and the run says so.
        let _ = std::thread::Builder::new().name("count".into()).spawn(count);
        Self { result, stop }
    }

    pub fn finished(&self, patience: Duration) -> Option<StateCount> {
        self.result.recv_timeout(patience).ok()
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        self.stop.request();
    }
}

fn walk(engine: &mut dyn Engine, choices: &[Call], internal: &[Call], stop: &Stop) -> Result<Option<StateCount>> {
    let calls = [choices, internal].concat();
    let mut count = StateCount {
        states: Vec::new(),
        transitions: 0,
        ever_enabled: vec![false; choices.len()],
        ever_disabled: vec![false; choices.len()],
        came_by: HashMap::default(),
    };
    let (mut covers, mut queue) = (HashSet::default(), VecDeque::new());
    let mut found = in_order(engine.initial()?.into_iter().map(StateRef::new).collect());
    let needs_facts = engine.outline().has_bounds() || engine.outline().view.is_some();
    count.came_by.extend(found.iter().map(|state| (state.fingerprint(), None)));
    loop {
        let keys: Vec<_> = match needs_facts {
            true => facts_of(engine, &Vec::from_iter(&found), true)?
                .iter()
                .map(|facts| facts.in_bounds.then_some(facts.cover))
                .collect(),
            false => found.iter().map(|state| Some(state.key())).collect(),
        };
        queue.extend(keys.into_iter().zip(found).filter_map(|(cover, state)| Some((cover?, state))));
        if count.came_by.len() > MOST_STATES || stop.is_requested() {
            return Ok(None);
        }
        let Some((cover, state)) = queue.pop_front() else { return Ok(Some(count)) };
        let successors = state.successors(engine, &calls)?;
        let is_new = covers.insert(cover);
        for (index, next) in successors.iter().enumerate().take(choices.len()) {
            count.ever_enabled[index] |= !next.is_empty();
            count.ever_disabled[index] |= next.is_empty();
            count.transitions += u64::from(is_new && !next.is_empty());
        }
        found = Vec::new();
        for (call, next) in
            successors.into_iter().enumerate().flat_map(|(call, all)| all.into_iter().map(move |it| (call, it)))
        {
            if let Entry::Vacant(entry) = count.came_by.entry(next.fingerprint()) {
                entry.insert(Some((state.fingerprint(), call)));
                found.push(next);
            }
        }
        if is_new {
            count.states.push((cover, state));
        }
    }
}
