//! An OpenAPI document with what its operations make and need.

use url::Url;

use crate::api::{Aim, Need, Resources, Role, Writes};
use crate::openapi::{Document, Operation};

pub struct Api {
    pub document: Document,
    pub resources: Resources,
    pub writes: Writes,
    /// The base URL has a path, which takes the place of the document's.
    has_own_path: bool,
}

impl Api {
    pub fn new(document: Document, base_url: Option<&Url>) -> Self {
        let has_own_path = base_url.is_some_and(|url| url.path() != "/");

        let resources = Resources::new(&document.operations);
        Self { writes: Writes::new(&document, &resources, |_, _| false), resources, document, has_own_path }
    }

    /// What goes before an operation's path, or with none before most.
    pub fn prefix<'a>(&'a self, operation: Option<&'a Operation>) -> &'a str {
        if self.has_own_path { "" } else { operation.map_or(&self.document.base_path, |it| &it.base_path) }
    }

    /// The resource that a write is aimed at by a field, and not by its path.
    pub fn aimed_by_field(&self, index: usize) -> Option<usize> {
        let Ok(Aim::Field(_, resource)) = self.writes.all[index].as_ref()?.aim else { return None };
        Some(resource)
    }

    pub fn operation(&self, index: usize) -> (&Operation, &Role) {
        (&self.document.operations[index], &self.resources.roles[index])
    }

    /// Whether the schema lists the values of these path parameters, so that they are no ids.
    pub fn is_enumerated(&self, index: usize, need: &Need) -> bool {
        let (operation, role) = self.operation(index);
        let is_enum = |name: &String| operation.params.iter().any(|param| param.name == *name && param.is_enum);
        role.path_params[need.params.clone()].iter().all(is_enum)
    }

    /// Whether it may matter who calls. Many documents have schemes, and say of no operation that it needs one.
    pub fn is_personal(&self, index: usize) -> bool {
        self.document.operations[index].is_secured || !self.document.operations.iter().any(|it| it.is_secured)
    }
}
