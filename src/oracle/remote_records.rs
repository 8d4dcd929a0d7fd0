//! Posts the records of each schedule to a server's `/execute`, and takes its states and its verdict.

use std::sync::Arc;

use base::error::{Error, Result};

use super::judge::{Basis, Judge, Oracle, StateSource};
use super::remote::seen_states;
use super::trace_record::Run;
use crate::drivers::Ending;
use crate::model::{Clients, Execution};
use crate::trace::Failure;

const NOT_JUDGED: &str = "the server skips the steps that its model forbids, so only its invariants are checked";

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let StateSource::CoverageOnly(url) = basis.states else { return None };
    Some(Box::new(Remote(Arc::new(Clients::new(url.clone())))))
}

#[derive(Clone)]
struct Remote(Arc<Clients>);

impl Oracle for Remote {
    fn start(&self, _: &mut Run) -> Result<Box<dyn Judge>> {
        Ok(Box::new(self.clone()))
    }
}

impl Judge for Remote {
    fn finish(&mut self, run: &mut Run) -> Result<()> {
        let answered = run.records.iter().filter(|record| !record.is_final);
        let records = Vec::from_iter(answered.filter_map(|record| record.event.record.as_deref()));
        let (count, reply) = (records.len(), self.0.with(|client| client.judge(&records))?);
        let Execution { states, keys, violation, passed_over, out_of_bounds, inconclusive, judged } = reply;
        if count > 20 && passed_over.len() == count {
            let error = Error::unusable("the TLC server skipped every record of a schedule");
            return Err(error.fix("start it with --map, and the action that takes a record"));
        }
        run.warnings.extend((!judged).then(|| NOT_JUDGED.to_owned()));

        let mut states = seen_states(states, keys).into_iter();
        run.start.extend(states.next());
        let taken = run.records[..count].iter_mut().enumerate().filter(|(index, _)| !passed_over.contains(index));
        taken.zip(states).for_each(|((_, record), state)| record.after.push(state));

        if let Some(placed) = violation.filter(|placed| placed.event < count) {
            run.records.truncate(placed.event + 1);
            run.failures.clear();
            let record = &run.records[placed.event];
            run.add_failure(Failure::against_model(Box::new(placed.violation.of_step(&record.step, &record.event))));
            run.ending = Some(Ending::Failed);
        }
        let ending = inconclusive.map(Ending::Inconclusive).or(out_of_bounds.map(|_| Ending::OutOfBounds));
        run.ending = run.ending.take().or(ending);
        Ok(())
    }
}
