//! The laws that hold for nearly any API, and the evidence that one is broken.

use std::fmt::{self, Display};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::transcript::Transcript;

/// A rule that needs no model. `docs/laws.md` says how each is tested.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Law {
    /// What a write's reply shows, the next read shows.
    ReadYourWrite,
    /// A refused write changes nothing, and makes nothing.
    RefusedWrite,
    /// A PATCH leaves the fields that it does not name.
    PartialUpdate,
    /// The same PUT twice is as once.
    IdempotentPut,
    /// A read-only field cannot be set.
    ReadOnly,
    /// A stale `If-Match` is refused.
    StaleVersion,
    /// A write leaves what clients wrote in other entities.
    Neighbours,
    /// What is deleted is gone from reads and lists, or is marked as deleted in all of them.
    Deleted,
    /// Children go with their parent.
    Orphans,
    /// A list agrees with the reads of its items.
    ListAgrees,
    /// A list shows what was made.
    ListComplete,
    /// Pages hold each item once.
    Pages,
    /// A filter keeps what matches, and only that.
    Filter,
    /// A total counts the items.
    Total,
    /// What is hidden from an actor in one way is hidden in all.
    Access,
    /// An entity cannot be reached through the wrong parent.
    WrongParent,
    /// Overlapping requests end as some order of them does.
    Race,
    /// What was acknowledged is still there after a crash.
    Durable,
}

impl Law {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        <Self as clap::ValueEnum>::value_variants().iter().copied()
    }

    /// The law in a sentence, with no full stop.
    pub(crate) fn statement(self) -> String {
        let help =
            clap::ValueEnum::to_possible_value(&self).and_then(|value| value.get_help().map(ToString::to_string));
        help.unwrap_or_default()
    }

    /// Whether a service that applies writes late seems to break it, until it has caught up.
    pub(crate) fn may_heal(self) -> bool {
        self.is_about_lists() || matches!(self, Self::ReadYourWrite | Self::Orphans | Self::Durable)
    }

    pub(crate) fn is_about_lists(self) -> bool {
        matches!(self, Self::Deleted | Self::ListAgrees | Self::ListComplete | Self::Pages | Self::Filter | Self::Total)
    }
}

impl Display for Law {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[derive(Clone, Debug)]
pub struct LawViolation {
    pub law: Law,
    /// The one to blame, which need not be that of the step.
    pub operation: String,
    pub exhibits: [Exhibit; 2],
}

/// One of two responses that contradict each other.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Exhibit {
    /// What the request was for.
    pub caption: String,
    pub exchange: Transcript,
    /// The part of the response that matters, between what stands before and after it.
    pub before: String,
    pub marked: String,
    pub after: String,
}
