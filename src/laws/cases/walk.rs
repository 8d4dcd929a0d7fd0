//! One trace of test cases: it goes to the best that is open, and then takes those that lie nearby.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use base::error::Result;
use base::threads::lock;
use itertools::Itertools;

use super::agenda::Agenda;
use super::conditions::{Condition, present, standing};
use super::stage::Stage;
use super::variation::{Steps, TestCase};
use crate::api::{ApiMap, Effect, Entity};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::laws::cases::Want;
use crate::oracle::Run;
use crate::run::{Scene, StepSource, TestCases, TracePlan};
use crate::trace::{NEW, Rng, Step, Trace};

/// How many entities a test case may make first.
const MOST_PREPARATIONS: usize = 6;
/// No further test case begins this close to a trace's limit.
const ROOM: usize = 3;

pub struct Walks<'a> {
    pub api: &'a ApiMap,
    pub agenda: Mutex<Agenda<'a>>,
    /// The most steps in a trace.
    pub longest: usize,
}

impl TestCases for Walks<'_> {
    fn next(&self, rng: &mut Rng) -> Option<TracePlan<'_>> {
        let goal = lock(&self.agenda).goal(rng)?;
        let walk = Walk {
            api: self.api,
            agenda: &self.agenda,
            longest: self.longest,
            goal: Some(goal.condition),
            worst: goal.rank + 1,
            queue: one_by_one(goal.route),
            until: Until::End,
            pending: None,
            standings: HashMap::new(),
            moved: Vec::new(),
            read_at: 0,
            odd: goal.odd,
            current: None,
            sent: None,
            readers: Trace::new(),
        };
        Some(TracePlan { is_open: false, ..TracePlan::open(walk) })
    }

    fn rounds(&self) -> u32 {
        let agenda = lock(&self.agenda);
        // The second round lasts until each odd value has been tried.
        if agenda.oddities.passes == 0 && !agenda.oddities.is_spent() { agenda.rounds.min(1) } else { agenda.rounds }
    }
}

struct Walk<'a, 'o> {
    api: &'o ApiMap,
    agenda: &'a Mutex<Agenda<'o>>,

    longest: usize,
    /// Until the route has been taken.
    goal: Option<Condition>,
    /// The worst rank that is still taken on the way.
    worst: u32,
    queue: VecDeque<Trace>,
    /// What ends the queue early.
    until: Until,
    pending: Option<Pending>,
    standings: HashMap<String, u64>,
    /// By record.
    moved: Vec<Vec<String>>,
    /// How many writes the trace had made when it last read an entity to learn its status.
    read_at: u64,
    /// As in its goal.
    odd: Option<usize>,
    /// The test case whose steps are under way.
    current: Option<(TestCase, Condition)>,
    /// How many requests the driver had sent when they were last counted.
    sent: Option<u64>,
    /// The reads that show several new entities at once, which go last.
    readers: Trace,
}

/// A test case that is being prepared.
struct Pending {
    case: TestCase,
    condition: Condition,
    entity: Option<String>,
    /// How many entities have been made for it.
    made: usize,
    is_ready: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Until {
    End,
    Accepted,
    Refused,
}

impl<'a, 'o> Walk<'a, 'o> {
    /// Where no reply has shown what the last write made of its entity.
    fn catch_up(&mut self, agenda: &Agenda, run: &Run, rng: &mut Rng) -> Option<Trace> {
        let (inventory, record) = (&run.inventory, run.records.last()?);
        let (role, entity) = (self.api.operation(record.operation()?).1, subject(self.api, run)?);
        let is_known = entity.history.seen_at == Some(inventory.writes) || self.read_at >= inventory.writes;
        if role.effect == Effect::Read || !entity.is_alive || is_known {
            return None;
        }
        self.read_at = inventory.writes;
        let stage = Stage { api: self.api, agenda, inventory, entity: Some(entity) };
        Some(vec![stage.reading(rng)?])
    }

    /// After an odd value has been accepted.
    fn read_back(&mut self, agenda: &mut Agenda, run: &Run, case: TestCase, rng: &mut Rng) -> Option<Trace> {
        let entity =
            subject(self.api, run).filter(|it| it.is_alive && run.records.last().is_some_and(Record::has_written))?;
        let field = agenda.oddities.field_to_read(self.api, case)?;
        let mut own =
            Stage { api: self.api, agenda, inventory: &run.inventory, entity: Some(entity) }.readers(&field, rng);
        let record = run.records.last()?;
        own.retain(|it| {
            !record.step.check || self.api.place(&it.action) != self.api.resources.all[entity.resource].read
        });
        if record.step.args.contains_key(NEW) {
            for shared in own.extract_if(.., |it| !it.entities().contains(&&*entity.name)) {
                let query = |it: &Step| it.input.as_ref().map(|it| it.query.clone());
                if !self
                    .readers
                    .iter()
                    .any(|it| (&it.action, &it.args, query(it)) == (&shared.action, &shared.args, query(&shared)))
                {
                    self.readers.push(shared);
                }
            }
        }
        Some(own)
    }

    fn choose(&mut self, agenda: &mut Agenda, run: &Run, room: usize) -> Option<Pending> {
        let goal = self.goal.take();
        if let Some(goal) = goal.filter(|goal| room == 0 || present(self.api, run).iter().all(|(it, _)| it != goal)) {
            agenda.miss(goal);
        }
        if room <= if goal.is_some() { 0 } else { ROOM } {
            return None;
        }
        let (case, condition, entity) = match self.odd {
            Some(operation) => agenda.take_odd(run, self.worst, operation)?,
            None => agenda.take(run, self.worst - u32::from(goal.is_some()), goal.is_some())?,
        };
        Some(Pending { case, condition, entity: entity.map(|it| it.name.clone()), made: 0, is_ready: false })
    }

    /// Queues the making of one entity that the test case wants, or else its prelude.
    fn prepare(&mut self, stage: &Stage, pending: Pending, run: &Run, room: usize, rng: &mut Rng) {
        let Pending { case, made, .. } = pending;
        let failures = run.records.iter().rev().take(made).take_while(|it| !it.is_ok()).count();
        // After one, data like that of the last success is the likeliest to do.

        let may_make = made < MOST_PREPARATIONS && failures < 2 && room > stage.agenda.variation(case).length();
        let making = may_make
            .then(|| {
                stage
                    .wants(case, rng)
                    .into_iter()
                    .find_map(|want| stage.making(Want { style: want.style.filter(|_| failures == 0), ..want }, 0, rng))
            })
            .flatten();
        self.pending = Some(Pending { made: made + 1, is_ready: making.is_none(), ..pending });
        self.queue =
            one_by_one(making.unwrap_or_else(|| {
                stage.prelude(case.operation, stage.agenda.variation(case).actor(stage, case), rng)
            }));
    }
}

impl StepSource for Walk<'_, '_> {
    fn next(&mut self, &Scene { run, driver, .. }: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        let (agenda, inventory, room) =
            (&mut *lock(self.agenda), &run.inventory, self.longest.saturating_sub(run.records.len()));
        // The reset counts too.
        agenda.spent[usize::from(self.odd.is_some())] +=
            self.sent.replace(driver.sent()).map_or(1, |earlier| driver.sent() - earlier);
        // A made-up id may have named one of the trace's entities.
        let is_astray = self.odd.is_some()
            && run.records.last().is_some_and(|it| it.has_written() && it.answer.is_provoked && !it.step.is_invalid());
        // What a race leaves behind is in doubt.
        while !run.has_group()
            && !inventory.is_incomplete
            && !is_astray
            && (room > 0 || self.goal.is_some())
            && run.skipped.len() < self.longest
        {
            if let Some(group) = self.queue.pop_front() {
                return Ok(Some(group));
            }
            (self.until, self.current) = (Until::End, None);

            if room > 1
                && let Some(read) = self.catch_up(agenda, run, rng)
            {
                return Ok(Some(read));
            }
            let spare = room.saturating_sub(self.readers.len());
            let Some(pending) = self.pending.take().or_else(|| self.choose(agenda, run, spare)) else {
                if self.readers.is_empty() {
                    break;
                }
                self.queue = one_by_one(std::mem::take(&mut self.readers));
                continue;
            };
            let entity = pending.entity.as_ref().and_then(|name| inventory.named(name));
            let stage = Stage { api: self.api, agenda, inventory, entity };
            if !pending.is_ready {
                self.prepare(&stage, pending, run, room, rng);
                continue;
            }
            self.current = Some((pending.case, pending.condition));
            (self.queue, self.until) = match agenda.variation(pending.case).steps(&stage, pending.case, rng) {
                Some(Steps::Alternatives(steps)) => (one_by_one(steps), Until::Accepted),
                Some(Steps::InTurn(groups)) => (groups.into(), Until::Refused),
                None if self.odd.is_some() => continue,
                None => {
                    agenda.postpone(pending.case, pending.condition);
                    break;
                }
            };
        }
        Ok(None)
    }

    fn observe(&mut self, &Scene { run, .. }: &Scene, was_sent: bool, rng: &mut Rng) -> Result<()> {
        let last = if was_sent { run.records.last() } else { None };
        let may_be_data =
            last.and_then(|it| it.answer.code).is_some_and(|it| it >= 400 && ![401, 403, 405].contains(&it));
        if self.until == Until::Accepted && may_be_data && self.queue.is_empty() {
            lock(self.agenda).refused.extend(last.and_then(Record::operation));
        }
        if self.until == Until::Accepted && !may_be_data
            || self.until == Until::Refused && last.is_none_or(|it| !it.is_ok())
        {
            self.queue.clear();
        }
        if was_sent && let Some((case, condition)) = self.current {
            let mut agenda = lock(self.agenda);
            match winners(case, run) {
                // The operation may need its prelude.
                Some(Winners::None) if may_be_data && agenda.refused.insert(case.operation) => {
                    agenda.postpone(case, condition)
                }
                Some(Winners::Some) => agenda.rematch(case, condition),
                _ => {}
            }
        }
        if was_sent && !run.has_group() {
            let entities = run.inventory.entities.iter().filter(|it| {
                let now = standing(self.api, &run.inventory, it);
                self.standings.insert(it.name.clone(), now) != Some(now)
            });
            let names = Vec::from_iter(entities.map(|it| it.name.clone()));
            self.moved.resize(run.records.len(), Vec::new());
            // A read only shows what the write before it did, though it may be what finds an entity.
            let is_found = |name: &String| run.inventory.named(name).is_some_and(|it| !it.is_ours());
            let write = run.records.iter().rposition(|it| it.has_written() && !it.step.is_fault());
            for name in names {
                let cause = if is_found(&name) { None } else { write };
                self.moved[cause.unwrap_or(run.records.len() - 1)].push(name);
            }
            let mut agenda = lock(self.agenda);
            match self.current {
                Some((case, _)) if self.odd.is_some() => {
                    self.current = None;
                    self.queue = one_by_one(self.read_back(&mut agenda, run, case, rng).unwrap_or_default());
                    self.until = Until::End;
                }
                Some((case, condition)) if self.until == Until::Accepted && last.is_some_and(Record::is_ok) => {
                    agenda.oddities.note_success(self.api, case.operation, condition, rng);
                }
                _ => {}
            }
            // An odd value is no model for others, and no step of a route.
            if self.odd.is_none() {
                agenda.note_outcome(run, self.until == Until::Accepted);
                agenda.note_conditions(run, &self.moved, self.longest, rng);
            }
        }
        Ok(())
    }
}

#[derive(Debug, PartialEq)]
enum Winners {
    None,
    Some,
    All,
}

/// How many of the requests succeeded, if an operation has just raced against itself.
fn winners(case: TestCase, run: &Run) -> Option<Winners> {
    let members = Vec::from_iter(run.records.iter().rev().take_while(|it| it.step.together.is_some()));
    if members.is_empty() || members.iter().any(|it| it.operation() != Some(case.operation)) {
        return None;
    }
    Some(match members.iter().filter(|it| it.is_ok()).count() {
        0 => Winners::None,
        count if count == members.len() => Winners::All,
        _ => Winners::Some,
    })
}

fn one_by_one(steps: Trace) -> VecDeque<Trace> {
    steps.into_iter().map(|step| vec![step]).collect()
}

/// The entity that a run's last step made, or was aimed at.
fn subject<'r>(api: &ApiMap, run: &'r Run) -> Option<&'r Entity> {
    let record = run.records.last()?;
    let made = record.http()?.subject.and_then(|place| run.inventory.entities.get(place));
    made.or_else(|| run.inventory.aimed_at(api.operation(record.operation()?).1, &record.step.args))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::laws::testing::run;
    use crate::testing::notes::Notes;

    #[test]
    fn only_a_race_of_one_operation_has_winners() {
        for (script, wanted) in [
            ("DELETE note1 + DELETE note1", Some(Winners::Some)),
            ("DELETE note1 + DELETE note2", Some(Winners::All)),
            ("DELETE note1; DELETE note1", None),
            ("DELETE note1; DELETE note1 + DELETE note1", Some(Winners::None)),
            ("bob DELETE folder1 + DELETE note1", None),
        ] {
            let run = run(&Notes::new("", true), script);
            let operation = run.records.last().unwrap().operation().unwrap();
            assert_eq!(winners(TestCase { operation, variation: 0, choice: 0 }, &run), wanted, "{script}");
        }
    }
}
