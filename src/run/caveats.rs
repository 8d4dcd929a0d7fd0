//! What a run cannot tell, or will not send, on a given setup.

use std::collections::BTreeMap;

use indexmap::IndexSet;

use super::setup::Setup;
use crate::api::Hold;
use crate::config::Reset;
use crate::drivers::ALLOWING;
use crate::oracle::StateSource;

impl Setup {
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = self.api.as_ref().map(|api| api.document.warnings.clone()).unwrap_or_default();
        match &self.states {
            StateSource::Signatures => {}
            StateSource::Model(model) => {
                caveats.extend(model.outline.unchecked.iter().map(|what| format!("{what} is not checked")))
            }
            StateSource::CoverageOnly(url) => {
                caveats.push(format!("the server at {url} gives only states and keys, so this run is on coverage alone: responses are not held against the model"));
            }
        }
        if matches!(self.config.target.reset, Reset::None) {
            let consequence = match self.states {
                StateSource::Signatures => {
                    "traces work on fresh resources and leave them behind: only what they made is written to, and totals and service-wide flags are no part of a state"
                }
                _ if self.config.own_writes_only => {
                    "each trace makes its own entities and leaves them behind, and writes to no others"
                }
                _ => "each trace starts from what the last one left",
            };
            caveats.push(format!("there is no `target.reset`, so {consequence}"));
        }
        let generated = self.catalog.api().into_iter().flat_map(|api| {
            let names = api.document.operations.iter().map(|operation| &*operation.name);
            names.enumerate().filter_map(|(index, name)| Some((api.hold(index)?.clone(), name)))
        });

        let mut held = BTreeMap::<_, IndexSet<_>>::new();
        generated.chain(self.held_actions()).for_each(|(hold, name)| _ = held.entry(hold).or_default().insert(name));
        let lines =
            held.iter().map(|(hold, names)| format!("as each {hold}: {}", Vec::from_iter(names.clone()).join(", ")));
        caveats.extend(lines.map(|line| format!("held back, {line}")));
        caveats.extend(
            held.keys().any(|hold| *hold != Hold::Filtered).then(|| format!("to send what is held back, {ALLOWING}")),
        );
        caveats
    }
}
