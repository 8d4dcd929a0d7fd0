//! The causes that tell findings apart. Baselines and waivers hold their ids, so no spelling here may change.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use sha2::{Digest, Sha256};

use crate::config::Renames;
use crate::trace::Kind;

pub const NUL: &str = "a NUL character";
pub const EXTREME_DATE: &str = "a date at the end of the calendar";
pub const LARGE_NUMBER: &str = "a very large number";
/// The inputs that name a server error's cause by themselves.
pub const SPECIFIC_INPUTS: [&str; 3] = [NUL, EXTREME_DATE, LARGE_NUMBER];

pub enum Cause<'a> {
    /// A step fails in this way, after a shortest trace that takes these moves.
    Step { kind: Kind, action: &'a str, detail: &'a str, guard: Vec<&'a str>, moves: &'a BTreeSet<&'a str> },
    /// A server error with this id says these words.
    Worded(&'a str, &'a BTreeSet<String>),
    /// A server error with this worded id needs this one of the specific inputs.
    Triggered(&'a str, &'a str),
    /// These actions overlapped. They are sorted.
    Race(&'a [Arc<str>]),
    /// A restart lost this action's write.
    LostWrite(&'a str),
    /// The target ended in this way after a trace's last response.
    LateCrash(&'a str),
    /// This operation refuses all valid data.
    AlwaysRefused(&'a str),
    /// Findings have this in common.
    Shared(Kind, &'a [&'a str]),
    /// It shows in the graph, and is about these actions or statuses.
    Graph(Kind, &'a [&'a str]),
}

impl Cause<'_> {
    /// It depends on the cause alone, and so holds from run to run.
    pub fn id(&self) -> String {
        let (head, rest) = match self {
            Self::Step { kind, action, detail, guard, moves } => {
                let parts = [*action, *detail].into_iter().chain(guard.iter().copied()).chain([""]);
                (kind.to_string(), parts.chain(moves.iter().copied()).collect())
            }
            Self::Worded(id, words) if words.is_empty() => return (*id).to_owned(),
            Self::Worded(id, words) => (format!("worded {id}"), words.iter().map(String::as_str).collect()),
            Self::Triggered(id, input) => (format!("triggered {id}"), vec![*input]),
            Self::Race(actions) => ("race".to_owned(), actions.iter().map(|action| &**action).collect()),
            Self::LostWrite(action) => ("restart".to_owned(), vec![*action]),
            Self::LateCrash(ending) => ("late crash".to_owned(), vec![*ending]),
            Self::AlwaysRefused(action) => (Kind::ValidationError.to_string(), vec![*action, "refused"]),
            Self::Shared(kind, parts) => (format!("shared {kind}"), parts.to_vec()),
            Self::Graph(kind, about) => (kind.to_string(), about.to_vec()),
        };
        hex::encode(&Sha256::digest([vec![head.as_str()], rest].concat().join("\n"))[..6])
    }

    /// The id of a finding in the graph's shape that is about these actions.
    pub fn graph_id<'a>(kind: Kind, renames: &Renames, actions: impl IntoIterator<Item = &'a str>) -> String {
        let actions = renames.first_names(actions);
        Cause::Graph(kind, &Vec::from_iter(actions.iter().map(String::as_str).dedup())).id()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_stay_what_stored_baselines_hold() {
        let moves = BTreeSet::from(["Pay", "Checkout"]);
        let step =
            |guard| Cause::Step { kind: Kind::ErrorResponse, action: "Ship", detail: "500", guard, moves: &moves };
        for (cause, id) in [
            (step(vec![]), "8bfb947970ce"),
            (step(vec!["status[o]"]), "e207b82e4333"),
            (Cause::Race(&["Cancel".into(), "Pay".into()]), "03204cda591f"),
            (Cause::LostWrite("Deliver"), "3075e385c346"),
            (Cause::LateCrash("exit status: 1"), "bea1eb1c9069"),
            (Cause::AlwaysRefused("addNote"), "f23a34a20ff9"),
            (Cause::Graph(Kind::DeadEnd, &["Close"]), "492c13f192e6"),
            (Cause::Graph(Kind::UnreachableState, &[]), "7084d9697c7f"),
        ] {
            assert_eq!(cause.id(), id);
        }
    }
}
