//! Tests that go from a document's text to requests and verdicts.

mod data;
mod dialects;
mod filters;
mod reading;
mod responses;
mod validity;
mod wire;

use rand::SeedableRng;
use url::Url;

use super::document::Document;
use crate::api::generate::values::DataStyle;
use crate::trace::{Input, Json, Rng};

const VALID_MOODS: [DataStyle; 4] = [DataStyle::Minimal, DataStyle::Typical, DataStyle::Full, DataStyle::Boundary];

fn document(text: &str) -> Document {
    Document::parse(text, &Url::parse("file:///nowhere/api.yaml").unwrap(), None).unwrap()
}

/// A document whose one operation takes this JSON body. `rest` has more top-level keys.
fn taking(version: &str, schema: &str, rest: &str) -> Document {
    let body = format!("{{required: true, content: {{application/json: {{schema: {schema}}}}}}}");
    document(&format!("openapi: {version}\npaths: {{/a: {{post: {{requestBody: {body}}}}}}}\n{rest}"))
}

/// Data for the first operation, from the seeds below `count`.
fn inputs(document: &Document, style: DataStyle, count: u64) -> Vec<Input> {
    (0..count).map(|seed| document.generate(&document.operations[0], style, &mut Rng::seed_from_u64(seed))).collect()
}

fn bodies(document: &Document, style: DataStyle) -> Vec<Json> {
    inputs(document, style, 40).into_iter().map(|input| input.body).collect()
}

fn valid_bodies(document: &Document) -> Vec<Json> {
    VALID_MOODS.into_iter().flat_map(|style| bodies(document, style)).collect()
}

fn names(document: &Document) -> Vec<&str> {
    document.operations.iter().map(|operation| &*operation.name).collect()
}
