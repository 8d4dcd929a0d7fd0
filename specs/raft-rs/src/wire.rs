//! The crate's messages and entries as JSON, so that the spec and people can read them.

use raft::eraftpb::{self, MessageType};
use serde::{Deserialize, Serialize};

/// The kinds that a cluster with a fixed membership and no snapshots sends.
const KINDS: [(&str, MessageType); 7] = [
    ("append", MessageType::MsgAppend),
    ("appended", MessageType::MsgAppendResponse),
    ("ask", MessageType::MsgRequestVote),
    ("vote", MessageType::MsgRequestVoteResponse),
    ("heartbeat", MessageType::MsgHeartbeat),
    ("alive", MessageType::MsgHeartbeatResponse),
    ("propose", MessageType::MsgPropose),
];

/// A term and a value. A new leader's first entry has the value 0.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Entry(pub u64, pub u8);

impl Entry {
    pub fn of(entry: &eraftpb::Entry) -> Self {
        Self(entry.term, entry.data.first().copied().unwrap_or(0))
    }

    pub fn at(self, index: u64) -> eraftpb::Entry {
        eraftpb::Entry { term: self.0, index, data: vec![self.1].into(), ..Default::default() }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Message {
    #[serde(rename = "type")]
    kind: String,
    term: u64,
    reject: bool,
    index: u64,
    log_term: u64,
    entries: Vec<Entry>,
    commit: u64,
    commit_term: u64,
    reject_hint: u64,
}

impl Message {
    pub fn of(message: &eraftpb::Message) -> Self {
        let eraftpb::Message { term, reject, index, log_term, commit, commit_term, reject_hint, .. } = *message;
        let (kind, _) = KINDS.iter().find(|(_, kind)| *kind == message.msg_type).expect("a known kind of message");
        let entries = message.entries.iter().map(Entry::of).collect();
        Self { kind: kind.to_string(), term, reject, index, log_term, entries, commit, commit_term, reject_hint }
    }

    pub fn between(self, from: u64, to: u64) -> eraftpb::Message {
        let Self { kind, term, reject, index, log_term, entries, commit, commit_term, reject_hint } = self;
        let (_, msg_type) = *KINDS.iter().find(|(name, _)| *name == kind).expect("a known kind of message");
        let entries = entries.into_iter().zip(index + 1..).map(|(entry, index)| entry.at(index)).collect();
        eraftpb::Message {
            msg_type,
            from,
            to,
            term,
            reject,
            index,
            log_term,
            entries,
            commit,
            commit_term,
            reject_hint,
            ..Default::default()
        }
    }
}
