//! Where known bugs lie, so that the search can get past them to others.

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::model::{Model, StateId, StateRef, is_within, sift};
use crate::trace::mix;

/// One suspect in this many is let through, to test the pattern.
const LET_THROUGH: u64 = 16;
const LET_THROUGH_IF_SLOW: u64 = 256;

/// An action, and the atoms that every state in which it failed has had.
struct Hazard {
    action: usize,
    pattern: Vec<u64>,
    /// It makes the fuzzer wait.
    is_slow: bool,
    failures: u32,
    passes: u32,
}

#[derive(Default)]
pub struct Hazards {
    by_finding: IndexMap<String, Hazard>,
    matches: HashMap<(StateId, usize), Option<usize>>,
}

impl Hazards {
    pub fn forget_states(&mut self) {
        self.matches.clear();
    }

    /// The first state is a shrunk reproducer's, so all that tells it from the initial one may matter.
    /// Each later one can only widen the pattern. Says whether anything changed.
    pub fn learn(&mut self, model: &Model, finding: &str, (state, choice): (&StateRef, usize), is_slow: bool) -> bool {
        let (action, atoms) = (model.choices[choice].action, model.circumstances(state, choice));
        match self.by_finding.get_mut(finding) {
            Some(hazard) => {
                hazard.failures += 1;
                if hazard.action != action || is_within(&hazard.pattern, &atoms) {
                    return false;
                }
                hazard.pattern = sift(&hazard.pattern, &atoms, true);
            }
            None => {
                self.by_finding
                    .insert(finding.to_owned(), Hazard { action, pattern: atoms, is_slow, failures: 1, passes: 0 });
            }
        }
        self.forget_states();
        true
    }

    fn matching(&mut self, model: &Model, (id, state): (StateId, &StateRef), choice: usize) -> Option<&mut Hazard> {
        let action = model.choices[choice].action;
        self.by_finding.values().find(|hazard| hazard.action == action)?;
        let index = *self.matches.entry((id, choice)).or_insert_with(|| {
            let atoms = model.circumstances(state, choice);
            self.by_finding.values().position(|hazard| hazard.action == action && is_within(&hazard.pattern, &atoms))
        });
        Some(&mut self.by_finding[index?])
    }

    pub fn note_pass(&mut self, model: &Model, state: (StateId, &StateRef), choice: usize) {
        if let Some(hazard) = self.matching(model, state, choice) {
            hazard.passes += 1;
        }
    }

    /// Whether a step looks like a known bug's. A pattern may be too wide, so it is dropped once most such steps have passed.
    pub fn suspects(&mut self, model: &Model, state: (StateId, &StateRef), choice: usize) -> bool {
        self.matching(model, state, choice).is_some_and(|hazard| hazard.is_slow || hazard.passes / 4 <= hazard.failures)
    }

    /// For a step to avoid, whether its bug is a slow one.
    pub fn danger(&mut self, model: &Model, state: (StateId, &StateRef), choice: usize) -> Option<bool> {
        let is_slow = self.matching(model, state, choice)?.is_slow;
        let is_let_through =
            mix(state.1.key(), choice as u64).is_multiple_of(if is_slow { LET_THROUGH_IF_SLOW } else { LET_THROUGH });
        (self.suspects(model, state, choice) && !is_let_through).then_some(is_slow)
    }
}
