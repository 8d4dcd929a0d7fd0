//! Why the model forbids a step.

use std::path::PathBuf;

use base::text::clip;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// The false conjunct that was furthest along in an action.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason<V = String> {
    pub file: PathBuf,
    pub line: usize,
    pub conjunct: String,
    /// Parts of the conjunct, with their values.
    pub values: Vec<(String, V)>,
    /// How many conjuncts held on the way to it.
    pub held: usize,
    /// It is a `CASE`, none of whose conditions is true.
    pub is_case: bool,
}

impl Reason {
    /// Short enough to show, each part on one line.
    pub fn tidied(self) -> Self {
        let line = |text: &str, most| clip(&text.split_whitespace().join(" "), most);
        let values = self
            .values
            .iter()
            .filter(|(part, value)| part != value)
            .map(|(part, value)| (line(part, 100), clip(value, 300)));
        Self { conjunct: line(&self.conjunct, 300), values: values.collect(), ..self }
    }

    pub fn lines(&self) -> Vec<String> {
        let verdict = if self.is_case { "has no true condition" } else { "is false" };
        let first = format!("{}:{}: {} {verdict}", self.file.display(), self.line, self.conjunct);
        [first].into_iter().chain(self.values.iter().map(|(part, value)| format!("where {part} = {value}"))).collect()
    }
}
