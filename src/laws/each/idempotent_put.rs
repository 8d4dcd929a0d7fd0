//! A PUT is sent again, and the reads after each are compared.

use reqwest::Method;

use crate::api::is_passing;
use crate::laws::call::{CheckedCall, Written, written};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::agree;
use crate::laws::view::quoted;
use crate::trace::LawInfo;

static INFO: LawInfo = LawInfo {
    writes: true,
    ..LawInfo::new("idempotent_put", "Sending the same PUT twice has the same effect as sending it once")
};

pub struct IdempotentPut;

impl Law for IdempotentPut {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps().and(to.needs_read())?;
        needs(to.has_write(Method::PUT), "no PUT")
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Written { entity, sent, .. } = call.write_by(Method::PUT)?;
        let once = look.view(entity).filter(|view| view.is_shown())?;
        look.resend(call, call.input.body.clone(), Some(entity))?;
        let twice = look.view(entity).filter(|view| view.is_shown())?;
        for field in written(entity, &once.fields, look.api) {
            if sent.contains_key(field) {
                look.tests(entity.resource);
            }
            let [old, new] = [&once, &twice].map(|view| view.value(field));
            if sent.contains_key(field) && call.before.is_steady(entity, field) && !is_passing(old) && !agree(old, new)
            {
                let [old, new] = [old, new].map(|value| quoted(field, value));
                let message =
                    format!("{}'s `{field}` is {old} after this PUT, and {new} after the same PUT again", entity.name);
                let exhibits = [once.exhibit("a read after one PUT", field), twice.exhibit("a read after two", field)];
                look.report(call.index, field, message, exhibits);
                // Each further PUT may move it on.
                look.suspicions.last_mut()?.values.clear();
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn a_put_that_appends_is_caught() {
        is_caught("idempotent_put", "appended", r#"PUT note1 {"title": "other 1", "tags": ["tag 1"]}"#);
    }
}
