//! What each kind of input has done to nodes in each mode, so that few steps go on those that do nothing.

use foldhash::HashMap;

use super::coarse_view::Sketch;
use crate::drivers::nodes::{Move, Network};
use crate::trace::{hash_of, mix};

const MOST_SITUATIONS: usize = 200_000;
/// An input that should do nothing may be what shows a bug.
const LEAST_CHANCE: f64 = 0.015;

#[derive(Default)]
pub struct Experience {
    /// By kind of input and mode of the node: how often it was tried, and how often that had an effect.
    effects: HashMap<u64, (u32, u32)>,
    /// How often a late message has met a node in each relation to its state.
    meetings: HashMap<u64, u32>,
}

/// The kind of a timer or a request, with the mode of the node that would get it. `None` for any other input.
pub fn situation(network: &Network, chosen: Move) -> Option<u64> {
    let (node, kind) = match chosen {
        Move::Timer { node, timer } => (node, 2 * timer),
        Move::Request { node, body } => (node, 2 * body + 1),
        _ => return None,
    };
    let mode = Sketch::of(&[network.shown(node)], &network.names, Some(node)).mode();
    Some(mix(mode, hash_of((network.timers(node), kind))))
}

impl Experience {
    /// The chance that an input in this situation has an effect.
    pub fn promise(&self, situation: u64) -> f64 {
        let (tried, had_effect) = self.effects.get(&situation).copied().unwrap_or_default();
        ((f64::from(had_effect) + 2.0) / (f64::from(tried) + 2.0)).max(LEAST_CHANCE)
    }

    pub fn note(&mut self, situation: u64, effect: bool) {
        if self.effects.len() == MOST_SITUATIONS {
            self.effects.clear();
        }
        let (tried, had_effect) = self.effects.entry(situation).or_default();
        (*tried, *had_effect) = (tried.saturating_add(1), had_effect.saturating_add(effect.into()));
    }

    /// The message whose like has least often met its receiver in such a state, in one of the coarse views.
    /// It counts as met from now on.
    pub fn rarest(&mut self, network: &Network, messages: impl Iterator<Item = usize>, view: usize) -> Option<usize> {
        if self.meetings.len() >= MOST_SITUATIONS {
            self.meetings.clear();
        }
        let meeting = |place: usize| {
            let message = &network.messages[place];
            let sketch = Sketch::of(&[network.shown(message.to), message.body()], &network.names, Some(message.to));
            (place, mix(sketch.mode(), sketch.view(view)))
        };
        let (place, meeting) = messages.map(meeting).min_by_key(|(_, it)| self.meetings.get(it).copied())?;
        let count = self.meetings.entry(meeting).or_default();
        *count = count.saturating_add(1);
        Some(place)
    }
}
