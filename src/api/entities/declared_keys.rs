//! Where a document says that the key of a new entity will be.

use super::origins::KeySource;
use crate::api::names;
use crate::api::resources::Resource;
use crate::api::spelling::plain;
use crate::api::writes::Key;
use crate::openapi::{Document, Operation, pointer_name};

impl Resource {
    /// Whether what its path holds is this key.
    pub fn has_in_path(&self, key: &Key) -> bool {
        let mut called = self.id_names.last().into_iter().flatten();
        match key {
            Key::Address => true,
            Key::Id => called.clone().all(|name| name.ends_with("id")) || called.any(|name| name == "id"),
            Key::Sent(_) => false,
        }
    }

    /// One for each part of its key, after a POST that makes it and sends these fields. It is `Other` where the document
    /// does not describe the response.
    pub fn declared_sources(&self, document: &Document, maker: &Operation, sent: &[&str]) -> Option<Vec<KeySource>> {
        let shown = document.response_fields(maker);
        let named = |name: &String| {
            let in_request = || Some(KeySource::Request(vec![sent.iter().find(|it| plain(it) == *name)?.to_string()]));
            shown.iter().find(|path| self.holds(path, name)).cloned().map(KeySource::Response).or_else(in_request)
        };
        // A 202 answers with a task, not with the entity.
        let can_guess = shown.is_empty() && !maker.statuses.contains(&"202".to_owned()) && self.id_names.len() == 1;
        let source = |place: usize| {
            // With no response to go by, a name that was sent is the id only if the path does not ask for an id.
            let needs_id = can_guess && self.has_in_path(&Key::Id);
            let mut names = self.key_fields[place].iter().filter(|name| !needs_id || name.ends_with("id"));
            self.linked(maker, place).or_else(|| names.find_map(named)).or(can_guess.then_some(KeySource::Other))
        };
        (0..self.id_names.len()).map(source).collect()
    }

    fn linked(&self, maker: &Operation, place: usize) -> Option<KeySource> {
        let params = maker.links.iter().flat_map(|link| &link.params);
        params.filter(|(name, _)| self.id_names[place].contains(&plain(name))).find_map(|(_, source)| {
            let pointer = source.trim_matches(['{', '}']).strip_prefix("$response.body#/")?;
            let path = Vec::from_iter(pointer.split('/').map(pointer_name));
            path.iter().all(|step| step.parse::<usize>().is_err()).then_some(KeySource::Response(path))
        })
    }

    /// Whether a response's field is `name`: at the top, in an envelope, or as an object with a name of its own.
    fn holds(&self, path: &[String], name: &str) -> bool {
        match &Vec::from_iter(path.iter().map(|step| plain(step)))[..] {
            [field] => field == name,
            [outer, inner] if names::AROUND_ONE.has(outer) || *outer == self.noun => inner == name,
            [outer, inner] => outer == name && names::HANDLES.has(inner),
            _ => false,
        }
    }
}
