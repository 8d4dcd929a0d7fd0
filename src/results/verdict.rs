//! The one place that decides whether a run passed.

use std::fmt::{self, Display};

use crate::error::Exit;
use crate::text::{count, counted};
use crate::trace::{ActionCounts, CountsByAction};

/// What a run did, and what its user asked for. What does not apply to a command stays at its default.
#[derive(Clone, Default)]
pub struct Evidence<'a> {
    /// The findings that fail the run, or the recorded traces that do.
    pub failing: u64,
    pub end: End,
    /// Left out where the traces may rightly hold only refusals.
    pub actions: Option<&'a CountsByAction>,
    pub traces: u64,
    pub inconclusive: u64,
    /// The stored traces that could not be run.
    pub stale: u64,
    pub states: u64,
    pub min_states: u64,
    pub log: Option<LogEvidence>,
}

/// Of recorded events.
#[derive(Clone, Default)]
pub struct LogEvidence {
    pub judged: u64,
    /// They came after their trace was over.
    pub skipped: u64,
    /// The first file that held no trace.
    pub empty_file: Option<String>,
}

#[derive(Clone, Default)]
pub enum End {
    /// It did its work, or reached a limit. For a campaign, a signal is one.
    #[default]
    Completed,
    /// This command was stopped short of the end of its input.
    Interrupted(&'static str),
    Failed(String),
}

/// Why a run is no pass even without findings.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Stale(u64),
    Failed(String),
    Interrupted(&'static str),
    NoSuccess,
    LockedOut { locked: usize, sent: usize },
    NoEventJudged,
    Inconclusive { inconclusive: u64, traces: u64 },
    FewStates { states: u64, wanted: u64 },
    MostlySkipped { skipped: u64, judged: u64 },
    EmptyFile(String),
}

pub struct Verdict {
    pub failing: u64,
    /// The most telling comes first.
    pub reasons: Vec<Reason>,
}

pub fn decide(evidence: &Evidence) -> Verdict {
    let Evidence { failing, ref end, actions, traces, inconclusive, stale, states, min_states, ref log } = *evidence;
    let having =
        |test: fn(&ActionCounts) -> bool| actions.map(|all| all.values().filter(|counts| test(counts)).count());
    let [locked, sent] =
        [having(ActionCounts::is_locked_out), having(|it| it.sent() > 0)].map(Option::unwrap_or_default);
    let LogEvidence { judged, skipped, empty_file } = log.clone().unwrap_or_default();
    let reasons = [
        (stale > 0).then_some(Reason::Stale(stale)),
        match end {
            End::Completed => None,
            End::Interrupted(command) => Some(Reason::Interrupted(command)),
            End::Failed(cause) => Some(Reason::Failed(cause.clone())),
        },
        (having(|it| it.ok > 0) == Some(0)).then_some(Reason::NoSuccess),
        (2 * locked > sent).then_some(Reason::LockedOut { locked, sent }),
        (log.is_some() && judged == 0).then_some(Reason::NoEventJudged),
        (2 * inconclusive > traces).then_some(Reason::Inconclusive { inconclusive, traces }),
        (states < min_states).then_some(Reason::FewStates { states, wanted: min_states }),
        (skipped > judged).then_some(Reason::MostlySkipped { skipped, judged }),
        empty_file.map(Reason::EmptyFile),
    ];
    Verdict { failing, reasons: reasons.into_iter().flatten().collect() }
}

impl Verdict {
    pub fn exit(&self) -> Exit {
        match (self.failing, self.reasons.is_empty()) {
            (0, true) => Exit::Clean,
            (0, false) => Exit::Untested,
            _ => Exit::Findings,
        }
    }

    /// The first reason, in words.
    pub fn untested(&self) -> Option<String> {
        self.reasons.first().map(Reason::to_string)
    }
}

impl Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Stale(traces) => out.write_str(&counted(*traces, "stale trace")),
            Self::Failed(cause) => out.write_str(cause),
            Self::Interrupted(command) => write!(out, "the {command} was interrupted"),
            Self::NoSuccess => out.write_str("no action ever succeeded"),
            Self::LockedOut { locked, sent } => {
                write!(out, "{locked} of {sent} actions never succeeded and got a 401: give credentials under [actors]")
            }
            Self::NoEventJudged => out.write_str("no event was judged"),
            Self::Inconclusive { inconclusive, traces } => {
                write!(out, "{} of {} traces were inconclusive", count(*inconclusive), count(*traces))
            }
            Self::FewStates { states, wanted } => {
                write!(out, "{states} states were reached, and --min-states asks for {wanted}")
            }
            Self::MostlySkipped { skipped, judged } => {
                let (skipped, judged) = (count(*skipped), count(*judged));
                write!(out, "{skipped} events came after their trace was cut short, and {judged} were judged")
            }
            Self::EmptyFile(name) => write!(out, "{name} holds no trace"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each action had one response, with this status.
    fn actions(statuses: &[u16]) -> CountsByAction {
        let counts = |status| match status {
            200 => ActionCounts { ok: 1, ..ActionCounts::default() },
            _ => ActionCounts { refused: 1, obstacle_status: Some(status), ..ActionCounts::default() },
        };
        statuses.iter().enumerate().map(|(index, status)| (index.to_string(), counts(*status))).collect()
    }

    #[test]
    fn a_run_passes_only_if_it_tested_enough() {
        let [sound, refused, half_locked, locked] =
            [&[200, 404, 404][..], &[404], &[200, 401], &[200, 401, 401]].map(actions);
        let run = Evidence { actions: Some(&sound), traces: 10, states: 5, ..Evidence::default() };
        let log = |judged, skipped| Some(LogEvidence { judged, skipped, empty_file: None });
        for (evidence, reason) in [
            (run.clone(), None),
            (Evidence { actions: Some(&refused), ..run.clone() }, Some(Reason::NoSuccess)),
            (Evidence { actions: None, ..run.clone() }, None),
            (Evidence { actions: Some(&half_locked), ..run.clone() }, None),
            (Evidence { actions: Some(&locked), ..run.clone() }, Some(Reason::LockedOut { locked: 2, sent: 3 })),
            (Evidence { inconclusive: 5, ..run.clone() }, None),
            (Evidence { inconclusive: 6, ..run.clone() }, Some(Reason::Inconclusive { inconclusive: 6, traces: 10 })),
            (Evidence { min_states: 5, ..run.clone() }, None),
            (Evidence { min_states: 6, ..run.clone() }, Some(Reason::FewStates { states: 5, wanted: 6 })),
            (Evidence { stale: 1, min_states: 6, ..run.clone() }, Some(Reason::Stale(1))),
            (Evidence { end: End::Interrupted("replay"), ..run.clone() }, Some(Reason::Interrupted("replay"))),
            (Evidence { end: End::Failed("gone".into()), ..run.clone() }, Some(Reason::Failed("gone".into()))),
            (Evidence { log: log(0, 0), ..run.clone() }, Some(Reason::NoEventJudged)),
            (Evidence { log: log(3, 3), ..run.clone() }, None),
            (Evidence { log: log(3, 4), ..run.clone() }, Some(Reason::MostlySkipped { skipped: 4, judged: 3 })),
        ] {
            let verdict = decide(&evidence);
            assert_eq!(verdict.reasons.first(), reason.as_ref());
            assert_eq!(verdict.exit(), if reason.is_some() { Exit::Untested } else { Exit::Clean });
            assert_eq!(decide(&Evidence { failing: 1, ..evidence }).exit(), Exit::Findings);
        }
    }
}
