//! What a worker does about a run, once it is scored: looks into its failures, and into what is in doubt.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use base::error::{Error, Result};

use super::campaign::SetAside;
use super::notice::Notice;
use super::worker::Worker;
use crate::findings::Case;
use crate::oracle::Run;
use crate::run::{Feedback, Runner};
use crate::trace::{Failure, Kind, hash_of};
use crate::triage::{Budget, Diagnosis, Dismissal, Effort, check_access, denied_actor};

const LONGEST_SHRINK: Duration = Duration::from_secs(120);
/// Each of its candidates waits for elections.
const LONGEST_SHRINK_OF_A_HISTORY: Duration = Duration::from_secs(300);
const LONGEST_LESSER_SHRINK: Duration = Duration::from_secs(5);
/// With no model, a slow service may have dozens of failures to show. Once shrinking has had this long, and half as long as
/// the search besides, each gets only a moment and is set aside.
const FREE_SHRINKING: Duration = Duration::from_secs(15);
const MOMENT: Duration = Duration::from_secs(2);
/// How often a finding that was set aside is taken up again.
const MOST_ROUNDS: u32 = 3;

impl Worker<'_> {
    /// For a run's records from `first` on.
    pub fn investigate(&mut self, run: &Run, first: usize) -> Result<()> {
        self.check_suspects(false)?;
        run.failures
            .iter()
            .filter(|failure| failure.at >= first)
            .try_for_each(|failure| self.look_into(run, failure))?;
        self.try_cycle(run, first)?;
        let is_affordable = self.shrink_share() < 0.25 && self.spare_time().is_none_or(|spare| spare > FREE_SHRINKING);
        let due = self.campaign.progress().set_aside.pop_front_if(|_| is_affordable);
        due.map_or(Ok(()), |finding| self.take_up(finding))
    }

    /// What is left when the search is over.
    pub fn wind_up(&mut self) -> Result<()> {
        self.check_suspects(true)?;
        let campaign = self.campaign;
        std::iter::from_fn(|| campaign.progress().set_aside.pop_front()).try_for_each(|finding| self.take_up(finding))
    }

    pub fn look_into(&mut self, run: &Run, failure: &Failure) -> Result<()> {
        // Workers on one service meet a bug at about the same time, and one of them is enough to shrink it.
        let key = hash_of((failure.kind, &failure.detail, failure.action(&run.records[failure.at].step)));
        let is_first = self.campaign.progress().under_investigation.insert(key);
        if !is_first && self.campaign.settings.most_workers > 0 {
            return Ok(());
        }
        let result = self.shrink_and_report(run, failure);
        self.campaign.progress().under_investigation.remove(&key);
        result
    }

    fn shrink_and_report(&mut self, run: &Run, failure: &Failure) -> Result<()> {
        let (shrinking, requests) = self.requests();
        let is_thrifty = shrinking > self.campaign.setup.config.shrink_budget().saturating_add(requests / 2);
        let later_steps = run.records[failure.at + 1..].iter().map(|record| record.answer.requests.sent).sum();
        let (setup, request) = (self.campaign.setup, requests.saturating_sub(later_steps));
        let diagnosis = self.diagnose(run, failure, if is_thrifty { Effort::Thrifty } else { Effort::Usual });
        // A failure has not stayed away if the tries for it were cut short.
        if !matches!(diagnosis, Ok(Ok(_)))
            && (setup.shared.stop.is_requested() || diagnosis.as_ref().is_err_and(Error::is_abandoned))
        {
            self.report(self.campaign.triage.as_it_was_met(setup, run, failure)?, 1, request, MOST_ROUNDS);
            return diagnosis.map(drop);
        }
        match diagnosis? {
            Ok(diagnosis) => {
                self.report(diagnosis, 1, request, 0);
                Ok(())
            }
            Err(dismissal) => {
                let summary = &mut self.campaign.progress().results.summary;
                match dismissal {
                    Dismissal::Habit => {}
                    Dismissal::Network => summary.lost += 1,
                    Dismissal::Unconfirmed => summary.inconclusive += u64::from(failure.is_critical()),
                }
                Ok(())
            }
        }
    }

    fn take_up(&mut self, SetAside { id, run, rounds }: SetAside) -> Result<()> {
        let is_open = self.campaign.progress().results.finding(&id).is_some_and(|finding| finding.unshrunk);
        if is_open
            && !self.time_for(&run.failures[0]).is_zero()
            && let Ok(diagnosis) = self.diagnose(&run, &run.failures[0], Effort::Again(rounds + 1))?
        {
            let heir = self.report(diagnosis, 0, u64::MAX, rounds + 1);
            let mut progress = self.campaign.progress();
            progress.results.absorb(&id, &heir);
            // A round that got no further has listed nothing, and so has not set it aside again.
            if heir == id && rounds + 1 < MOST_ROUNDS && progress.set_aside.iter().all(|it| it.id != id) {
                progress.set_aside.push_back(SetAside { id, run, rounds: rounds + 1 });
            }
        }
        Ok(())
    }

    /// Those of shrinking, and those of the search.
    fn requests(&self) -> (u64, u64) {
        (self.campaign.progress().results.summary.shrink_requests, self.campaign.requests.load(Ordering::Relaxed))
    }

    fn shrink_share(&self) -> f64 {
        let (shrinking, searching) = self.requests();
        shrinking as f64 / searching.max(1) as f64
    }

    fn spare_time(&self) -> Option<Duration> {
        let spent = self.campaign.progress().time_shrinking / self.campaign.active_workers() as u32;
        let allowed = FREE_SHRINKING + self.campaign.elapsed().saturating_sub(spent) / 2;
        self.campaign.setup.catalog.generator().map(|_| allowed.saturating_sub(spent))
    }

    fn time_for(&self, failure: &Failure) -> Duration {
        let longest = match failure.is_critical() {
            true if self.campaign.setup.config.cluster.is_some() => LONGEST_SHRINK_OF_A_HISTORY,
            true => LONGEST_SHRINK,
            false => LONGEST_LESSER_SHRINK,
        };
        let longest = match self.spare_time().filter(|_| !self.campaign.is_over()) {
            Some(spare) => longest.min(spare.max(if failure.is_critical() { MOMENT } else { MOMENT / 4 })),
            None => longest,
        };
        // The rest of the allowance is for confirming what has been shrunk.
        let limits = &self.campaign.settings.limits;
        let end = limits.time.zip(limits.allowance()).map(|(time, more)| time.saturating_add(more * 2 / 3));
        let left = end.map(|end| end.saturating_sub(self.campaign.elapsed()));
        if self.campaign.setup.shared.stop.is_requested() {
            Duration::ZERO
        } else {
            longest.min(left.unwrap_or(longest))
        }
    }

    /// Runs an experiment whose requests are not the search's.
    fn aside<T>(&mut self, experiment: impl FnOnce(&mut Runner) -> Result<T>) -> Result<T> {
        let (timed_out, start) = (self.runner.timed_out, Instant::now());
        let result = self.campaign.shrinking.time(|| experiment(&mut self.runner));
        self.runner.timed_out |= timed_out;
        let mut progress = self.campaign.progress();
        progress.time_shrinking += start.elapsed();
        progress.results.summary.shrink_requests += self.runner.take_uncounted();
        result
    }

    fn diagnose(&mut self, run: &Run, failure: &Failure, effort: Effort) -> Result<Result<Diagnosis, Dismissal>> {
        let campaign = self.campaign;
        // The same budget again could all go on the same first tries.
        let doublings = if let Effort::Again(round) = effort { round } else { 0 };
        let requests = campaign.setup.config.shrink_budget().saturating_mul(1 << doublings);
        let budget = Budget {
            requests: self.runner.driver.sent().saturating_add(requests),
            deadline: Instant::now() + self.time_for(failure),
            has_spare: self.shrink_share() < 0.05,
        };
        if campaign.settings.limits.time.is_some() {
            campaign.setup.shared.stop.allow_until(budget.deadline);
        }
        let diagnosis = self.aside(|runner| campaign.triage.diagnose(runner, run, failure, budget, effort))?;
        let Ok(Diagnosis { id, case, culprit }) = &diagnosis else { return Ok(diagnosis) };
        let last = case.as_ref().and_then(|(_, shrunk)| shrunk.records.last());
        if let Some(actor) = last.and_then(denied_actor) {
            self.check_actor(actor)?;
        }
        if failure.is_critical()
            && let Some((state, choice)) = culprit
        {
            campaign.tell_strategies(&Feedback::Bug {
                id,
                state,
                choice: *choice,
                is_slow: failure.kind == Kind::Timeout,
            })?;
        }
        Ok(diagnosis)
    }

    /// Counts a finding, and lists it if it is new or better. Gives the id that it is listed under.
    fn report(&self, Diagnosis { id, case, .. }: Diagnosis, count: u64, request: u64, rounds: u32) -> String {
        let mut progress = self.campaign.progress();
        let known = progress.results.finding(&id).map(|known| {
            known.count += count;
            known.clone()
        });
        let is_better =
            |(case, _): &(Case, Run)| known.as_ref().is_none_or(|it| it.id == id && case.finding.improves_on(it));
        let Some((mut case, shrunk)) = case.filter(is_better) else { return known.map_or(id, |known| known.id) };
        // The search may never have come this way, and the reports show the route in the graph.
        progress.results.draw(self.campaign.setup, &shrunk, 0);
        (case.finding.count, case.finding.first_request) =
            known.map_or((count, request), |it| (it.count, it.first_request));
        case.name_files();
        self.campaign.policy.mark(&mut case.finding);
        if !progress.results.put(case.finding.clone()) {
            return progress.results.finding(&id).map_or(id, |wider| wider.id.clone());
        }
        progress.last_gain = Instant::now();
        if case.finding.unshrunk && rounds < MOST_ROUNDS && !self.campaign.settings.shrinks_once {
            progress.set_aside.push_back(SetAside { id: id.clone(), run: shrunk, rounds });
        }
        drop(progress);
        let _ = self.notices.send(Notice::Found(Box::new(case)));
        id
    }

    pub fn check_suspects(&mut self, is_last_chance: bool) -> Result<()> {
        loop {
            let suspect = self.campaign.progress().access.suspect(is_last_chance);
            match suspect {
                Some(actor) if !self.campaign.setup.shared.stop.is_requested() => self.check_actor(&actor)?,
                _ => return Ok(()),
            }
        }
    }

    fn check_actor(&mut self, actor: &str) -> Result<()> {
        let witnesses = self.campaign.progress().access.witnesses(actor);
        self.aside(|runner| check_access(runner, &witnesses))
    }

    fn try_cycle(&mut self, run: &Run, first: usize) -> Result<()> {
        let setup = self.campaign.setup;
        // A cycle is a slight finding, and its check is not cheap.
        let (aside, searching) = self.requests();
        if setup.model().is_some() || !setup.detects(Kind::CycleDetected) || aside > 500 + searching / 10 {
            return Ok(());
        }
        let cycle = self.campaign.progress().cycles.candidate(run, first, &setup.config.detect);
        if let Some(cycle) = cycle
            && self.aside(|runner| cycle.holds_up(runner))?
        {
            let mut progress = self.campaign.progress();
            progress.cycles.settle(&cycle.id);
            progress.results.summary.confirmed_cycles.get_or_insert_default().insert(cycle.id);
        }
        Ok(())
    }
}
