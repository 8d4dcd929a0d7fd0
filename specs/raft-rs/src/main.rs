//! One node of the `raft` crate, in lock step: each line on stdin gets one line on stdout.
//!
//! `ADAPTER_BUG` plants one of the mistakes that users of the crate can make. README.md lists them.

mod wire;

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{self, BufRead, Write};

use raft::eraftpb::{self, HardState};
use raft::storage::MemStorage;
use raft::{Config, RawNode, StateRole};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use wire::{Entry, Message};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BUGS: [&str; 4] = ["send-before-save", "forget-vote", "keep-overwritten", "early-reply"];

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
enum Input {
    Start { node: String, nodes: Vec<String>, disk: Option<Disk> },
    Recv { from: String, msg: Message },
    Timer { name: String },
    Request { id: u64, body: Proposal },
}

#[derive(Deserialize)]
struct Proposal {
    value: u8,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Disk {
    term: u64,
    vote: u64,
    commit: u64,
    log: Vec<Entry>,
}

struct Node {
    bug: String,
    /// The crate's id of a node is its place here, from 1.
    names: Vec<String>,
    raft: RawNode<MemStorage>,
    disk: Disk,
    /// What tlafuzz was last told is on the disk.
    written: Disk,
    /// By index: the request that waits for it, and its entry.
    waiting: BTreeMap<u64, (u64, Entry)>,
    send: Vec<Json>,
    reply: Vec<Json>,
}

fn id_of(names: &[String], name: &str) -> u64 {
    names.iter().take_while(|other| *other != name).count() as u64 + 1
}

impl Node {
    fn start(bug: &str, name: &str, names: Vec<String>, disk: Disk) -> Result<Self> {
        let storage = MemStorage::new_with_conf_state((1..=names.len() as u64, []));
        let Disk { term, vote, commit, ref log } = disk;
        storage.wl().append(&Vec::from_iter(log.iter().zip(1..).map(|(entry, index)| entry.at(index))))?;
        storage.wl().set_hardstate(HardState { term, vote, commit, ..HardState::default() });
        // One entry to a message, so that logs can differ in many ways.
        let config = Config { max_size_per_msg: 0, ..Config::new(id_of(&names, name)) };
        let raft = RawNode::new(&config, storage, &slog::Logger::root(slog::Discard, slog::o!()))?;
        let (waiting, send, reply) = Default::default();
        Ok(Self { bug: bug.to_owned(), names, raft, written: disk.clone(), disk, waiting, send, reply })
    }

    fn is_leader(&self) -> bool {
        self.raft.raft.state == StateRole::Leader
    }

    /// The crate's own clock is never ticked, since its timeouts are random.
    fn fire(&mut self, timer: &str) -> Result<()> {
        match timer {
            "election" => self.raft.campaign()?,
            _ => self.raft.ping(),
        }
        Ok(())
    }

    fn propose(&mut self, id: u64, value: u8) -> Result<()> {
        if !self.is_leader() {
            self.reply.push(json!({"id": id, "body": {"ok": false}}));
            return Ok(());
        }
        self.raft.propose(Vec::new(), vec![value])?;
        let (index, entry) = (self.raft.raft.raft_log.last_index(), Entry(self.raft.raft.term, value));
        self.waiting.insert(index, (id, entry));
        Ok(())
    }

    fn post(&mut self, messages: Vec<eraftpb::Message>) {
        let letter = |it: &eraftpb::Message| json!({"to": self.names[it.to as usize - 1], "msg": Message::of(it)});
        self.send.extend(messages.iter().map(letter));
    }

    fn save(&mut self, entries: &[eraftpb::Entry]) -> Result<()> {
        self.raft.mut_store().wl().append(entries)?;
        for entry in entries {
            if self.bug != "keep-overwritten" {
                self.disk.log.truncate(entry.index as usize - 1);
            }
            if self.disk.log.len() < entry.index as usize {
                self.disk.log.push(Entry::of(entry));
            }
        }
        Ok(())
    }

    fn apply(&mut self, committed: &[eraftpb::Entry]) {
        for entry in committed {
            // Another leader's entry may have taken the place.
            let waiting = self.waiting.remove(&entry.index);
            if let Some((id, own)) = waiting.filter(|(_, own)| *own == Entry::of(entry)) {
                self.reply.push(json!({"id": id, "body": {"ok": true, "index": entry.index, "entry": own}}));
            }
        }
    }

    /// The loop that the crate's manual asks for.
    fn settle(&mut self) -> Result<()> {
        while self.raft.has_ready() {
            let mut ready = self.raft.ready();
            self.post(ready.take_messages());
            self.apply(&ready.take_committed_entries());
            self.save(ready.entries())?;
            if self.bug == "early-reply" {
                self.apply(ready.entries());
            }
            if let Some(state) = ready.hs() {
                self.raft.mut_store().wl().set_hardstate(state.clone());
                (self.disk.term, self.disk.commit) = (state.term, state.commit);
                self.disk.vote = if self.bug == "forget-vote" { 0 } else { state.vote };
            }
            self.post(ready.take_persisted_messages());
            let mut rest = self.raft.advance(ready);
            self.disk.commit = rest.commit_index().unwrap_or(self.disk.commit);
            self.post(rest.take_messages());
            self.apply(&rest.take_committed_entries());
            self.raft.advance_apply();
        }
        Ok(())
    }

    fn answer(&mut self) -> Result<Json> {
        let before = self.disk.clone();
        self.settle()?;
        let (core, is_leader) = (&self.raft.raft, self.is_leader());
        let log = Vec::from_iter(core.raft_log.all_entries().iter().map(Entry::of));
        let mut answer = json!({
            "send": std::mem::take(&mut self.send),
            "reply": std::mem::take(&mut self.reply),
            "timers": {"election": (!is_leader).then_some(150), "heartbeat": is_leader.then_some(25)},
            "state": {
                "term": core.term,
                "role": format!("{:?}", core.state).to_lowercase(),
                "log": log,
                "commit": core.raft_log.committed,
            },
        });
        // The write then completes only during the next step, when the messages have long left.
        let durable = if self.bug == "send-before-save" { before } else { self.disk.clone() };
        if durable != self.written {
            answer["disk"] = json!(durable);
            self.written = durable;
        }
        Ok(answer)
    }
}

fn main() -> Result<()> {
    let bug = std::env::var("ADAPTER_BUG").unwrap_or_default();
    if !bug.is_empty() && !BUGS.contains(&bug.as_str()) {
        return Err(format!("ADAPTER_BUG must be one of {BUGS:?}").into());
    }
    let (mut started, mut out) = (None, io::stdout().lock());
    for line in io::stdin().lock().lines() {
        match (serde_json::from_str(&line?)?, &mut started) {
            (Input::Start { node, nodes, disk }, _) => {
                started = Some(Node::start(&bug, &node, nodes, disk.unwrap_or_default())?);
            }
            (Input::Recv { from, msg }, Some(node)) => {
                node.raft.step(msg.between(id_of(&node.names, &from), node.raft.raft.id))?;
            }
            (Input::Timer { name }, Some(node)) => node.fire(&name)?,
            (Input::Request { id, body }, Some(node)) => node.propose(id, body.value)?,
            (_, None) => {}
        }
        let answer = started.as_mut().ok_or("the first line must be a start")?.answer()?;
        out.write_all(format!("{answer}\n").as_bytes())?;
    }
    Ok(())
}
