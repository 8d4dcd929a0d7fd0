//! The requests that succeeded in a recording, as examples for a document's operations.

use base::error::{Error, Result};
use itertools::Itertools;
use reqwest::Method;

use super::bodies::grouped;
use super::credentials::{Credentials, has_secret_field, is_secret_parameter};
use super::entries::{Entry, Recording};
use crate::openapi::operation::Media;
use crate::openapi::schema::flatten::first_branch;
use crate::openapi::{Document, Operation, Place, flatten, types};
use crate::trace::{Fields, Input, Json};

const MOST_REQUESTS: usize = 3;
const LONGEST_REQUEST: usize = 16 << 10;

/// Without the parameter that only defeats a cache.
pub fn query_of(entry: &Entry) -> Fields {
    grouped(entry.url.query_pairs().into_owned().filter(|(name, _)| name != "_" && !name.is_empty()))
}

/// The shortest few, with no path and no credential. A login is none of them.
pub fn working_requests<'a>(calls: impl Iterator<Item = &'a Entry>, credentials: &Credentials) -> Vec<Input> {
    let request = |call: &Entry| {
        let query =
            query_of(call).into_iter().filter(|(name, _)| !is_secret_parameter(name) && credentials.allow_name(name));
        let query = query.map(|(name, value)| (name.clone(), credentials.cleaned(&value, &name))).collect();
        let media = call.sent.as_ref().map(|body| match Media::of(&body.media) {
            Media::Text if !body.value.is_string() => "application/json".to_owned(),
            _ => body.media.clone(),
        });
        Input { query, media, body: credentials.cleaned(call.sent(), ""), ..Input::default() }
    };
    let all = calls.filter(|it| it.is_success() && !has_secret_field(it.sent())).map(request);
    let fitting = all.filter(|it| *it != Input::default() && it.size() <= LONGEST_REQUEST).unique();
    fitting.sorted_by_key(Input::size).take(MOST_REQUESTS).collect()
}

pub fn add(document: &mut Document, recording: &Recording) -> Result<()> {
    let name_of = |entry: &Entry| {
        let base = entry.url.join(&format!("{}/", recording.base_path)).ok()?;
        Some(document.called(&entry.method, &entry.url, &base)?.name.clone())
    };
    let mut calls = recording.entries.iter().filter_map(|it| Some((name_of(it)?, it))).into_group_map();
    if calls.is_empty() {
        let (first, name) = (&recording.entries[0].method, &recording.name);
        let error = Error::input(format!(
            "no request in {name}, such as its first {first}, goes to an operation of the document"
        ));
        return Err(error.fix("if the recorded paths have a prefix, end --har-origin or `target.har_origin` with it"));
    }
    for operation in &mut document.operations {
        let own = calls.remove(&operation.name).unwrap_or_default();
        let requests = working_requests(own.into_iter(), &recording.credentials);
        operation.recorded = requests.into_iter().map(|it| as_declared(operation, it)).collect();
        let Operation { params, body, recorded, method, .. } = operation;
        for param in params.iter_mut().filter(|it| it.place == Place::Query) {
            let values = recorded.iter().filter_map(|it| it.query.get(&param.name)).cloned().collect_vec();
            if !values.is_empty() {
                param.schema = param.schema.with_examples(values);
            }
        }
        // The plainest update should still change as little as it may.
        if let Some(body) = body.as_mut().filter(|_| *method == Method::POST) {
            let values = recorded.iter().filter(|it| it.media.as_ref() == Some(&body.media)).map(|it| it.body.clone());
            let values = values.collect_vec();
            if !values.is_empty() {
                body.schema = body.schema.with_examples(values);
            }
        }
    }
    Ok(())
}

/// Gives the parameters their types, and the body the document's spelling of its media type.
fn as_declared(operation: &Operation, mut input: Input) -> Input {
    for param in operation.params.iter().filter(|it| it.place == Place::Query) {
        let Some(value) = input.query.get_mut(&param.name) else { continue };
        let flat = flatten(param.schema.root(), param.schema.json(), &mut first_branch);
        match (types(&flat).first(), value.as_str()) {
            (Some(&"array"), Some(text)) => *value = Json::from([text]),
            (Some(&("integer" | "number" | "boolean" | "object")), Some(text)) => {
                *value = serde_json::from_str(text).unwrap_or_else(|_| value.clone());
            }
            _ => {}
        }
    }
    let declared = operation.body.as_ref().map(|body| &body.media);
    if let Some((media, declared)) = input.media.as_mut().zip(declared).filter(|(a, b)| Media::of(a) == Media::of(b)) {
        media.clone_from(declared);
    }
    input
}
