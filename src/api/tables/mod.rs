//! The map as `[resources]` tables: written for the user to see, and read back as corrections.

mod read;
mod write;

/// In the place of a field's name.
const KEY: &str = "key";
/// A reference to nothing.
const NONE: &str = "none";
/// Before the name of a resource whose entity is the one in the request's path.
const OWN: &str = "own ";
