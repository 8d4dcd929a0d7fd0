//! Where the id of a new entity is found.

use crate::api::spelling::plain;
use crate::api::{Resource, id_fields, names};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::toml_writer::field_of;
use crate::openapi::{Document, Operation, pointer_name};

const GUESS: &str =
    "body.id | default(body.data.id) | default(headers.location | split('/') | last if headers.location)";

/// The source of one of the path parameters that pick an entity out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IdSource {
    Response(Vec<String>),
    Request(String),
    /// The document does not describe the response.
    Guess,
}

impl IdSource {
    pub fn expression(&self) -> String {
        match self {
            Self::Response(path) => field_of("body", path),
            Self::Request(name) => field_of("sent", std::slice::from_ref(name)),
            Self::Guess => GUESS.to_owned(),
        }
    }
}

/// One for each of the resource's parameters, after a POST that makes it.
pub fn sources(document: &Document, maker: &Operation, resource: &Resource) -> Option<Vec<IdSource>> {
    let shown = document.response_fields(maker);
    let mut sent = Draft::new(document, maker).open_fields();
    sent.retain(|field| matches!(field, Field::Body(_)));
    let source = |place: usize| {
        let named = |name: &String| {
            let in_request = || sent.iter().find(|field| plain(field.name()) == *name);
            let in_response = shown.iter().find(|path| holds(path, name, &resource.noun)).cloned();
            in_response.map(IdSource::Response).or_else(|| Some(IdSource::Request(in_request()?.name().to_owned())))
        };
        // A 202 answers with a task, not with the entity.
        let can_guess =
            shown.is_empty() && !maker.statuses.iter().any(|status| status == "202") && resource.id_names.len() == 1;
        // With no response to go by, a name that was sent is the id only if the path does not ask for an id.
        let wants_id = resource.id_names[place].iter().all(|name| name.ends_with("id"));
        let mut names = id_fields(resource, place);
        names.retain(|name| !(can_guess && wants_id) || name.ends_with("id"));
        linked(maker, resource, place).or_else(|| names.iter().find_map(named)).or(can_guess.then_some(IdSource::Guess))
    };
    (0..resource.id_names.len()).map(source).collect()
}

fn linked(maker: &Operation, resource: &Resource, place: usize) -> Option<IdSource> {
    let params = maker.links.iter().flat_map(|link| &link.params);
    params.filter(|(name, _)| resource.id_names[place].contains(&plain(name))).find_map(|(_, source)| {
        let pointer = source.trim_matches(['{', '}']).strip_prefix("$response.body#/")?;
        let path: Vec<_> = pointer.split('/').map(pointer_name).collect();
        path.iter().all(|step| step.parse::<usize>().is_err()).then_some(IdSource::Response(path))
    })
}

/// Whether a response's field is `name`: at the top, in an envelope, or as an object with a name of its own.
fn holds(path: &[String], name: &str, noun: &str) -> bool {
    match path.iter().map(|step| plain(step)).collect::<Vec<_>>().as_slice() {
        [field] => field == name,
        [outer, inner] if names::AROUND_ONE.has(outer) || outer == noun => inner == name,
        [outer, inner] => outer == name && ["login", "username", "slug"].contains(&inner.as_str()),
        _ => false,
    }
}
