//! An OpenAPI document for the calls of a recording.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use base::error::{Error, Result};
use indexmap::IndexMap;
use itertools::Itertools;
use reqwest::Method;
use serde_json::json;

use super::credentials::{has_secret_field, is_own_header, is_secret_parameter};
use super::entries::{Entry, Recording};
use super::examples::{query_of, working_requests};
use super::paths::{Route, routes};
use super::schemas::{Choices, Inference};
use crate::api::{FieldRoles, NO_ENVELOPE, is_if_match, unwrapped};
use crate::config::SignatureSettings;
use crate::openapi::RECORDED;
use crate::openapi::document::INFERRED;
use crate::openapi::operation::Media;
use crate::trace::{Fields, Json};

type Call<'a> = (&'a Entry, &'a Route);

pub fn document(recording: &Recording) -> Result<Json> {
    let roles = FieldRoles::new(&SignatureSettings::default());
    let routes = routes(recording, &roles);
    let calls = Vec::from_iter(recording.entries.iter().zip(&routes));
    let mut operations = IndexMap::<_, Vec<Call>>::new();
    calls.iter().for_each(|call| operations.entry((&call.1.template, &call.0.method)).or_default().push(*call));
    // A path that was only ever missing, or forbidden to whoever was recorded, may be no operation at all.
    operations
        .retain(|_, calls| calls.iter().any(|(it, _)| it.is_success() || matches!(it.status, 400 | 409 | 412 | 422)));
    if operations.is_empty() {
        let error = Error::input(format!("no request to the target succeeded in {}", recording.name));
        return Err(error.fix("log in, and record again"));
    }
    let (schemes, keys) = security_schemes(recording);
    let plain = Inference { credentials: &recording.credentials, roles: &roles, choices: None };
    let families = calls.iter().into_group_map_by(|call| family_of(call));
    let mut paths = json!({});
    for ((template, method), own) in &operations {
        let family = Vec::from_iter(families[&family_of(&own[0])].iter().map(|(entry, _)| *entry));
        let choices = plain.choices_in(&family);
        let operation =
            Operation { recording, plain: &plain, choices: &choices, keys: &keys, calls: own, family: &family };
        paths[template.as_str()][method.as_str().to_lowercase()] = operation.describe();
    }
    let description = format!(
        "Inferred from recorded requests. While `{INFERRED}` is true, a service is not checked against these schemas and statuses."
    );
    Ok(json!({
        "openapi": "3.1.0",
        "info": {"title": "", "version": "1", "description": description, INFERRED: true},
        "servers": [{"url": if recording.base_path.is_empty() { "/" } else { &recording.base_path }}],
        "paths": paths,
        "components": {"securitySchemes": schemes},
    }))
}

/// The path of the collection that a call is about. A POST below an entity that makes nothing is about that entity.
fn family_of((entry, route): &Call) -> String {
    let mut segments = Vec::from_iter(route.template.trim_end_matches('/').split('/'));
    let is_command = entry.method == Method::POST && entry.status != 201 && entry.sent.is_none();
    if is_command && segments.len() > 2 && segments[segments.len() - 2].contains('{') {
        segments.pop();
    }
    segments.pop_if(|last| last.contains('{'));
    segments.join("/")
}

/// How the requests said who they were from, with the query parameters among that.
fn security_schemes(recording: &Recording) -> (Fields, BTreeSet<String>) {
    let (mut schemes, total) = (Fields::new(), recording.entries.len());
    let headers = recording.entries.iter().flat_map(|it| &it.headers);
    for (name, value) in
        headers.filter(|(name, _)| is_secret_parameter(name) && is_own_header(name) && name != "cookie")
    {
        let scheme = value.split(' ').next().unwrap_or_default().to_lowercase();
        match (name.as_str(), scheme.as_str()) {
            ("authorization", "bearer" | "basic") => {
                schemes.insert(scheme.clone(), json!({"type": "http", "scheme": scheme}))
            }
            _ if name.contains("idempotency") => None,
            _ => schemes.insert(name.clone(), json!({"type": "apiKey", "in": "header", "name": name})),
        };
    }
    let names = recording.entries.iter().flat_map(|it| query_of(it).into_iter().map(|(name, _)| name));
    let usual = names.counts().into_iter().filter(|(name, count)| is_secret_parameter(name) && 2 * count > total);
    let keys = BTreeSet::from_iter(usual.map(|(name, _)| name));
    schemes.extend(keys.iter().map(|name| (name.clone(), json!({"type": "apiKey", "in": "query", "name": name}))));
    (schemes, keys)
}

struct Operation<'a> {
    recording: &'a Recording,
    plain: &'a Inference<'a>,
    choices: &'a Choices,
    /// The query parameters that carry credentials.
    keys: &'a BTreeSet<String>,
    calls: &'a [Call<'a>],
    /// The calls of its resource, in order.
    family: &'a [&'a Entry],
}

impl Operation<'_> {
    fn describe(&self) -> Json {
        let mut operation = json!({"parameters": self.parameters(), "responses": self.responses()});
        if let Some(body) = self.request_body() {
            operation["requestBody"] = body;
        }
        let recorded = working_requests(self.calls.iter().map(|it| it.0), &self.recording.credentials);
        if !recorded.is_empty() {
            operation[RECORDED] = json!(recorded);
        }
        operation
    }

    /// A refused request may have been wrong, so it only counts if there is no other.
    fn samples(&self) -> Vec<&Entry> {
        let has_success = self.calls.iter().any(|(it, _)| it.is_success());
        self.calls.iter().map(|it| it.0).filter(|it| it.is_success() || !has_success).collect()
    }

    fn guiding(&self) -> Inference<'_> {
        Inference { choices: Some(self.choices), ..*self.plain }
    }

    fn parameters(&self) -> Vec<Json> {
        let mut found = Vec::new();
        for (place, (name, _)) in self.calls[0].1.values.iter().enumerate() {
            let values =
                self.calls.iter().map(|(_, route)| typed(&route.values[place].1.as_str().into())).collect_vec();
            let is_mixed = !values.iter().map(Json::is_number).all_equal() || values.iter().any(Json::is_boolean);
            let schema = if is_mixed {
                json!({"type": "string"})
            } else {
                self.plain.schema(&values.iter().collect_vec(), name, 0)
            };
            found.push(json!({"name": name, "in": "path", "required": true, "schema": schema}));
        }
        let mut queries = IndexMap::<_, Vec<_>>::new();
        for (name, value) in self.samples().into_iter().flat_map(query_of).filter(|(name, _)| !self.keys.contains(name))
        {
            queries.entry(name).or_default().push(typed(&value));
        }
        for (name, values) in queries.iter().filter(|(name, _)| self.recording.credentials.allow_name(name)) {
            let is_list = values.iter().any(Json::is_array);
            let values =
                values.iter().map(|it| if is_list && !it.is_array() { json!([it]) } else { it.clone() }).collect_vec();
            let inference = if is_secret_parameter(name) { Inference { ..*self.plain } } else { self.guiding() };
            found.push(
                json!({"name": name, "in": "query", "schema": inference.schema(&values.iter().collect_vec(), name, 0)}),
            );
        }
        // Any other header may be a credential.
        let names = self.calls.iter().flat_map(|(it, _)| &it.headers).map(|(name, _)| name).unique();
        for name in names.filter(|name| is_if_match(name) || name.contains("idempotency")) {
            let is_required =
                !is_if_match(name) && self.samples().iter().all(|it| it.headers.iter().any(|it| it.0 == *name));
            let name = heck::ToTrainCase::to_train_case(name.as_str());
            found.push(json!({"name": name, "in": "header", "required": is_required, "schema": {"type": "string"}}));
        }
        found
    }

    fn request_body(&self) -> Option<Json> {
        let samples = self.samples();
        let first = samples.iter().find_map(|it| it.sent.as_ref())?;
        let bodies =
            samples.iter().filter_map(|it| it.sent.as_ref()).filter(|it| it.media == first.media).collect_vec();
        let values = bodies.iter().map(|it| &it.value).collect_vec();
        // The name in a login is half of a credential.
        let is_login = values.iter().any(|it| has_secret_field(it));
        let mut schema = match Media::of(&first.media) {
            Media::Other => json!({"type": "string", "format": "binary"}),
            _ if is_login || first.value.is_string() => self.plain.schema(&values, "", 0),
            _ => self.guiding().schema(&values, "", 0),
        };
        let mut encoding = Fields::new();
        for (name, media) in bodies.iter().flat_map(|it| &it.files) {
            schema["properties"][name] = json!({"type": "string", "format": "binary"});
            encoding.insert(name.clone(), json!({"contentType": media}));
        }
        drop_fields(&mut schema, &self.echoed_fields());
        // JSON under another label is sent as JSON.
        let is_mislabelled = Media::of(&first.media) == Media::Text && !first.value.is_string();
        let mut content = json!({"schema": schema});
        if !encoding.is_empty() {
            content["encoding"] = encoding.into();
        }
        let media = if is_mislabelled { "application/json" } else { &first.media };
        Some(json!({"required": bodies.len() == samples.len(), "content": {media: content}}))
    }

    /// A page often sends a whole entity back. The service may ignore those of its fields that no write was seen to set.
    fn echoed_fields(&self) -> BTreeSet<String> {
        let (mut shown, mut echoed, mut set) = (HashMap::<_, Fields>::new(), BTreeSet::new(), BTreeSet::new());
        for call in self.family.iter().filter(|it| it.is_success()) {
            let (path, received) = (call.url.path(), unwrapped(call.received(), NO_ENVELOPE));
            for (name, value) in unwrapped(call.sent(), NO_ENVELOPE) {
                let role = self.plain.roles.of(&name);
                let is_ignored = role.is_bookkeeping && !role.is_revision;
                let is_same = shown.get(path).is_some_and(|it| it.get(&name) == Some(&value));
                let is_echo =
                    call.method != Method::POST && (is_same && !role.is_id && !role.is_revision || is_ignored);
                if is_echo { &mut echoed } else { &mut set }.insert(name);
            }
            if !received.is_empty() {
                shown.insert(path, received);
            }
        }
        &echoed - &set
    }

    fn responses(&self) -> Json {
        let by_status = self.calls.iter().map(|it| it.0).into_group_map_by(|it| it.status);
        let describe = |(status, calls): (u16, Vec<&Entry>)| {
            let reason = reqwest::StatusCode::from_u16(status).ok().and_then(|it| it.canonical_reason());
            let mut response = json!({"description": reason.unwrap_or_default()});
            let bodies = calls.iter().filter_map(|it| it.received.as_ref()).filter(|it| !it.value.is_null());
            for (media, bodies) in BTreeMap::from_iter(bodies.into_group_map_by(|it| &it.media)) {
                let values = bodies.iter().map(|it| &it.value).collect_vec();
                let is_json = Media::of(media) == Media::Json;
                response["content"][media] =
                    if is_json { json!({"schema": self.plain.schema(&values, "", 0)}) } else { json!({}) };
            }
            (status.to_string(), response)
        };
        Fields::from_iter(BTreeMap::from_iter(by_status).into_iter().map(describe)).into()
    }
}

/// The number or the flag that a text in a URL spells.
fn typed(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(typed).collect(),
        Json::String(text) => {
            let read = serde_json::from_str::<Json>(text).ok();
            read.filter(|it| it.is_i64() || it.is_boolean() || it.is_f64() && text.contains('.'))
                .unwrap_or_else(|| value.clone())
        }
        other => other.clone(),
    }
}

/// From the body itself, or from the one object that it holds.
fn drop_fields(schema: &mut Json, names: &BTreeSet<String>) {
    if let Some(required) = schema.get_mut("required").and_then(Json::as_array_mut) {
        required.retain(|name| name.as_str().is_none_or(|name| !names.contains(name)));
    }
    let Some(properties) = schema.get_mut("properties").and_then(Json::as_object_mut) else { return };
    properties.retain(|name, _| !names.contains(name));
    if properties.len() == 1 {
        properties.values_mut().for_each(|inner| drop_fields(inner, names));
    }
}
