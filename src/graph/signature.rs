//! A state without a model: a digest of six components.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The fields are in the order of their names, which the digest depends on.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Components {
    pub auth_status: AuthStatus,
    /// Type and id.
    pub entity_ids: BTreeSet<(String, String)>,
    /// Type, id and status.
    pub entity_statuses: BTreeSet<(String, String, String)>,
    pub permissions: BTreeSet<String>,
    pub resource_counts: BTreeSet<(String, u64)>,
    pub user_id: Option<String>,
    /// Ids count entities in the order of their making. By id: the name that the trace has, where that is another.
    #[serde(skip)]
    pub trace_names: BTreeMap<String, String>,
    /// The fields whose numbers stop at `MANY`.
    #[serde(skip)]
    pub capped: BTreeSet<String>,
}

/// Counters and lengths from this on are all alike.
pub const MANY: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AuthStatus {
    #[default]
    Anonymous,
    Authenticated,
    Admin,
    Expired,
}

impl Components {
    /// The first 16 hex digits of the SHA-256 of the compact JSON, with all but ASCII escaped.
    pub fn signature(&self) -> u64 {
        let escape = |c: char| match c {
            ..='~' => c.to_string(),
            _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect(),
        };
        let json = serde_json::json!(self).to_string();
        let digest = Sha256::digest(if json.is_ascii() { json } else { json.chars().map(escape).collect() });
        digest[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
    }

    /// With each entity under the name that the trace's steps have for it.
    pub fn as_in_trace(&self) -> Self {
        let name = |id: &String| self.trace_names.get(id).unwrap_or(id).clone();
        Self {
            entity_ids: self.entity_ids.iter().map(|(kind, id)| (kind.clone(), name(id))).collect(),
            entity_statuses: self
                .entity_statuses
                .iter()
                .map(|(kind, id, it)| (kind.clone(), name(id), it.clone()))
                .collect(),
            ..self.clone()
        }
    }

    fn is_capped(&self, name: &str, value: &str) -> bool {
        self.capped.contains(name) && value.parse() == Ok(MANY)
    }

    /// A line for each entity, and for each other component that is not empty.
    pub fn text(&self) -> String {
        let mut lines = vec![format!(
            "auth: {}{}",
            serde_json::json!(self.auth_status).as_str().unwrap_or_default(),
            self.user_id.as_ref().map(|user| format!(" as {user}")).unwrap_or_default()
        )];
        let described = self.entity_statuses.iter().map(|(kind, id, _)| (kind, id));
        for (kind, id) in self.entity_ids.iter().map(|(kind, id)| (kind, id)).chain(described).collect::<BTreeSet<_>>()
        {
            let statuses = self.entity_statuses.iter().filter(|it| (&it.0, &it.1) == (kind, id)).map(|it| {
                let is_capped = it.2.rsplit_once('=').is_some_and(|(name, value)| self.is_capped(name, value));
                format!("{}{}", it.2, if is_capped { " or more" } else { "" })
            });
            let statuses = Vec::from_iter(statuses).join(", ");
            lines.push(if statuses.is_empty() { id.clone() } else { format!("{id}: {statuses}") });
        }
        lines.extend(self.resource_counts.iter().map(|(name, count)| {
            format!("{name}: {count}{}", if self.is_capped(name, &count.to_string()) { " or more" } else { "" })
        }));
        lines.extend(
            (!self.permissions.is_empty())
                .then(|| format!("may: {}", Vec::from_iter(self.permissions.iter().cloned()).join(", "))),
        );
        lines.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_is_the_start_of_the_sha256_of_the_canonical_json() {
        let components = Components {
            auth_status: AuthStatus::Admin,
            user_id: Some("user_456".into()),
            entity_ids: [("user".into(), "user_456".into())].into(),
            entity_statuses: [("user".into(), "user_456".into(), "active".into())].into(),
            resource_counts: [].into(),
            permissions: ["read:users", "write:users", "delete:users"].map(String::from).into(),
            trace_names: [("user_456".into(), "ann".into())].into(),
            capped: ["bits".into()].into(),
        };
        assert_eq!(format!("{:016x}", components.signature()), "bbffb385d3142f83");
    }
}
