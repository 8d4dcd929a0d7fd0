//! Short names for two types of other crates.

pub type Json = serde_json::Value;

/// The source of all chance.
pub type Rng = rand_chacha::ChaCha8Rng;
