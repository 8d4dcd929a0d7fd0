//! The path that goes before those of the operations. A document never chooses the host.

use reqwest::Url;

use crate::openapi::json::{entries, unquoted};
use crate::trace::Json;

/// `url` is where the document came from.
pub fn base_path(root: &Json, url: &Url) -> String {
    match root.get("basePath") {
        Some(path) => path_in(&unquoted(path), None),
        None => path_of(&root["servers"][0], url),
    }
}

pub fn path_of(server: &Json, url: &Url) -> String {
    let mut address = unquoted(&server["url"]);
    for (name, variable) in entries(&server["variables"]) {
        address = address.replace(&format!("{{{name}}}"), &unquoted(&variable["default"]));
    }
    path_in(&address, Some(url).filter(|url| url.scheme() != "file"))
}

/// Empty, or with a slash at the start and none at the end.
fn path_in(address: &str, served_at: Option<&Url>) -> String {
    let address = address.split(['?', '#']).next().unwrap_or_default();
    let rest = address.split_once("://").map(|(_, rest)| rest).or(address.strip_prefix("//"));
    let mut segments = rest.unwrap_or(address).split('/').peekable();
    let is_host = |first: &&str| {
        rest.is_some() || !first.starts_with('.') && first.contains(['.', ':', '{']) || *first == "localhost"
    };
    let is_relative = segments.next_if(is_host).is_none() && !address.is_empty() && !address.starts_with('/');
    match served_at.filter(|_| is_relative).and_then(|url| url.join(address).ok()) {
        Some(whole) => path_in(whole.path(), None),
        None => segments
            .filter(|segment| !matches!(*segment, "" | "." | ".."))
            .map(|segment| format!("/{segment}"))
            .collect(),
    }
}
