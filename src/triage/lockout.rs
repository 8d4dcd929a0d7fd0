//! Tells a service that has stopped taking an actor's credentials from one that refuses a step.
//!
//! Each success is kept as a witness. When steps begin to be denied, a few witnesses are run again from a reset.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use crate::api::field_roles::is_probe_path;
use crate::drivers::ApiMap;
use crate::error::{Error, Result};
use crate::oracle::{Record, Run};
use crate::run::{Runner, Setup};
use crate::trace::{Trace, calmed};

/// An action that has succeeded may be denied this often in a row before the first check. It doubles with each.
const FIRST_PATIENCE: u32 = 8;
const MOST_WITNESSES_RUN: usize = 4;
/// With no success at all, this many 403s are a lock-out too.
const ENOUGH_FORBIDDEN: u32 = 5;

#[derive(Default)]
pub struct Access {
    /// By actor and action. Where the config has no actors, the one actor has no name.
    witnesses: IndexMap<(Arc<str>, Arc<str>), Witness>,
    /// By actor and status: the denials that no model expected.
    denials: BTreeMap<(Arc<str>, u16), u32>,
}

struct Witness {
    /// It ends with the success.
    trace: Trace,
    /// The place of that step in the run that it came from.
    place: usize,
    denied: u32,
    checks: u32,
}

/// Whether it got what a server gives to strangers.
pub fn is_denied(record: &Record) -> bool {
    let is_page = record.reply().is_some_and(|reply| reply.is_success() && reply.is_page());
    is_page || !record.is_ok() && matches!(record.status(), Some(401 | 403 | 302 | 303 | 307))
}

/// `None` for a request that was meant to go without credentials.
pub fn actor_of(setup: &Setup, record: &Record) -> Option<Arc<str>> {
    match &record.exchange()?.request.actor {
        Some(name) => setup.config.actors.get(&**name)?.has_credentials().then(|| name.clone()),
        None => setup.config.actors.is_empty().then(Arc::default),
    }
}

/// Whether its success shows that the credentials were taken.
fn is_guarded(setup: &Setup, record: &Record, actor: &str) -> bool {
    let is_public = |api: &ApiMap| {
        let all = &api.document.operations;
        record.operation.is_some_and(|index| !all[index].is_secured) && all.iter().any(|it| it.is_secured)
    };
    let is_probe = record.is_read() && record.exchange().is_some_and(|it| is_probe_path(it.request.url.path()));
    !is_probe && (actor.is_empty() || !setup.api.as_deref().is_some_and(is_public))
}

impl Access {
    /// Looks at a run's records from `first` on.
    pub fn note(&mut self, setup: &Setup, run: &Run, first: usize) {
        for (place, record) in run.records.iter().enumerate().skip(first) {
            let Some(actor) = actor_of(setup, record) else { continue };
            let key = (actor.clone(), record.step.action.clone());
            let is_expected = setup.model().is_some() && !run.fails_at(place);
            if is_denied(record) && !is_expected {
                self.witnesses.get_mut(&key).into_iter().for_each(|witness| witness.denied += 1);
                *self.denials.entry((actor, record.status().unwrap_or_default())).or_default() += 1;
            } else if record.is_ok() && !is_denied(record) && is_guarded(setup, record, &actor) {
                let unknown = || Witness { trace: Trace::new(), place: usize::MAX, denied: 0, checks: 0 };
                let witness = self.witnesses.entry(key).or_insert_with(unknown);
                witness.denied = 0;
                if place < witness.place {
                    let needed = (0..=place).filter(|index| *index == place || run.moved(*index));
                    let steps = Trace::from_iter(needed.map(|index| run.records[index].step.clone()));
                    (witness.trace, witness.place) = (calmed(&steps), place);
                }
            }
        }
    }

    /// An actor that is due for a check. At the end of a run, one denial is enough.
    pub fn suspect(&mut self, is_last_chance: bool) -> Option<Arc<str>> {
        let patience = |witness: &Witness| if is_last_chance { 1 } else { FIRST_PATIENCE << witness.checks.min(20) };
        let ((actor, _), witness) = self.witnesses.iter_mut().find(|(_, it)| it.denied >= patience(it))?;
        witness.checks += 1;
        Some(actor.clone())
    }

    /// The traces for a check, those of the most denied actions first. Their counts start anew.
    pub fn witnesses(&mut self, actor: &str) -> Vec<Trace> {
        let own = self.witnesses.iter_mut().filter(|((name, _), _)| **name == *actor);
        let own = own.map(|(_, witness)| (Reverse(std::mem::take(&mut witness.denied)), witness.place, &witness.trace));
        own.sorted_by_key(|(denied, place, _)| (*denied, *place))
            .take(MOST_WITNESSES_RUN)
            .map(|(.., it)| it.clone())
            .collect()
    }

    /// An actor whose credentials were never taken, and the status that it got.
    pub fn locked_out(&self) -> Option<(String, u16)> {
        let mut denials = self.denials.iter();
        let ((actor, status), _) = denials.find(|((actor, status), count)| match status {
            401 => self.witnesses.keys().all(|(name, _)| name != actor),
            // An actor with no rights is one that a config may well have, beside others.
            403 => self.witnesses.is_empty() && **count >= ENOUGH_FORBIDDEN,
            _ => false,
        })?;
        Some((actor.to_string(), *status))
    }
}

/// It is an error if what succeeded before is now denied.
pub fn check_access(runner: &mut Runner, witnesses: &[Trace]) -> Result<()> {
    // A step that is allowed only once is denied the second time, unless there is a real reset.
    let needed = if witnesses.len() == 1 && runner.setup.config.target.reset.wipes() { 1 } else { 2 };
    let mut denied = 0;
    for trace in witnesses {
        let run = runner.replay(trace, 0)?;
        let Some(exchange) = run
            .records
            .last()
            .filter(|last| is_denied(last))
            .or(run.records.iter().find(|it| it.status() == Some(401)))
            .and_then(Record::exchange)
        else {
            continue;
        };
        denied += 1;
        if denied >= needed || exchange.status() == Some(401) {
            let who = exchange.request.actor.as_ref().map_or_else(|| "the run".to_owned(), ToString::to_string);
            let error = Error::unusable(format!(
                "{who} has been locked out: what succeeded before is denied, as when {}",
                exchange.in_a_line()
            ));
            return Err(
                error.fix("if a token has expired, give one that lasts, or a `login` or `oauth2` that renews it")
            );
        }
    }
    Ok(())
}
