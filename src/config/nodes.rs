//! The `[nodes]` table: the processes of a distributed protocol, and the network between them.

use std::sync::Arc;
use std::time::Duration;

use base::error::Result;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Command;
use super::compile::Compiler;
use super::raw;
use super::template::Template;
use super::value_types::{Any, Span, Spanned, Table, Text};
use crate::trace::Json;

const MOST_NODES: usize = 32;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodesTable {
    /// Runs one node.
    #[schemars(extend("type" = ["string", "array"]))]
    command: Any,
    /// One process is started for each.
    names: Spanned<Vec<Text>>,
    /// What the network may do.
    #[serde(default)]
    links: Links,
    /// Restart nodes from their last `disk`.
    #[serde(default)]
    crashes: bool,
    /// The bodies that clients may send.
    #[serde(default)]
    requests: Vec<Any>,
    /// Variables for the command.
    #[serde(default)]
    env: Table<Any>,
    /// For each answer but a process's first, which has a minute.
    #[schemars(extend("default" = "5s"))]
    timeout: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Links {
    /// Messages may be lost, repeated and reordered.
    #[default]
    Any,
    /// Each link delivers in order, and may be held for ever.
    Ordered,
}

pub struct NodeSettings {
    pub command: Command,
    pub env: Vec<(String, Template)>,
    pub names: Arc<[Arc<str>]>,
    pub links: Links,
    pub crashes: bool,
    pub requests: Arc<[Json]>,
    pub timeout: Duration,
}

impl NodeSettings {
    pub(super) fn compile(compiler: &mut Compiler, raw: &NodesTable, config: &raw::Config) -> Result<Self> {
        let raw::Target { base_url, start, openapi, .. } = &config.target;
        if base_url.is_some() || start.is_some() || openapi.is_some() || !config.actions.is_empty() {
            let error = compiler.error(raw.command.span(), "a config with [nodes] has no [target] and no [actions]");
            return Err(error.fix("test the nodes and the HTTP API with a config each"));
        }
        let names = raw.names.get_ref();
        if !(1..=MOST_NODES).contains(&names.len()) {
            return Err(compiler.error(raw.names.span(), format!("expected from 1 to {MOST_NODES} names")));
        }
        let is_empty = |name: &&Text| name.get_ref().is_empty();
        if let Some(name) =
            names.iter().duplicates_by(|name| name.get_ref()).chain(names.iter().filter(is_empty)).next()
        {
            return Err(compiler.error(name.span(), "each node needs a name of its own"));
        }
        Ok(Self {
            command: Command::compile(compiler, &raw.command)?,
            env: compiler.variables(&raw.env)?,
            names: names.iter().map(|name| name.get_ref().as_str().into()).collect(),
            links: raw.links,
            crashes: raw.crashes,
            requests: raw.requests.iter().map(|body| json_of(body.get_ref())).unique().collect(),
            timeout: raw.timeout.map_or(Duration::from_secs(5), |timeout| timeout.0),
        })
    }
}

fn json_of(value: &toml::Value) -> Json {
    match value {
        toml::Value::Array(items) => items.iter().map(json_of).collect(),
        toml::Value::Table(fields) => fields.iter().map(|(name, value)| (name.clone(), json_of(value))).collect(),
        toml::Value::Datetime(time) => time.to_string().into(),
        plain => serde_json::json!(plain),
    }
}
