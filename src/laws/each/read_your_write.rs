//! A write's reply is compared with the next read.

use crate::api::{Effect, Entity, is_blank, is_masked, is_passing};
use crate::laws::call::{CheckedCall, Written};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject};
use crate::laws::values::{agree, is_made_of, is_telling, resembles};
use crate::laws::view::{View, quoted};
use crate::trace::{Fields, Lag, LawInfo};

static INFO: LawInfo = LawInfo {
    lag: Lag::InReads,
    ..LawInfo::new("read_your_write", "The next read shows what a write's response showed")
};

pub struct ReadYourWrite;

impl Law for ReadYourWrite {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_read()
    }

    fn check_call(&self, look: &mut Inspection, call: &CheckedCall) -> Option<()> {
        let Written { entity, sent, .. } = call.write.as_ref()?;
        if call.role.effect == Effect::Delete {
            return None;
        }
        let (reply, read) = (look.view_of(call.exchange, look.envelope(entity)), look.view(entity)?);
        let exhibits = |field| [reply.exhibit("the write's response", field), read.exhibit("the next read", field)];
        let (is_named, before) = (entity.is_in(look.resources, &reply.fields), call.before.view(entity));
        if call.made.is_some() && reply.status() == 201 && is_named && read.is_gone() && look.is_readable(entity) {
            look.tests(entity.resource);
            let message = format!("{} was created, and its creator's next read gives {}", entity.name, read.status());
            return look.report(call.index, "", message, exhibits(""));
        }
        if call.role.is_plain_update
            && read.is_gone()
            && let Some(before) = before
            && !may_move(look, entity, sent, before)
        {
            let message = format!("{} was updated, and its owner's next read gives {}", entity.name, read.status());
            return look.report(call.index, "", message, exhibits(""));
        }
        // A verb may answer with something else that has the same id.
        let is_about = !sent.is_empty() || look.is_same(entity, &read, &reply.fields);
        if !is_about
            || !reply.is_shown()
            || call.http.is_unfinished(look.api)
            || reply.status() == 202
            || !read.is_shown()
        {
            return None;
        }
        for (field, promised) in &reply.fields {
            let Some(shown) = read.fields.get(field) else { continue };
            let role = look.api.field(field);
            let is_moved =
                is_named && role.is_standing(promised) && before.is_some_and(|it| it.value(field) != promised);
            if (sent.contains_key(field) || is_moved) && !role.is_bookkeeping {
                look.tests(entity.resource);
            }
            if agree(promised, shown) {
                continue;
            }
            let is_echo = |sent| resembles(sent, promised) || is_named && !is_blank(promised) && resembles(sent, shown);
            let is_undone = is_named && role.is_standing(promised) && before.is_some_and(|it| it.value(field) == shown);
            let is_excused = role.is_bookkeeping || is_passing(promised) || is_masked(shown) || is_masked(promised);
            if (sent.get(field).is_some_and(is_echo) || is_undone)
                && !is_excused
                && call.before.is_steady(entity, field)
            {
                let [promised, shown] = [promised, shown].map(|value| quoted(field, value));
                let message = format!(
                    "the response gives {}'s `{field}` as {promised}, and the next read as {shown}",
                    entity.name
                );
                look.report(call.index, field, message, exhibits(field));
            }
        }
        Some(())
    }
}

/// Whether an update may have given its entity another address or owner, or hidden it. Only a free text or a number
/// surely does not.
fn may_move(look: &Inspection, entity: &Entity, sent: &Fields, before: &View) -> bool {
    sent.is_empty()
        || sent.iter().filter(|(name, value)| before.value(name) != *value).any(|(name, value)| {
            let (role, old) = (look.api.field(name), before.value(name));
            let is_in_path = entity.address.iter().any(|key| agree(key, old) || is_made_of(key, old));
            let is_named = entity.history.references.iter().any(|(field, _)| field == name);
            role.is_identifying
                || role.may_hide
                || look.api.is_reference(name)
                || is_named
                || is_in_path
                || !(is_telling(value) || value.is_number())
        })
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn an_update_that_is_only_echoed_is_caught() {
        is_caught("read_your_write", "unsaved", r#"PATCH note1 {"title": "other 1"}"#);
    }
}
