//! The values in a response that a later request may use, each with the Python that reads it.

use itertools::Itertools;

use super::python::string;
use crate::api::spelling::singular;
use crate::api::{id_text, scalars};
use crate::drivers::http::Exchange;
use crate::openapi::pointer_name;
use crate::trace::Json;

/// A value in a response.
pub struct Source {
    pub call: usize,
    pub text: String,
    pub is_number: bool,
    pub name: String,
    /// The kind of entity that its request was for.
    pub noun: String,
    pub is_in_list: bool,
    /// What follows the name of the response.
    pub access: String,
}

pub fn response_name(call: usize) -> String {
    format!("r{}", call + 1)
}

/// `.get("items", 0)`, for a JSON pointer into `body`.
pub fn access(body: &Json, pointer: &str) -> String {
    let mut value = body;
    let mut steps = pointer.split('/').skip(1).map(|step| {
        let text = if value.is_array() { step.to_owned() } else { string(&pointer_name(step)) };
        value = value.pointer(&format!("/{step}")).unwrap_or(&Json::Null);
        text
    });
    format!(".get({})", steps.join(", "))
}

fn noun_of(exchange: &Exchange) -> String {
    let mut segments = exchange.request.url.path().rsplit('/');
    let is_word = |it: &&str| !it.is_empty() && it.chars().all(|it| it.is_ascii_alphabetic() || "-_".contains(it));
    singular(&segments.find(is_word).unwrap_or_default().to_lowercase())
}

pub fn sources_in(call: usize, exchange: &Exchange) -> Vec<Source> {
    let Some(reply) = exchange.reply.as_deref().ok().filter(|it| it.status < 400) else { return Vec::new() };
    let noun = noun_of(exchange);
    let source = |text: &str, name: &str, access: String| Source {
        call,
        text: text.to_owned(),
        is_number: false,
        name: name.to_owned(),
        noun: noun.clone(),
        is_in_list: false,
        access,
    };
    let in_body = scalars(reply.json(), 100).into_iter().map(|(pointer, value)| {
        let is_index = |step: &&str| step.parse::<usize>().is_ok();
        let name = pointer.rsplit('/').find(|it| !is_index(it)).filter(|it| !it.is_empty()).unwrap_or("id");
        Source {
            is_number: value.is_number(),
            is_in_list: pointer.split('/').any(|it| is_index(&it)),
            ..source(&id_text(value), name, access(reply.json(), &pointer))
        }
    });
    let in_headers = reply.headers.iter().filter_map(|(name, value)| {
        let (name, value) = (name.as_str(), value.to_str().ok()?);
        match name {
            "set-cookie" => {
                let (cookie, value) = value.split(';').next()?.split_once('=')?;
                Some(source(value, cookie, format!(".cookie({})", string(cookie))))
            }
            "location" => {
                let path = value.split('?').next()?.trim_end_matches('/');
                Some(source(path.rsplit('/').next()?, "id", ".location_id()".to_owned()))
            }
            _ if name == "etag" || name.starts_with("x-") => {
                Some(source(value, name, format!(".headers[{}]", string(name))))
            }
            _ => None,
        }
    });
    let bare = std::str::from_utf8(&reply.bytes).ok().filter(|it| reply.json().is_null() && it.len() <= 200);
    let bare = bare.map(|text| source(text.trim(), "id", ".text.strip()".to_owned()));
    // A cursor may come only within the address of the next page.
    let link = reply.header("link").into_iter().flat_map(|it| it.split(',')).find(|it| it.contains("next"));
    let link = link.map(|it| (it.split('>').next().unwrap_or(it), ".next_link()".to_owned()));
    let links =
        scalars(reply.json(), 0).into_iter().filter_map(|(at, it)| Some((it.as_str()?, access(reply.json(), &at))));
    let in_links = links.chain(link).filter_map(|(link, access)| Some((link.split_once('?')?.1, access))).flat_map(
        |(query, access)| {
            let pairs = url::form_urlencoded::parse(query.as_bytes());
            let read = |name: &str| format!(".parameter({}, {}{access})", string(name), response_name(call));
            Vec::from_iter(pairs.map(|(name, value)| source(&value, &name, read(&name))))
        },
    );
    in_body.chain(in_headers).chain(in_links).chain(bare).filter(|it| !it.text.is_empty()).collect()
}
