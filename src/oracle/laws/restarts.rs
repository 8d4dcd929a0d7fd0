//! The law of crashes: what was acknowledged is still there.

use super::inspection::{Before, Inspection};
use super::values::{agree, resembles};
use super::view::quoted;
use crate::api::Entity;
use crate::api::field_roles::{is_passing, is_standing};
use crate::trace::Law;

impl Inspection<'_> {
    /// The entities come outermost first, and only the first that differs is reported: what it held went with it.
    pub fn check_restart(&mut self, before: &Before) -> Option<()> {
        before.entities.iter().find_map(|(entity, _)| self.lost(before, entity))
    }

    fn lost(&mut self, before: &Before, entity: &Entity) -> Option<()> {
        let (old, new) = (&before.entities.iter().find(|(own, _)| own.is(entity))?.1, self.view(entity)?);
        self.tests(Law::Durable, entity.resource).then_some(())?;
        let (field, fate) = match (old.is_shown(), new.is_shown()) {
            (true, false) if new.is_gone() => ("", "is gone".to_owned()),
            (false, true) if old.is_gone() && !entity.is_alive => ("", "is back".to_owned()),
            (true, true) => {
                let written = before.written(entity);
                let is_lost = |field: &&String| {
                    let (old, new) = (old.value(field), new.value(field));
                    // A write that was still on its way has only now arrived.
                    let has_arrived = entity
                        .history
                        .sent
                        .get(*field)
                        .is_some_and(|sent| resembles(sent, new) && !resembles(sent, old));
                    (written.contains(&field.as_str()) || is_standing(field, old))
                        && !is_passing(old)
                        && !has_arrived
                        && !agree(old, new)
                };
                let field = old.fields.keys().find(is_lost)?;
                let [old, new] = [old, &new].map(|view| quoted(field, view.value(field)));
                (field.as_str(), format!("has {new} for `{field}`, which was {old}"))
            }
            _ => return None,
        };
        let blamed = self.api.place(entity.history.last_write.as_ref()?)?;
        let exhibits = [old.exhibit("a read before the kill", field), new.exhibit("a read after the restart", field)];
        self.report(Law::Durable, (blamed, ""), format!("after a restart, {} {fate}", entity.name), exhibits);
        Some(())
    }
}
