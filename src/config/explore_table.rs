//! The `[explore]` and `[signature]` tables.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    /// The shallowest state first
    Bfs,
    /// The latest state first
    Dfs,
    /// What shows something new first; then breadth first near the start, and depth first beyond
    Hybrid,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExploreSettings {
    /// Which state is expanded next.
    pub strategy: Order,
    /// Steps from a reset.
    pub max_depth: usize,
    /// States to find. By default 1,000, or no limit with --max-requests.
    pub max_states: Option<usize>,
    /// Steps to try. By default 5,000 after the tests of the laws, or no limit with --max-requests.
    pub max_transitions: Option<usize>,
    /// Where hybrid turns depth first.
    pub bfs_switch_depth: usize,
    /// Used only where they can be kept apart.
    pub workers: usize,
    /// How often one state is expanded, each time by another route.
    pub max_cycle_visits: u32,
    /// The depth that a step costs extra when its action is already in the path.
    pub repetition_penalty: f64,
    /// The depth from which a kind of action is no longer tried.
    pub depth_limits: DepthLimits,
}

/// The depth from which each kind of action is no longer tried.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DepthLimits {
    pub create: usize,
    pub delete: usize,
    pub update: usize,
    pub read: usize,
}

/// Field names, at any depth of a response.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SignatureSettings {
    /// Fields that count.
    pub include: Vec<String>,
    /// Fields that do not.
    pub ignore: Vec<String>,
}

impl Default for ExploreSettings {
    fn default() -> Self {
        Self {
            strategy: Order::Hybrid,
            max_depth: 10,
            max_states: None,
            max_transitions: None,
            bfs_switch_depth: 3,
            workers: 4,
            max_cycle_visits: 2,
            repetition_penalty: 0.5,
            depth_limits: DepthLimits::default(),
        }
    }
}

impl Default for DepthLimits {
    fn default() -> Self {
        Self { create: 5, delete: 3, update: 7, read: 10 }
    }
}
