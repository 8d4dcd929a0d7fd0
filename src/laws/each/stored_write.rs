//! What a write sent is held against the next read, whatever its reply shows.

use crate::api::{Effect, is_blank, is_masked};
use crate::laws::call::{CheckedCall, Written};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::values::{agree, is_telling, resembles};
use crate::laws::view::{exhibit, quoted};
use crate::secrets::is_secret_field;
use crate::trace::{Lag, LawInfo, Severity};

static INFO: LawInfo = LawInfo {
    severity: Severity::High,
    lag: Lag::InReads,
    ..LawInfo::new("stored_write", "A write that succeeds stores what it sent")
};

pub struct StoredWrite;

impl Law for StoredWrite {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Written { entity, sent, .. } = call.write.as_ref()?;
        if call.role.effect == Effect::Delete || call.step.is_invalid() || call.http.is_unfinished(look.api) {
            return None;
        }
        let (api, read) = (look.api, look.view(entity).filter(|it| it.is_shown())?);
        let is_plain = |name: &str| {
            let role = api.field(name);
            !(role.is_bookkeeping
                || role.is_password
                || role.is_id
                || api.is_reference(name)
                || is_masked(read.value(name)))
                && read.fields.contains_key(name)
                && !is_secret_field(name)
        };
        let texts = sent.iter().filter(|(name, value)| is_telling(value) && is_plain(name));
        let lost = match call.before.view(entity) {
            // Many an update leaves some field alone on purpose, so it has to have changed nothing at all.
            Some(before) if call.role.is_plain_update => {
                let kept = call.before.written(entity, api);
                let is_new = |name: &str| {
                    kept.contains(&name) && !api.field(name).is_identifying && !agree(&sent[name], before.value(name))
                };
                let (name, _) = texts.into_iter().find(|(name, _)| is_new(name))?;
                look.tests(entity.resource);
                let is_same = |(name, now): (&String, _)| api.field(name).is_bookkeeping || before.value(name) == now;
                (read.fields.iter().all(is_same) && !sent.values().any(|it| it[0].is_object())).then_some(name)?
            }
            None if call.made.is_some() => {
                let is_required =
                    |name: &str| api.list_options(call.index).iter().any(|it| it.name == name && it.is_required);
                let required = Vec::from_iter(texts.map(|(name, _)| name).filter(|name| is_required(name)));
                required.first()?;
                look.tests(entity.resource);
                required.into_iter().find(|name| is_blank(read.value(name)))?
            }
            _ => return None,
        };
        // A reply that shows the value is for `read_your_write` to judge.
        if resembles(&sent[lost], look.view_of(call.exchange, look.envelope(entity)).value(lost)) {
            return None;
        }
        let [given, shown] = [&sent[lost], read.value(lost)].map(|value| quoted(lost, value));
        let exhibits = [
            exhibit("what was sent", call.exchange, [&format!("\"{lost}\": "), &given, ""]),
            read.exhibit("the next read", lost),
        ];
        look.report(
            call.index,
            "",
            format!("{}'s `{lost}` was sent as {given}, and the next read shows {shown}", entity.name),
            exhibits,
        )
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn an_update_that_stores_nothing_is_caught() {
        is_caught("stored_write", "idle", r#"PUT note1 {"title": "first 1", "text": "other text 9"}"#);
    }
}
