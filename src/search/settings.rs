//! How a campaign searches, and when it is to stop.

use std::str::FromStr;
use std::time::Duration;

use base::error::{Error, Result};
use serde::{Deserialize, Serialize};

use super::guider::GuiderKind;
use crate::results::Minimums;
use crate::run::Setup;
use crate::trace::cluster::FaultKind;
use crate::trace::{Disturbances, Fault};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum StrategyKind {
    /// Walk the model to what is new, or take nodes on from rare states, and give mutation a share
    #[default]
    Planned,
    /// Mutate the traces that add coverage
    Mutate,
    /// Choose every step at random
    Random,
    /// For nodes: the default's scheduler, with no feedback
    Bursts,
    /// What `explore` does
    #[value(skip)]
    Explore,
}

/// One of several jobs that share a search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u32,
    /// 0 for a job that runs alone.
    pub count: u32,
}

impl Shard {
    pub fn owns(self, hash: u64) -> bool {
        self.count == 0 || hash % u64::from(self.count) == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed.filter(|shard| shard.index < shard.count).ok_or("expected I/N, with I from 0 to N - 1")
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub seed: u64,
    pub strategy: StrategyKind,
    pub guider: GuiderKind,
    pub workers: usize,
    /// If it is not 0, up to so many workers run, as far as the service's latency allows.
    pub most_workers: usize,
    pub shard: Shard,
    /// The most requests that are sent together.
    pub concurrency: usize,
    pub restarts: bool,
    /// What may be done to a cluster.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<FaultKind>,
    #[serde(flatten)]
    pub minimums: Minimums,
    pub limits: Limits,
    /// Other testing follows, so it is too early to warn of what never succeeded.
    #[serde(skip)]
    pub is_preliminary: bool,
    /// Its findings are not shown, so one that is left unshrunk is not taken up again.
    #[serde(skip)]
    pub shrinks_once: bool,
}

/// The counts are for the whole campaign, however often it is resumed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    #[serde(with = "humantime_serde")]
    pub time: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub stall: Option<Duration>,
    pub iterations: Option<u64>,
    pub requests: Option<u64>,
    pub findings: Option<usize>,
    /// The requests after the service has first disagreed with the model.
    #[serde(skip)]
    pub after_mismatch: Option<u64>,
}

/// How many workers may share a slow service by default.
pub const MOST_WORKERS: usize = 16;

impl Limits {
    /// How long a run may go on after `--time`, to finish with the failures that it has found.
    pub fn allowance(&self) -> Option<Duration> {
        self.time.map(|time| (time / 5).clamp(Duration::from_secs(12), Duration::from_secs(120)))
    }

    /// Whether it has a limit that a campaign with no findings would reach.
    pub fn has_budget(&self) -> bool {
        self.time.or(self.stall).is_some() || self.iterations.or(self.requests).is_some()
    }

    pub fn is_open_ended(&self) -> bool {
        !self.has_budget() && self.findings.is_none()
    }
}

impl Settings {
    pub fn disturbances(&self) -> Disturbances {
        Disturbances { concurrency: self.concurrency, restarts: self.restarts }
    }

    /// Refuses what this setup cannot do.
    pub fn check(&self, setup: &Setup) -> Result<()> {
        let is_cluster = setup.config.cluster.is_some();
        let unfit = match (setup.config.nodes.is_some(), self.strategy) {
            _ if !is_cluster && !self.faults.is_empty() => {
                Some(("--faults needs a cluster", "add a [cluster] table, or use --restarts for one process"))
            }
            (_, StrategyKind::Explore) if setup.is_comparing() => {
                Some(("a comparison runs whole traces, which --strategy explore does not", "leave it out"))
            }
            (_, StrategyKind::Explore) if is_cluster => {
                Some(("`explore` is for one service", "use `tlafuzz fuzz` for a cluster"))
            }
            _ if is_cluster && (self.concurrency > 1 || self.restarts) => Some((
                "--concurrency and --restarts are for one service",
                "the clients of a cluster overlap already, and --faults kills its members",
            )),
            _ if self.faults.contains(&FaultKind::Partition) && !setup.target.can_inject(Fault::Isolate) => {
                Some(("partitions need Linux, whose /proc says which member is calling", "use --faults=pause,kill"))
            }
            (true, StrategyKind::Explore) => Some(("`explore` is for an HTTP API", "use `tlafuzz fuzz` for nodes")),
            (true, _) if self.concurrency > 1 || self.restarts => Some((
                "--concurrency and --restarts are for an HTTP API",
                "a schedule has every order already, and `nodes.crashes` restarts nodes",
            )),
            (false, StrategyKind::Bursts) => Some(("--strategy bursts is for nodes", "leave it out")),
            _ => None,
        };
        if let Some((message, fix)) = unfit {
            return Err(Error::input(message).fix(fix));
        }
        if (self.concurrency > 1 || self.restarts) && !setup.can_judge_disturbances() {
            return Err(Error::input(
                "--concurrency and --restarts need a model that checks responses, or an OpenAPI document",
            )
            .fix("set `model.spec` or `target.openapi`"));
        }
        if self.restarts && !setup.can_restart() {
            return Err(Error::input("--restarts can kill only a target that tlafuzz starts")
                .fix("set `target.start`, and give no --base-url"));
        }
        Ok(())
    }
}
