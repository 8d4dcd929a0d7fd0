//! Remembers where the target stopped responding, in case it never responds again.

use std::sync::Mutex;

use base::threads::lock;

use crate::trace::Trace;

/// A service that is running out of memory may still give a few responses.
const RESPONSES_TO_RECOVER: u32 = 20;

/// The trace that ends in the first step with no response, and how many steps have had one since.
#[derive(Default)]
pub struct Outage(Mutex<Option<(Trace, u32)>>);

impl Outage {
    pub fn note_silence(&self, trace: impl FnOnce() -> Trace) {
        lock(&self.0).get_or_insert_with(|| (trace(), 0));
    }

    pub fn note_response(&self) {
        lock(&self.0).take_if(|(_, responses)| {
            *responses += 1;
            *responses == RESPONSES_TO_RECOVER
        });
    }

    pub fn take(&self) -> Option<Trace> {
        lock(&self.0).take().map(|(trace, _)| trace)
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
            outage.note_silence(|| vec![Step::default(); 1]);
            (0..responses).for_each(|_| outage.note_response());
            outage.note_silence(|| vec![Step::default(); 2]);
            assert_eq!(outage.take().map(|it| it.len()), Some(wanted));
        }
    }
}
