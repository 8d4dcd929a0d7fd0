//! Whether a refusal was our own doing. With no model, this is what keeps refusals from being noise.

use heck::ToSnakeCase;

use super::call::Call;
use crate::api::field_roles::is_identifying;
use crate::api::spelling::singular;
use crate::api::{Claim, Effect, NEW, Role, VIA, names, objects};
use crate::openapi::Operation;
use crate::oracle::trace_record::Record;
use crate::secrets::is_secret_field;
use crate::trace::{ACTOR, Input, Json};

fn has_word(text: &str, wanted: names::Words) -> bool {
    let words = text.to_snake_case();
    let joined = text.split('/').map(singular);
    words.split('_').map(singular).chain(joined).any(|word| wanted.iter().any(|it| singular(it) == word))
}

fn path_has(operation: &Operation, wanted: names::Words) -> bool {
    operation.path.split('/').filter(|segment| !segment.starts_with('{')).any(|segment| has_word(segment, wanted))
}

fn sets_field(input: Option<&Input>, is_wanted: impl Fn(&str) -> bool) -> bool {
    input.is_none_or(|input| objects(&input.body).iter().flat_map(|fields| fields.keys()).any(|name| is_wanted(name)))
}

/// Only a create, or a PUT or PATCH of ordinary fields, is sure to leave every entity where it was.
fn may_remove(record: &Record, operation: &Operation, role: &Role) -> bool {
    let is_moving = |name: &str| is_identifying(name) || has_word(name, names::HIDING);
    match operation.method.as_str() {
        "PUT" | "PATCH" if role.is_item => {
            record.step.args.get(NEW).is_none() && sets_field(record.input.as_deref(), is_moving)
        }
        "POST" => role.effect != Effect::Create || record.subject.is_none(),
        _ => true,
    }
}

impl Call<'_> {
    fn earlier_writes(&self) -> impl Iterator<Item = (&Record, &Operation, &Role)> {
        let earlier = self.run.records.iter().rev().skip(1).filter(|record| !record.is_read() && !record.is_refused());
        earlier.filter_map(|record| {
            record.operation.map(|index| self.api.operation(index)).map(|(operation, role)| (record, operation, role))
        })
    }

    /// Valid data, and in the path only what exists or is being made.
    pub fn is_well_aimed(&self, input: &Input) -> bool {
        let args = &self.record.step.args;
        let is_alive = |name: &Json| {
            name.as_str()
                .and_then(|name| self.run.inventory.named(name))
                .is_some_and(|entity| entity.is_alive && entity.claim != Claim::Unproven)
        };
        let is_met = self.role.needs.last().map(|need| &self.role.path_params[need.params.end - 1]).is_none_or(
            |param| match args.get(param) {
                Some(name) => is_alive(name),
                None => self.api.is_given(self.operation, param),
            },
        );
        input.invalid.is_none()
            && is_met
            && !args.contains_key(VIA)
            && (args.contains_key(ACTOR) || !self.operation.is_secured)
    }

    /// A random filter, or a random version in `If-Match`, asks for a refusal.
    fn has_optional_parameter(&self, input: &Input) -> bool {
        let mut input = input.clone();
        self.operation
            .params
            .iter()
            .any(|param| !param.is_required && input.fields(param.place).contains_key(&param.name))
    }

    pub fn has_good_credentials(&self, input: &Input) -> bool {
        let sends_its_own = !input.headers.is_empty()
            || !input.cookies.is_empty()
            || path_has(self.operation, names::AUTHENTICATING) && input.media.is_some()
            || sets_field(Some(input), is_secret_field);
        self.record.step.args.contains_key(ACTOR)
            && self.is_well_aimed(input)
            && !sends_its_own
            && !self.earlier_writes().any(|(_, operation, role)| {
                path_has(operation, names::AUTHENTICATING)
                    || role.effect != Effect::Create && path_has(operation, names::ACCOUNTS)
            })
    }

    /// Whether we gave the API a reason for this refusal.
    pub fn was_provoked(&self, input: &Input) -> bool {
        let (step, actors) = (&self.record.step, self.api.config.actors.len());
        let body_names_something = sets_field(Some(input), is_identifying);
        let has_guessed_id = body_names_something || !input.query.is_empty() || !input.headers.is_empty();
        let is_repeated = self.earlier_writes().any(|(earlier, ..)| earlier.step.action == step.action);
        let follows_delete = self.earlier_writes().any(|(.., role)| role.effect == Effect::Delete);
        let has_reason = match self.reply.status {
            403 => actors > 1 || !step.args.contains_key(ACTOR) || follows_delete,
            404 | 410 => {
                actors > 1
                    || self.earlier_writes().any(|(earlier, operation, role)| may_remove(earlier, operation, role))
                    || has_guessed_id
                    || is_repeated
            }
            409 | 423 => is_repeated || follows_delete || step.args.contains_key(NEW) && body_names_something,
            412 | 428 => true,
            _ => false,
        };
        has_reason || self.run.has_group() || !self.is_well_aimed(input) || self.has_optional_parameter(input)
    }
}
