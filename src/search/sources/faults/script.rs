//! The outline of a trace on a cluster. Its steps are chosen one at a time, by what has happened.

use rand::RngExt;

use crate::trace::cluster::FaultKind;
use crate::trace::{Rng, Step};

#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// A step of a mutant.
    Given(Step),
    /// A step that changes the model's state.
    Write(Side),
    /// A write that is not waited for, so that the next step overlaps it.
    HastyWrite(Side),
    /// A read that would show the last write.
    Look(Side),
    /// Any step, though the model may forbid it.
    Probe(Side),
    Fault,
    /// Kills every member, as a power cut would.
    KillAll,
    /// Ends a pause or a kill, or else the partitions, and perhaps does not wait for the cluster to recover.
    Undo {
        no_wait: bool,
    },
    Heal,
    /// Reads all that the trace has written, from every member.
    ReadBack,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Anywhere,
    /// The members that the last fault was on.
    Victims,
    Others,
    /// Not the member that took the last write.
    Elsewhere,
}

/// What ends every trace: the cluster must serve again, and have what it acknowledged.
pub const CLOSING: [Intent; 4] =
    [Intent::Heal, Intent::ReadBack, Intent::Write(Side::Anywhere), Intent::Look(Side::Elsewhere)];

pub fn fresh(kinds: &[FaultKind], rng: &mut Rng) -> Vec<Intent> {
    let has_faults = !kinds.is_empty();
    let rounds = if has_faults { rng.random_range(1..=3) } else { 10 };
    let mut script = Vec::from_iter((0..rounds).flat_map(|_| calm_round(rng)));
    for _ in 0..if has_faults { rng.random_range(1..=2) } else { 0 } {
        script.extend(rng.random_ratio(1, 4).then_some(Intent::HastyWrite(Side::Anywhere)));
        if kinds.contains(&FaultKind::Kill) && rng.random_ratio(1, 8) {
            script.extend([Intent::KillAll, Intent::Heal, Intent::Look(Side::Anywhere)]);
            continue;
        }
        script.extend(vec![Intent::Fault; if rng.random_ratio(1, 5) { 2 } else { 1 }]);
        for _ in 0..rng.random_range(2..=3) {
            script.extend(round_across(rng));
        }
        script.extend([Intent::Undo { no_wait: rng.random() }, Intent::Look(Side::Victims)]);
        script.extend(rng.random_ratio(1, 3).then_some(Intent::Probe(Side::Victims)));
    }
    script
}

fn calm_round(rng: &mut Rng) -> Vec<Intent> {
    match rng.random_range(0..4) {
        0 => vec![Intent::HastyWrite(Side::Anywhere), Intent::Probe(Side::Elsewhere), Intent::Look(Side::Anywhere)],
        1 => vec![Intent::Write(Side::Anywhere), Intent::Probe(Side::Elsewhere)],
        _ => vec![Intent::Write(Side::Anywhere), Intent::Look(Side::Elsewhere)],
    }
}

/// Only a read shows staleness, so each write is followed by one on the other side.
pub fn round_across(rng: &mut Rng) -> Vec<Intent> {
    let (here, there) =
        if rng.random_ratio(2, 3) { (Side::Others, Side::Victims) } else { (Side::Victims, Side::Others) };
    let mut round = vec![Intent::Write(here), Intent::Look(there)];
    round.extend(rng.random_ratio(1, 3).then_some(Intent::Look(here)));
    round.extend(rng.random_ratio(1, 6).then_some(Intent::Probe(there)));
    round
}
