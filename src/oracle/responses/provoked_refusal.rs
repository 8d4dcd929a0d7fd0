//! Whether a refusal was our own doing. With no model, this is what keeps refusals from being noise.

use super::call::Call;
use crate::api::{ApiMap, Effect, Role, objects};
use crate::drivers::http::{AsHttp, HttpCall};
use crate::secrets::is_secret_field;
use crate::trace::{ACTOR, Input, NEW};

fn sets_field(input: Option<&Input>, is_wanted: impl Fn(&str) -> bool) -> bool {
    input.is_none_or(|input| objects(&input.body).iter().flat_map(|fields| fields.keys()).any(|name| is_wanted(name)))
}

/// Only a create, or a PUT or PATCH of ordinary fields, is sure to leave every entity in sight.
fn may_hide(api: &ApiMap, call: &HttpCall, role: &Role) -> bool {
    let is_moving = |name: &str| api.field(name).is_identifying || api.field(name).may_hide;
    match role.effect {
        _ if role.is_plain_update => !call.step.args.contains_key(NEW) && sets_field(call.input.as_deref(), is_moving),
        Effect::Create => call.subject.is_none(),
        _ => true,
    }
}

impl Call<'_> {
    fn earlier_writes(&self) -> impl Iterator<Item = (&HttpCall, &Role)> {
        let earlier = self.run.records.iter().rev().skip(1).filter(|record| !record.is_read() && !record.is_refused());
        earlier.filter_map(|record| Some((record.http()?, self.api.operation(record.operation()?).1)))
    }

    fn is_well_aimed(&self) -> bool {
        let (step, inventory) = (&self.record.step, &self.run.inventory);
        self.api.is_well_aimed(self.index, step, inventory) && !self.api.is_experiment(self.index, step, inventory)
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
            || self.role.purposes.authenticates && input.media.is_some()
            || sets_field(Some(input), is_secret_field);
        self.record.step.args.contains_key(ACTOR)
            && self.is_well_aimed()
            && !sends_its_own
            && !self.earlier_writes().any(|(_, role)| {
                role.purposes.authenticates || role.effect != Effect::Create && role.purposes.is_about_accounts
            })
    }

    /// Whether we gave the API a reason for this refusal.
    pub fn was_provoked(&self, input: &Input) -> bool {
        let (step, actors) = (&self.record.step, self.api.config.actors.len());
        let body_names_something = sets_field(Some(input), |name| self.api.field(name).is_identifying);
        let has_guessed_id = body_names_something || !input.query.is_empty() || !input.headers.is_empty();
        let is_repeated = self.earlier_writes().any(|(earlier, ..)| earlier.step.action == step.action);
        let follows_delete = self.earlier_writes().any(|(.., role)| role.effect == Effect::Delete);
        let has_reason = match self.reply.status {
            403 => actors > 1 || !step.args.contains_key(ACTOR) || follows_delete,
            404 | 410 => {
                actors > 1
                    || self.earlier_writes().any(|(earlier, role)| may_hide(self.api, earlier, role))
                    || has_guessed_id
                    || is_repeated
            }
            409 | 423 => is_repeated || follows_delete || body_names_something,
            412 | 428 => true,
            _ => false,
        };
        has_reason
            || self.run.inventory.is_incomplete
            || self.run.has_group()
            || !self.is_well_aimed()
            || self.has_optional_parameter(input)
    }
}
