//! Tells a service that has stopped taking an actor's credentials from one that refuses a step.
//!
//! Each success is kept as a witness. When steps begin to be denied, a few witnesses are run again from a reset.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use base::error::{Error, Result};
use indexmap::IndexMap;
use itertools::Itertools;

use crate::drivers::Record;
use crate::oracle::Run;
use crate::run::{Runner, Setup};
use crate::trace::{Answer, Class, Credentials, Trace, calmed};

/// An action that has succeeded may be denied this often in a row before the first check. It doubles with each.
const FIRST_PATIENCE: u32 = 8;
const MOST_WITNESSES_RUN: usize = 4;
/// With no success at all, this many refusals for want of rights are a lock-out too.
const ENOUGH_FORBIDDEN: u32 = 5;

#[derive(Default)]
pub struct Access {
    /// By actor and action. Where the config has no actors, the one actor has no name.
    witnesses: IndexMap<(Arc<str>, Arc<str>), Witness>,
    /// By actor and answer: the denials that no model expected.
    denials: BTreeMap<(Arc<str>, Class, Option<u16>), u32>,
}

struct Witness {
    /// It ends with the success.
    trace: Trace,
    /// The place of that step in the run that it came from.
    place: usize,
    denied: u32,
    checks: u32,
}

/// Whose credentials a step was denied with.
pub fn denied_actor(record: &Record) -> Option<&Arc<str>> {
    let credentials = record.answer.credentials.as_ref()?;
    record.answer.class.is_denial().then_some(&credentials.actor)
}

impl Access {
    /// Looks at a run's records from `first` on.
    pub fn note(&mut self, setup: &Setup, run: &Run, first: usize) {
        for (place, record) in run.records.iter().enumerate().skip(first) {
            let Answer { class, code, credentials: Some(Credentials { actor, are_checked }), .. } = &record.answer
            else {
                continue;
            };
            let key = (actor.clone(), record.step.action.clone());
            let is_expected = setup.model().is_some() && !run.fails_at(place);
            if class.is_denial() && !is_expected {
                self.witnesses.get_mut(&key).into_iter().for_each(|witness| witness.denied += 1);
                *self.denials.entry((actor.clone(), *class, *code)).or_default() += 1;
            } else if record.is_ok() && !class.is_denial() && *are_checked {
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

    /// An actor whose credentials were never accepted, and the status that it got.
    pub fn locked_out(&self) -> Option<(String, u16)> {
        let mut denials = self.denials.iter();
        let ((actor, _, code), _) = denials.find(|((actor, class, _), count)| match class {
            Class::Unauthenticated => self.witnesses.keys().all(|(name, _)| name != actor),
            // An actor with no rights is one that a config may well have, beside others.
            Class::Forbidden => self.witnesses.is_empty() && **count >= ENOUGH_FORBIDDEN,
            _ => false,
        })?;
        Some((actor.to_string(), code.unwrap_or_default()))
    }
}

/// It is an error if what succeeded before is now denied.
pub fn check_access(runner: &mut Runner, witnesses: &[Trace]) -> Result<()> {
    // A step that is allowed only once is denied the second time, unless there is a real reset.
    let needed = if witnesses.len() == 1 && runner.setup.config.target.reset.wipes() { 1 } else { 2 };
    let mut denied = 0;
    for trace in witnesses {
        let run = runner.replay(trace, 0)?;
        let is_unknown = |record: &&Record| record.answer.class == Class::Unauthenticated;
        let last = run.records.last().filter(|last| last.answer.class.is_denial());
        let Some(record) = last.or(run.records.iter().find(is_unknown)) else { continue };
        denied += 1;
        if denied >= needed || is_unknown(&record) {
            let who = denied_actor(record).filter(|actor| !actor.is_empty()).map_or("the run", |actor| actor);
            let error = Error::unusable(format!(
                "{who} has been locked out: what succeeded before is now denied. For example, {}",
                record.detail.in_a_line()
            ));
            return Err(
                error.fix("if a token has expired, give one that lasts, or a `login` or `oauth2` that renews it")
            );
        }
    }
    Ok(())
}
