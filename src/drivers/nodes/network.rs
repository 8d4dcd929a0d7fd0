//! What lies between the nodes during one trace: messages, timers and disks.

use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::answer::Answer;
use crate::config::{Links, NodeSettings};
use crate::trace::schedule::{CRASH, DELIVER, REQUEST, START, TIMER};
use crate::trace::{Json, Step};

/// One input to one node. Nodes, requests, timers and messages go by their places.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Move {
    Start(usize),
    Crash(usize),
    Timer { node: usize, timer: usize },
    Request { node: usize, body: usize },
    Deliver(usize),
}

pub struct Message {
    pub from: usize,
    pub to: usize,
    pub deliveries: u32,
    /// The number of the step that sent it.
    pub sent_by: u32,
    /// How many that step had sent to the same node before.
    nth: u32,
    record: Arc<Json>,
    /// In the record's `send`.
    place: usize,
}

impl Message {
    pub fn body(&self) -> &Json {
        &self.record["send"][self.place]["msg"]
    }
}

#[derive(Clone, Default)]
struct Node {
    /// The record of its last step. `None` until it has started.
    last: Option<Arc<Json>>,
    /// The last record that had a disk.
    saved: Option<Arc<Json>>,
    /// Sorted.
    timers: Vec<String>,
}

pub struct Network {
    pub names: Arc<[Arc<str>]>,
    pub links: Links,
    pub may_crash: bool,
    pub requests: Arc<[Json]>,
    /// All that were sent, in order.
    pub messages: Vec<Message>,
    nodes: Vec<Node>,
    /// By action, node, and request or sender. Recorded steps share their arguments with these.
    steps: IndexMap<(&'static str, usize, usize), Step, RandomState>,
    taken: u32,
    requests_sent: u32,
    /// For the `id` that a step came with, its number in this trace.
    numbers: HashMap<u32, u32>,
}

impl Network {
    pub fn new(settings: &NodeSettings) -> Self {
        let (names, requests) = (settings.names.clone(), settings.requests.clone());
        let (name, mut steps) = (|node: usize| Json::from(&*names[node]), IndexMap::default());
        for action in [START, CRASH, REQUEST, TIMER, DELIVER] {
            let others = match action {
                CRASH => usize::from(settings.crashes),
                REQUEST => requests.len(),
                DELIVER => names.len(),
                _ => 1,
            };
            for (node, other) in (0..names.len()).cartesian_product(0..others) {
                let args = match action {
                    REQUEST => vec![("node", name(node)), ("body", requests[other].clone())],
                    DELIVER => vec![("from", name(other)), ("to", name(node))],
                    _ => vec![("node", name(node))],
                };
                let args = args.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
                steps.insert((action, node, other), Step::new(action.into(), Arc::new(args)));
            }
        }
        Self {
            nodes: vec![Node::default(); names.len()],
            names,
            links: settings.links,
            may_crash: settings.crashes,
            requests,
            messages: Vec::new(),
            steps,
            taken: 0,
            requests_sent: 0,
            numbers: HashMap::default(),
        }
    }

    pub(super) fn reset(&mut self) {
        self.messages.clear();
        self.nodes.fill(Node::default());
        self.numbers.clear();
        (self.taken, self.requests_sent) = (0, 0);
    }

    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| **known == *name)
    }

    pub fn steps_taken(&self) -> usize {
        self.taken as usize
    }

    pub fn next_to_start(&self) -> Option<usize> {
        self.nodes.iter().position(|node| node.last.is_none())
    }

    pub fn timers(&self, node: usize) -> &[String] {
        &self.nodes[node].timers
    }

    /// The `state` of its last answer, or else its disk.
    pub fn shown(&self, node: usize) -> &Json {
        self.nodes[node].last.as_ref().and_then(|record| record.get("state")).unwrap_or_else(|| self.disk(node))
    }

    fn disk(&self, node: usize) -> &Json {
        self.nodes[node].saved.as_ref().map_or(&Json::Null, |record| &record["disk"])
    }

    /// The places of the messages that have not arrived, and can.
    pub fn in_flight(&self) -> impl Iterator<Item = usize> {
        let mut is_blocked = vec![false; self.names.len().pow(2)];
        let waiting = self.messages.iter().enumerate().filter(|(_, message)| message.deliveries == 0);
        waiting.filter_map(move |(place, message)| {
            let link = &mut is_blocked[message.from * self.names.len() + message.to];
            (!std::mem::replace(link, self.links == Links::Ordered)).then_some(place)
        })
    }

    /// All but repeats of a message.
    pub fn enabled(&self) -> Vec<Move> {
        if let Some(node) = self.next_to_start() {
            return vec![Move::Start(node)];
        }
        let at_node = |node| {
            let timers = (0..self.timers(node).len()).map(move |timer| Move::Timer { node, timer });
            let requests = (0..self.requests.len()).map(move |body| Move::Request { node, body });
            timers.chain(requests).chain(self.may_crash.then_some(Move::Crash(node)))
        };
        (0..self.names.len()).flat_map(at_node).chain(self.in_flight().map(Move::Deliver)).collect()
    }

    /// The node that gets the input.
    pub fn receiver(&self, chosen: Move) -> usize {
        match chosen {
            Move::Start(node) | Move::Crash(node) | Move::Timer { node, .. } | Move::Request { node, .. } => node,
            Move::Deliver(message) => self.messages[message].to,
        }
    }

    fn name(&self, node: usize) -> Json {
        (*self.names[node]).into()
    }

    pub fn step(&self, chosen: Move) -> Step {
        let step = |action, other| self.steps[&(action, self.receiver(chosen), other)].clone();
        match chosen {
            Move::Start(_) => step(START, 0),
            Move::Crash(_) => step(CRASH, 0),
            Move::Timer { node, timer } => step(TIMER, 0).with_argument("name", &self.timers(node)[timer]),
            Move::Request { body, .. } => step(REQUEST, body),
            Move::Deliver(message) => {
                let Message { from, sent_by, nth, .. } = self.messages[message];
                Step { sent_by: Some(sent_by), nth, ..step(DELIVER, from) }
            }
        }
    }

    /// One of each, by action. They leave open which timer or message is meant.
    pub fn kinds_of_step(&self) -> Vec<Step> {
        self.steps.values().cloned().collect()
    }

    /// What a step means now, or why it cannot be taken.
    pub fn resolve(&self, step: &Step) -> Result<Move, &'static str> {
        let node = step.node().and_then(|name| self.place_of(name)).ok_or("there is no such node")?;
        match (step.action(), self.nodes[node].last.is_some()) {
            // It would wipe the disk, which no protocol has to survive.
            (START, true) => Err("the node has started already"),
            (START, false) => Ok(Move::Start(node)),
            (_, false) => Err("the node has not started"),
            (CRASH, _) if self.may_crash => Ok(Move::Crash(node)),
            (TIMER, _) => {
                let is_meant = |name: &String| step.text_argument("name").is_none_or(|meant| meant == name);
                let timer = self.timers(node).iter().position(is_meant).ok_or("the timer is not armed")?;
                Ok(Move::Timer { node, timer })
            }
            (REQUEST, _) => {
                let body = self.requests.iter().position(|body| step.args.get("body") == Some(body));
                Ok(Move::Request { node, body: body.ok_or("the config has no such request")? })
            }
            (DELIVER, _) => self.message_of(step, node).map(Move::Deliver),
            _ => Err("there is no such step"),
        }
    }

    fn message_of(&self, step: &Step, to: usize) -> Result<usize, &'static str> {
        const UNSENT: &str = "the message was not sent";
        let from = step.text_argument("from").and_then(|name| self.place_of(name));
        let is_on_link = |message: &Message| Some(message.from) == from && message.to == to;
        let is_waiting = |message: &Message| is_on_link(message) && message.deliveries == 0;
        let head = || self.messages.iter().position(is_waiting);
        let Some(named) = step.sent_by else {
            let newest = || self.messages.iter().rposition(is_waiting);
            return if self.links == Links::Ordered { head() } else { newest() }.ok_or(UNSENT);
        };
        let sent_by = if step.id.is_some() { *self.numbers.get(&named).ok_or(UNSENT)? } else { named };
        let first = self.messages.partition_point(|message| message.sent_by < sent_by);
        let mut sent = self.messages[first..].iter().take_while(|message| message.sent_by == sent_by);
        let place = first + sent.position(|message| is_on_link(message) && message.nth == step.nth).ok_or(UNSENT)?;
        if self.links == Links::Ordered && head() != Some(place) {
            return Err("the message is not the next on its link");
        }
        Ok(place)
    }

    /// Takes a move. Gives its step as it is recorded, and the line for the node. `id` is the one that it came with.
    pub(super) fn take(&mut self, chosen: Move, id: Option<u32>) -> (Step, serde_json::Map<String, Json>) {
        self.taken += 1;
        self.numbers.extend(id.map(|id| (id, self.taken)));
        let step = Step { id: Some(self.taken), ..self.step(chosen) };
        let fields = match chosen {
            Move::Start(node) | Move::Crash(node) => {
                self.nodes[node].timers.clear();
                let nodes = (0..self.names.len()).map(|node| self.name(node)).collect();
                let disk = self.disk(node).clone();
                vec![("op", "start".into()), ("node", self.name(node)), ("nodes", nodes), ("disk", disk)]
            }
            Move::Timer { node, timer } => {
                vec![("op", "timer".into()), ("name", self.nodes[node].timers.remove(timer).into())]
            }
            Move::Request { body, .. } => {
                self.requests_sent += 1;
                vec![("op", "request".into()), ("id", self.requests_sent.into()), ("body", self.requests[body].clone())]
            }
            Move::Deliver(message) => {
                self.messages[message].deliveries += 1;
                let message = &self.messages[message];
                vec![("op", "recv".into()), ("from", self.name(message.from)), ("msg", message.body().clone())]
            }
        };
        let mut line = serde_json::Map::with_capacity(12);
        line.extend(fields.into_iter().map(|(key, value)| (key.to_owned(), value)));
        (step, line)
    }

    /// Carries out what a node answered to the last move.
    pub(super) fn apply(&mut self, from: usize, answer: &Answer) {
        let (record, node) = (&answer.record, &mut self.nodes[from]);
        node.last = Some(record.clone());
        if answer.has_disk {
            node.saved = Some(record.clone());
        }
        for (name, time) in record["timers"].as_object().into_iter().flatten() {
            match (node.timers.binary_search(name), time.is_null()) {
                (Ok(place), true) => _ = node.timers.remove(place),
                (Err(place), false) => node.timers.insert(place, name.clone()),
                _ => {}
            }
        }
        self.messages.extend(answer.receivers.iter().enumerate().map(|(place, &(to, nth))| Message {
            from,
            to,
            deliveries: 0,
            sent_by: self.taken,
            nth,
            record: record.clone(),
            place,
        }));
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;

    use super::*;
    use crate::config::Config;

    /// Node a has armed a timer and sent 1 and 2 to b, at the step with the id 7.
    fn network(links: &str) -> Network {
        let text = format!("[nodes]\ncommand = 'x'\nnames = ['a', 'b']\ncrashes = true\nlinks = '{links}'");
        let mut network = Network::new(&Config::parse(Path::new("t.toml"), text).unwrap().nodes.unwrap());
        let first = r#"{"send": [{"to": "b", "msg": 1}, {"to": "b", "msg": 2}], "timers": {"t": 5}, "disk": [9]}"#;
        for (node, id, answer) in [(0, 7, first), (1, 8, "{}")] {
            let (_, line) = network.take(Move::Start(node), Some(id));
            network.apply(node, &Answer::read(answer.as_bytes(), line, node, &network.names).unwrap());
        }
        network
    }

    fn take(network: &mut Network, step: Json) -> Result<Json, &'static str> {
        let step: Step = serde_json::from_value(step).unwrap();
        network.resolve(&step).map(|chosen| network.take(chosen, step.id).1.into())
    }

    fn deliver(network: &mut Network, sent_by: Option<u32>, nth: u32) -> Option<Json> {
        let step =
            json!({"action": "deliver", "args": {"from": "a", "to": "b"}, "id": 9, "sent_by": sent_by, "nth": nth});
        take(network, step).ok().map(|line| line["msg"].clone())
    }

    #[test]
    fn only_a_link_that_is_not_ordered_reorders_and_repeats() {
        let tried = [(Some(7), 1), (Some(7), 0), (Some(7), 0), (Some(8), 0), (None, 0), (None, 0)];
        for (links, expected) in
            [("any", json!([2, 1, 1, null, null, null])), ("ordered", json!([null, 1, null, null, 2, null]))]
        {
            let mut network = network(links);
            assert_eq!(network.in_flight().count(), if links == "any" { 2 } else { 1 });
            assert_eq!(json!(tried.map(|(sent_by, nth)| deliver(&mut network, sent_by, nth))), expected, "{links}");
        }
    }

    #[test]
    fn a_timer_fires_once_and_a_crash_keeps_only_the_disk() {
        let step = |action: &str| json!({"action": action, "args": {"node": "a"}});
        let mut fired = network("any");
        assert_eq!(take(&mut fired, step("timer")), Ok(json!({"op": "timer", "name": "t"})));
        assert_eq!(take(&mut fired, step("timer")), Err("the timer is not armed"));

        let mut crashed = network("any");
        assert_eq!(take(&mut crashed, step("start")), Err("the node has started already"));
        assert_eq!(take(&mut crashed, step("crash")).unwrap()["disk"], json!([9]));
        assert_eq!(take(&mut crashed, step("timer")), Err("the timer is not armed"));
    }
}
