//! The one place that decides whether a run passed.

use std::fmt::{self, Display};
use std::time::Duration;

use base::error::Exit;
use base::text::{count, counted};

use super::minimums::Minimums;
use crate::drivers::Hindrances;
use crate::findings::Finding;
use crate::trace::{ActionCounts, ActionRole, CountsByAction, Kind};

/// What a run did, and what its user asked for. What does not apply to a command stays at its default.
#[derive(Clone, Default)]
pub struct Evidence<'a> {
    /// The findings that fail the run, or the recorded traces that do.
    pub failing: u64,
    /// Those that would fail it, had they been confirmed.
    pub unconfirmed: u64,
    pub end: End,
    pub actions: Option<&'a CountsByAction>,
    /// Stored traces may rightly hold only refusals, and a search may not.
    pub needs_success: bool,
    /// Some law could have been tested, and none was.
    pub has_missed_laws: bool,
    pub traces: u64,
    pub inconclusive: u64,
    /// The stored traces that could not be run.
    pub stale: u64,
    pub states: u64,
    pub endpoints: Option<&'a CountsByAction>,
    /// How many laws were tested, and how many apply.
    pub laws: (usize, usize),
    pub minimums: Minimums,
    pub log: Option<LogEvidence>,
    pub hindrances: Hindrances,
    /// The steps that were sent, and those of them that the network lost.
    pub steps: u64,
    pub lost: u64,
    pub elapsed: Duration,
}

/// Of recorded events.
#[derive(Clone, Default)]
pub struct LogEvidence {
    pub judged: u64,
    /// They came after their trace was over.
    pub skipped: u64,
    /// The first file that held no trace.
    pub empty_file: Option<String>,
    /// There is a mapping, and it left the state as it was for every record.
    pub is_all_dropped: bool,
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
    Unconfirmed(u64),
    Failed(String),
    Interrupted(&'static str),
    Throttled { responses: u64 },
    FailedLogin(String),
    FrontPage,
    NoSuccess,
    OnlyProbes,
    IdleNodes(String),
    ActorLockedOut { actor: String, status: u16 },
    MostlyDenied { denied: usize, sent: usize },
    WritesDenied { denied: usize, sent: usize },
    NoWrite,
    MostlyLost { lost: u64, steps: u64 },
    LockedOut { locked: usize, sent: usize, status: u16 },
    NoEventJudged,
    Inconclusive { inconclusive: u64, traces: u64 },
    FewStates { states: u64, wanted: u64 },
    FewEndpoints { working: usize, endpoints: usize, wanted: f64 },
    FewLaws { tested: usize, laws: usize, wanted: f64 },
    MostlySkipped { skipped: u64, judged: u64 },
    EmptyFile(String),
    AllDropped,
}

pub struct Verdict {
    pub failing: u64,
    /// The most telling comes first.
    pub reasons: Vec<Reason>,
}

pub fn decide(evidence: &Evidence) -> Verdict {
    let Evidence { failing, ref end, actions, traces, inconclusive, stale, states, steps, lost, .. } = *evidence;
    let (Minimums { min_states, min_endpoints, min_laws }, (tested, laws)) = (evidence.minimums, evidence.laws);
    let percent = |part: usize, whole: usize| (100 * part) as f64 / whole.max(1) as f64;
    let endpoints = Vec::from_iter(evidence.endpoints.into_iter().flat_map(CountsByAction::values));
    let (working, endpoints) = (endpoints.iter().filter(|counts| counts.ok > 0).count(), endpoints.len());
    let Hindrances { throttled, waiting_for, failed_login, locked_out } = evidence.hindrances.clone();
    let LogEvidence { judged, skipped, empty_file, is_all_dropped } = evidence.log.clone().unwrap_or_default();
    let needs_success = evidence.needs_success;
    let all = || actions.into_iter().flat_map(CountsByAction::values);
    let [locked, denied, sent] =
        [ActionCounts::is_locked_out, ActionCounts::is_denied, |it: &ActionCounts| it.sent() > 0]
            .map(|test| all().filter(|counts| test(counts)).count());
    let status = all().find(|counts| counts.is_locked_out()).and_then(|it| it.obstacle_status).unwrap_or_default();
    let work = || all().filter(|counts| counts.role != ActionRole::HealthCheck);
    let (successes, pages) = work().fold((0, 0), |(ok, pages), counts| (ok + counts.ok, pages + counts.pages));
    let is_front_page = 10 * pages > 9 * successes
        && work().filter(|counts| counts.pages > 0).count() >= work().filter(|counts| counts.sent() > 0).count().min(2);
    let is_throttled = throttled > 4 * steps || 2 * waiting_for > evidence.elapsed;
    let writes = Vec::from_iter(all().filter(|counts| !counts.is_read() && counts.sent() > 0));
    let denied_writes = writes.iter().filter(|counts| counts.is_denied()).count();
    let has_written = writes.iter().any(|counts| counts.ok > 0);
    let lacking = actions.into_iter().flatten().find(|(_, it)| it.role == ActionRole::Essential && it.ok == 0);
    let reasons = [
        match end {
            End::Completed => None,
            End::Interrupted(command) => Some(Reason::Interrupted(command)),
            End::Failed(cause) => Some(Reason::Failed(cause.clone())),
        },
        is_throttled.then_some(Reason::Throttled { responses: throttled }),
        failed_login.map(Reason::FailedLogin),
        is_front_page.then_some(Reason::FrontPage),
        (needs_success && 2 * locked > sent).then_some(Reason::LockedOut { locked, sent, status }),
        locked_out.map(|(actor, status)| Reason::ActorLockedOut { actor, status }),
        (stale > 0).then_some(Reason::Stale(stale)),
        (needs_success && all().all(|counts| counts.ok == 0)).then_some(Reason::NoSuccess),
        (needs_success && successes == 0 && work().any(|counts| counts.sent() + counts.passed_over > 0))
            .then_some(Reason::OnlyProbes),
        lacking.filter(|_| needs_success).map(|(action, _)| Reason::IdleNodes(action.clone())),
        (needs_success && 5 * denied > 4 * sent).then_some(Reason::MostlyDenied { denied, sent }),
        (needs_success && 5 * denied_writes > if has_written { 4 } else { 2 } * writes.len())
            .then_some(Reason::WritesDenied { denied: denied_writes, sent: writes.len() }),
        (evidence.has_missed_laws && !writes.is_empty() && !has_written).then_some(Reason::NoWrite),
        (evidence.unconfirmed > 0).then_some(Reason::Unconfirmed(evidence.unconfirmed)),
        (2 * lost > steps).then_some(Reason::MostlyLost { lost, steps }),
        (evidence.log.is_some() && judged == 0).then_some(Reason::NoEventJudged),
        (2 * inconclusive > traces).then_some(Reason::Inconclusive { inconclusive, traces }),
        (states < min_states).then_some(Reason::FewStates { states, wanted: min_states }),
        (percent(working, endpoints) < min_endpoints).then_some(Reason::FewEndpoints {
            working,
            endpoints,
            wanted: min_endpoints,
        }),
        (percent(tested, laws) < min_laws).then_some(Reason::FewLaws { tested, laws, wanted: min_laws }),
        (skipped > judged).then_some(Reason::MostlySkipped { skipped, judged }),
        empty_file.map(Reason::EmptyFile),
        is_all_dropped.then_some(Reason::AllDropped),
    ];
    Verdict { failing, reasons: reasons.into_iter().flatten().collect() }
}

impl Reason {
    /// Whether a finding only shows that the run never reached the operations.
    pub fn voids(&self, finding: &Finding) -> bool {
        let blames_a_step = finding.kind.is_conformance() || finding.kind == Kind::UnexpectedResponse;
        match self {
            Self::LockedOut { status, .. } | Self::ActorLockedOut { status, .. } => {
                blames_a_step && finding.status == Some(*status)
            }
            Self::FrontPage => blames_a_step,
            _ => false,
        }
    }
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
            Self::Throttled { responses } => write!(
                out,
                "the target throttled most of the run, with {} of 429 or 503: set `target.rate`",
                counted(*responses, "response")
            ),
            Self::FailedLogin(cause) => out.write_str(cause),
            Self::FrontPage => {
                out.write_str("the operations return a web page: check the base URL and the credentials")
            }
            Self::IdleNodes(action) => {
                write!(out, "no `{action}` step could be taken: check `send` and `timers` in the nodes' answers")
            }
            Self::OnlyProbes => {
                out.write_str("only health checks and the like succeeded, and no operation that does any work")
            }
            Self::ActorLockedOut { actor, status } if actor.is_empty() => {
                write!(
                    out,
                    "no operation succeeded, and some gave {status}: give credentials with -H 'Name: value', or under [actors]"
                )
            }
            Self::ActorLockedOut { actor, status } => {
                write!(
                    out,
                    "{actor}'s credentials were never accepted, and got a {status}: check [actors.{actor}], or the flag that gives them"
                )
            }
            Self::MostlyDenied { denied, sent } => {
                write!(out, "{denied} of {sent} actions never succeeded and got a 401 or 403: check the actors' rights")
            }
            Self::WritesDenied { denied, sent } => write!(
                out,
                "{denied} of {sent} writes never succeeded and got a 401 or 403: check the actors' rights, and whether writes need a CSRF token"
            ),
            Self::NoWrite => out.write_str("no write succeeded, so no law could be tested"),
            Self::Unconfirmed(findings) => write!(
                out,
                "it was stopped before it could confirm {}: continue with --resume, or replay the findings",
                counted(*findings, "finding")
            ),
            Self::MostlyLost { lost, steps } => {
                write!(out, "the network lost {} of {} steps", count(*lost), count(*steps))
            }
            Self::NoSuccess => out.write_str("no action ever succeeded"),
            Self::LockedOut { locked, sent, status } => {
                write!(
                    out,
                    "{locked} of {sent} actions never succeeded and got a {status}: give credentials with -H 'Name: value', or under [actors]"
                )
            }
            Self::NoEventJudged => out.write_str("no event was checked"),
            Self::Inconclusive { inconclusive, traces } => {
                write!(out, "{} of {} traces were inconclusive", count(*inconclusive), count(*traces))
            }
            Self::FewStates { states, wanted } => {
                write!(out, "{states} states were reached, and --min-states asks for {wanted}")
            }
            Self::FewEndpoints { working, endpoints, wanted } => {
                write!(out, "{working} of {endpoints} endpoints succeeded, and --min-endpoints asks for {wanted}%")
            }
            Self::FewLaws { tested, laws, wanted } => {
                write!(out, "{tested} of the {laws} laws that apply were tested, and --min-laws asks for {wanted}%")
            }
            Self::MostlySkipped { skipped, judged } => {
                let (skipped, judged) = (count(*skipped), count(*judged));
                write!(out, "{skipped} events came after their trace was cut short, and {judged} were checked")
            }
            Self::EmptyFile(name) => write!(out, "{name} holds no trace"),
            Self::AllDropped => out.write_str("no record changed the model's state, so the mapping drops them all"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Class;

    /// Each action had one response, with this status.
    fn actions(statuses: &[u16]) -> CountsByAction {
        let counts = |status| match status {
            200 => ActionCounts { ok: 1, ..ActionCounts::default() },
            _ => ActionCounts {
                refused: 1,
                obstacle_status: Some(status),
                obstacle_class: match status {
                    401 => Some(Class::Unauthenticated),
                    403 => Some(Class::Forbidden),
                    _ => None,
                },
                ..ActionCounts::default()
            },
        };
        statuses.iter().enumerate().map(|(index, status)| (index.to_string(), counts(*status))).collect()
    }

    #[test]
    fn a_run_passes_only_if_it_tested_enough() {
        let [sound, refused, half_locked, locked] =
            [&[200, 404, 404][..], &[404], &[200, 401], &[200, 401, 401]].map(actions);
        let [forbidden, mut probes, mut pages] =
            [&[200, 403, 403, 403, 403, 403][..], &[200, 404], &[200, 200]].map(actions);
        probes[0].role = ActionRole::HealthCheck;
        pages.values_mut().for_each(|counts| counts.pages = 1);
        let hindered = |throttled, waiting_for| Hindrances {
            throttled,
            waiting_for: Duration::from_secs(waiting_for),
            ..Hindrances::default()
        };
        let run = Evidence {
            actions: Some(&sound),
            endpoints: Some(&half_locked),
            needs_success: true,
            steps: 100,
            elapsed: Duration::from_secs(60),
            traces: 10,
            states: 5,
            ..Evidence::default()
        };
        let least = |min_states, min_endpoints| Minimums { min_states, min_endpoints, min_laws: 0.0 };
        let log = |judged, skipped| Some(LogEvidence { judged, skipped, ..LogEvidence::default() });
        for (evidence, reason) in [
            (run.clone(), None),
            (Evidence { actions: Some(&refused), ..run.clone() }, Some(Reason::NoSuccess)),
            (Evidence { actions: Some(&refused), needs_success: false, ..run.clone() }, None),
            (Evidence { actions: Some(&probes), ..run.clone() }, Some(Reason::OnlyProbes)),
            (Evidence { actions: Some(&pages), ..run.clone() }, Some(Reason::FrontPage)),
            (Evidence { actions: Some(&forbidden), ..run.clone() }, Some(Reason::MostlyDenied { denied: 5, sent: 6 })),
            (Evidence { hindrances: hindered(400, 30), ..run.clone() }, None),
            (Evidence { hindrances: hindered(401, 0), ..run.clone() }, Some(Reason::Throttled { responses: 401 })),
            (Evidence { hindrances: hindered(3, 31), ..run.clone() }, Some(Reason::Throttled { responses: 3 })),
            (Evidence { lost: 50, ..run.clone() }, None),
            (Evidence { lost: 51, ..run.clone() }, Some(Reason::MostlyLost { lost: 51, steps: 100 })),
            (Evidence { actions: Some(&half_locked), ..run.clone() }, None),
            (
                Evidence { actions: Some(&locked), ..run.clone() },
                Some(Reason::LockedOut { locked: 2, sent: 3, status: 401 }),
            ),
            (Evidence { inconclusive: 5, ..run.clone() }, None),
            (Evidence { inconclusive: 6, ..run.clone() }, Some(Reason::Inconclusive { inconclusive: 6, traces: 10 })),
            (Evidence { minimums: least(5, 0.0), ..run.clone() }, None),
            (Evidence { minimums: least(6, 0.0), ..run.clone() }, Some(Reason::FewStates { states: 5, wanted: 6 })),
            (Evidence { minimums: least(0, 50.0), ..run.clone() }, None),
            (
                Evidence { minimums: least(0, 50.1), ..run.clone() },
                Some(Reason::FewEndpoints { working: 1, endpoints: 2, wanted: 50.1 }),
            ),
            (Evidence { stale: 1, minimums: least(6, 0.0), ..run.clone() }, Some(Reason::Stale(1))),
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
