//! Keeps the writes of a new config to the entities that a trace makes, by the rule that `explore` follows.

use crate::api::{ApiMap, Want};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::toml_writer::Page;

/// What the fields of a write must hold.
pub struct Wants(Vec<(Field, Want)>);

impl Wants {
    /// Takes from the draft what could reach an old entity. Nothing, with the draft as it was, if that is not enough.
    /// `own` gives the expression for an entity's key, if the config saves it.
    pub fn of(api: &ApiMap, index: usize, draft: &mut Draft, own: impl Fn(&Want) -> Option<String>) -> Option<Self> {
        let Some((writes, write)) = api.own_write(index) else { return Some(Self(Vec::new())) };
        draft.confine(writes, write, |want| own(want).is_some()).map(Self)
    }

    /// Whether this holds of some field that must be new.
    pub fn any_new(&self, holds: impl Fn(&Field) -> bool) -> bool {
        self.0.iter().any(|(field, want)| matches!(want, Want::New | Want::NewIfAble) && holds(field))
    }

    /// Gives each field its expression, unless it has one that `may_stay`. `params` tell a trace's entities apart.
    pub fn fill(
        self,
        draft: &mut Draft,
        params: &[&str],
        own: impl Fn(&Want) -> Option<String>,
        may_stay: impl Fn(&Want) -> bool,
    ) {
        for (field, want) in self.0 {
            match want {
                _ if draft.expression(&field).is_some() && may_stay(&want) => {}
                Want::New | Want::NewIfAble => draft.freshen(field, params),
                _ => own(&want).into_iter().for_each(|expression| draft.fill(field.clone(), expression)),
            }
        }
    }
}

pub fn hold_back(api: &ApiMap, index: usize, page: &mut Page) {
    page.note("It may change what was there before, so it waits for a real `target.reset`, or for its id in `target.allow_writes`.");
    page.set("held_back", &*api.operation(index).0.name);
}
