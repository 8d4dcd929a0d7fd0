//! A trace as it is stored, in a corpus or as a reproducer.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Fact;
use super::finding_kind::Kind;
use super::step::Trace;

pub const MOST_STEPS: usize = 100_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TraceFile {
    pub version: u32,
    /// Set in a reproducer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Reproduces>,
    /// What had been found out about the API, and the steps rest on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    pub steps: Trace,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reproduces {
    pub id: String,
    pub kind: Kind,
    pub action: String,
    /// How often it has to be run to fail dependably.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tries: Option<u32>,
    /// How often a race failed when it was found.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<Rate>,
}

/// How often a reproducer failed when it was tried on fresh resets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub failed: u32,
    pub tried: u32,
}

impl Rate {
    /// The runs after which a trace that fails at this rate has failed, but for one time in a thousand.
    /// `None` if one is enough.
    pub fn tries_needed(self) -> Option<u32> {
        // The rate was measured on few runs, so it is taken to be half of what it seems.
        let chance = f64::from(self.failed) / f64::from(self.tried) / 2.0;
        (self.failed < self.tried).then(|| (0.001_f64.ln() / (1.0 - chance).ln()).abs().ceil().min(200.0) as u32)
    }
}

impl TraceFile {
    pub const VERSION: u32 = 1;

    pub fn new(steps: Trace, facts: Vec<Fact>, finding: Option<Reproduces>) -> Self {
        Self { version: Self::VERSION, finding, facts, steps }
    }

    pub fn with_action_renamed(&self, old: &str, new: &str) -> Self {
        let mut file = self.clone();
        file.steps.iter_mut().filter(|step| step.action() == old).for_each(|step| step.action = new.into());
        file.finding.iter_mut().filter(|it| it.action == old).for_each(|it| it.action = new.to_owned());
        file
    }

    /// One step a line, so that files diff well.
    pub fn text(&self) -> String {
        let finding = self.finding.as_ref().map(|finding| format!("  \"finding\": {},\n", serde_json::json!(finding)));
        let facts = Vec::from_iter(self.facts.iter().map(|fact| format!("    {}", serde_json::json!(fact))));
        let facts =
            if facts.is_empty() { String::new() } else { format!("  \"facts\": [\n{}\n  ],\n", facts.join(",\n")) };
        let steps: Vec<_> = self.steps.iter().map(|step| format!("    {}", serde_json::json!(step))).collect();
        format!(
            "{{\n  \"version\": {},\n{}{facts}  \"steps\": [\n{}\n  ]\n}}\n",
            self.version,
            finding.unwrap_or_default(),
            steps.join(",\n")
        )
    }

    /// The SHA-256 of the text, so that two branches never write different files under one name.
    pub fn name(&self) -> String {
        format!("{}.json", hex::encode(Sha256::digest(self.text())))
    }
}
