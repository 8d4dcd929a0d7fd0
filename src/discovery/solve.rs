//! Gets one operation to succeed: a best-first search over repairs, in which a new refusal is progress.

use std::collections::HashSet;

use itertools::Itertools;

use super::session::{Session, has_worked};
use crate::api::{Candidate, DataStyle, Edit, Effect, Refused, Slot, complaints, fingerprint, slots};
use crate::drivers::Record;
use crate::drivers::http::AsHttp;
use crate::openapi::members;
use crate::run::{Obstacle, Over};
use crate::trace::{Class, hash_of};

/// From this score on, a hypothesis is the document's word, or has worked at the same path.
const SURE: u32 = 90;

#[derive(Clone)]
struct Node {
    cost: u32,
    candidate: Candidate,
    /// The pointers that its last repair changed.
    changed: Vec<String>,
    /// Whether the refusal before that had blamed any of them.
    was_asked_for: bool,
    /// Whether the request before that had got past the validation of its data.
    was_valid: bool,
    /// How many refusals lie behind it.
    depth: u32,
}

/// What has been tried for one operation.
#[derive(Default)]
pub struct Search {
    open: Vec<Node>,
    tried: HashSet<u64>,
    /// The fingerprints of its refusals.
    seen: HashSet<u64>,
    /// The request that got furthest, which a later round goes on from.
    furthest: Option<Node>,
    pub refusal: Option<Obstacle>,
    pub is_hopeless: bool,
    /// The next refusal is to be looked at again, even if it is known.
    is_resumed: bool,
}

impl Search {
    /// Whether so many kinds of data were refused that more by chance would be in vain.
    pub fn has_run_long(&self) -> bool {
        self.tried.len() >= 20
    }
}

impl Node {
    fn root(candidate: Candidate) -> Self {
        Self { cost: 0, candidate, changed: Vec::new(), was_asked_for: true, was_valid: false, depth: 0 }
    }
}

impl Session<'_> {
    pub fn work_on(&mut self, index: usize, tries: u32) -> Result<(), Over> {
        let mut search = self.notes.searches.remove(&index).unwrap_or_default();
        let first = self.first_candidate(index);
        // Other operations have succeeded since, so the same refusal may have new repairs.
        let start = search
            .furthest
            .clone()
            .filter(|it| it.depth > 0)
            .map_or_else(|| Node::root(first.clone()), |it| Node { cost: 0, ..it });
        search.tried.remove(&hash_of(&start.candidate));
        search.is_resumed = true;
        search.open.push(start);
        let found = self.solve(index, &mut search, None, tries);
        let is_repaired = search.tried.len() > 1;
        self.notes.searches.insert(index, search);
        if let Some((candidate, record)) = found? {
            let (candidate, record) = self.without_needless_references(index, &first, candidate, record)?;
            let (candidate, record) = self.enliven(index, candidate, record)?;
            let plainer = self.without_extras(index, &candidate, is_repaired)?;
            let is_repaired = is_repaired || plainer.is_some();
            let (candidate, record) = plainer.unwrap_or((candidate, record));
            self.keep(index, &candidate, &record, if is_repaired { Some(&first) } else { None })?;
        }
        if self.api.operation(index).1.purposes.is_disruptive {
            self.bench.restart()?;
        }
        Ok(())
    }

    fn first_candidate(&mut self, index: usize) -> Candidate {
        let (api, usage) = (self.api, self.api.usage(index));
        let input = api.generate(index, DataStyle::Minimal, self.rng);
        let candidate = Candidate { input, takes: usage.takes.clone(), actor: 0, follows: usage.follows };
        let lacks = self.notes.lack(api, index).is_some();
        let is_free =
            |slot: &&Slot| slot.is_open() && !usage.takes.contains_key(&slot.key()) && (lacks || !slot.is_in("path"));
        let sure = |slot: &Slot| {
            let (score, source) = api.hypotheses(index, slot, &self.notes.samples).into_iter().next()?;
            let value = slot.value.clone()?;
            (score > SURE || score == SURE && slot.is_in("path"))
                .then(|| Edit::Take(slot.pointer.clone(), value, slot.key(), Some(source)))
        };
        let is_linked = api
            .document
            .operations
            .iter()
            .flat_map(|it| &it.links)
            .any(|link| link.operation == api.operation(index).0.name);
        let open = if lacks || is_linked { self.open_slots(index, &candidate) } else { Vec::new() };
        candidate.edited(api, index, &open.iter().filter(is_free).filter_map(sure).collect_vec())
    }

    /// Those that the config does not pin.
    pub fn open_slots(&self, index: usize, candidate: &Candidate) -> Vec<Slot> {
        let operation = self.api.operation(index).0;
        let mut all = slots(operation, &candidate.input);
        all.retain(|slot| slot.names().first().is_none_or(|name| !self.api.is_given_by_user(operation, name)));
        all
    }

    /// The same for one field of a request that works without it.
    pub fn solve_field(
        &mut self,
        index: usize,
        candidate: Candidate,
        pointer: &str,
        tries: u32,
    ) -> Result<Option<(Candidate, Record)>, Over> {
        self.solve(index, &mut Search { open: vec![Node::root(candidate)], ..Search::default() }, Some(pointer), tries)
    }

    fn solve(
        &mut self,
        index: usize,
        search: &mut Search,
        only: Option<&str>,
        tries: u32,
    ) -> Result<Option<(Candidate, Record)>, Over> {
        let api = self.api;
        let (mut sent, mut is_fresh) = (0, only.is_some() || self.bench.run().records.is_empty());
        while sent < tries
            && let Some(best) =
                search.open.iter().rposition(|it| Some(it.cost) == search.open.iter().map(|it| it.cost).min())
        {
            let node = search.open.remove(best);
            if !search.tried.insert(hash_of(&node.candidate)) {
                continue;
            }
            sent += 1;
            // The laws can judge a delete at once, since whatever it takes has been tried by now.
            let is_checked = api.operation(index).1.effect == Effect::Delete && sent == 1 && self.notes.rounds == 1;
            let Some(record) = self.send_checking(index, &node.candidate, is_checked)? else { continue };
            if has_worked(&record) {
                match self.bear_out_references(index, &node.candidate, record)? {
                    Some(record) => return self.with_ids_for_numbers(index, node.candidate, record).map(Some),
                    None => continue,
                }
            }
            self.expand(index, search, &node, &record, only);
            if node.depth == 0 && only.is_none() && record.answer.class != Class::Unauthenticated {
                let recorded = api.recorded_candidates(index, &node.candidate).into_iter().rev();
                search.open.extend(recorded.map(|it| Node { depth: 1, ..Node::root(it) }));
            }
            // A task that failed may have got halfway.
            if record.is_ok() && only.is_none() {
                self.bench.restart()?;
            }
            // The trace's other writes may be in the way, and its many entities may not belong together.
            let is_about_state =
                matches!(record.answer.class, Class::Missing | Class::Refused | Class::Failed | Class::Ok);
            if !is_fresh && is_about_state && !search.open.is_empty() && record.step.entities().next().is_some() {
                is_fresh = true;
                self.bench.restart()?;
                search.tried.remove(&hash_of(&node.candidate));
                search.open.push(Node { cost: 0, ..node });
            }
        }
        search.is_hopeless |=
            search.open.is_empty() && self.notes.rounds > 1 && self.notes.lack(self.api, index).is_none();
        Ok(None)
    }

    /// Adds the repairs of a refusal, if it is a new one.
    fn expand(&mut self, index: usize, search: &mut Search, node: &Node, record: &Record, only: Option<&str>) {
        let (api, candidate, class) = (self.api, &node.candidate, record.answer.class);
        let Some((call, reply)) = record.http().and_then(|it| Some((it, it.task.as_deref().or(it.reply())?))) else {
            search.is_hopeless = true;
            return search.open.clear();
        };
        let sent = Candidate { input: call.input.as_deref().cloned().unwrap_or_default(), ..candidate.clone() };
        let (as_sent, slots) = (self.open_slots(index, &sent), self.open_slots(index, candidate));
        let mut complaints =
            complaints(reply.json(), &if reply.is_page() { "".into() } else { String::from_utf8_lossy(&reply.bytes) });
        // A task tells of much besides its error.
        complaints.retain(|it| call.task.is_none() || it.path.is_empty());
        let is_denied = matches!(class, Class::Unauthenticated | Class::Forbidden);
        if (is_denied || class == Class::Missing) && only.is_none() && candidate.actor + 1 < api.actors(index).len() {
            let cost = if is_denied && node.depth == 0 { 0 } else { node.cost + 6 };
            search.open.push(Node {
                cost,
                candidate: Candidate { actor: candidate.actor + 1, ..candidate.clone() },
                ..node.clone()
            });
        }
        let is_new = search.seen.insert(fingerprint(reply.status, &complaints, &as_sent));
        if !std::mem::take(&mut search.is_resumed) && !is_new {
            return;
        }
        // The message repeats the values that were sent, with their ids and new texts.
        for complaint in complaints.iter_mut() {
            for (sent, own) in
                as_sent.iter().filter_map(|it| Some((it, slots.iter().find(|own| own.pointer == it.pointer)?)))
            {
                if let Some((sent, own)) = sent
                    .value
                    .as_ref()
                    .and_then(|it| it.as_str())
                    .filter(|it| it.len() >= 4)
                    .zip(own.value.as_ref().and_then(|it| it.as_str()))
                {
                    complaint.text = complaint.text.replace(sent, own);
                }
            }
        }
        let is_missing = class == Class::Missing;
        let live = Vec::from_iter(
            call.origins.iter().map(|(pointer, _)| pointer.clone()).filter(|it| it.starts_with("/path/")),
        );
        // A crash says nothing of what it did not like.
        complaints.retain(|_| class != Class::Failed);
        let refused = Refused {
            api,
            index,
            candidate,
            slots: &slots,
            complaints: &complaints,
            is_missing,
            live: &live,
            samples: &self.notes.samples,
            working: &self.notes.working,
        };
        let blamed = Vec::from_iter(refused.blamed().into_iter().map(|(_, slot, _)| slot.pointer.clone()));
        let is_among = |pointers: &[String], pointer: &str| {
            pointers.iter().any(|it| pointer.starts_with(it) || it.starts_with(pointer))
        };
        // A change that only gets itself refused has led away from the first complaint.
        let is_astray = !node.was_asked_for && blamed.first().is_some_and(|it| is_among(&node.changed, it))
            || is_missing && node.depth > 0 && only.is_none()
            || node.changed.iter().any(|it| it.starts_with("/path/") && (blamed.contains(it) || !node.was_asked_for));
        let is_astray = is_astray || node.was_valid && class == Class::Invalid;
        let is_dropped = |slot: &Slot| slot.value.is_none() && node.changed.contains(&slot.pointer);
        if refused.blamed().first().is_some_and(|(_, slot, _)| is_dropped(slot)) {
            return;
        }
        let is_further = search.furthest.as_ref().is_none_or(|it| it.depth <= node.depth) && !is_astray;
        if is_further {
            let failure = call.task.as_ref().map(|_| complaints.iter().map(|it| it.text.as_str()).join(" "));
            let line = record.detail.in_a_line();
            let text = failure
                .map_or(line, |it| format!("{} gave 202, and its task failed: {it}", api.operation(index).0.line()));
            search.refusal = Some(Obstacle::Refusal { text, answer: record.answer.clone().into() });
            search.furthest = Some(node.clone());
        }
        let base = match (is_astray, node.was_asked_for) {
            (true, _) => node.cost + 3,
            (false, false) => node.cost,
            (false, true) => {
                // The complaint has been met, so its other repairs can wait.
                search.open.iter_mut().for_each(|it| it.cost += 3);
                0
            }
        };
        let mut push = |cost: u32, candidate: Candidate, changed: Vec<String>| {
            let was_asked_for = changed.iter().any(|it| !it.is_empty() && (blamed.is_empty() || is_among(&blamed, it)));
            search.open.push(Node {
                cost: base + cost,
                candidate,
                changed,
                was_asked_for,
                was_valid: class == Class::Ok,
                depth: node.depth + 1,
            });
        };

        // Some services say "forbidden" of an id that names nothing.
        let may_be_data = !is_denied
            || class == Class::Forbidden
                && (only.is_some() || node.depth > 0 || self.notes.lack(api, index).is_some() || !blamed.is_empty());
        if !may_be_data || matches!(reply.status, 405 | 501) || class == Class::Diverted {
            return;
        }
        // A repair of a list's first member would leave the others as they are.
        let is_surplus = |slot: &&Slot| {
            slot.value.as_ref().is_some_and(|it| it[1].is_object()) && slot.flat.get("minItems").is_none()
        };
        let surplus = slots.iter().filter(is_surplus).flat_map(|it| {
            vec![Edit::Drop(format!("{}/1", it.pointer)); it.value.iter().flat_map(members).count() - 1]
        });
        let surplus = surplus.collect_vec();
        let is_state = class == Class::Refused && blamed.is_empty() && self.notes.rounds == 1;
        for repair in refused.repairs(self.rng).into_iter().rev().filter(|_| !is_state || only.is_some()) {
            let changed = Vec::from_iter(repair.edits.iter().map(|it| it.pointer().to_owned()));
            let is_inside = |own: &str| {
                changed.iter().all(|it| it.starts_with(own)) && repair.edits != [Edit::Drop(own.to_owned())]
            };
            if only.is_none_or(is_inside) {
                push(repair.cost, candidate.edited(api, index, &[&repair.edits[..], &surplus].concat()), changed);
            }
        }
        for (cost, earlier) in
            self.forerunners(index).into_iter().filter(|_| only.is_none() && candidate.follows.is_none())
        {
            push(
                cost + if class == Class::Invalid { 4 } else { 0 },
                Candidate { follows: Some(earlier), ..candidate.clone() },
                Vec::new(),
            );
        }
    }

    /// The writes that may have to go before an operation, each with a cost.
    fn forerunners(&self, index: usize) -> Vec<(u32, usize)> {
        let (operation, role) = self.api.operation(index);
        let cost = |other: &usize| {
            let (earlier, its) = self.api.operation(*other);
            let is_beside = its.needs.first().zip(role.needs.first()).is_some_and(|(a, b)| a.resource == b.resource);
            match its.effect {
                Effect::Read | Effect::Delete => None,
                _ if its.purposes.is_disruptive => None,
                _ if earlier.path == operation.path => Some((1, *other)),
                _ if is_beside && operation.path.starts_with(&earlier.path) && !its.is_item => Some((2, *other)),
                _ => (is_beside && self.notes.rounds > 1).then_some((6, *other)),
            }
        };
        self.notes.working.keys().filter_map(cost).sorted().take(8).collect()
    }
}
