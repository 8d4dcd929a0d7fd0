//! The `[fuzz]` table.

use std::num::{NonZeroU64, NonZeroUsize};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SearchSettings {
    /// Random traces that mutation starts from.
    pub seed_traces: usize,
    /// Mutants for each new state or transition that the guider counts.
    pub mutations_per_trace: usize,
    /// Traces between new seed traces.
    pub reseed_every: NonZeroU64,
    /// Steps in a trace, not counting probes. By default 40, 160 where a reset starts a program, and 200 for nodes.
    pub max_steps: Option<NonZeroUsize>,
    /// Mutants that may wait.
    pub queue_limit: usize,
    /// The requests that shrinking one finding may take. By default 5,000, or 400,000 steps of nodes.
    pub shrink_budget: Option<u64>,
    /// The memory for remembered model steps, in MiB.
    pub model_cache_mb: usize,
}

impl Default for SearchSettings {
    fn default() -> Self {
        Self {
            seed_traces: 20,
            mutations_per_trace: 3,
            reseed_every: const { NonZeroU64::new(200).unwrap() },
            max_steps: None,
            queue_limit: 2_000,
            shrink_budget: None,
            model_cache_mb: 96,
        }
    }
}
