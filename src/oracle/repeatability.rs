//! With no model: the same steps from a reset must give the same result.
//!
//! Only whole traces are compared, so a signature that is too coarse cannot be the cause.

use std::sync::Mutex;

use base::threads::lock;
use foldhash::HashMap;

use super::judge::{Basis, Oracle, StateSource, each_step};
use super::trace_record::Run;
use crate::drivers::Record;
use crate::trace::{Failure, Kind, hash_of, mix};

const MOST_REMEMBERED: usize = 500_000;

/// The status and the signature that each trace last ended with.
type Endings = Mutex<HashMap<u64, (Option<u16>, u64)>>;

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let applies = matches!(basis.states, StateSource::Signatures) && basis.config.target.reset.wipes();
    let endings = Endings::default();
    applies.then(|| each_step(move |run| inconsistency(&endings, run)))
}

fn inconsistency(endings: &Endings, run: &Run) -> Option<Failure> {
    if run.is_branch || run.has_group() {
        return None;
    }
    let (last, earlier) = run.records.split_last()?;
    // With the earlier results in the key, only the step at which two runs part is blamed.
    let result = |record: &Record| (record.answer.code, record.after.first().map_or(0, |state| state.key));
    let earlier = earlier.iter().fold(0, |hash, it| mix(hash, hash_of((&it.step, result(it)))));
    let (mut endings, now) = (lock(endings), result(last));
    if endings.len() == MOST_REMEMBERED {
        endings.clear();
    }
    let before = endings.insert(mix(earlier, hash_of(&last.step)), now).filter(|before| *before != now)?;
    let message = match (before.0, now.0) {
        (Some(before), Some(now)) if before != now => {
            format!("the same steps from a reset gave {before} once and {now} another time")
        }
        _ => "the same steps from a reset led to different states".to_owned(),
    };
    Some(Failure::doubtful(Kind::InconsistentState, "", message))
}
