//! The entities of the last writes are read before a kill, and after the restart.

use crate::api::{Entity, is_passing};
use crate::laws::call::Before;
use crate::laws::cases::{Agenda, Condition, Site, Stage, Steps, TestCase, USUAL_DELAY, Variation};
use crate::laws::inspection::Inspection;
use crate::laws::law::{Applies, Law, Subject, needs};
use crate::laws::values::{agree, resembles};
use crate::laws::view::{View, quoted};
use crate::trace::{Fault, Lag, LawInfo, Rng, Span, Step};

/// A restart costs as much as hundreds of requests, so one write is followed by only this many in a round.
const MOST_RESTARTS: u32 = 2;

static INFO: LawInfo = LawInfo {
    span: Span::Restart,
    lag: Lag::InReads,
    ..LawInfo::new("durable", "An acknowledged write survives a crash")
};

pub struct Durable;

impl Law for Durable {
    fn info(&self) -> &'static LawInfo {
        &INFO
    }

    fn applies(&self, to: &Subject) -> Applies {
        to.needs_own_steps()?;
        needs(to.disturbances.restarts, "no --restarts").and(to.needs_read())
    }

    fn variations(&self) -> &'static [&'static dyn Variation] {
        &[&BeforeARestart]
    }

    /// The entities come outermost first, and only the first that differs is reported: what it held went with it.
    fn check_restart(&self, look: &mut Inspection, before: &Before) -> Option<()> {
        before.entities.iter().find_map(|(entity, old)| lost(look, before, entity, old))
    }
}

fn lost(look: &mut Inspection, before: &Before, entity: &Entity, old: &View) -> Option<()> {
    let (new, written) = (look.view(entity)?, before.written(entity, look.api));
    look.tests(entity.resource);
    let is_lost = |field: &&String| {
        let (old, new) = (old.value(field), new.value(field));
        // A write that was still on its way has only now arrived.
        let has_arrived =
            entity.history.sent.get(*field).is_some_and(|sent| resembles(sent, new) && !resembles(sent, old));
        let counts = written.contains(&field.as_str()) || look.api.field(field).is_standing(old);
        counts && !is_passing(old) && !has_arrived && !agree(old, new)
    };
    let (field, fate) = match (old.is_shown(), new.is_shown()) {
        (true, false) if new.is_gone() => ("", "is gone".to_owned()),
        (false, true) if old.is_gone() && !entity.is_alive => ("", "is back".to_owned()),
        (true, true) => {
            let field = old.fields.keys().find(is_lost)?;
            let [old, new] = [old, &new].map(|view| quoted(field, view.value(field)));
            (field.as_str(), format!("has {new} for `{field}`, which was {old}"))
        }
        _ => return None,
    };
    let blamed = look.api.place(entity.history.last_write.as_ref()?)?;
    let exhibits = [old.exhibit("a read before the kill", field), new.exhibit("a read after the restart", field)];
    look.report(blamed, "", format!("after a restart, {} {fate}", entity.name), exhibits)
}

struct BeforeARestart;

impl Variation for BeforeARestart {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        vec![0; usize::from(site.disturbances.restarts && site.is_fresh_write())]
    }

    fn delay(&self, agenda: &Agenda, case: TestCase, _: Condition) -> Option<u32> {
        let is_due = agenda.faults.get(&case.operation).is_none_or(|count| *count < MOST_RESTARTS);
        (is_due && agenda.has_worked(case.operation)).then_some(USUAL_DELAY)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let write = Step { check: false, ..stage.step(case, stage.sound(case.operation, rng)?, rng)? };
        let restart = Step { check: stage.api.checks_laws, ..Step::inject(Fault::Restart) };
        Some(Steps::InTurn(vec![vec![write], vec![restart]]))
    }
}

#[cfg(test)]
mod tests {
    use crate::laws::testing::is_caught;

    #[test]
    fn an_update_that_a_kill_undoes_is_caught() {
        is_caught("durable", "unflushed", r#"PATCH note1 {"text": "other 1"}; restart"#);
    }
}
