//! What is known of an API beyond its document. A trace file carries those facts that it needs to run.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Fields, Input};

/// An operation goes by its name, and a resource by the path of one entity, with `{}` for each parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "fact", rename_all = "snake_case", deny_unknown_fields)]
pub enum Fact {
    /// `key` has a pointer into the operation's answer for each part of the new entity's key.
    Creates {
        operation: String,
        resource: String,
        key: Vec<String>,
    },
    Reads {
        operation: String,
        resource: String,
    },
    Lists {
        operation: String,
        resource: String,
    },
    /// It changes nothing, whatever its method.
    OnlyReads {
        operation: String,
    },
    /// The field in which reads and lists show an entity's key.
    KeyField {
        resource: String,
        field: String,
    },
    /// The field that holds an entity's own.
    Envelope {
        resource: String,
        name: String,
    },
    /// Such a path takes an entity of the resource, by its key or by a field. If it `is_same`, it names that very entity.
    Address {
        path: String,
        resource: String,
        field: Option<String>,
        is_same: bool,
    },
    /// No create works, so the entities that were there are all there is to use.
    Unmade {
        resource: String,
    },
    /// With no source, a field that is named like a reference is none.
    Takes {
        operation: String,
        slot: String,
        source: Option<Source>,
    },
    /// It works only once another has.
    Follows {
        operation: String,
        earlier: String,
    },
    /// The task of a 202 is read by this operation, with the value at this pointer.
    Task {
        read: String,
        key: String,
    },
    Works {
        operation: String,
        request: Box<WorkingRequest>,
    },
    ListOption {
        operation: String,
        name: String,
        purpose: Purpose,
    },
    /// Pointers into the body of a page.
    Total {
        operation: String,
        pointer: String,
    },
    NextCursor {
        operation: String,
        pointer: String,
    },
    Field {
        name: String,
        behaviour: FieldBehaviour,
    },
}

/// Where a request gets a value that it cannot make up.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Source {
    /// An entity's key, or one of its fields.
    Entity {
        resource: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        field: Option<String>,
        /// It is the entity that the request's path names, or one around that.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_own: bool,
    },
    /// A pointer into the last answer of an operation.
    Answer { operation: String, pointer: String },
}

/// A request that succeeded where generated data did not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkingRequest {
    pub least: Input,
    /// The fields of the body whose generated values do not do.
    pub repaired: Vec<String>,
    /// Values that do, for those of them that `least` lacks.
    pub optional: Fields,
    /// The optional fields for which no value was accepted.
    pub refused: Vec<String>,
}

/// What a parameter of a list is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    PageSize,
    Offset,
    PageNumber,
    Cursor,
    /// A page starts after the item with this id.
    LastId,
    Order,
    Search,
    /// It chooses the fields that are shown.
    Selection,
    /// It may filter by the field that it is named after.
    #[serde(rename = "filter")]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FieldBehaviour {
    /// A word that writes change without naming it.
    Status,
    /// The service changes it with every write.
    Bookkeeping,
}

impl Fact {
    /// Of two facts with one topic, only one holds.
    pub fn topic(&self) -> (&'static str, &str, &str) {
        match self {
            Self::Creates { operation, .. } => ("create", operation, ""),
            Self::Reads { resource, .. } => ("read", resource, ""),
            Self::Lists { operation, .. } => ("list", operation, ""),
            Self::OnlyReads { operation } => ("only_reads", operation, ""),
            Self::KeyField { resource, .. } => ("key_field", resource, ""),
            Self::Envelope { resource, .. } => ("envelope", resource, ""),
            Self::Address { path, .. } => ("address", path, ""),
            Self::Unmade { resource } => ("unmade", resource, ""),
            Self::Takes { operation, slot, .. } => ("references", operation, slot),
            Self::Follows { operation, .. } => ("after", operation, ""),
            Self::Task { key, .. } => ("task", key, ""),
            Self::Works { operation, .. } => ("body", operation, ""),
            Self::ListOption { operation, name, .. } => ("options", operation, name),
            Self::Total { operation, .. } => ("total", operation, ""),
            Self::NextCursor { operation, .. } => ("next_cursor", operation, ""),
            Self::Field { name, .. } => ("field", name, ""),
        }
    }

    pub fn operation(&self) -> Option<&str> {
        match self {
            Self::Creates { operation, .. }
            | Self::Reads { operation, .. }
            | Self::Lists { operation, .. }
            | Self::OnlyReads { operation }
            | Self::Takes { operation, .. }
            | Self::Follows { operation, .. }
            | Self::Task { read: operation, .. }
            | Self::Works { operation, .. }
            | Self::ListOption { operation, .. }
            | Self::Total { operation, .. }
            | Self::NextCursor { operation, .. } => Some(operation),
            _ => None,
        }
    }

    pub fn resource(&self) -> Option<&str> {
        match self {
            Self::Creates { resource, .. }
            | Self::Reads { resource, .. }
            | Self::Lists { resource, .. }
            | Self::KeyField { resource, .. }
            | Self::Envelope { resource, .. }
            | Self::Address { resource, .. }
            | Self::Unmade { resource } => Some(resource),
            _ => None,
        }
    }
}

/// What an argument of a step stands for: `order1`, `order1.name` or `listOrders#/body/0/id`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Referent<'a> {
    Entity { name: &'a str, field: Option<&'a str> },
    Answer { operation: &'a str, pointer: &'a str },
}

impl<'a> Referent<'a> {
    pub fn of(text: &'a str) -> Self {
        match (text.find("#/"), text.split_once('.')) {
            (Some(at), _) => Self::Answer { operation: &text[..at], pointer: &text[at + 1..] },
            (None, Some((name, field))) => Self::Entity { name, field: Some(field) },
            (None, None) => Self::Entity { name: text, field: None },
        }
    }

    pub fn entity(self) -> Option<&'a str> {
        if let Self::Entity { name, .. } = self { Some(name) } else { None }
    }
}

impl Display for Referent<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Entity { name, field: None } => out.write_str(name),
            Self::Entity { name, field: Some(field) } => write!(out, "{name}.{field}"),
            Self::Answer { operation, pointer } => write!(out, "{operation}#{pointer}"),
        }
    }
}
