//! What a failure looks like, apart from the trace that led to it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;

use super::false_guards::Guards;
use super::trigger::{Trigger, trigger_in};
use crate::config::Renames;
use crate::findings::{Cause, wording};
use crate::model::StateRef;
use crate::oracle::Run;
use crate::run::Setup;
use crate::trace::cluster::Anomaly;
use crate::trace::{Failure, Fault, Kind, Span, Step, StepKind};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Symptom {
    pub kind: Kind,
    pub action: Arc<str>,
    /// The status, the operator that was observed, or the like.
    detail: String,
    /// The words of an error response that do not come from the request.
    wording: BTreeSet<String>,
    /// In the request of a server error. It may be the cause, where a known error has the same words.
    specific_input: Option<&'static str>,
    /// What disabled the step, if the model forbade it.
    pub guard: Option<BTreeSet<String>>,
    /// A law found that a restart undid a write.
    pub is_lost_write: bool,
    /// The target failed at the step, and did not only refuse it.
    pub is_server_error: bool,
}

impl Symptom {
    pub fn of(setup: &Setup, guards: &Mutex<Guards>, run: &Run, failure: &Failure) -> Result<Self> {
        let (record, kind) = (&run.records[failure.at], failure.kind);
        let (status, is_lost) =
            (record.answer.code, failure.blame().is_some_and(|it| matches!(it.anomaly, Anomaly::Lost(_))));
        let guard = match (setup.model(), situation(setup, run, failure.at)) {
            (Some(model), Some((state, choice)))
                if record.step.together.is_none()
                    && !run.is_history()
                    && (kind == Kind::AcceptedButForbidden
                        || !kind.is_conformance() && failure.is_critical() && kind != Kind::AuthenticationFailure) =>
            {
                let remedy = lock(guards).remedy(model, state, choice)?;
                remedy.map(|remedy| remedy.iter().map(|(_, obstacle)| obstacle.clone()).collect())
            }
            _ => None,
        };
        let is_server_error = kind == Kind::ErrorResponse && failure.is_critical();
        let step = failure.aside.as_ref().map_or(&record.step, |aside| &aside.step);
        Ok(Self {
            kind,
            specific_input: if is_server_error { trigger_in(step).and_then(|it| it.specific_input()) } else { None },
            action: match run.last_race(failure.at) {
                Some(race) if kind == Kind::NotLinearizable => run.racers(race).join(" ").into(),
                _ if is_lost || run.is_outage(failure) => "".into(),
                _ => failure.action(&record.step),
            },
            detail: if kind == Kind::RefusedButAllowed {
                status.unwrap_or(0).to_string()
            } else {
                failure.detail.clone()
            },
            wording: if matches!(kind, Kind::RefusedButAllowed | Kind::ErrorResponse) && failure.is_critical() {
                wording_of(run, failure)
            } else {
                BTreeSet::new()
            },
            guard,
            is_lost_write: failure.law.as_ref().is_some_and(|it| it.law.span == Span::Restart),
            is_server_error,
        })
    }

    /// Whether a trace with this symptom still shows the other one. Shrinking may lift some of what
    /// forbade a step, but must not slip over to another guard, and so to another bug.
    pub fn shows(&self, other: &Self) -> bool {
        // With fewer steps, a history may turn out to have a plain anomaly.
        if (self.kind, other.kind) == (Kind::NotLinearizable, Kind::NotLinearizable)
            && other.detail == Anomaly::Unexplained.name()
        {
            return true;
        }
        let guard_holds = match (&self.guard, &other.guard) {
            // An empty guard is one that no state lifts, such as `a # b`, and so is no part of another.
            (Some(own), Some(other)) if !own.is_empty() => own.is_subset(other),
            (own, other) => own == other,
        };
        // Generated data may by chance hold a word of a refusal, which is then left out of one of the two.
        let words_agree = match self.kind {
            Kind::ErrorResponse => self.wording == other.wording,
            _ => self.wording.is_subset(&other.wording) || self.wording.is_superset(&other.wording),
        };
        // A race may do without some of those who took part in it.
        let actions_agree = match self.kind {
            Kind::NotLinearizable => self.action.split(' ').all(|own| other.action.split(' ').any(|it| it == own)),
            // The last write before a restart may only have built on the one that was lost.
            _ => self.action == other.action || self.is_lost_write,
        };
        guard_holds && words_agree && actions_agree && (self.kind, &self.detail) == (other.kind, &other.detail)
    }

    /// Tells a server error from the others that have this `id`, which is that of their family.
    pub fn worded(&self, id: &str) -> String {
        if self.is_server_error { Cause::Worded(id, &self.wording).id() } else { id.to_owned() }
    }

    /// The same, and by the input that it needs, since many services say the same whatever has gone wrong.
    pub fn member_id(&self, id: &str, trigger: Option<&Trigger>) -> String {
        let worded = self.worded(id);
        match trigger.and_then(Trigger::specific_input) {
            Some(input) if self.is_server_error => Cause::Triggered(&worded, input).id(),
            _ => worded,
        }
    }

    /// The id of the cause: this symptom, after a shortest trace that takes these moves.
    pub fn id<'a>(&self, renames: &Renames, moves: impl IntoIterator<Item = &'a str>) -> String {
        let guard = self.guard.iter().flatten().map(String::as_str).collect();
        let (action, moves) = (&renames.first_name(&self.action), renames.first_names(moves));
        let moves = &moves.iter().map(String::as_str).collect();
        Cause::Step { kind: self.kind, action, detail: &self.detail, guard, moves }.id()
    }
}

/// The model's state before a record, and the record's choice.
pub fn situation<'a>(setup: &Setup, run: &'a Run, index: usize) -> Option<(&'a StateRef, usize)> {
    setup.bound_model()?;
    run.before(index).first()?.model_state().zip(setup.catalog.place(&run.records[index].step))
}

fn wording_of(run: &Run, failure: &Failure) -> BTreeSet<String> {
    let records = run.records[..=failure.at].iter();
    let sent = records.flat_map(|record| record.step.values().chain(record.detail.sent_values()));
    wording(&response_of(run, failure), sent.chain(failure.aside.iter().flat_map(|it| it.step.values())))
}

/// The text of the response in which a failure showed.
pub fn response_of(run: &Run, failure: &Failure) -> String {
    match (&failure.aside, &failure.change) {
        (Some(aside), _) => aside.transcripts.last().map(|it| it.response.clone()).unwrap_or_default(),
        (_, Some(change)) => change.exhibits[1].exchange.response.clone(),
        _ => run.records[failure.culprit()].response(),
    }
}

/// The actions that may have changed the state before a record, sorted. Those of a schedule say nothing of a cause.
pub fn moves(run: &Run, end: usize) -> Vec<Arc<str>> {
    if run.is_history() {
        // A partition only makes steady what lag could do, while these may bring out a defect of their own.
        let is_telling = |step: &&Step| matches!(step.kind(), StepKind::Inject(Fault::Pause | Fault::Kill));
        let faults = run.records[..=end].iter().map(|record| &record.step).filter(is_telling);
        return BTreeSet::from_iter(faults.map(|step| step.action.clone())).into_iter().collect();
    }
    let end = if run.is_schedule() { 0 } else { end };
    let steps = (0..end).filter(|index| run.moved(*index)).map(|index| &run.records[index].step);
    let in_groups =
        steps.clone().filter(|step| step.together.is_some()).map(|step| format!("{} together", step.action).into());
    let mut moves = Vec::from_iter(steps.map(|step| step.action.clone()).chain(in_groups));
    moves.sort();
    moves
}
