//! Remembers where a target that someone else runs stopped responding, in case it never responds again.

use std::sync::{Arc, Mutex};

use base::error::{Error, Result};
use base::threads::lock;
use foldhash::HashSet;

use crate::trace::Trace;

/// A service that is running out of memory may still give a few responses.
const RESPONSES_TO_RECOVER: u32 = 20;
/// So many steps in a row with no response, of more than one action, are neither the network nor one slow operation.
const SILENCES_OF_A_HANG: u32 = 10;

#[derive(Default)]
pub struct Outage(Mutex<Option<Suspect>>);

/// The first step with no response.
struct Suspect {
    action: Arc<str>,
    trace: Trace,
    /// How many steps have had one since.
    responses: u32,
    /// Since the last of those: how many steps have had none, and their actions.
    silences: u32,
    silent_actions: HashSet<Arc<str>>,
}

impl Outage {
    pub fn note_silence(&self, action: &Arc<str>, trace: impl FnOnce() -> Trace) {
        let mut suspect = lock(&self.0);
        let suspect = suspect.get_or_insert_with(|| Suspect {
            action: action.clone(),
            trace: trace(),
            responses: 0,
            silences: 0,
            silent_actions: HashSet::default(),
        });
        suspect.silences += 1;
        suspect.silent_actions.insert(action.clone());
    }

    pub fn note_response(&self) {
        lock(&self.0).take_if(|suspect| {
            (suspect.responses, suspect.silences) = (suspect.responses + 1, 0);
            suspect.silent_actions.clear();
            suspect.responses == RESPONSES_TO_RECOVER
        });
    }

    /// `None` unless the target has yet to recover from a step of another action.
    pub fn responses_since_another(&self, action: &str) -> Option<u32> {
        lock(&self.0).as_ref().filter(|it| *it.action != *action).map(|it| it.responses)
    }

    pub fn check_responds(&self) -> Result<()> {
        match &*lock(&self.0) {
            Some(it) if it.silences >= SILENCES_OF_A_HANG && it.silent_actions.len() > 1 => {
                Err(Error::unusable(format!("the target hangs: the last {} steps got no response", it.silences))
                    .fix("start the service again"))
            }
            _ => Ok(()),
        }
    }

    /// The trace that ends in the first step with no response.
    pub fn take(&self) -> Option<Trace> {
        lock(&self.0).take().map(|it| it.trace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace::Step;

    #[test]
    fn the_first_silence_is_kept_until_the_target_has_recovered() {
        for (responses, wanted) in [(0, 1), (RESPONSES_TO_RECOVER - 1, 1), (RESPONSES_TO_RECOVER, 2)] {
            let outage = Outage::default();
            outage.note_silence(&"a".into(), || vec![Step::default(); 1]);
            (0..responses).for_each(|_| outage.note_response());
            outage.note_silence(&"b".into(), || vec![Step::default(); 2]);
            assert_eq!(outage.responses_since_another("b"), (wanted == 1).then_some(responses));
            assert_eq!(outage.take().map(|it| it.len()), Some(wanted));
        }
    }

    #[test]
    fn a_hang_is_a_long_silence_of_several_actions() {
        for (steps, hangs) in
            [("abbbbbbbbb", true), ("abbbbbbbb", false), ("aaaaaaaaaa", false), ("a.bbbbbbbbbb", false)]
        {
            let outage = Outage::default();
            for step in steps.chars() {
                match step {
                    '.' => outage.note_response(),
                    action => outage.note_silence(&action.to_string().into(), Trace::new),
                }
            }
            assert_eq!(outage.check_responds().is_err(), hangs, "{steps}");
        }
    }
}
