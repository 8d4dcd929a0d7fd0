//! Whether a refusal was our own doing. With no model, this is what keeps refusals from being noise.

use super::call::Call;
use crate::openapi::{ACTOR, Effect, NEW, Operation, Role, is_identifying, objects};
use crate::oracle::trace_record::Record;
use crate::trace::{Input, Json};

/// A write to a path with one of these may rightly end an actor's credentials, and a request to one may need others.
const CREDENTIAL_WORDS: [&str; 11] =
    ["login", "logout", "signin", "signout", "session", "token", "password", "auth", "account", "user", "key"];

fn is_about_credentials(operation: &Operation) -> bool {
    let path = operation.path.to_lowercase();
    CREDENTIAL_WORDS.iter().any(|word| path.contains(word)) || path.ends_with("/me")
}

impl Call<'_> {
    fn earlier_writes(&self) -> impl Iterator<Item = (&Record, &Operation, &Role)> {
        let earlier = self.run.records.iter().rev().skip(1).filter(|record| !record.is_read() && !record.is_refused());
        earlier.filter_map(|record| {
            record
                .operation
                .map(|index| self.operations.operation(index))
                .map(|(operation, role)| (record, operation, role))
        })
    }

    /// Valid data, and in the path only what exists or is being made.
    pub fn is_well_aimed(&self, input: &Input) -> bool {
        let args = &self.record.step.args;
        let is_alive = |name: &Json| {
            name.as_str().and_then(|name| self.run.inventory.named(name)).is_some_and(|thing| thing.is_alive)
        };
        let is_met = self.role.needs.last().map(|need| &self.role.path_params[need.params.end - 1]).is_none_or(
            |param| match args.get(param) {
                Some(name) => is_alive(name),
                None => self.operations.is_given(self.operation, param),
            },
        );
        input.invalid.is_none() && is_met && (args.contains_key(ACTOR) || !self.operation.is_secured)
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
            || is_about_credentials(self.operation) && input.media.is_some();
        self.record.step.args.contains_key(ACTOR)
            && self.is_well_aimed(input)
            && !sends_its_own
            && !self.earlier_writes().any(|(_, operation, _)| is_about_credentials(operation))
    }

    /// Whether we gave the API a reason for this refusal.
    pub fn was_provoked(&self, input: &Input) -> bool {
        let (step, actors) = (&self.record.step, self.operations.config.actors.len());
        let body_names_something =
            objects(&input.body).iter().flat_map(|fields| fields.keys()).any(|name| is_identifying(name));
        let has_guessed_id = body_names_something || !input.query.is_empty() || !input.headers.is_empty();
        let is_repeated = self.earlier_writes().any(|(earlier, ..)| earlier.step.action == step.action);
        let follows_delete = self.earlier_writes().any(|(.., role)| role.effect == Effect::Delete);
        let has_reason = match self.reply.status {
            403 => actors > 1 || !step.args.contains_key(ACTOR) || follows_delete,
            404 | 410 => actors > 1 || follows_delete || has_guessed_id || is_repeated,
            409 | 423 => is_repeated || follows_delete || step.args.contains_key(NEW) && body_names_something,
            412 | 428 => true,
            _ => false,
        };
        has_reason || !self.is_well_aimed(input) || self.has_optional_parameter(input)
    }
}
