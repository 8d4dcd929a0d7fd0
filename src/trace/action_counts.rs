//! How often an action had each outcome.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::answer::{Answer, Class};
use super::event::Outcome;

/// By the name of the action.
pub type CountsByAction = IndexMap<String, ActionCounts>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionCounts {
    /// `METHOD /path`, with its parameters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub request: String,
    #[serde(skip_serializing_if = "ActionRole::is_write")]
    pub role: ActionRole,
    pub ok: u64,
    pub refused: u64,
    pub unknown: u64,
    /// How often it was chosen and could not be sent.
    pub passed_over: u64,
    /// The successes that were a web page in the place of the operation's answer.
    #[serde(skip_serializing_if = "is_zero")]
    pub pages: u64,
    /// What last kept it from succeeding, while it never has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle: Option<String>,
    /// The status of the response that was that obstacle.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle_status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obstacle_class: Option<Class>,
    /// The noun of the entity for want of which it never succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<String>,
    /// The successes that made or showed an entity, or were seen to change a live one.
    #[serde(skip_serializing_if = "is_zero")]
    pub with_effect: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionRole {
    #[default]
    Write,
    Read,
    /// A read that only says that the service is up, or what it is.
    HealthCheck,
    /// A step of nodes without which nothing of their protocol is tested.
    Essential,
}

impl ActionRole {
    fn is_write(&self) -> bool {
        *self == Self::Write
    }
}

impl ActionCounts {
    /// Gives how many times that outcome has come now.
    pub fn add(&mut self, outcome: Outcome) -> u64 {
        let count = match outcome {
            Outcome::Ok => &mut self.ok,
            Outcome::Refused => &mut self.refused,
            Outcome::Unknown => &mut self.unknown,
        };
        *count += 1;
        *count
    }

    pub fn sent(&self) -> u64 {
        self.ok + self.refused + self.unknown
    }

    pub fn is_locked_out(&self) -> bool {
        self.obstacle_class == Some(Class::Unauthenticated)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.obstacle_class, Some(Class::Unauthenticated | Class::Forbidden))
    }

    /// Adds the counts of another campaign.
    pub fn absorb(&mut self, other: Self) {
        (self.request, self.role) = (other.request, other.role);
        self.ok += other.ok;
        self.refused += other.refused;
        self.unknown += other.unknown;
        self.pages += other.pages;
        self.with_effect += other.with_effect;
        self.waits_for = if self.ok == 0 { other.waits_for } else { None };
        self.passed_over += other.passed_over;
        (self.obstacle, self.obstacle_status, self.obstacle_class) = if self.ok == 0 {
            (other.obstacle, other.obstacle_status, other.obstacle_class)
        } else {
            (None, None, None)
        };
    }

    /// Keeps it until the action succeeds.
    pub fn note_obstacle(&mut self, text: impl FnOnce() -> String, answer: Option<&Answer>) {
        let answer = if self.ok == 0 { answer } else { None };
        self.obstacle = (self.ok == 0).then(text);
        self.waits_for = None;
        (self.obstacle_status, self.obstacle_class) = (answer.and_then(|it| it.code), answer.map(|it| it.class));
    }

    pub fn is_read(&self) -> bool {
        matches!(self.role, ActionRole::Read | ActionRole::HealthCheck)
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
