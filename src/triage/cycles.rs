//! With no model, a cycle of signatures may be no cycle of the service's. It counts if it holds up when its entities are read.

use std::collections::{BTreeMap, VecDeque};

use base::error::Result;
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::api::Inventory;
use crate::config::DetectSettings;
use crate::drivers::Record;
use crate::findings::Cause;
use crate::oracle::Run;
use crate::run::{Runner, Setup};
use crate::trace::{Fields, Json, Kind, NEW, Step, Trace};

const MOST_CANDIDATES: usize = 60;
const TRIES_FOR_EACH: u32 = 3;
const MOST_READS: usize = 6;
const MOST_SIGNATURES: usize = 20_000;
const MOST_SEARCHED: usize = 200;

#[derive(Default)]
pub struct Cycles {
    /// For each signature, the others that a write has led to from it. None of these writes made an entity.
    writes: HashMap<u64, IndexMap<u64, Step>>,
    /// How often the cycle with each id has been tried.
    tries: BTreeMap<String, u32>,
}

/// Writes that led back to the signature that they began with.
pub struct Cycle {
    pub id: String,
    approach: Trace,
    writes: Trace,
}

impl Cycles {
    /// One that a record from `first` on closes, and that is worth a try.
    pub fn candidate(&mut self, run: &Run, first: usize, settings: &DetectSettings) -> Option<Cycle> {
        let longest = settings.max_reportable_cycle_length;
        (first..run.sound_length()).find_map(|index| {
            let (record, from, to) =
                (&run.records[index], run.before(index).first()?.key, run.before(index + 1).first()?.key);
            let is_change = record.has_written() && from != to && !record.step.args.contains_key(NEW);
            if !is_change
                || self.writes.len() == MOST_SIGNATURES
                || self.writes.entry(from).or_default().insert(to, record.step.clone()).is_some()
            {
                return None;
            }
            let writes = [vec![record.step.clone()], self.way(to, from, longest.saturating_sub(1))?].concat();
            let id = Cause::graph_id(Kind::CycleDetected, &settings.renamed, writes.iter().map(Step::action));
            let has_room = self.tries.len() < MOST_CANDIDATES || self.tries.contains_key(&id);
            *has_room.then(|| self.tries.entry(id.clone()).or_default()).filter(|tries| **tries < TRIES_FOR_EACH)? += 1;
            let approach = (0..index).filter(|index| run.moved(*index)).map(|index| run.records[index].step.clone());
            Some(Cycle { id, approach: approach.collect(), writes })
        })
    }

    fn way(&self, from: u64, to: u64, longest: usize) -> Option<Trace> {
        let mut open = VecDeque::from([(from, Vec::<&Step>::new())]);
        for _ in 0..MOST_SEARCHED {
            let (at, way) = open.pop_front()?;
            if at == to {
                return Some(way.into_iter().cloned().collect());
            }
            if way.len() < longest
                && let Some(writes) = self.writes.get(&at)
            {
                open.extend(writes.iter().map(|(next, step)| (*next, [&way[..], &[step]].concat())));
            }
        }
        None
    }

    pub fn settle(&mut self, id: &str) {
        self.tries.insert(id.to_owned(), TRIES_FOR_EACH);
    }
}

impl Cycle {
    /// Whether every write changes what the reads show, leaves the entities there, and the last brings back the start.
    pub fn holds_up(&self, runner: &mut Runner) -> Result<bool> {
        let mut run = runner.begin()?;
        for step in &self.approach {
            runner.step(&mut run, step.clone(), 0)?;
        }
        let reads = self.reads(runner.setup, &run.inventory);
        let mut views = vec![view(runner, &mut run, &reads)?];
        for write in &self.writes {
            let is_done = !run.is_over()
                && runner.step(&mut run, write.clone(), 0)?
                && run.records.last().is_some_and(Record::is_ok);
            views.push(if is_done { view(runner, &mut run, &reads)? } else { Vec::new() });
        }
        runner.finish(&mut run)?;
        let is_change = |pair: &[Vec<Option<Json>>]| {
            pair[0] != pair[1] && pair[0].iter().map(Option::is_some).eq(pair[1].iter().map(Option::is_some))
        };
        Ok(views.first() == views.last() && views.windows(2).all(is_change))
    }

    /// Those about the entities that the writes name, or about the service if they name none.
    fn reads(&self, setup: &Setup, inventory: &Inventory) -> Trace {
        let entities = |args: &Fields| {
            Vec::from_iter(args.iter().filter(|(name, _)| !name.starts_with('@')).map(|(_, it)| it.clone()))
        };
        let named = Vec::from_iter(self.writes.iter().flat_map(|write| entities(&write.args)));
        let is_about = |step: &Step| match entities(&step.args) {
            own if own.is_empty() => named.is_empty(),
            own => own.iter().all(|entity| named.contains(entity)),
        };
        let is_read = |step: &&Step| setup.target.describe(&step.action).is_read();
        let mut reads = Trace::from_iter(setup.catalog.configured().iter().filter(is_read).cloned());
        reads.extend(setup.catalog.generator().into_iter().flat_map(|it| it.reads(self.writes[0].actor(), inventory)));
        reads.into_iter().filter(is_about).take(MOST_READS).collect()
    }
}

/// What each read shows, without the fields that change by themselves. `None` where it fails.
fn view(runner: &mut Runner, run: &mut Run, reads: &[Step]) -> Result<Vec<Option<Json>>> {
    let look = |read: &Step| {
        let was_sent = !run.is_over() && runner.step(run, read.clone(), 0)?;
        let record = run.records.last().filter(|record| was_sent && record.is_ok());
        Ok(record.and_then(|record| record.detail.steady_view()))
    };
    reads.iter().map(look).collect()
}
