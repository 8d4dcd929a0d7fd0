//! Short names for two types of other crates.

pub type Json = serde_json::Value;

/// The random seed.
pub type Rng = rand_chacha::ChaCha8Rng;
