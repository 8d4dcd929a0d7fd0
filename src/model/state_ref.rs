//! A model state as it is kept and passed around.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use base::error::Result;
use tla::{Call, Engine, PackedState, State, Value, fingerprint};

/// Up to this weight a state is quick to unpack, and its values would take several times the memory.
const HEAVIEST_PACKED: usize = 100;

/// A state that outlasts the cache.
#[derive(Clone, Debug)]
pub struct StateRef(Arc<Kept>);

#[derive(Debug)]
struct Kept {
    fingerprint: u64,
    key: OnceLock<u64>,
    form: Form,
    bytes: u32,
    is_cut_off: bool,
}

#[derive(Debug)]
enum Form {
    Packed(PackedState),
    /// They share what did not change with the state before, so that a step costs what it changes.
    Values(State),
}

impl StateRef {
    pub fn new(state: State) -> Self {
        Self::reached(state, false, false)
    }

    fn reached(state: State, is_shared: bool, is_cut_off: bool) -> Self {
        let fingerprint = fingerprint(&state) ^ u64::from(is_cut_off);
        let (bytes, form) = if is_shared && state.iter().map(Value::weight).sum::<usize>() > HEAVIEST_PACKED {
            (state.iter().map(Value::unshared_bytes).sum::<usize>() + size_of_val(&state[..]), Form::Values(state))
        } else {
            let packed = PackedState::new(&state);
            (packed.size(), Form::Packed(packed))
        };
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        Self(Arc::new(Kept { fingerprint, key: OnceLock::new(), form, bytes, is_cut_off }))
    }

    /// Tells it from other states within one run, at no cost.
    pub fn fingerprint(&self) -> u64 {
        self.0.fingerprint
    }

    /// Equal across runs. It takes a pass over the whole state.
    pub fn key(&self) -> u64 {
        *self.0.key.get_or_init(|| match &self.0.form {
            Form::Packed(packed) => packed.key(),
            Form::Values(state) => PackedState::new(state).key(),
        })
    }

    pub fn values(&self) -> Cow<'_, State> {
        match &self.0.form {
            Form::Packed(packed) => Cow::Owned(packed.unpack()),
            Form::Values(state) => Cow::Borrowed(state),
        }
    }

    /// The memory that it added when it was made.
    pub fn bytes(&self) -> usize {
        self.0.bytes as usize
    }

    /// The step to it broke an `ACTION_CONSTRAINT`. It then lies outside the bounds, and is not the same state as one
    /// with its values that was reached within them.
    pub fn is_cut_off(&self) -> bool {
        self.0.is_cut_off
    }

    /// For each call in turn.
    pub fn successors(&self, engine: &mut dyn Engine, calls: &[Call]) -> Result<Vec<Vec<Self>>> {
        let values = self.values();
        let found = engine.successors(&values, calls)?;
        let mut cut_off = Vec::new();
        if !engine.outline().action_constraints.is_empty() {
            let all = found.concat();
            let broken = engine.broken_properties(Some(&values), &all)?;
            let is_constraint = |name: &String| engine.outline().action_constraints.contains(name);
            cut_off.extend(all.iter().zip(broken).map(|(to, names)| *to != *values && names.iter().any(is_constraint)));
        }
        // What they share with values that were unpacked only for this question is their own.
        drop(values);
        let mut cut_off = cut_off.into_iter();
        let mut keep = |state| Self::reached(state, engine.shares_values(), cut_off.next().unwrap_or(false));
        Ok(found.into_iter().map(|states| in_order(states.into_iter().map(&mut keep).collect())).collect())
    }
}

/// In the order of their keys, so that nothing depends on an engine's own order.
pub(super) fn in_order(mut states: Vec<StateRef>) -> Vec<StateRef> {
    states.sort_by_key(StateRef::key);
    states.dedup_by_key(|state| state.fingerprint());
    states
}
