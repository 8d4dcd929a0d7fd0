//! The values of an action's request that name no entity: new ones, versions and pins.

use std::sync::LazyLock;

use base::text::pattern;
use regex::Regex;

use super::plan::{CallKind, Variant};
use super::request::{Binder, ETAG, UNMODELLED, Unbound};
use crate::api::{Key, VERSION, Want, is_if_match, unwrapped};
use crate::learn::request_draft::Field;
use crate::learn::rules::model::Part;
use crate::openapi::Place;
use crate::secrets::{is_secret_field, mask};
use crate::trace::Input;

/// Its year, and the rest.
static DATE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^([0-9]{4})(-[0-9]{2}-[0-9]{2}[0-9TZ:.+ -]*)$"));

impl Binder<'_> {
    /// Keeps what it writes from clashing with other entities, and with no reset from reaching old ones.
    pub fn fill_new_values(&mut self, call_kind: CallKind, variant: Option<&Variant>) -> Result<(), Unbound> {
        let (api, index) = (self.context.api, self.sample.operation);
        let subject = self.head.subject.filter(|slot| self.head.params[*slot].part != Part::Picked);
        let apart = Vec::from_iter(subject.map(|slot| self.head.params[slot].name.clone()));
        let mut wants = Vec::new();
        if api.is_confined(index)
            && let Some((writes, write)) = api.own_write(index)
        {
            let can_supply = |want: &Want| !matches!(want, Want::Own(of, _) if self.plan.kinds.iter().all(|it| !of.contains(&it.resource)));
            wants = self.draft.confine(writes, write, can_supply).ok_or("it may change what was there before")?;
        }
        let (noun, input) = (api.noun(index), self.draft.input.clone());
        let (old, new) = (unwrapped(&input.body, noun), unwrapped(&api.with_new_text(index, &input, 0).body, noun));
        let id_field = subject
            .filter(|_| call_kind == CallKind::Update)
            .and_then(|slot| self.plan.kinds[self.head.params[slot].sort].id_field.clone());
        for name in old.keys().filter(|name| variant.is_none_or(|it| it.field != **name)) {
            // An update must not rename its entity.
            let want = if id_field.as_ref() == Some(name) {
                Some(Want::Aimed(Key::Address))
            } else {
                (old[name] != new[name]).then_some(Want::New)
            };
            wants.extend(self.pointer_to(name).map(|pointer| Field::at(&pointer)).zip(want));
        }
        for (name, day) in old.iter().filter_map(|(name, value)| Some((name, value.as_str()?))) {
            self.vary_date(name, day, subject);
        }
        let unborn = self.role.path_params.iter().filter(|name| !api.is_given(self.operation, name));
        let is_unborn =
            |name: &&String| !self.sample.step.args.contains_key(*name) && Some(*name) == self.role.path_params.last();
        wants.extend(unborn.filter(is_unborn).map(|name| (Field::Path(name.clone()), Want::New)));
        for (field, want) in wants {
            let slot = match &want {
                _ if self.draft.expression(&field).is_some() => continue,
                Want::New | Want::NewIfAble => {
                    self.draft.freshen(field, &apart);
                    continue;
                }
                Want::Aimed(_) => subject.ok_or(UNMODELLED)?,
                Want::Own(resources, _) => {
                    let kind =
                        self.plan.kinds.iter().position(|it| resources.contains(&it.resource)).ok_or(UNMODELLED)?;
                    let known = self.head.params.iter().position(|it| it.sort == kind && it.part == Part::Named);
                    known.unwrap_or_else(|| self.entity(kind, Part::Named))
                }
            };
            if let Want::Aimed(key) | Want::Own(_, key) = &want {
                self.fill_key(field, slot, key)?;
            }
        }
        Ok(())
    }

    /// Two entities at one time could clash, which would be learnt as a rule about any two.
    fn vary_date(&mut self, name: &str, date: &str, subject: Option<usize>) -> Option<()> {
        let (param, field) = (&self.head.params[subject?], Field::at(&self.pointer_to(name)?));
        let (_, [year, rest]) = DATE.captures(date)?.extract();
        // Four years on, a leap day is one still.
        let (later, first) = (year.parse::<u32>().ok()? + 4, &self.plan.sorts[param.sort].members[0]);
        self.draft.fill(field, format!("'{date}' if {} == '{first}' else '{later}{rest}'", param.name));
        Some(())
    }

    /// Gives back the revision or the ETag that was last seen of the entity. Says whether it has a place for one.
    pub fn fill_versions(&mut self) -> bool {
        let Some(slot) = self.head.subject.filter(|_| self.sample.step.args.contains_key(VERSION)) else {
            return false;
        };
        let kind = self.head.params[slot].sort;
        let Some(history) = self.context.makers[kind].made().map(|entity| entity.history.clone()) else { return false };
        let mut has_place = false;
        let shown = history.shown.keys().find(|name| self.context.api.fields.of(name).is_revision);
        for (field, shown) in self
            .draft
            .open_fields()
            .into_iter()
            .filter(|it| self.context.api.fields.of(it.name()).is_revision)
            .filter_map(|it| Some((it, shown?)))
        {
            let table = self.key_table(kind, shown);
            self.draft.fill(field, self.entry(&table, slot));
            has_place = true;
        }
        let Input { headers, .. } = &self.draft.input;
        if let Some(header) = headers.keys().find(|name| is_if_match(name)).filter(|_| history.etag.is_some()).cloned()
        {
            let table = self.key_table(kind, ETAG);
            self.draft.fill(Field::Deep(format!("/header/{header}")), self.entry(&table, slot));
            has_place = true;
        }
        has_place
    }

    pub fn fill_pins(&mut self) -> Result<(), Unbound> {
        for (key, value) in &self.context.pins {
            let (name, param) = self.operation.pinned(key);
            let value = serde_json::json!(value);
            let field = match param {
                Some(param) => {
                    self.draft.input.fields(param.place).insert(name.to_owned(), value.clone());
                    if param.place == Place::Path {
                        Field::Path(name.to_owned())
                    } else {
                        Field::at(&format!("/{}/{name}", param.place.name()))
                    }
                }
                None if self.draft.input.body.get(name).is_some() => Field::Body(name.to_owned()),
                None => continue,
            };
            // A parameter's list has to be written out. Anything else is a reference, as it may be a secret.
            if value.is_array() && param.is_some() {
                let text = value.to_string();
                if is_secret_field(name) || mask(&text) != text {
                    return Err("`target.pin` gives it a list with a secret, which is not written out: pin one value");
                }
                self.draft.set(&field, value);
            } else {
                self.draft.fill(field, format!("pinned({})", serde_json::json!(key)));
            }
        }
        Ok(())
    }
}
