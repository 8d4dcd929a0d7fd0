//! Keeps the writes of a new config to the entities that a trace makes, by the rule that `explore` follows.

use super::api::Api;
use crate::api::{Key, Want};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::toml_writer::Page;

/// What the fields of a write must hold.
pub struct Wants(Vec<(Field, Want)>);

impl Wants {
    /// Takes from the draft what could reach an old entity. Nothing, with the draft as it was, if that is not enough.
    /// `own` gives the expression for an entity's key, if the config saves it.
    pub fn of(api: &Api, index: usize, draft: &mut Draft, own: impl Fn(&Want) -> Option<String>) -> Option<Self> {
        let Some(write) = &api.writes.all[index] else { return Some(Self(Vec::new())) };
        draft.confine((&api.writes, write, &api.resources), |want| own(want).is_some()).map(Self)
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

/// Whether what a config saves of an entity, which is what its path holds, is this key.
pub fn is_saved(api: &Api, resource: usize, key: &Key) -> bool {
    let called = api.resources.all[resource].id_names.last().into_iter().flatten();
    match key {
        Key::Address => true,
        Key::Id => called.clone().all(|name| name.ends_with("id")) || called.clone().any(|name| name == "id"),
        Key::Sent(_) => false,
    }
}

pub fn hold_back(api: &Api, index: usize, page: &mut Page) {
    page.note("It may change what was there before, so it waits for a real `target.reset`, or for its id in `target.allow_writes`.");
    page.set("held_back", &*api.operation(index).0.name);
}
