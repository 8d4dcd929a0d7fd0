//! What each kind of input has done to nodes in each mode, so that few steps go on those that do nothing.

use foldhash::HashMap;

use super::coarse_view::{Grain, coarse};
use super::knob;
use crate::drivers::nodes::{Move, Network};
use crate::trace::{Json, hash_of, mix};

const MOST_SITUATIONS: usize = 200_000;

#[derive(Default)]
pub struct Experience {
    /// By kind of input and mode of the node: how often it was tried, and how often that had an effect.
    effects: HashMap<u64, (u32, u32)>,
    /// How often a late message has met a node in each relation to its state.
    meetings: HashMap<u64, u32>,
}

/// An input's kind, with the mode of the node that would get it.
pub fn situation(network: &Network, chosen: Move) -> u64 {
    let node = network.receiver(chosen);
    let (name, shown) = (Some(&*network.names[node]), network.shown(node));
    let mode = |values: &[&Json]| mix(coarse(values, &network.names, name, Grain::Mode), hash_of(network.timers(node)));
    match chosen {
        Move::Start(_) | Move::Crash(_) => mode(&[shown]),
        Move::Timer { timer, .. } => mix(mode(&[shown]), 1 + timer as u64),
        Move::Request { body, .. } => mode(&[shown, &network.requests[body], &Json::Null]),
        Move::Deliver(message) => mode(&[shown, network.messages[message].body()]),
    }
}

impl Experience {
    /// The chance that an input in this situation changes the node or makes it send.
    pub fn promise(&self, situation: u64) -> f64 {
        let (tried, had_effect) = self.effects.get(&situation).copied().unwrap_or_default();
        ((f64::from(had_effect) + 2.0) / (f64::from(tried) + 2.0)).max(knob("FLOOR", 0.03))
    }

    pub fn note(&mut self, situation: u64, effect: bool) {
        if self.effects.len() == MOST_SITUATIONS {
            self.effects.clear();
        }
        let (tried, had_effect) = self.effects.entry(situation).or_default();
        (*tried, *had_effect) = (tried.saturating_add(1), had_effect.saturating_add(effect.into()));
    }

    /// The message whose like has least often met its receiver in such a state. It counts as met from now on.
    pub fn rarest(&mut self, network: &Network, messages: impl Iterator<Item = usize>) -> Option<usize> {
        if self.meetings.len() >= MOST_SITUATIONS {
            self.meetings.clear();
        }
        let meeting = |place: usize| {
            let message = &network.messages[place];
            let (own, values) = (Some(&*network.names[message.to]), [network.shown(message.to), message.body()]);
            let grain = match knob("MG", 0.0) as u32 {
                0 => Grain::Mode,
                1 => Grain::Outer,
                _ => Grain::Ranks,
            };
            (place, coarse(&values, &network.names, own, grain))
        };
        let (place, meeting) = messages.map(meeting).min_by_key(|(_, it)| self.meetings.get(it).copied())?;
        let count = self.meetings.entry(meeting).or_default();
        *count = count.saturating_add(1);
        Some(place)
    }
}
