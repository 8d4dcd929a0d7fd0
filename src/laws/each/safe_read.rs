//! An entity is read before and after another read of it, or of its list.

use crate::laws::call::CheckedCall;
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::trace::LawInfo;

static INFO: LawInfo = LawInfo::new("safe_read", "A read changes nothing that clients wrote");

pub struct SafeRead;

impl Law for SafeRead {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        if !call.operation.method.is_safe() {
            return None;
        }
        for (entity, before) in call.before.entities.iter().filter(|(_, it)| it.is_shown()) {
            let written = call.before.written(entity, look.api);
            if !written.is_empty() {
                look.tests(entity.resource);
            }
            for field in look.changes(call, entity).unwrap_or_default() {
                let is_word = before.value(&field).is_string() && look.api.field(&field).is_status;
                // A message is no longer new once it has been read.
                if written.contains(&field.as_str()) && !look.api.field(&field).is_receipt && !is_word {
                    look.report_change(call, entity, &field, &field, "the request only reads");
                }
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::books::is_found;

    #[test]
    fn a_read_that_clears_a_flag_is_found() {
        is_found("safe_read", "lights-off");
    }
}
