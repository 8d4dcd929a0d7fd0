//! Posts each whole trace to a TLC server in another process.

use std::sync::Arc;

use base::error::{Error, Result};

use super::judge::{Basis, Judge, Oracle, StateSource};
use super::trace_record::Run;
use crate::drivers::{Described, SeenState};
use crate::model::{Clients, Execution, Origin};
use crate::trace::Event;

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let (url, internal) = match basis.states {
        StateSource::CoverageOnly(url) => (url, None),
        StateSource::Model(model) if let Origin::Server(url) = &model.origin => {
            (url, Some(basis.config.model.internal.iter().map(|name| name.get_ref().clone()).collect()))
        }
        StateSource::Model(_) | StateSource::Signatures => return None,
    };
    Some(Box::new(Remote(Arc::new(Server { clients: Clients::new(url.clone()), internal }))))
}

#[derive(Clone)]
struct Remote(Arc<Server>);

struct Server {
    clients: Clients,
    /// The model's internal actions, if the server has the model that judged each step.
    internal: Option<Vec<String>>,
}

impl Oracle for Remote {
    fn start(&self, _: &mut Run) -> Result<Box<dyn Judge>> {
        Ok(Box::new(self.clone()))
    }
}

impl Judge for Remote {
    fn finish(&mut self, run: &mut Run) -> Result<()> {
        match &self.0.internal {
            Some(internal) => self.0.confirm_states(run, internal),
            None => self.0.take_states(run),
        }
    }
}

/// One for each key of a reply. A server may leave out the texts.
pub(super) fn seen_states(texts: Option<Vec<String>>, keys: Option<Vec<i64>>) -> Vec<SeenState> {
    let texts = texts.into_iter().flatten().chain(std::iter::repeat(String::new()));
    let keyed = keys.into_iter().flatten().zip(texts);
    keyed.map(|(key, text)| SeenState { key: key.cast_unsigned(), state: Described::Text(text) }).collect()
}

impl Server {
    fn execute(&self, events: impl Iterator<Item = Event>) -> Result<Execution> {
        self.clients.with(|client| client.execute(&Vec::from_iter(events.chain([Event::reset()]))))
    }

    /// The server must come to the states that its answers gave step by step.
    fn confirm_states(&self, run: &Run, internal: &[String]) -> Result<()> {
        let header = Event { internal: Some(internal.to_vec()), ..Event::default() };
        let judged = || run.records.iter().enumerate().filter(|(_, record)| !record.after.is_empty());
        let reply = self.execute([header].into_iter().chain(judged().map(|(_, record)| record.event.clone())))?;
        let mut keys = reply.keys.into_iter().flatten().skip(1);
        let agrees = judged().all(|(index, record)| {
            let least = record.after.iter().map(|state| state.key.cast_signed()).min();
            // The server may find another way through a group, to the same end.
            keys.next().is_some_and(|key| run.is_midway(index) || Some(key) == least)
        });
        if reply.violation.is_some() || !agrees || keys.next().is_some() {
            return Err(Error::unusable("the TLC server's model has changed during the run").fix("start the run again"));
        }
        Ok(())
    }

    /// The server's reply gives the keys that are scored.
    fn take_states(&self, run: &mut Run) -> Result<()> {
        let succeeded = run.records.iter().filter(|record| record.is_ok()).map(|record| &record.event);
        let bare = |event: &Event| Event { name: event.name.clone(), params: event.params.clone(), ..Event::default() };
        let reply = self.execute(succeeded.map(bare))?;
        let mut states = seen_states(reply.states, reply.keys).into_iter();
        run.start = states.next().into_iter().collect();
        // Such a server may leave out a step that changes nothing. Reads are the likeliest.
        let succeeded = run.records.iter().filter(|record| record.is_ok()).count();
        let (mut now, mut missing) = (run.start.clone(), succeeded.saturating_sub(states.len()));
        for record in &mut run.records {
            if record.is_ok() && record.is_read() && missing > 0 {
                missing -= 1;
            } else if record.is_ok()
                && let Some(state) = states.next()
            {
                now = vec![state];
            }
            record.after = now.clone();
        }
        if let Some(last) = run.records.last_mut() {
            last.after.extend(states);
        }
        Ok(())
    }
}
