//! How a target answered a step, in terms that hold for any driver.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::event::Outcome;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Class {
    #[default]
    Ok,
    /// The data was refused, and other data may do.
    Invalid,
    /// The credentials were refused, or there were none.
    Unauthenticated,
    Forbidden,
    /// It was sent elsewhere or got a web page, as a stranger is.
    Diverted,
    Missing,
    /// For any other reason.
    Refused,
    /// The target failed at it.
    Failed,
    /// The network or a proxy may be why no answer came.
    Lost,
    TimedOut,
}

impl Class {
    /// Whether it is what a target gives to strangers.
    pub fn is_denial(self) -> bool {
        matches!(self, Self::Unauthenticated | Self::Forbidden | Self::Diverted)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub class: Class,
    /// The driver's own number for it, such as an HTTP status. It is shown and stored, and means nothing else.
    pub code: Option<u16>,
    /// The step surely changed nothing.
    pub is_read: bool,
    pub duration: Duration,
    /// Its requests, logins and retries too.
    pub requests: RequestCounts,
    /// `None` for a step that was meant to go without any.
    pub credentials: Option<Credentials>,
    /// Its place among the target's endpoints.
    pub endpoint: Option<usize>,
    /// The endpoints that its earlier requests went to.
    pub side_calls: Vec<(usize, Outcome)>,
    /// It is a success that was a web page, in the place of the endpoint's own answer.
    pub is_stray_page: bool,
    /// The step was right by all that is known of the target, and its data was called bad.
    pub rejects_valid_data: bool,
    /// The request was broken, misdirected or anonymous on purpose, so its refusal says nothing of the operation.
    pub is_provoked: bool,
    /// It made or showed an entity, or was seen to change a live one.
    pub has_effect: bool,
    /// It was too large for its values to be read.
    pub is_unread: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RequestCounts {
    pub sent: u64,
    pub lost: u64,
    pub timed_out: u64,
    /// Of those that were answered.
    pub slowest: Duration,
}

#[derive(Clone, Debug)]
pub struct Credentials {
    /// Where the config has no actors, the one actor has no name.
    pub actor: Arc<str>,
    /// A success shows that they were taken.
    pub are_checked: bool,
}

impl Answer {
    pub fn of(outcome: Outcome) -> Self {
        let class = match outcome {
            Outcome::Ok => Class::Ok,
            Outcome::Refused => Class::Refused,
            Outcome::Unknown => Class::Failed,
        };
        Self { class, ..Self::default() }
    }
}
