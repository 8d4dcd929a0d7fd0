//! The fields that a document says no client can set.

use super::envelopes::unwrapped;
use super::generate::values::{self, DataStyle};
use crate::openapi::json::entries;
use crate::openapi::operation::Operation;
use crate::openapi::schema::flatten::{first_branch, flatten, types};
use crate::openapi::schema::{HIDDEN, Schema};
use crate::trace::{Fields, Json, Rng};

#[derive(Clone, Debug)]
pub struct ReadOnlyField {
    pub name: String,
    holder: Schema,
    schema: Json,
}

impl ReadOnlyField {
    pub fn value(&self, rng: &mut Rng) -> Json {
        values::of_part(&self.holder, &self.schema, &self.name, DataStyle::Typical, rng)
    }
}

impl Operation {
    /// What its request and its successes say of a field.
    pub fn descriptions_of(&self, name: &str, noun: &str) -> Vec<String> {
        let Some(body) = &self.body else { return Vec::new() };
        let successes = self.replies.iter().filter(|reply| reply.status.starts_with('2'));
        let holders = successes.map(|reply| reply.schema.beside(&body.schema)).chain([body.schema.clone()]);
        holders.filter_map(|it| Some(properties(&it, noun).get(name)?["description"].as_str()?.to_owned())).collect()
    }

    /// Those of the entity that it takes or gives, unless its own body has them as ordinary fields.
    pub fn read_only_fields(&self, noun: &str) -> Vec<ReadOnlyField> {
        let Some(body) = &self.body else { return Vec::new() };
        let successes = self.replies.iter().filter(|reply| reply.status.starts_with('2'));
        let mut met = Fields::new();
        let mut found = Vec::new();
        for holder in
            std::iter::once(body.schema.clone()).chain(successes.map(|reply| reply.schema.beside(&body.schema)))
        {
            for (name, schema) in properties(&holder, noun) {
                let is_scalar = !matches!(types(&schema).first(), Some(&("object" | "array")));
                if met.insert(name.clone(), Json::Null).is_none() && schema[HIDDEN] == true && is_scalar {
                    found.push(ReadOnlyField { name, holder: holder.clone(), schema });
                }
            }
        }
        found
    }
}

/// With their flat schemas, from within any envelope.
fn properties(holder: &Schema, noun: &str) -> Fields {
    let of = |schema: &Json| {
        let flat = |schema| flatten(holder.root(), schema, &mut first_branch);
        let outer = flat(schema);
        let fields = entries(&outer["properties"])
            .map(|(name, field)| (name.clone(), flatten(holder.root(), field, &mut first_branch)));
        Fields::from_iter(fields)
    };
    let outer = of(holder.json());
    // Gives the schemas the shape of a body, to find the envelope as in one.
    let shaped = outer.iter().map(|(name, schema)| {
        (name.clone(), Some(of(schema)).filter(|inner| !inner.is_empty()).map_or(Json::Null, Json::from))
    });
    let inner = unwrapped(&Fields::from_iter(shaped).into(), noun);
    if inner.keys().eq(outer.keys()) { outer } else { inner }
}
