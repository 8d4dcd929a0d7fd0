//! The `[resources]` tables, which have one shape in tlafuzz.toml and in a run's resources.toml.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::trace::{FieldBehaviour, Fields, Json, Purpose};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ResourceTable {
    /// The path of one entity. Without it, `read` or `create` tells which resource is meant.
    pub path: Option<String>,
    /// The operation that makes one.
    pub create: Option<String>,
    /// Where the create's answer has the key: a field of its body, or a pointer such as `/header/x-id`.
    pub key: Option<String>,
    /// The operation that reads one.
    pub read: Option<String>,
    /// The operations that list them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lists: Vec<String>,
    /// The resource whose entities stand before this one's in its path.
    pub parent: Option<String>,
    /// The field in which reads show the key.
    pub key_field: Option<String>,
    /// The field that holds an entity's own.
    pub envelope: Option<String>,
    /// For `learn`: the field that says where an entity is in its life. A dot leads into an object.
    pub state: Option<String>,
    /// For `learn`: the values of that field to try.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    /// A body with which the create succeeds.
    pub body: Option<Json>,
    /// What the create's fields refer to.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub references: IndexMap<String, String>,
    /// Other paths that name the same entity, each with the field that it takes, or `key`.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub also_at: IndexMap<String, String>,
    /// The same for paths that only take one, as a link to it does.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub taken_at: IndexMap<String, String>,
    /// The fields that the service sets, in any resource.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub fields: IndexMap<String, FieldBehaviour>,
    /// What a run saw. It is not read.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub evidence: IndexMap<String, String>,
    /// By id.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub operations: IndexMap<String, OperationTable>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OperationTable {
    /// It makes one of the resource too, whose key is here.
    pub key: Option<String>,
    /// It changes nothing, whatever its method.
    pub only_reads: Option<bool>,
    /// The operation that has to succeed before it.
    pub after: Option<String>,
    /// It reads the task of a 202 whose answer has the task's key here.
    pub task_key: Option<String>,
    /// Where a page has the total.
    pub total: Option<String>,
    /// Where a page has the cursor of the next.
    pub next_cursor: Option<String>,
    /// The fields of the body that are refused.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<String>,
    /// The pointers of the texts that get no unique ending. By default, all but names and titles.
    pub fixed: Option<Vec<String>>,
    /// A body with which it succeeds.
    pub body: Option<Json>,
    /// Parameters with which it succeeds.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub parameters: Fields,
    /// Values that are accepted for fields that the body need not have.
    #[serde(skip_serializing_if = "Fields::is_empty")]
    pub optional: Fields,
    /// What its parameters and fields refer to.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub references: IndexMap<String, String>,
    /// What a list's parameters do.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub options: IndexMap<String, Purpose>,
    /// What a run saw. It is not read.
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub evidence: IndexMap<String, String>,
}
