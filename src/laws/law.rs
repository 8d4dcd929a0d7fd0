//! What a law is. Each hook gives `None` as soon as there is nothing to judge.

use reqwest::Method;

use super::call::{Before, CheckedCall};
use super::cases::Variation;
use super::inspection::Inspection;
use super::listing::{Listed, Listing};
use crate::api::{ApiMap, Effect, Operator};
use crate::oracle::{Probe, Run};
use crate::trace::{Disturbances, Failure, Fields, Json, LawInfo, Purpose};

pub trait Law: Sync {
    fn info(&self) -> &'static LawInfo;

    /// The error is what stands in its way, whatever the search does.
    fn applies(&self, to: &Subject) -> Applies;

    /// The test cases that it needs besides the general ones.
    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[]
    }

    /// After each checked step.
    fn check_call(&self, _look: &mut Inspection, _call: &CheckedCall) -> Option<()> {
        None
    }

    /// After a checked step has been judged. It may write, so it runs only once, and what it reports stands.
    fn experiment(&self, _look: &mut Inspection, _call: &CheckedCall) -> Option<()> {
        None
    }

    /// For each list that has been read to its end, or to a limit.
    fn check_list(&self, _look: &mut Inspection, _listing: &Listing) -> Option<()> {
        None
    }

    /// For a few of the trace's entities that such a list shows.
    fn check_entry(&self, _look: &mut Inspection, _listed: &Listed) -> Option<()> {
        None
    }

    fn check_restart(&self, _look: &mut Inspection, _before: &Before) -> Option<()> {
        None
    }

    /// After the run's records from `first` on have overlapped.
    fn check_race(&self, _look: &mut Inspection, _run: &Run, _first: usize) -> Option<()> {
        None
    }

    /// For a trace that is over, and in which some hook has left a note.
    fn check_trace(&self, _api: &ApiMap, _run: &Run, _probe: &mut dyn Probe) -> Option<Failure> {
        None
    }
}

pub type Applies = Result<(), &'static str>;

/// A resource in a run.
pub struct Subject<'a> {
    pub api: &'a ApiMap,
    pub resource: usize,
    pub disturbances: Disturbances,
    /// The steps are a model's actions.
    pub follows_actions: bool,
}

pub fn needs(is_met: bool, lack: &'static str) -> Applies {
    if is_met { Ok(()) } else { Err(lack) }
}

impl Subject<'_> {
    pub fn needs_read(&self) -> Applies {
        needs(self.api.resources.all[self.resource].read.is_some(), "no read")
    }

    pub fn needs_list(&self) -> Applies {
        needs(!self.api.resources.all[self.resource].lists.is_empty(), "no list")?;
        needs(self.lists().next().is_some(), "no reset, so its list by POST is held back")
    }

    /// Beside a model the laws send no write of their own, and races and restarts are the model's to judge.
    pub fn needs_own_steps(&self) -> Applies {
        needs(!self.follows_actions, "only with no model")
    }

    fn lists(&self) -> impl Iterator<Item = usize> {
        self.api.resources.all[self.resource].lists.iter().copied().filter(|list| self.api.offered.contains(list))
    }

    pub fn has_option(&self, purpose: Purpose) -> bool {
        self.lists().flat_map(|list| self.api.list_options(list)).any(|option| option.purpose == purpose)
    }

    /// The operations that change or make one, and may be called.
    pub fn writes(&self) -> impl Iterator<Item = usize> {
        self.api.offered.iter().copied().filter(|index| {
            let role = self.api.operation(*index).1;
            role.effect != Effect::Read
                && (self.api.resources.is_about(role, self.resource) || role.makes(self.resource))
        })
    }

    pub fn has_write(&self, method: Method) -> bool {
        self.writes().any(|index| self.api.operation(index).0.method == method)
    }

    pub fn needs_update(&self) -> Applies {
        needs(!self.api.updates_of(self.resource).is_empty(), "no PUT or PATCH")
    }

    /// Whether a list has a filter that is named so, after a field of a write or of a response.
    pub fn has_comparison(&self, is_wanted: fn(Operator) -> bool) -> bool {
        let shown = self.api.resources.all[self.resource]
            .read
            .into_iter()
            .flat_map(|it| self.api.document.response_fields(self.api.operation(it).0))
            .flatten();
        let names = self.writes().flat_map(|it| self.api.body_fields(it)).cloned().chain(shown);
        let fields = Fields::from_iter(names.map(|name| (name, Json::Null)));
        self.lists()
            .flat_map(|list| self.api.list_options(list))
            .any(|it| it.comparison(&fields).is_some_and(|(_, it)| is_wanted(it)))
    }

    pub fn is_nested(&self) -> bool {
        let mut paths = self.api.offered.iter().map(|index| &self.api.operation(*index).1.needs[..]);
        paths.any(|needs| matches!(needs, [_, .., own] if own.resource == self.resource))
    }
}
