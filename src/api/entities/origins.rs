//! Where each value in a request came from, and where an entity's key was read.

use crate::openapi::{entries, pointer_step};
use crate::trace::Json;

/// A value that has none was generated.
#[derive(Clone, Debug, PartialEq)]
pub enum Origin {
    /// It is a key of the entity with this name. The step that made that has the name too, and its history says where
    /// in that step the key was.
    Entity(String),
    /// The service gave it as the version of the entity that the request is aimed at.
    Version,
    /// An earlier answer had it.
    Answer,
    /// It is unique to the trace.
    Marker,
    /// The config pins it.
    Pin,
}

/// By JSON pointer into `Input::to_json`.
#[derive(Clone, Debug, Default)]
pub struct Origins(Vec<(String, Origin)>);

impl Origins {
    pub fn set(&mut self, path: &[&str], origin: Origin) {
        self.set_at(path.iter().flat_map(|step| ["/".to_owned(), pointer_step(step)]).collect(), origin);
    }

    pub fn set_at(&mut self, pointer: String, origin: Origin) {
        self.0.retain(|(other, _)| *other != pointer);
        self.0.push((pointer, origin));
    }

    pub fn extend(&mut self, later: Self) {
        later.0.into_iter().for_each(|(pointer, origin)| self.set_at(pointer, origin));
    }

    /// Whether a field of the body, which may have an envelope, holds what was generated for it.
    pub fn is_generated(&self, field: &str) -> bool {
        let ending = format!("/{}", pointer_step(field));
        !self.0.iter().any(|(pointer, _)| pointer.starts_with("/body") && pointer.ends_with(&ending))
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, Origin)> {
        self.0.iter()
    }

    /// Each field outside the path that refers to an entity, with that entity's name.
    pub fn references(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(pointer, origin)| match origin {
            Origin::Entity(name) if !pointer.starts_with("/path/") => Some((pointer.as_str(), name.as_str())),
            _ => None,
        })
    }
}

/// Where the step that made an entity had one part of its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    /// In the response's body, under these names.
    Response(Vec<String>),
    /// In the request's body.
    Request(Vec<String>),
    /// At the end of the `Location` header.
    Location,
    /// Somewhere that no expression reaches, or in the request's own path.
    Other,
}

/// The names that lead through objects to a value, which is a part of `whole` and not only equal to one.
pub fn path_to(whole: &Json, part: &Json) -> Option<Vec<String>> {
    if std::ptr::eq(whole, part) {
        return Some(Vec::new());
    }
    entries(whole).find_map(|(name, inner)| Some([vec![name.clone()], path_to(inner, part)?].concat()))
}
