//! One trace of test cases: it goes to the best that is open, and then takes those that lie nearby.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use super::agenda::{Agenda, Goal};
use super::case::{TestCase, Way};
use super::conditions::{Condition, present, standing};
use super::stage::Stage;
use super::trial_steps::Steps;
use crate::api::Effect;
use crate::drivers::ApiMap;
use crate::error::Result;
use crate::oracle::Run;
use crate::search::sources::step_source::{Scene, StepSource};
use crate::threads::lock;
use crate::trace::{Rng, Trace};

/// How many entities a test case may make first.
const MOST_PREPARATIONS: usize = 4;
/// No further test case begins this close to a trace's limit.
const ROOM: usize = 3;

pub struct Walk<'a, 'o> {
    api: &'o ApiMap,
    agenda: &'a Mutex<Agenda<'o>>,
    concurrency: usize,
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
}

/// A test case that is being prepared.
struct Pending {
    case: TestCase,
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
    pub fn new(
        api: &'o ApiMap,
        agenda: &'a Mutex<Agenda<'o>>,
        goal: Goal,
        (concurrency, longest): (usize, usize),
    ) -> Self {
        Self {
            api,
            agenda,
            concurrency,
            longest,
            goal: Some(goal.condition),
            worst: goal.rank + 1,
            queue: one_by_one(goal.route),
            until: Until::End,
            pending: None,
            standings: HashMap::new(),
            moved: Vec::new(),
            read_at: 0,
        }
    }

    /// Where no reply has shown what the last write made of its entity.
    fn catch_up(&mut self, agenda: &Agenda, run: &Run, rng: &mut Rng) -> Option<Trace> {
        let (inventory, record) = (&run.inventory, run.records.last()?);
        let role = self.api.operation(record.operation?).1;
        let made = record.subject.and_then(|place| inventory.entities.get(place));
        let entity =
            made.or_else(|| inventory.aimed_at(role, &record.step.args)).filter(|_| role.effect != Effect::Read)?;
        (entity.is_alive && entity.history.seen_at != Some(inventory.writes) && self.read_at < inventory.writes)
            .then_some(())?;
        self.read_at = inventory.writes;
        let stage = Stage { api: self.api, agenda, inventory, entity: Some(entity), concurrency: 1 };
        Some(vec![stage.reading(rng)?])
    }

    /// A race can only be a trace's first test case, since its other orders are replayed from the start.
    fn choose(&mut self, agenda: &mut Agenda, run: &Run, room: usize) -> Option<Pending> {
        let goal = self.goal.take();
        if let Some(goal) = goal.filter(|goal| room == 0 || present(run).iter().all(|(it, _)| it != goal)) {
            agenda.miss(goal);
        }
        (room > ROOM || goal.is_some() && room > 0).then_some(())?;
        let (case, entity) = agenda.take(run, self.worst - u32::from(goal.is_some()), goal.is_some())?;
        Some(Pending { case, entity: entity.map(|it| it.name.clone()), made: 0, is_ready: false })
    }

    /// Queues the making of one entity that the test case wants, or else its prelude.
    fn prepare(&mut self, stage: &Stage, pending: Pending, (run, room): (&Run, usize), rng: &mut Rng) {
        let Pending { case, made, .. } = pending;
        let has_failed = made > 1 && run.records.last().is_none_or(|it| !it.is_ok());
        let may_make = made < MOST_PREPARATIONS && !has_failed && room > if case.way == Way::Stale { ROOM } else { 1 };
        let making =
            may_make.then(|| stage.wants(case, rng).into_iter().find_map(|want| stage.making(want, 0, rng))).flatten();
        self.pending = Some(Pending { made: made + 1, is_ready: making.is_none(), ..pending });
        self.queue = one_by_one(making.unwrap_or_else(|| stage.prelude(case.operation, stage.actor_in(case))));
    }
}

impl StepSource for Walk<'_, '_> {
    fn next(&mut self, &Scene { run, .. }: &Scene, rng: &mut Rng) -> Result<Option<Trace>> {
        let (agenda, inventory, room) =
            (&mut *lock(self.agenda), &run.inventory, self.longest.saturating_sub(run.records.len()));
        // What a race leaves behind is in doubt.
        while !run.has_group() && (room > 0 || self.goal.is_some()) && run.skipped.len() < self.longest {
            if let Some(group) = self.queue.pop_front() {
                return Ok(Some(group));
            }
            self.until = Until::End;
            if room > 1
                && let Some(read) = self.catch_up(agenda, run, rng)
            {
                return Ok(Some(read));
            }
            let Some(pending) = self.pending.take().or_else(|| self.choose(agenda, run, room)) else { break };
            let entity = pending.entity.as_ref().and_then(|name| inventory.named(name));
            let stage = Stage { api: self.api, agenda, inventory, entity, concurrency: self.concurrency };
            if !pending.is_ready {
                self.prepare(&stage, pending, (run, room), rng);
                continue;
            }
            (self.queue, self.until) = match stage.steps(pending.case, rng) {
                Some(Steps::Alternatives(steps)) => (one_by_one(steps), Until::Accepted),
                Some(Steps::InTurn(groups)) => (groups.into(), Until::Refused),
                None => continue,
            };
        }
        Ok(None)
    }

    fn observe(&mut self, &Scene { run, .. }: &Scene, was_sent: bool, rng: &mut Rng) -> Result<()> {
        let last = run.records.last().filter(|_| was_sent);
        let may_be_data = last.and_then(|it| it.status()).is_some_and(|it| it >= 400 && ![401, 403, 405].contains(&it));
        if self.until == Until::Accepted && may_be_data && self.queue.is_empty() {
            lock(self.agenda).refused.extend(last.and_then(|it| it.operation));
        }
        if self.until == Until::Accepted && !may_be_data
            || self.until == Until::Refused && last.is_none_or(|it| !it.is_ok())
        {
            self.queue.clear();
        }
        if was_sent && !run.has_group() {
            let entities = run.inventory.entities.iter().filter(|it| {
                let now = standing(&run.inventory, it);
                self.standings.insert(it.name.clone(), now) != Some(now)
            });
            let names = Vec::from_iter(entities.map(|it| it.name.clone()));
            self.moved.resize(run.records.len(), Vec::new());
            // A read only shows what the write before it did, though it may be what finds an entity.
            let is_found = |name: &String| run.inventory.named(name).is_some_and(|it| !it.is_ours());
            let write = run.records.iter().rposition(|it| it.has_written() && !it.step.is_restart());
            for name in names {
                self.moved[write.filter(|_| !is_found(&name)).unwrap_or(run.records.len() - 1)].push(name);
            }
            let mut agenda = lock(self.agenda);
            agenda.note_outcome(run, self.until == Until::Accepted);
            agenda.note_conditions(run, &self.moved, self.longest, rng);
        }
        Ok(())
    }
}

fn one_by_one(steps: Trace) -> VecDeque<Trace> {
    steps.into_iter().map(|step| vec![step]).collect()
}
