//! Makes the requests that speak of fields, as a JSON Patch and an update mask do, name real ones.

use rand::RngExt;
use rand::seq::IteratorRandom;
use serde_json::json;

use crate::api::spelling::plain;
use crate::api::{ApiMap, DataStyle, Effect, names, unwrapped};
use crate::openapi::{members, pointer_name, pointer_step};
use crate::trace::{Fields, Input, Json, Rng};

/// The top-level fields that a JSON Patch or a SCIM one sets. `None` for any other body.
pub fn patched_fields(body: &Json) -> Option<Fields> {
    let changes = body
        .get("Operations")
        .unwrap_or(body)
        .as_array()
        .filter(|all| !all.is_empty() && all.iter().all(|it| it["op"].is_string() && it["path"].is_string()))?;
    let set = |change: &Json| {
        let name = change["path"].as_str()?.trim_start_matches('/');
        let (name, is_whole) = name
            .split_once(['/', '['])
            .or(name.split_once('.').filter(|_| body.is_object()))
            .map_or((name, true), |(outer, _)| (outer, false));
        let is_set = is_whole && matches!(&*change["op"].as_str()?.to_lowercase(), "add" | "replace");
        // A field that is changed in another way is still named.
        (change["op"] != "test")
            .then(|| (pointer_name(name), if is_set { change["value"].clone() } else { Json::Null }))
    };
    Some(changes.iter().filter_map(set).collect())
}

impl ApiMap {
    pub(super) fn name_real_fields(&self, index: usize, input: &mut Input, rng: &mut Rng) {
        let (operation, role) = self.operation(index);
        if role.effect != Effect::Update {
            return;
        }
        if input.body.is_array()
            && patched_fields(&input.body).is_some()
            && let Some(maker) = role.needs.last().and_then(|need| self.maker_of(self.resources.taken_by(need)))
        {
            let whole = unwrapped(&self.generate(maker, DataStyle::Full, rng).body, self.envelope(maker));
            let chosen =
                whole.iter().filter(|(name, _)| !self.is_reference(name)).sample(rng, members(&input.body).len());
            let change = |(name, value): (&String, &Json)| {
                let op = if rng.random_ratio(1, 4) { "add" } else { "replace" };
                json!({"op": op, "path": format!("/{}", pointer_step(name)), "value": value})
            };
            input.body = chosen.into_iter().map(change).collect();
        }
        let sent = Vec::from_iter(unwrapped(&input.body, self.envelope(index)).into_iter().map(|(name, _)| name));
        let masks =
            operation.params.iter().filter(|param| names::FIELD_MASKS.has(&plain(&param.name)) && !sent.is_empty());
        for param in masks {
            input.fields(param.place).insert(param.name.clone(), sent.join(",").into());
            input.fixed.push(format!("/{}/{}", param.place.name(), pointer_step(&param.name)));
        }
    }
}
