//! Listens to a search with no model, and keeps the plainest request that worked for each operation.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex};

use base::error::Result;
use base::threads::lock;
use itertools::Itertools;
use rand::SeedableRng;
use reqwest::Method;

use super::follow_ups::is_twin;
use crate::api::{ApiMap, Binding, DataStyle, Entity, Ids, Inventory, Origins, unwrapped, unwrapped_mut};
use crate::drivers::Record;
use crate::drivers::http::{AsHttp, Reply};
use crate::oracle::Run;
use crate::run::{Feedback, Strategy, TracePlan, Turn};
use crate::trace::{Input, Json, NEW, Rng, Step, Trace, VIA, hash_of};

/// Of a refused request with an actor for its user. The first may be by the wrong caller, or at the wrong time.
const MOST_TRIES: usize = 24;

/// One request of an operation, and what stood around it.
pub struct Sample {
    pub operation: usize,
    pub step: Step,
    /// As it was generated.
    pub drawn: Input,
    /// With the real ids.
    pub sent: Arc<Input>,
    pub origins: Origins,
    pub reply: Arc<Reply>,
    pub is_ok: bool,
    /// After it.
    pub inventory: Inventory,
    /// The lower, the plainer.
    rank: (bool, usize, bool, usize),
}

#[derive(Default)]
pub struct Survey {
    /// By operation, and by whether the step was to make an entity.
    pub samples: BTreeMap<(usize, bool), Sample>,
    /// By a noun and a field's name, the statuses that responses have shown.
    pub statuses: BTreeMap<(String, String), BTreeSet<String>>,
    /// Each law that seemed broken, with the operation at which it did.
    pub violations: BTreeSet<(&'static str, usize)>,
    /// The operations that have been sent valid data, about entities that were there.
    pub tried: BTreeSet<usize>,
    /// The creates that refuse a name which is taken.
    pub refused_twins: BTreeSet<usize>,
    /// Traces that end with an operation's plainest request.
    retries: VecDeque<Trace>,
    /// By operation.
    tries_with_an_actor: BTreeMap<usize, usize>,
}

pub struct Surveyor<'a> {
    pub api: &'a ApiMap,
    pub survey: &'a Mutex<Survey>,
}

impl Sample {
    /// Whether it is a PATCH whose whole body is a text that is there only so that something changes.
    pub fn has_only_filler(&self, api: &ApiMap) -> bool {
        let (operation, noun) = (api.operation(self.operation).0, api.noun(self.operation));
        let least = api.document.generate(operation, DataStyle::Minimal, &mut Rng::seed_from_u64(0));
        let is_text = |name: &String| api.field(name).text_rank.is_some();
        operation.method == Method::PATCH
            && unwrapped(&least.body, noun).is_empty()
            && unwrapped(&self.drawn.body, noun).keys().all(is_text)
    }

    pub fn made(&self) -> Option<&Entity> {
        self.inventory.named(self.step.args.get(NEW)?.as_str()?).filter(|entity| self.is_ok && entity.is_ours())
    }

    /// The entities of the trace's own that it names.
    pub fn named(&self) -> impl Iterator<Item = &Entity> {
        let names =
            self.step.args.iter().filter(|(arg, _)| !arg.starts_with('@')).filter_map(|(_, name)| name.as_str());
        names.filter_map(|name| self.inventory.named(name)).filter(|entity| entity.is_ours())
    }
}

impl Survey {
    /// Queues a run's successes, its last step with other data, and `more`.
    fn retry<'r>(&mut self, run: &'r Run, input: Input, more: Trace) {
        let Some((last, earlier)) = run.records.split_last() else { return };
        let again = Step { input: Some(Arc::new(input)), ..last.step.clone() };
        // What is not within reach of the step's entities would only cost requests.
        let mut needed = BTreeSet::from_iter(last.step.entities());
        let is_whole =
            !last.is_ok() || last.step.args.values().any(|it| it.as_str().is_some_and(|it| it.contains(['~', '#'])));
        let mut is_needed = |step: &'r Step| {
            let names = Vec::from_iter(step.entities());
            let is_so = names.is_empty() || names.iter().any(|it| needed.contains(it));
            needed.extend(names.into_iter().filter(|_| is_so));
            is_so
        };
        let earlier =
            earlier.iter().rev().filter(|it| it.is_ok() && (is_whole || !it.is_read() && is_needed(&it.step)));
        let steps = earlier.map(|it| it.step.clone()).collect_vec().into_iter().rev().chain([again]).chain(more);
        self.retries.push_back(steps.map(|step| Step { check: false, ..step }).collect());
    }
}

impl Surveyor<'_> {
    /// The same for every run, so that what is written does not depend on the way that the search took.
    pub(super) fn plainest(&self, index: usize, step: &Step) -> Input {
        let input = self.with_texts(index, step);
        if let Some(list) = self.api.key_list(index).filter(|it| step.args.contains_key(&it.argument())) {
            return self.api.with_one_key(index, &list, input);
        }
        let input = if step.args.contains_key(NEW) { self.api.with_low_limits(index, input) } else { input };
        self.api.naming_an_actor(index, step, input.clone()).unwrap_or(input)
    }

    fn with_texts(&self, index: usize, step: &Step) -> Input {
        let (operation, noun) = (self.api.operation(index).0, self.api.noun(index));
        let binding = Binding { args: (*step.args).clone(), ids: Ids::Live };
        let draw = |style| self.api.draw(index, &binding, style, &mut Rng::seed_from_u64(hash_of(&operation.name)));
        let mut input = draw(DataStyle::Minimal);
        let (Input { media, body: mut full, .. }, required) = (draw(DataStyle::Full), unwrapped(&input.body, noun));
        let shown = unwrapped(&full, noun);
        let texts = shown.iter().filter(|(_, value)| value.is_string());
        let ranked = texts.filter_map(|(name, _)| Some((self.api.field(name).text_rank?, name.as_str())));
        let texts = Vec::from_iter(ranked.sorted().map(|(_, name)| name));
        // A new entity gets all its texts and an update changes one, so that the laws have something to look at.
        let added = match operation.method {
            _ if step.args.contains_key(NEW) && !texts.is_empty() => &texts[..],
            Method::PATCH if required.is_empty() => &texts[..texts.len().min(1)],
            _ => return input,
        };
        if let Some(fields) = unwrapped_mut(&mut full, noun) {
            fields.retain(|name, _| added.contains(&name.as_str()));
            fields.extend(required);
        }
        (input.media, input.body) = (media, full);
        input
    }

    fn retry_with_an_actor(&self, survey: &mut Survey, run: &Run, index: usize) -> Option<()> {
        let step = &run.records.last()?.step;
        let has_worked = survey.samples.get(&(index, step.args.contains_key(NEW))).is_some_and(|it| it.is_ok);
        let tries =
            Some(survey.tries_with_an_actor.entry(index).or_default()).filter(|it| !has_worked && **it < MOST_TRIES)?;
        *tries += 1;
        let input = self.api.naming_an_actor(index, step, self.with_texts(index, step));
        input
            .filter(|it| Some(it) != step.input.as_deref())
            .map(|input| survey.retry(run, input, self.uses_of_new(index, step)))
    }

    fn note(&self, run: &Run, record: &Record) -> Option<()> {
        let (index, step, survey) = (record.operation()?, &record.step, &mut *lock(self.survey));
        let drawn = step.input.as_deref().filter(|it| it.invalid.is_none() && !step.args.contains_key(VIA))?;
        let (reply, (_, role)) = (record.exchange()?.reply.as_ref().ok()?, self.api.operation(index));
        let entities = Vec::from_iter(step.entities().filter_map(|name| run.inventory.named(name)));
        let is_ok = record.is_ok() && reply.is_success();
        if is_twin(step) {
            let is_after_first = run.records.iter().rev().nth(1).is_some_and(Record::is_ok);
            survey.refused_twins.extend((record.is_refused() && is_after_first).then_some(index));
            return None;
        }
        if entities.iter().all(|it| it.is_alive) && (role.needs.is_empty() || !entities.is_empty()) {
            survey.tried.insert(index);
        }
        // A made-up user is refused by any service that has users.
        if record.is_refused() && entities.iter().all(|it| it.is_alive && it.is_ours()) {
            self.retry_with_an_actor(survey, run, index);
        }
        // A refusal shows how to send a request whose time the search never reached.
        let is_aimed =
            run.inventory.aimed_at(role, &step.args).is_some_and(|entity| entity.is_alive && entity.is_ours());
        if !(is_ok || record.is_refused() && is_aimed && !step.args.contains_key(NEW)) {
            return None;
        }
        for (name, value) in unwrapped(reply.json(), self.api.noun(index)).into_iter().filter(|_| is_ok) {
            if let Json::String(word) = value
                && self.api.field(&name).is_status
            {
                survey.statuses.entry((self.api.noun(index).to_owned(), name)).or_default().insert(word);
            }
        }
        let key = (index, step.args.contains_key(NEW));
        let known = survey.samples.get(&key).map(|it| it.rank);
        let is_made = step.args.get(NEW).is_some_and(|name| entities.iter().any(|it| *name == *it.name));
        let is_vague = key.1 && !is_made || entities.is_empty() && self.api.key_list(index).is_some();
        let found = entities.iter().filter(|it| !it.is_ours()).count() + usize::from(is_vague);
        if known.is_some_and(|it| (!is_ok, found, false) >= (it.0, it.1, it.2)) {
            return None;
        }
        let plainest = self.plainest(index, step);
        let rank = (!is_ok, found, *drawn != plainest, drawn.size());
        if known.is_none_or(|it| (rank.0, rank.1) < (it.0, it.1)) && is_ok {
            if is_made && found == 0 {
                survey.retry(run, drawn.clone(), self.uses_of_new(index, step));
                let twin = self.twin_of(index, step, &plainest);
                survey.retry(run, plainest, Trace::from_iter(twin));
            } else if rank.2 {
                survey.retry(run, plainest, Trace::new());
            }
        }
        if known.is_none_or(|known| rank < known) {
            let (step, drawn, sent, inventory) =
                (step.clone(), drawn.clone(), record.http()?.input.clone()?, run.inventory.clone());
            survey.samples.insert(
                key,
                Sample {
                    operation: index,
                    step,
                    drawn,
                    sent,
                    origins: record.http()?.origins.clone(),
                    reply: reply.clone(),
                    is_ok,
                    inventory,
                    rank,
                },
            );
        }
        Some(())
    }
}

impl Strategy for Surveyor<'_> {
    fn plan(&self, _: &mut Turn) -> Option<TracePlan<'_>> {
        lock(self.survey).retries.pop_front().map(|trace| TracePlan::fixed(&trace, trace.len()))
    }

    fn observe(&self, feedback: &Feedback) -> Result<()> {
        if let Feedback::Step(run) = feedback
            && let Some((last, at)) = run.records.last().zip(run.records.len().checked_sub(1))
        {
            let laws = run
                .failures
                .iter()
                .filter(|failure| failure.at == at)
                .filter_map(|failure| Some(failure.law.as_ref()?.law.name));
            lock(self.survey).violations.extend(laws.filter_map(|law| Some((law, last.operation()?))));
            self.note(run, last);
        }
        Ok(())
    }
}
