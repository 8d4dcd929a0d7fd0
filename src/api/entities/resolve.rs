//! Puts what a step's arguments stand for into its request.

use serde_json::json;

use super::ids::id_text;
use super::inventory::{Entity, Inventory};
use super::origins::{Origin, Origins};
use crate::api::slots::pointer_of;
use crate::api::{Key, Need, Role};
use crate::openapi::{Place, pointer_name, pointer_step};
use crate::trace::{Args, Input, Json, Referent, VIA};

impl Inventory {
    /// Puts the real ids of the entities that the arguments name into the input.
    pub fn resolve(&self, role: &Role, args: &Args, input: &mut Input) -> Result<Origins, String> {
        let mut origins = Origins::default();
        for (arg, name) in args.iter().filter(|(arg, _)| !arg.starts_with('@')) {
            let name = id_text(name);
            let (name, field) = match Referent::of(&name) {
                Referent::Entity { name, field } => (name, field),
                Referent::Answer { operation, pointer } => {
                    let value = self
                        .value_in(operation, pointer)
                        .ok_or_else(|| format!("{operation} has not returned {pointer}"))?;
                    put_at(input, arg, |_| &value)
                        .into_iter()
                        .for_each(|pointer| origins.set_at(pointer, Origin::Answer));
                    continue;
                }
            };
            let entity = self.named(name).ok_or_else(|| format!("{name} has not been created"))?;
            let field = field.map(|it| entity.field(it).ok_or_else(|| format!("{name} has no `{it}`"))).transpose()?;
            let heir = self.at(entity.resource, &entity.address).map(|place| &self.entities[place]);
            if let Some(heir) = heir.filter(|heir| !entity.is_alive && heir.name != entity.name) {
                return Err(format!("{} has the id that {} had", heir.name, entity.name));
            }
            let need = role.needs.iter().find(|need| *role.param(need) == *arg);
            let origin = Origin::Entity(entity.name.clone());
            if let (Some(Need { resource, params }), None) = (need, field) {
                let params = &role.path_params[if *resource == entity.resource { 0 } else { params.start }..params.end];
                for (param, key) in params.iter().rev().zip(entity.address.iter().rev()) {
                    input.path.insert(param.clone(), key.clone());
                    origins.set(&["path", param], origin.clone());
                }
                continue;
            }
            let key = |generated: &Json| field.unwrap_or_else(|| key_of(generated, entity, arg));
            put_at(input, arg, key).into_iter().for_each(|pointer| origins.set_at(pointer, origin.clone()));
        }
        if let Some(name) = args.get(VIA) {
            let via = self.named(&id_text(name)).filter(|it| it.is_ours());
            let via = via.ok_or_else(|| format!("{} has not been created", id_text(name)))?;
            let need = role.needs.iter().rev().skip(1).find(|need| need.resource == via.resource);
            let need = need.ok_or_else(|| format!("{} has no place in the path", via.name))?;
            for (param, key) in role.path_params[..need.params.end].iter().zip(&via.address) {
                input.path.insert(param.clone(), key.clone());
                origins.set(&["path", param], Origin::Entity(via.name.clone()));
            }
        }
        Ok(origins)
    }
}

/// The entity's value that a field asks for.
fn key_of<'a>(generated: &Json, entity: &'a Entity, field: &str) -> &'a Json {
    match entity.key_for(field, generated.is_number() || generated[0].is_number()) {
        Key::Sent(name) => &entity.history.shown[&name],
        Key::Id => &entity.id,
        Key::Address => entity.address.last().unwrap_or(&entity.id),
    }
}

/// Puts a key where an argument says, if the input has that slot, and gives the pointer.
fn put_at<'a>(input: &mut Input, argument: &str, key: impl FnOnce(&Json) -> &'a Json) -> Option<String> {
    let Some(pointer) = pointer_of(argument) else {
        let slot = input.path.get_mut(argument)?;
        *slot = key(slot).clone();
        return Some(format!("/path/{}", pointer_step(argument)));
    };
    let slot = match pointer[1..].split_once('/')? {
        ("body", _) => input.body.pointer_mut(&pointer["/body".len()..])?,
        (part, name) => input.fields(Place::named(part)?).get_mut(&pointer_name(name))?,
    };
    *slot = shaped_like(slot, key(slot));
    Some(pointer)
}

/// A key in the type that the generated value has.
fn shaped_like(generated: &Json, key: &Json) -> Json {
    match generated {
        Json::Array(items) => json!([shaped_like(items.first().unwrap_or(key), key)]),
        Json::String(_) => id_text(key).into(),
        Json::Number(_) => id_text(key).parse::<i64>().map_or_else(|_| generated.clone(), Json::from),
        Json::Null => key.clone(),
        _ => generated.clone(),
    }
}
