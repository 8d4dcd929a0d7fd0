//! The sample protocol: one node of single-decree Paxos, with bugs that can be switched on.

use std::io::{self, BufRead, Write};

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

pub const FILES: [(&str, &str); 3] = [
    ("Paxos.tla", include_str!("../../specs/paxos/Paxos.tla")),
    ("Paxos.cfg", include_str!("../../specs/paxos/Paxos.cfg")),
    ("tlafuzz.toml", include_str!("../../specs/paxos/tlafuzz.toml")),
];

/// A bug in the demo's Paxos.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Bug {
    /// A promise is not written to disk
    LostPromise,
    /// After a crash, a proposer uses a ballot again
    ReusedBallot,
    /// A promise for an earlier ballot counts for this one
    StalePromise,
    /// A promise that arrives twice counts twice
    DoubleCount,
    /// A proposer takes the last value that it hears of, and not that of the highest ballot
    LastValue,
    /// Voting in a ballot does not promise it
    UnpromisedVote,
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Input {
    Start { node: String, nodes: Vec<String>, disk: Option<Disk> },
    Recv { from: String, msg: Message },
    Timer {},
    Request { body: Proposal },
}

#[derive(Deserialize)]
struct Proposal {
    value: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Message {
    Prepare { ballot: u64 },
    Promise { ballot: u64, voted: u64, value: u64 },
    Accept { ballot: u64, value: u64 },
    Vote { ballot: u64 },
}

/// Ballots and values count from 1, so 0 is none.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Disk {
    promised: u64,
    voted: u64,
    value: u64,
    /// Its own latest.
    ballot: u64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Phase {
    #[default]
    Idle,
    Preparing,
    Accepting,
    Decided,
}

#[derive(Default)]
struct Node<'a> {
    bugs: &'a [Bug],
    nodes: Vec<String>,
    place: u64,
    kept: Disk,
    written: Disk,
    phase: Phase,
    /// Those who have answered in this phase.
    backers: Vec<String>,
    /// What a client has asked for.
    wish: u64,
    proposal: u64,
    /// The ballot in which the proposal had a vote.
    proposal_voted: u64,
    send: Vec<Json>,
}

impl Node<'_> {
    fn step(&mut self, input: Input) -> Json {
        match input {
            Input::Start { node, nodes, disk } => {
                let (place, kept) =
                    (nodes.iter().take_while(|other| **other != node).count(), disk.unwrap_or_default());
                *self = Self { bugs: self.bugs, nodes, place: place as u64, kept, written: kept, ..Self::default() };
            }
            Input::Request { body } => {
                self.wish = body.value;
                self.prepare();
            }
            Input::Timer {} => self.prepare(),
            Input::Recv { from, msg } => self.receive(from, msg),
        }
        let Disk { promised, voted, value, ballot } = self.kept;
        let is_busy = matches!(self.phase, Phase::Preparing | Phase::Accepting);
        let mut answer = json!({
            "send": std::mem::take(&mut self.send),
            "timers": {"retry": is_busy.then_some(100)},
            "state": {
                "promised": promised, "voted": voted, "value": value, "ballot": ballot,
                "phase": self.phase, "backers": self.backers, "proposal": self.proposal,
            },
        });
        let promised = if self.has(Bug::LostPromise) { voted } else { promised };
        let disk = Disk { promised, ballot: if self.has(Bug::ReusedBallot) { 0 } else { ballot }, ..self.kept };
        if std::mem::replace(&mut self.written, disk) != disk {
            answer["disk"] = json!(disk);
        }
        answer
    }

    fn has(&self, bug: Bug) -> bool {
        self.bugs.contains(&bug)
    }

    fn begin(&mut self, phase: Phase, message: Message) {
        (self.phase, self.backers) = (phase, Vec::new());
        self.send.extend(self.nodes.iter().map(|to| json!({"to": to, "msg": message})));
    }

    /// No two nodes have a ballot in common.
    fn prepare(&mut self) {
        let count = self.nodes.len().max(1) as u64;
        let ballot =
            (self.kept.ballot.max(self.kept.promised) / count + 1).saturating_mul(count).saturating_add(self.place);
        (self.kept.ballot, self.proposal, self.proposal_voted) = (ballot, self.wish, 0);
        self.begin(Phase::Preparing, Message::Prepare { ballot });
    }

    /// Says whether the backers are a majority now.
    fn count(&mut self, backer: String) -> bool {
        if !self.backers.contains(&backer) || self.has(Bug::DoubleCount) && self.phase == Phase::Preparing {
            self.backers.push(backer);
        }
        2 * self.backers.len() > self.nodes.len()
    }

    fn receive(&mut self, from: String, message: Message) {
        let Disk { promised, voted, value, ballot: own } = self.kept;
        match message {
            Message::Prepare { ballot } if ballot > promised => {
                self.kept.promised = ballot;
                self.send.push(json!({"to": from, "msg": Message::Promise { ballot, voted, value }}));
            }
            Message::Accept { ballot, value } if ballot >= promised => {
                let promised = if self.has(Bug::UnpromisedVote) { promised } else { ballot };
                self.kept = Disk { promised, voted: ballot, value, ballot: own };
                self.send.push(json!({"to": from, "msg": Message::Vote { ballot }}));
            }
            Message::Promise { ballot, voted, value }
                if self.phase == Phase::Preparing && (ballot == own || self.has(Bug::StalePromise)) =>
            {
                if voted > if self.has(Bug::LastValue) { 0 } else { self.proposal_voted } {
                    (self.proposal, self.proposal_voted) = (value, voted);
                }
                if self.count(from) {
                    self.begin(Phase::Accepting, Message::Accept { ballot: own, value: self.proposal });
                }
            }
            Message::Vote { ballot } if self.phase == Phase::Accepting && ballot == own => {
                self.phase = if self.count(from) { Phase::Decided } else { Phase::Accepting };
            }
            _ => {}
        }
    }
}

/// Answers each line of stdin, until that ends.
pub fn serve(bugs: &[Bug]) -> Result<()> {
    let (mut node, mut out) = (Node { bugs, ..Node::default() }, io::stdout().lock());
    for (line, number) in io::stdin().lock().lines().zip(1..) {
        let unreadable = |cause: &dyn std::error::Error| Error::input(format!("line {number} of stdin: {cause}"));
        let input =
            serde_json::from_str(&line.map_err(|cause| unreadable(&cause))?).map_err(|cause| unreadable(&cause))?;
        out.write_all(format!("{}\n", node.step(input)).as_bytes()).map_err(Error::unusable)?;
    }
    Ok(())
}
