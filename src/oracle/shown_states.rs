//! Nodes with no model: the state is what they show of themselves.

use std::collections::BTreeMap;

use base::error::Result;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::judge::{Basis, Judge, Oracle, StateSource};
use super::trace_record::Run;
use crate::drivers::{Described, Record, SeenState};
use crate::model::Ruling;
use crate::secrets::mask;

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    matches!(basis.states, StateSource::Signatures).then(|| Box::new(Shown::default()) as _)
}

/// By node.
#[derive(Clone, Default)]
struct Shown(BTreeMap<String, String>);

impl Shown {
    fn state(&self) -> SeenState {
        let text = self.0.iter().map(|(node, state)| format!("{node}: {state}")).join("\n");
        SeenState { key: xxh3_64(text.as_bytes()), state: Described::Text(mask(&text)) }
    }
}

impl Oracle for Shown {
    fn start(&self, run: &mut Run) -> Result<Box<dyn Judge>> {
        run.start = vec![self.state()];
        Ok(Box::new(self.clone()))
    }
}

impl Judge for Shown {
    fn follow(&mut self, _: &mut Run, sent: &mut Vec<Record>) -> Result<Ruling> {
        for record in sent.iter_mut().filter(|record| !record.is_final) {
            self.0.extend(record.shown().map(|(node, state)| (node.to_owned(), state.to_string())));
            record.after = vec![self.state()];
        }
        Ok(Ruling::PassedOver)
    }
}
