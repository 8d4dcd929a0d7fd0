//! Finds which optional fields of a body are accepted, and with what, by trying them in groups.

use itertools::Itertools;

use super::session::{Session, has_worked};
use crate::api::{Candidate, DataStyle, Edit, Effect, Evidence, complaints, pointer_to_fields};
use crate::drivers::http::AsHttp;
use crate::openapi::{entries, pointer_step};
use crate::run::Over;
use crate::trace::{Fact, Fields, Json, WorkingRequest};

/// For all the optional fields of one operation, and for one of them.
const MOST_TRIES: u64 = 40;
const TRIES_OF_A_FIELD: u32 = 4;

impl Session<'_> {
    fn own_fields(&self, index: usize, candidate: &Candidate) -> Fields {
        let body = &candidate.input.body;
        body.pointer(&pointer_to_fields(body, self.api.envelope(index)))
            .and_then(Json::as_object)
            .cloned()
            .unwrap_or_default()
    }

    /// `refused` is the request that the document led to, if that failed.
    pub fn try_optional_fields(&mut self, index: usize, refused: Option<&Candidate>) -> Result<(), Over> {
        let (api, mut fullest) = (self.api, self.notes.working[&index][0].clone());
        let (operation, role) = api.operation(index);
        if matches!(role.effect, Effect::Read | Effect::Delete)
            || role.purposes.is_disruptive
            || !fullest.input.body.is_object() && !fullest.input.body[0].is_object()
        {
            return Ok(());
        }
        // Null, or a value that the entity has already, would not show whether it is stored.
        let aimed = self.bench.run().records.last().and_then(|it| self.inventory().aimed_at(role, &it.step.args));
        let shown = aimed.filter(|_| role.is_item).map(|it| it.history.shown.clone()).unwrap_or_default();
        let draws = (0..6).map(|_| Candidate {
            input: api.document.generate(operation, DataStyle::Full, self.rng),
            ..Candidate::default()
        });
        let draws = draws.collect_vec().iter().map(|it| self.own_fields(index, it)).collect_vec();
        let telling = |name: &String| {
            draws.iter().filter_map(|it| it.get(name)).find(|it| !it.is_null() && shown.get(name) != Some(it))
        };
        let drawn = draws[0].iter().map(|(name, first)| (name.clone(), telling(name).unwrap_or(first).clone()));
        let (least, holder) =
            (self.own_fields(index, &fullest), pointer_to_fields(&fullest.input.body, api.envelope(index)));
        let pointer = |name: &str| format!("/body{holder}/{}", pointer_step(name));
        let slots = self.open_slots(index, &fullest);
        let is_optional = |(name, _): &(String, Json)| {
            !least.contains_key(name) && slots.iter().any(|it| it.pointer == pointer(name))
        };
        let mut groups = vec![Vec::from_iter(drawn.filter(is_optional))];
        let (mut repaired, mut unfit, end) = (Vec::new(), Vec::new(), self.bench.requests() + MOST_TRIES);
        let mut is_untried = true;
        while let Some(group) = groups.pop().filter(|it| !it.is_empty()) {
            if self.bench.requests() >= end || self.bench.is_short() {
                unfit.extend(group.into_iter().map(|(name, _)| name));
                continue;
            }
            let edits = Vec::from_iter(group.iter().map(|(name, value)| Edit::Generate(pointer(name), value.clone())));
            let candidate = fullest.edited(api, index, &edits);
            let is_first = std::mem::take(&mut is_untried);
            if let ([(name, _)], false) = (&group[..], is_first) {
                match self.solve_field(index, candidate.clone(), &pointer(name), TRIES_OF_A_FIELD)? {
                    Some((found, record)) => {
                        let (found, _) = self.without_needless_references(index, &fullest, found, record)?;
                        repaired.extend((found.input != candidate.input).then(|| name.clone()));
                        fullest = found;
                    }
                    None => unfit.push(name.clone()),
                }
                continue;
            }
            let Some(record) = self.send_checking(index, &candidate, is_first)? else { return Ok(()) };
            if has_worked(&record) {
                self.learn_behaviour(index, &record);
                fullest = candidate;
                continue;
            }
            let Some(reply) = record.http().and_then(|it| it.task.as_deref().or(it.reply())) else { return Ok(()) };
            let slots = self.open_slots(index, &candidate);
            let said = complaints(reply.json(), &String::from_utf8_lossy(&reply.bytes));
            let blamed =
                Vec::from_iter(said.iter().filter_map(|it| Some(format!("{}/", it.blamed(&slots).first()?.pointer))));
            let is_blamed =
                |(name, _): &(String, Json)| blamed.iter().any(|it| it.starts_with(&format!("{}/", pointer(name))));
            let (suspects, mut rest): (Vec<_>, Vec<_>) = group.into_iter().partition(is_blamed);
            let half = if suspects.is_empty() && rest.len() > 1 { rest.split_off(rest.len() / 2) } else { Vec::new() };
            groups.extend(suspects.into_iter().map(|it| vec![it]).chain([half, rest]).filter(|it| !it.is_empty()));
        }
        // If even the plainest is refused now, the fields are not what was wrong.
        let plainest = self.notes.working[&index][0].clone();
        if fullest == plainest && !unfit.is_empty() && !self.send(index, &plainest)?.is_some_and(|it| has_worked(&it)) {
            return Ok(());
        }
        self.learn_references(index, &fullest);
        self.notes.working.entry(index).or_default().push(fullest);
        self.learn_request(index, refused, &repaired, unfit);
        Ok(())
    }

    /// Keeps the request that worked, unless generated data does as well.
    pub fn learn_request(&self, index: usize, refused: Option<&Candidate>, repaired: &[String], unfit: Vec<String>) {
        let working = &self.notes.working[&index];
        if refused.is_none() && repaired.is_empty() && unfit.is_empty() {
            return;
        }
        let (least, fullest) = (self.own_fields(index, &working[0]), &working[working.len() - 1]);
        let first = refused.map_or_else(|| least.clone(), |it| self.own_fields(index, it));
        let changed =
            least.keys().chain(first.keys()).unique().filter(|name| least.get(*name) != first.get(*name)).cloned();
        let optional = Json::Object(self.own_fields(index, fullest));
        let optional =
            entries(&optional).filter(|(name, _)| repaired.contains(name)).map(|(name, it)| (name.clone(), it.clone()));
        let mut input = working[0].input.clone();
        input.fixed.clone_from(&fullest.input.fixed);
        input.path.retain(|name, _| input.fixed.contains(&format!("/path/{}", pointer_step(name))));
        let request = WorkingRequest {
            least: input,
            repaired: changed.chain(repaired.iter().cloned()).collect(),
            optional: optional.collect(),
            refused: unfit,
        };
        let fact = Fact::Works { operation: self.name(index), request: request.into() };
        self.api.learn(fact, Evidence::Observed, "generated data was refused, and this was not");
    }
}
