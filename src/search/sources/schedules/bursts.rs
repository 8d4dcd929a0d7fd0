//! A schedule as a series of bursts: one timer, request, crash or late message, and then its effects among some nodes.

use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::coarse_view::VIEWS;
use super::experience::{Experience, situation};
use crate::config::Links;
use crate::drivers::nodes::{Message, Move, Network};
use crate::run::{Scene, StepSource};
use crate::trace::{Json, Rng, Step, Trace};

/// Nodes that answer each other for ever must not use up the trace.
const LONGEST_BURST: usize = 40;
/// How many inputs are drawn for one that is sent, at the most.
const MOST_DRAWS: usize = 24;
const LATE_MESSAGES_DRAWN: usize = 4;

#[derive(Clone, Copy)]
enum Stimulus {
    Timer,
    Request,
    Crash,
    LateMessage,
}

/// Drawn anew for each trace, since a bug may need much of one thing and none of another.
struct Weather {
    stimuli: [(Stimulus, f64); 4],
    /// The chance that all nodes take part in a burst.
    is_whole: f64,
    /// The chance, for each message, that its burst ends before it.
    cut: f64,
    loss: f64,
    /// The chance that a message overtakes others of its burst.
    disorder: f64,
    /// The chance that a late message is one that has arrived before.
    repeat: f64,
}

impl Weather {
    fn draw(rng: &mut Rng) -> Self {
        let mut one_of = |values: &[f64]| values[rng.random_range(0..values.len())];
        Self {
            stimuli: [
                (Stimulus::Timer, one_of(&[0.5, 1.0, 2.0])),
                (Stimulus::Request, one_of(&[0.6, 1.2, 2.4])),
                (Stimulus::Crash, one_of(&[0.0, 0.12, 0.5])),
                (Stimulus::LateMessage, one_of(&[0.12, 0.6, 1.2])),
            ],
            is_whole: one_of(&[0.03, 0.15, 0.3]),
            cut: one_of(&[0.01, 0.06, 0.12]),
            loss: one_of(&[0.0, 0.04, 0.08]),
            disorder: one_of(&[0.0, 0.2, 0.8]),
            repeat: one_of(&[0.1, 0.5]),
        }
    }
}

#[derive(Default)]
struct Burst {
    /// A bit for each node that takes part.
    members: u64,
    /// How many of the network's messages it has looked at.
    seen: usize,
    /// Its messages that are still to arrive.
    waiting: Vec<usize>,
    left: usize,
}

impl Burst {
    fn among(members: u64, network: &Network) -> Self {
        Self { members, seen: network.messages.len(), waiting: Vec::new(), left: LONGEST_BURST }
    }
}

pub struct Bursts<'a> {
    route: std::vec::IntoIter<Step>,
    length: usize,
    weather: Weather,
    burst: Burst,
    experience: Option<&'a Mutex<Experience>>,
    /// The stimulus that is on its way: its situation, its node, what that showed, and how many messages there were.
    watched: Option<(u64, usize, Json, usize)>,
}

impl<'a> Bursts<'a> {
    pub fn new(route: Trace, length: usize, experience: Option<&'a Mutex<Experience>>, rng: &mut Rng) -> Self {
        let (weather, burst) = (Weather::draw(rng), Burst::default());
        Self { route: route.into_iter(), length, weather, burst, experience, watched: None }
    }

    fn go_on(&mut self, network: &Network, rng: &mut Rng) -> Option<Move> {
        let (burst, weather) = (&mut self.burst, &self.weather);
        if burst.left == 0 || rng.random_bool(weather.cut) {
            return None;
        }
        let is_ordered = network.links == Links::Ordered;
        let arrives = |place: &usize| {
            burst.members >> network.messages[*place].to & 1 == 1 && (is_ordered || !rng.random_bool(weather.loss))
        };
        let sent = Vec::from_iter((burst.seen..network.messages.len()).filter(arrives));
        burst.waiting.extend(sent);
        burst.waiting.retain(|place| network.messages[*place].deliveries == 0);
        (burst.seen, burst.left) = (network.messages.len(), burst.left - 1);
        let next = *if rng.random_bool(weather.disorder) { burst.waiting.choose(rng) } else { burst.waiting.first() }?;
        let link = |place: usize| (network.messages[place].from, network.messages[place].to);
        // On an ordered link, all that was held goes first.
        let next = if is_ordered { network.in_flight().find(|head| link(*head) == link(next))? } else { next };
        Some(Move::Deliver(next))
    }

    fn begin(&mut self, network: &Network, rng: &mut Rng) -> Option<Move> {
        let mut chosen = None;
        for _ in 0..MOST_DRAWS {
            let Some(drawn) = self.draw(network, rng) else { continue };
            chosen = Some(drawn);
            let Some((experience, situation)) = self.experience.zip(situation(network, drawn)) else { break };
            let node = network.receiver(drawn);
            if rng.random_bool(lock(experience).promise(situation)) {
                self.watched = Some((situation, node, network.shown(node).clone(), network.messages.len()));
                break;
            }
        }
        let chosen = chosen.or_else(|| network.enabled().choose(rng).copied())?;
        self.burst = Burst::among(self.members(network, chosen, rng), network);
        Some(chosen)
    }

    fn draw(&self, network: &Network, rng: &mut Rng) -> Option<Move> {
        let node = rng.random_range(0..network.names.len());
        match self.weather.stimuli.choose_weighted(rng, |(_, weight)| *weight).ok()?.0 {
            Stimulus::Timer => Some(Move::Timer { node, timer: (0..network.timers(node).len()).choose(rng)? }),
            Stimulus::Request => Some(Move::Request { node, body: (0..network.requests.len()).choose(rng)? }),
            Stimulus::Crash => network.may_crash.then_some(Move::Crash(node)),
            Stimulus::LateMessage => self.late_message(network, rng).map(Move::Deliver),
        }
    }

    fn late_message(&self, network: &Network, rng: &mut Rng) -> Option<usize> {
        let late = match network.links == Links::Any && rng.random_bool(self.weather.repeat) {
            true => Vec::from_iter(0..network.messages.len()),
            false => Vec::from_iter(network.in_flight()),
        };
        let view = rng.random_range(0..VIEWS);
        let mut drawn = late.sample(rng, LATE_MESSAGES_DRAWN).copied();
        match self.experience {
            Some(experience) => lock(experience).rarest(network, drawn, view),
            None => drawn.next(),
        }
    }

    /// All nodes, or a bare majority with the one that is stirred, or now and then fewer.
    fn members(&self, network: &Network, chosen: Move, rng: &mut Rng) -> u64 {
        let count = network.names.len();
        let wanted = match rng.random_bool(self.weather.is_whole) {
            true => count,
            false if rng.random_bool(0.3) => rng.random_range(1..=count / 2 + 1),
            false => count / 2 + 1,
        };
        let mut members: u64 = 1 << network.receiver(chosen);
        if let Move::Deliver(message) = chosen {
            let Message { from, .. } = network.messages[message];
            members |= 1 << from;
        }
        while (members.count_ones() as usize) < wanted {
            members |= 1 << rng.random_range(0..count);
        }
        members
    }
}

impl StepSource for Bursts<'_> {
    fn goes_by_the_network(&self) -> bool {
        true
    }

    fn next(&mut self, scene: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        let Some(network) = scene.driver.network().filter(|network| network.steps_taken() < self.length) else {
            return Ok(None);
        };
        if let Some((situation, node, shown, messages)) = self.watched.take() {
            // One that only sends, such as a heartbeat, is mostly more of the same.
            let has_sent = network.messages.len() > messages;
            let had_effect = *network.shown(node) != shown || has_sent && rng.random_bool(0.2);
            self.experience.iter().for_each(|experience| lock(experience).note(situation, had_effect));
        }
        if let Some(step) = Iterator::next(&mut self.route) {
            // The burst that the route ends in may go on.
            if self.route.len() == 0 && rng.random() {
                self.burst = Burst::among(rng.random::<u64>() | rng.random::<u64>(), network);
            }
            return Ok(Some(vec![step]));
        }
        let chosen = network.next_to_start().map(Move::Start).or_else(|| self.go_on(network, rng));
        Ok(chosen.or_else(|| self.begin(network, rng)).map(|chosen| vec![network.step(chosen)]))
    }
}
