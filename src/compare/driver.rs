//! One worker's driver for two versions. It runs a trace on the old one, and compares when the trace is over.

use std::cell::Cell;
use std::sync::Arc;

use base::error::Result;
use base::threads::lock;
use itertools::Itertools;

use super::diff::Aspect;
use super::evidence::failure;
use super::noise::Topic;
use super::plays::{Deviation, Play, play};
use super::script::{Line, Player, Seen, as_trace};
use super::target::Versions;
use crate::api::Inventory;
use crate::drivers::http::AsHttp;
use crate::drivers::{Comparison, Driver, Group, Introduction, Patience, Performed, Record, Start, Target};
use crate::trace::{Failure, Step};

pub struct ComparingDriver {
    versions: Arc<Versions>,
    worker: usize,
    old: Box<dyn Driver>,
    /// `None` where both versions are one running service.
    new: Option<Box<dyn Driver>>,
    /// A second instance of the old version, opened when it is first needed. It shows what differs between instances.
    control: Option<Box<dyn Driver>>,
    /// To those that have been closed.
    sent_to_controls: u64,
    lines: Vec<Line>,
    inventory: Inventory,
    patience: Patience,
    /// The most that `sent` has given.
    counted: Cell<u64>,
}

#[derive(Clone, Copy)]
enum Side {
    New,
    Control,
}

impl ComparingDriver {
    pub fn open(versions: Arc<Versions>, worker: usize) -> Result<Self> {
        let (old, new) = (versions.old.open(worker)?, versions.new.as_ref().map(|it| it.open(worker)).transpose()?);
        let (lines, inventory, patience, counted) = Default::default();
        Ok(Self { versions, worker, old, new, control: None, sent_to_controls: 0, lines, inventory, patience, counted })
    }

    /// Plays the first `length` lines.
    fn play(&mut self, side: Side, length: usize) -> Result<Play> {
        let versions = &*self.versions;
        if matches!(side, Side::Control) && self.control.is_none() {
            self.control = versions.open_control(self.worker)?;
        }
        let driver = match side {
            Side::New => self.new.as_mut(),
            Side::Control => self.control.as_mut(),
        };
        let (driver, api) = (driver.unwrap_or(&mut self.old), versions.api.as_deref());
        let player = Player::start(&mut **driver, api, &*versions.signatures, self.patience)?;
        play(player, &self.lines[..length], api, versions.wipes)
    }

    /// Keeps the differences that pass a test and are not known to be noise.
    fn retain(&self, deviations: &mut Vec<Deviation>, keep: impl Fn(usize, &Topic) -> bool) {
        let noise = lock(&self.versions.noise);
        for Deviation { line, differences, .. } in deviations.iter_mut() {
            differences.retain(|(topic, _)| !noise.explains(topic) && keep(*line, topic));
        }
        deviations.retain(|it| !it.differences.is_empty());
    }

    /// Plays the two versions in turn, and keeps what the new one always shows and the old one never does.
    fn sift(&mut self, deviations: &mut Vec<Deviation>) -> Result<()> {
        let versions = self.versions.clone();
        let end_of = |deviations: &[Deviation], is_open: &dyn Fn(&Topic) -> bool| {
            deviations.iter().rfind(|it| it.differences.iter().any(|(topic, _)| is_open(topic))).map(|it| it.line + 1)
        };
        let mut end = end_of(deviations, &|topic| !lock(&versions.noise).is_settled(topic));
        while let Some(length) = end {
            let mut topics = deviations.iter().flat_map(|it| &it.differences).map(|(topic, _)| topic);
            if topics.any(|it| it.needs_new_instances() && !lock(&versions.noise).is_settled(it)) {
                self.sent_to_controls += self.control.take().map_or(0, |it| it.sent());
            }
            let control = self.play(Side::Control, length)?;
            let unsteady = control.deviations.into_iter().flat_map(|it| it.differences);
            unsteady.for_each(|(topic, _)| lock(&versions.noise).learn(topic));
            self.retain(deviations, |line, _| line < control.length || line >= length && control.length == length);
            let topics = deviations.iter().filter(|it| it.line < length).flat_map(|it| &it.differences);
            topics.map(|(topic, _)| topic).unique().for_each(|it| lock(&versions.noise).count_round(it.clone()));
            end = end_of(deviations, &|topic| !lock(&versions.noise).is_tested(topic));
            if let Some(length) = end {
                let again = self.play(Side::New, length)?;
                self.retain(deviations, |line, topic| line >= length || again.has(line, topic));
                end = end_of(deviations, &|topic| !lock(&versions.noise).is_tested(topic));
            }
        }
        Ok(())
    }

    /// A difference in a request that was sent aside is tried again as a step, so that its reproducer is plain.
    fn follow_up(&self, aside: &[Deviation]) {
        let mut noise = lock(&self.versions.noise);
        for Deviation { line, differences, .. } in aside {
            let mut topics = differences.iter().map(|(topic, _)| topic);
            _ = topics.any(|topic| noise.follow_up(topic.clone(), || as_trace(&self.lines, *line)));
        }
    }

    /// Each difference counts where it first shows. Other members bring other totals and links with them.
    fn failures(&self, deviations: &mut [Deviation]) -> Vec<Failure> {
        let mut failures = Vec::new();
        for Deviation { line, seen, differences } in deviations {
            let Line { record: Some(at), seen: Some(old), .. } = &self.lines[*line] else { continue };
            differences.sort_by_key(|(_, it)| it.aspect);
            let count = if differences[0].1.aspect == Aspect::Members { 1 } else { usize::MAX };
            let shown = differences.iter().unique_by(|(topic, _)| topic).take(count);
            failures.extend(
                shown.map(|(_, it)| Failure { at: *at, ..failure(it, [old, seen], self.versions.has_control()) }),
            );
        }
        let subject = |it: &Failure| it.change.as_ref()?.field.clone();
        failures.into_iter().unique_by(|it| subject(it).ok_or(it.at)).collect()
    }

    /// A request with real ids, as a step that names their entities.
    fn symbolic(&self, record: &Record) -> Option<Step> {
        let (api, request) = (self.versions.api.as_ref()?, &record.exchange()?.request);
        let base = request.url.join(self.versions.old.shared.address.get()?.path()).ok()?;
        let args = api.step_of(request, &base, &self.inventory)?.args;
        Some(Step { args, ..record.step.clone() })
    }
}

impl Driver for ComparingDriver {
    fn reset(&mut self, patience: Patience) -> Result<Start> {
        (self.lines, self.inventory, self.patience) = (Vec::new(), Inventory::default(), patience);
        self.old.reset(patience)
    }

    fn perform(&mut self, group: Group, inventory: &mut Inventory) -> Result<Vec<Performed>> {
        let performed = self.old.perform(group, inventory)?;
        self.inventory.clone_from(inventory);
        for item in &performed {
            let Performed::Done(record) = item else { continue };
            let place = self.lines.iter().rev().find_map(|line| line.record).map_or(0, |last| last + 1);
            self.lines.push(Line { step: record.step.clone(), record: Some(place), seen: Seen::of(record, inventory) });
        }
        Ok(performed)
    }

    fn perform_aside(&mut self, step: &Step) -> Result<Option<Performed>> {
        let performed = self.old.perform_aside(step)?;
        if let Some(Performed::Done(record)) = &performed {
            let step = self.symbolic(record).unwrap_or_else(|| step.clone());
            self.lines.push(Line { step, record: None, seen: Seen::of(record, &Inventory::default()) });
        }
        Ok(performed)
    }

    fn compare(&mut self) -> Result<Option<Comparison>> {
        if self.lines.is_empty() || self.versions.stop.is_requested() {
            return Ok(Some(Comparison::default()));
        }
        let Play { mut deviations, states, length } = self.play(Side::New, self.lines.len())?;
        self.retain(&mut deviations, |_, _| true);
        let (mut steps, mut aside): (Vec<_>, _) =
            deviations.into_iter().partition(|it| self.lines[it.line].record.is_some());
        self.sift(&mut steps)?;
        self.retain(&mut aside, |line, _| steps.iter().all(|it| it.line > line || it.is_only_added()));
        self.follow_up(&aside);
        let failures = if self.versions.stop.is_requested() { Vec::new() } else { self.failures(&mut steps) };
        self.lines.clear();
        Ok(Some(Comparison { failures, states, has_compared: length > 0 }))
    }

    /// With those that the new version is still due, so that a limit on requests holds.
    fn sent(&self) -> u64 {
        let drivers = [&self.old].into_iter().chain(&self.new).chain(&self.control);
        let sent = drivers.map(|it| it.sent()).sum::<u64>() + self.sent_to_controls + self.lines.len() as u64;
        self.counted.set(self.counted.get().max(sent));
        self.counted.get()
    }

    fn finish(&mut self, patience: Patience) -> Result<Option<Failure>> {
        self.old.finish(patience)
    }

    fn simpler(&self, step: &Step) -> Vec<Step> {
        self.old.simpler(step)
    }

    fn preview(&mut self, step: &Step, seed: u64, inventory: &Inventory) -> Option<Step> {
        self.old.preview(step, seed, inventory)
    }

    fn introduction(&self) -> Introduction {
        let (old, new) = (self.old.introduction(), self.new.as_ref().and_then(|it| it.introduction().target));
        let target = old.target.map(|old| format!("{}, against {old}", new.as_deref().unwrap_or(&old)));
        Introduction { target, ..old }
    }

    fn log_tail(&self) -> String {
        self.new.as_ref().unwrap_or(&self.old).log_tail()
    }

    fn clear_log(&mut self) {
        self.new.as_mut().unwrap_or(&mut self.old).clear_log();
    }
}
