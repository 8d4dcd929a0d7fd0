//! The fuzz loop: choose a trace, run it, score it, and look into what went wrong.

use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::Sender;
use rand::{RngExt, SeedableRng};

use super::campaign::{Campaign, Strategy};
use super::guider::GuiderKind;
use super::notice::Notice;
use super::sources::planner::Planner;
use super::sources::planner::walk::Walk;
use super::sources::races_restarts::{Scene, follow_up};
use crate::error::Result;
use crate::model::Model;
use crate::run::{Ending, Run, Runner};
use crate::threads::lock;
use crate::trace::{Fault, Kind, Rng, Step, Trace, calmed, groups, mix, tidy};
use crate::triage::{Budget, Diagnosis};

/// The percentage of the requests that mutation gets while the planner has goals, and after that.
const MUTATION_SHARE: [u64; 2] = [8, 70];
const LONGEST_SHRINK: Duration = Duration::from_secs(120);
const LONGEST_LESSER_SHRINK: Duration = Duration::from_secs(5);
/// How long shrinking may go on after `--time` is up.
const OVERTIME: Duration = Duration::from_secs(10);

enum Source {
    Planned,
    /// Steps by chance, after these.
    Random(Trace),
    Stored(Trace),
    Mutant(Trace),
}

pub struct Worker<'a> {
    campaign: &'a Campaign<'a>,
    notices: &'a Sender<Notice>,
    pub runner: Runner<'a>,
    rng: Rng,
    /// The requests of recent traces, and of the mutants among them.
    recent: (u64, u64),
    previous: Option<Run>,
}

impl<'a> Worker<'a> {
    pub fn open(campaign: &'a Campaign<'a>, index: usize, notices: &'a Sender<Notice>) -> Result<Self> {
        // A resumed campaign must not repeat its first sitting.
        let earlier_traces = campaign.progress().results.summary.traces;
        let mut rng = Rng::seed_from_u64(campaign.settings.seed);
        rng.set_stream(mix(mix(u64::from(campaign.settings.shard.index), index as u64), earlier_traces));
        let runner = Runner::open(campaign.setup, index)?;
        Ok(Self { campaign, notices, runner, rng, recent: (0, 0), previous: None })
    }

    pub fn run(mut self) -> Result<()> {
        while let Some(iteration) = self.campaign.next_iteration() {
            let source = self.choose(iteration);
            let run = self.execute(&source)?;
            if let Some((planner, model)) = self.planner().filter(|_| !matches!(source, Source::Planned)) {
                lock(planner).observe(self.campaign.setup, model, &run)?;
            }
            self.record(&run, 0, matches!(source, Source::Stored(_)));
            for fault in &run.faults {
                self.look_into(&run, fault)?;
            }
            self.previous = Some(run);
        }
        Ok(())
    }

    fn planner(&self) -> Option<(&'a Mutex<Planner>, &'a Model)> {
        self.campaign.planner.as_ref().zip(self.campaign.setup.model())
    }

    fn choose(&mut self, iteration: u64) -> Source {
        let (campaign, settings) = (self.campaign, &self.campaign.setup.config.search);
        let has_goals = self.planner().map(|(planner, _)| lock(planner).has_goals());
        if let Some(trace) = self.next_stored() {
            return Source::Stored(trace);
        }
        let mut progress = campaign.progress();
        let fresh = match has_goals {
            _ if campaign.settings.strategy == Strategy::Random => return Source::Random(Trace::new()),
            Some(has_goals) if self.recent.1 * 100 >= self.recent.0 * MUTATION_SHARE[usize::from(!has_goals)] => {
                return Source::Planned;
            }
            Some(_) => Source::Planned,
            None => {
                if iteration % settings.reseed_every == 0 {
                    progress.seeds_due = settings.seed_traces;
                }
                if progress.seeds_due > 0 {
                    progress.seeds_due -= 1;
                    return Source::Random(Trace::new());
                }
                if campaign.settings.strategy == Strategy::Planned
                    && self.rng.random()
                    && let Some(route) = progress.revisit_points.next_route(&mut self.rng)
                {
                    return Source::Random(route);
                }
                Source::Random(Trace::new())
            }
        };
        progress.queue.next_mutant(&campaign.mutators, &campaign.setup.catalog, &mut self.rng).map_or(
            fresh,
            |mut mutant| {
                tidy(&mut mutant, campaign.settings.concurrency);
                Source::Mutant(mutant)
            },
        )
    }

    /// A damaged or stale file is named, and the others still run.
    fn next_stored(&self) -> Option<Trace> {
        loop {
            let mut progress = self.campaign.progress();
            let stored = progress.corpus.as_mut()?.next()?;
            progress.results.summary.stored_traces_left -= 1;
            drop(progress);
            let complaint = match stored {
                Ok((path, trace)) => match self.campaign.setup.objection(&trace) {
                    Some(objection) => format!("{} is stale: {objection}", path.display()),
                    None => return Some(trace),
                },
                Err(damage) => damage.to_string(),
            };
            self.campaign.warn(self.notices, complaint);
        }
    }

    fn execute(&mut self, source: &Source) -> Result<Run> {
        let (sent_before, max_steps) = (self.runner.target.sent(), self.campaign.setup.config.search.max_steps.get());
        let mut run = self.runner.begin()?;
        let late_crash = self.runner.late_crash.take();
        // Races throw a plan off its route, so half of the traces are left in peace.
        let may_race = self.campaign.settings.concurrency > 1 && self.rng.random();
        match (source, self.planner()) {
            (Source::Planned, Some((planner, model))) => {
                let mut walk = Walk::start(&mut lock(planner), model, &run, max_steps, &mut self.rng)?;
                while self.goes_on(&run) {
                    let Some(choice) = walk.next(&mut lock(planner), model, &mut self.rng)? else { break };
                    let was_sent = self.send(&mut run, std::slice::from_ref(&model.choices[choice].step))?;
                    let after = run.records.last().filter(|_| was_sent).map(|record| record.after.as_slice());
                    walk.learn(&mut lock(planner), model, after, &mut self.rng)?;
                    if was_sent && self.disturb(&mut run, may_race)? {
                        walk.go_on_from(run.now());
                    }
                }
            }
            (Source::Stored(trace) | Source::Mutant(trace), planner) => {
                // A planned trace holds probes besides its moves.
                let longest = if matches!(source, Source::Stored(_)) {
                    usize::MAX
                } else {
                    max_steps * if planner.is_some() { 3 } else { 1 }
                };
                for group in groups(trace).take(longest) {
                    if self.goes_on(&run) {
                        self.send(&mut run, group)?;
                    }
                }
            }
            _ => {
                let route = if let Source::Random(route) = source { &route[..route.len().min(max_steps)] } else { &[] };
                for step in route.chunks(1) {
                    if self.goes_on(&run) {
                        self.send(&mut run, step)?;
                    }
                }
                while self.goes_on(&run)
                    && run.records.len() < route.len() + max_steps
                    && run.skipped.len() < 20 * max_steps
                {
                    let step = self.campaign.setup.catalog.random(&run.knowledge.inventory, &mut self.rng);
                    if self.send(&mut run, &[step])? {
                        self.disturb(&mut run, may_race)?;
                    }
                }
            }
        }
        self.runner.finish(&mut run)?;
        self.campaign.count_requests(&mut self.runner);
        self.share_out(self.runner.target.sent() - sent_before, matches!(source, Source::Mutant(_)));
        if let (Some(fault), Some(previous)) = (late_crash, self.previous.take().filter(|run| !run.records.is_empty()))
        {
            self.look_into(&previous, &Fault { at: previous.records.len() - 1, ..fault })?;
        }
        Ok(run)
    }

    fn goes_on(&mut self, run: &Run) -> bool {
        self.campaign.count_requests(&mut self.runner);
        !run.is_over() && !self.campaign.is_over()
    }

    /// Perhaps sends a group or restarts the target, and then reads. Says whether it did.
    fn disturb(&mut self, run: &mut Run, may_race: bool) -> Result<bool> {
        let campaign = self.campaign;
        let Some(model) =
            campaign.setup.model().filter(|_| (may_race || campaign.settings.restarts) && self.goes_on(run))
        else {
            return Ok(false);
        };
        let requests = campaign.requests.load(Ordering::Relaxed);
        let scene = Scene { setup: campaign.setup, model, target: &self.runner.target, run, requests };
        let Some(disturbance) =
            lock(&campaign.disturber).choose(&scene, &campaign.settings, may_race, &mut self.rng)?
        else {
            return Ok(false);
        };
        // A restart alone is about the write before it.
        let first = run.records.len() - usize::from(disturbance.group.len() == 1);
        if self.send(run, &disturbance.group)? && !run.is_over() {
            for read in follow_up(model, run, first, &mut self.rng)? {
                if !run.is_over() {
                    self.send(run, &[read])?;
                }
            }
        }
        if run.ending == Some(Ending::Failed) {
            lock(&campaign.disturber).note_failure(&disturbance);
        }
        Ok(true)
    }

    fn send(&mut self, run: &mut Run, group: &[Step]) -> Result<bool> {
        let was_sent = self.runner.group(run, group, self.rng.random())?;
        if was_sent && self.campaign.setup.catalog.operations().is_some() {
            let mut progress = self.campaign.progress();
            progress.always_refused.note(self.campaign.setup, run);
            progress.revisit_points.note(run);
        }
        Ok(was_sent)
    }

    fn share_out(&mut self, requests: u64, is_mutant: bool) {
        const WINDOW: u64 = 4_000;
        self.recent = (self.recent.0 + requests, self.recent.1 + if is_mutant { requests } else { 0 });
        if self.recent.0 > WINDOW {
            self.recent = (self.recent.0 / 2, self.recent.1 / 2);
        }
    }

    /// Scores a run's records from `first` on, and queues and stores it if they brought news.
    pub fn record(&self, run: &Run, first: usize, was_stored: bool) {
        let (campaign, setup) = (self.campaign, self.campaign.setup);
        let mut progress = campaign.progress();
        let gain = progress.results.add(setup, run, first);
        let summary = &mut progress.results.summary;
        (summary.requests, summary.elapsed_s) =
            (campaign.requests.load(Ordering::Relaxed), campaign.elapsed().as_secs_f64());
        progress.results.mark_time();
        let score = progress.guider.check(&gain.visit);
        // A mutant of the failing step would only meet the known bug again.
        let sound = &run.records[..run.sound_length()];
        let steps = |length: usize| sound.iter().take(length).map(|record| record.step.clone()).collect::<Trace>();
        if score.new > 0 && matches!(campaign.settings.strategy, Strategy::Planned | Strategy::Mutate) {
            // Restarts are too slow to repeat in every mutant.
            let mut parent = steps(usize::MAX);
            parent.retain(|step| !step.is_restart());
            progress.queue.push(
                parent,
                run.knowledge.inventory.clone(),
                score.new.saturating_mul(setup.config.search.mutations_per_trace),
            );
        }
        if gain.has_new_edge {
            progress.last_news = Instant::now();
        }
        // The corpus holds one trace for each kind of race and restart. The others are stored calm, and so replay alike.
        let new_kinds = run.disturbances().filter(|(_, kind)| progress.disturbances.insert(*kind));
        let disturbed = new_kinds
            .last()
            .map(|(last, _)| (last + 1..sound.len()).find(|index| run.moved(*index)).unwrap_or(sound.len()));
        drop(progress);
        if let Some(length) = disturbed {
            let _ = self.notices.send(Notice::Covered { trace: steps(length), was_stored });
        }
        let counts_transitions = campaign.settings.guider == GuiderKind::Transition && score.new > 0;
        let length = if counts_transitions { usize::MAX } else { gain.useful_length };
        let useful = calmed(&steps(length.min(run.repeatable_length())));
        if !useful.is_empty() {
            let _ = self.notices.send(Notice::Covered { trace: useful, was_stored });
        }
        if let Some(model) = setup.model() {
            for name in run.doubted.iter().map(|index| &model.outline.invariants[*index]) {
                campaign.warn(
                    self.notices,
                    format!("the invariant {name} is false in some, but not all, of the states that explain a trace"),
                );
            }
        }
        if let Some(Ending::Inconclusive(reason)) = &run.ending {
            campaign.warn(
                self.notices,
                format!("a trace was inconclusive: {}", reason.split(':').next().unwrap_or_default()),
            );
        }
    }

    pub fn look_into(&mut self, run: &Run, fault: &Fault) -> Result<()> {
        let (campaign, allowance) = (self.campaign, self.campaign.setup.config.search.shrink_budget);
        let later_steps = run.records[fault.at + 1..].iter().map(|record| record.attempt.exchanges.len() as u64).sum();
        let requests = campaign.requests.load(Ordering::Relaxed);
        let longest = if fault.is_critical() { LONGEST_SHRINK } else { LONGEST_LESSER_SHRINK };
        let time = campaign.time_left().map_or(longest, |left| (left + OVERTIME).min(longest));
        let budget =
            Budget { requests: self.runner.target.sent().saturating_add(allowance), deadline: Instant::now() + time };
        let is_thrifty = campaign.progress().results.summary.shrink_requests > allowance.saturating_add(requests / 2);
        let timed_out = self.runner.timed_out;
        campaign.shrinking.fetch_add(1, Ordering::Relaxed);
        let diagnosis =
            campaign.triage.diagnose(&mut self.runner, run, fault, budget, is_thrifty || !fault.is_critical())?;
        campaign.shrinking.fetch_sub(1, Ordering::Relaxed);
        self.runner.timed_out |= timed_out;
        let mut progress = campaign.progress();
        progress.results.summary.shrink_requests += self.runner.take_uncounted();
        let Some(Diagnosis { id, mut case, culprit }) = diagnosis else {
            progress.results.summary.inconclusive += u64::from(fault.is_critical());
            return Ok(());
        };
        let known = progress.results.finding(&id).map(|known| {
            known.count += 1;
            known.clone()
        });
        case.take_if(|(case, _)| known.as_ref().is_some_and(|known| !case.finding.improves_on(known)));
        if let Some((case, shrunk)) = &mut case {
            // The search may never have come this way, and the reports show the route in the graph.
            progress.results.draw(campaign.setup, shrunk, 0);
            (case.finding.count, case.finding.first_request) =
                known.map_or((1, requests.saturating_sub(later_steps)), |known| (known.count, known.first_request));
            case.finding.reproducer = Some(case.reproducer_path());
            campaign.policy.mark(&mut case.finding);
            progress.results.put(case.finding.clone());
            progress.last_news = Instant::now();
        }
        drop(progress);
        if let Some((case, _)) = case {
            let _ = self.notices.send(Notice::Found(Box::new(case)));
        }
        if let (Some((planner, model)), Some((state, choice))) =
            (self.planner(), culprit.filter(|_| fault.is_critical()))
        {
            lock(planner).avoid(model, &id, (&state, choice), fault.kind == Kind::Timeout);
        }
        Ok(())
    }
}
