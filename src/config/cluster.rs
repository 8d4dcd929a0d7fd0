//! The `[cluster]` table: the members of a replicated service.

use std::net::Ipv4Addr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use base::error::{Result, suggest};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;

use super::command::Command;
use super::compile::Compiler;
use super::reset::Reset;
use super::target::TargetSettings;
use super::template::Expr;
use super::value_types::{Any, Span, Spanned, Table, Text};
use crate::trace::cluster::MOST_MEMBERS;

/// Each member's own ports, and those at which the other members reach them.
pub const PORT_NAMES: [(&str, &str); 4] =
    [("port", "proxy_port"), ("port2", "proxy_port2"), ("port3", "proxy_port3"), ("port4", "proxy_port4")];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClusterTable {
    /// Each gets its own process, ports and data folder.
    members: Spanned<Vec<Text>>,
    /// By member: a command in the place of `target.start`.
    #[serde(default)]
    start: Table<Any>,
    /// How many requests may wait for an answer at once.
    #[schemars(extend("default" = 5))]
    clients: Option<NonZeroUsize>,
    /// How long a trace waits after a fault for the majority to serve again.
    #[schemars(extend("default" = "5s"))]
    failover_within: Option<Span>,
    /// When a response means that the member did nothing, and that another should be asked.
    declined: Option<Text>,
    /// Another loopback address, at which the proxy listens on the members' own port numbers.
    proxy_host: Option<Text>,
}

pub struct ClusterSettings {
    pub names: Arc<[Arc<str>]>,
    /// For each member, if it is not `target.start`.
    pub starts: Vec<Option<Command>>,
    pub clients: usize,
    pub failover_within: Duration,
    pub declined: Option<Expr>,
    pub proxy_host: Option<Ipv4Addr>,
}

impl ClusterTable {
    /// What stands for `target.start` where each member has its own.
    pub(super) fn any_start(&self) -> Option<Any> {
        let has_own = |name: &Text| self.start.keys().any(|it| it.get_ref() == name.get_ref());
        self.start.values().next().filter(|_| self.members.get_ref().iter().all(has_own)).cloned()
    }
}

impl ClusterSettings {
    pub(super) fn compile(compiler: &mut Compiler, raw: &ClusterTable, target: &TargetSettings) -> Result<Self> {
        let names = raw.members.get_ref();
        let unfit = [
            (
                !(1..=MOST_MEMBERS).contains(&names.len()),
                format!("a cluster has from 1 to {MOST_MEMBERS} members"),
                "change the list",
            ),
            (
                target.start.is_none(),
                "a member has no start command".to_owned(),
                "set `target.start`, or name every member in `cluster.start`",
            ),
            (
                !target.has_own_port(),
                "each member needs an address of its own".to_owned(),
                "set `target.base_url` to \"http://127.0.0.1:{{ port }}\"",
            ),
            (
                matches!(target.reset, Reset::Database(_) | Reset::Checkpoint),
                "a cluster cannot be reset by a snapshot or a checkpoint".to_owned(),
                "set `target.reset` to \"namespace\", \"restart\", a request or a command",
            ),
        ];
        if let Some((_, message, fix)) = unfit.into_iter().find(|(is_so, ..)| *is_so) {
            return Err(compiler.error(raw.members.span(), message).fix(fix));
        }
        // A name goes into that of a log file.
        let is_plain =
            |name: &str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
        let unplain = names.iter().filter(|name| !is_plain(name.get_ref()));
        if let Some(name) = names.iter().duplicates_by(|name| name.get_ref()).chain(unplain).next() {
            return Err(
                compiler.error(name.span(), "each member needs a name of its own, of letters, digits, `_` and `-`")
            );
        }
        let mut starts = Vec::from_iter(names.iter().map(|_| None));
        for (name, command) in &raw.start {
            let Some(place) = names.iter().position(|it| it.get_ref() == name.get_ref()) else {
                let error = compiler.error(name.span(), format!("there is no member `{}`", name.get_ref()));
                return Err(error.fix(suggest(name.get_ref(), names.iter().map(|it| it.get_ref().as_str()))));
            };
            starts[place] = Some(Command::compile(compiler, command)?);
        }
        let proxy_host = raw.proxy_host.as_ref().map(|text| {
            let host =
                text.get_ref().parse().ok().filter(|it: &Ipv4Addr| it.is_loopback() && *it != Ipv4Addr::LOCALHOST);
            host.ok_or_else(|| compiler.error(text.span(), "expected a second loopback address, such as 127.0.0.2"))
        });
        Ok(Self {
            proxy_host: proxy_host.transpose()?,
            names: names.iter().map(|name| name.get_ref().as_str().into()).collect(),
            starts,
            clients: raw.clients.map_or(5, usize::from),
            failover_within: raw.failover_within.map_or(Duration::from_secs(5), |within| within.0),
            declined: compiler.optional_expr(raw.declined.as_ref())?,
        })
    }

    pub fn place(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|it| **it == *name)
    }
}
