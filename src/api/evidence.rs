//! What a fact about an API rests on.

/// The weakest comes first. A fact gives way only to one that rests on as much, or on more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    /// A guess from English, or from the shape of a path.
    Name,
    Document,
    /// The service has shown it.
    Observed,
    Config,
}
