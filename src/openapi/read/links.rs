//! The links that a document declares between its operations.

use indexmap::IndexMap;
use percent_encoding::percent_decode_str;

use crate::openapi::json::{entries, pointer_name, unquoted};
use crate::openapi::operation::{Link, Operation, Place};
use crate::openapi::pointer_step;
use crate::trace::Json;

/// Links name their targets by id, or by method and path.
pub fn resolve_links(operations: &mut [Operation], warnings: &mut Vec<String>) {
    let mut names = IndexMap::new();
    for Operation { name, method, path, .. } in operations.iter() {
        names.extend([(format!("{method} {path}"), name.clone()), (name.to_string(), name.clone())]);
    }
    for Operation { links, method, path, .. } in operations {
        links.retain_mut(|link| {
            let target = names.get(&*link.operation);
            match target {
                Some(name) => link.operation = name.clone(),
                None => {
                    warnings.push(format!("{method} {path}: a link leads to `{}`, which is unknown", link.operation))
                }
            }
            target.is_some()
        });
    }
}

pub fn link(node: &Json) -> Link {
    let by_reference = || {
        let reference = percent_decode_str(node["operationRef"].as_str()?).decode_utf8_lossy();
        let (path, method) = reference.split_once("#/paths/")?.1.rsplit_once('/')?;
        Some(format!("{} {}", method.to_uppercase(), pointer_name(path)))
    };
    let bare = |name: &str| match name.split_once('.') {
        Some((place, name)) if Place::named(place).is_some() => name.to_owned(),
        _ => name.to_owned(),
    };
    let mut in_body = Vec::new();
    expressions(&node["requestBody"], "/body".to_owned(), &mut in_body);
    Link {
        operation: by_reference().unwrap_or_else(|| unquoted(&node["operationId"])).into(),
        params: in_body
            .into_iter()
            .chain(entries(&node["parameters"]).map(|(name, value)| (bare(name), unquoted(value))))
            .collect(),
    }
}

fn expressions(node: &Json, pointer: String, found: &mut Vec<(String, String)>) {
    match node {
        Json::String(text) => found.push((pointer, text.clone())),
        _ => entries(node)
            .for_each(|(name, inner)| expressions(inner, format!("{pointer}/{}", pointer_step(name)), found)),
    }
}
