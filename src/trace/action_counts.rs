//! How often an action had each outcome.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::event::Outcome;

/// By the name of the action.
pub type CountsByAction = IndexMap<String, ActionCounts>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ActionCounts {
    /// `METHOD /path`, with its parameters.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub request: String,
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
        self.obstacle_status == Some(401)
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.obstacle_status, Some(401 | 403))
    }

    /// Adds the counts of another campaign.
    pub fn absorb(&mut self, other: Self) {
        self.request = other.request;
        self.ok += other.ok;
        self.refused += other.refused;
        self.unknown += other.unknown;
        self.pages += other.pages;
        self.passed_over += other.passed_over;
        (self.obstacle, self.obstacle_status) =
            if self.ok == 0 { (other.obstacle, other.obstacle_status) } else { (None, None) };
    }

    pub fn is_read(&self) -> bool {
        ["GET ", "HEAD ", "OPTIONS "].iter().any(|method| self.request.starts_with(method))
    }
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}
