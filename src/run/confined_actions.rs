//! Holds a config's actions to the rule for no reset: one is passed over unless its request keeps to the trace's own
//! entities as it stands.

use super::ownership::{ENDANGERED, Keys, Origin, endanger_each_other, made_by};
use super::runner::Runner;
use crate::api::{Claim, Confinement, NEW, Position, Sighting, leaves};
use crate::drivers::{Halt, OwnWrite, Values};
use crate::error::Result;
use crate::oracle::{Record, Run};
use crate::trace::{Input, Step, mix};
use serde_json::Value as Json;

/// A write that may be sent.
pub struct Admitted {
    index: usize,
    pub confinement: Confinement,
    /// What its list showed, where it is a create with no marker.
    listed: Option<Keys>,
}

/// `None` for a step that the rule does not speak of. The error says why it cannot be sent.
pub type Admission = Result<Option<Admitted>, String>;

impl Runner<'_> {
    pub fn admit(&mut self, run: &mut Run, step: &Step, seed: u64) -> Result<Admission> {
        let setup = self.setup;
        if let Some(hold) = setup.hold(&step.action) {
            return Ok(Err(format!("it is held back, as it {hold}")));
        }
        let is_write = setup.config.actions.get(&step.action).is_some_and(|it| !it.request.method.is_safe());
        let Some(api) = setup.confining_operations().filter(|_| is_write) else { return Ok(Ok(None)) };
        let requests = match self.target.rehearse(step, seed) {
            Ok(requests) => requests,
            Err(Halt::Skip(reason)) => return Ok(Err(reason)),
            Err(Halt::Fatal(error)) => return Err(error),
        };
        let base = self.target.base_url();
        let [Some(own), Some(in_another_trace)] = requests.map(|it| api.step_of(&it, base, &run.inventory)) else {
            return Ok(Err("its request cannot be read as one of the document's".to_owned()));
        };
        let (Some(index), Some(input)) = (api.place(&own.action), own.input.as_deref()) else {
            return Ok(Err(format!("there is no operation {}", own.action)));
        };
        let Some((writes, write)) = api.own_write(index) else { return Ok(Ok(None)) };
        let unique = unique_values(input, in_another_trace.input.as_deref().unwrap_or(input));
        let confinement = loop {
            let (step, inventory, values) = (&own, &run.inventory, Values::Given(&unique));
            let confinement = match (OwnWrite { api, writes, write, index, step, inventory, values }).check(input) {
                Ok(confinement) => confinement,
                Err(reason) => return Ok(Err(reason)),
            };
            if !self.settle_doubts(api, &mut run.inventory, &confinement)? {
                break confinement;
            }
        };
        let needs_list = own.args.contains_key(NEW) && confinement.markers.is_empty();
        let listed = if needs_list { self.keys_beside(api, &run.inventory, &own, input)? } else { None };
        Ok(Ok(Some(Admitted { index, confinement, listed })))
    }

    /// Whether a read found another's entity at the address of one that the trace may have deleted.
    pub fn met_a_successor(&mut self, run: &mut Run, record: &Record) -> Result<bool> {
        let api = self.setup.confining_operations().filter(|_| record.is_read());
        let exchange = record.exchange().filter(|it| it.reply.as_ref().is_ok_and(|reply| reply.is_success()));
        let Some((api, exchange)) = api.zip(exchange) else { return Ok(false) };
        let Some(step) = api.step_of(&exchange.request, self.target.base_url(), &run.inventory) else {
            return Ok(false);
        };
        for (place, entity) in run.inventory.entities.clone().iter().enumerate() {
            let is_named = step.args.values().any(|name| *name == *entity.name);
            if is_named && entity.may_have_lost_its_id() && !entity.history.markers.is_empty() {
                let resource = &api.resources.all[entity.resource];
                let reply = match &exchange.reply {
                    Ok(reply) if resource.read == record.operation => Some(reply.clone()),
                    _ => self.read_entity(api, &mut run.inventory, place)?,
                };
                if reply.is_some_and(|reply| entity.sighting(reply.json(), &resource.noun) == Sighting::Contradicted) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// For steps that are to go together. None is sent unless all are.
    pub fn admit_all(
        &mut self,
        run: &mut Run,
        steps: &[Step],
        seed: u64,
    ) -> Result<Result<Vec<Option<Admitted>>, String>> {
        let admissions = steps.iter().zip(0..).map(|(step, index)| self.admit(run, step, mix(seed, index)));
        let admitted = admissions.collect::<Result<Vec<_>>>()?.into_iter().collect::<Result<Vec<_>, _>>();
        Ok(admitted.and_then(|admitted| {
            let writes = Vec::from_iter(admitted.iter().flatten().map(|it| (it.index, &it.confinement)));
            match self.setup.confining_operations() {
                Some(api) if endanger_each_other(api, &run.inventory, &writes) => Err(ENDANGERED.to_owned()),
                _ => Ok(admitted),
            }
        }))
    }

    /// For a write whose record is in the inventory. The model would count a second create, so none is sent as a
    /// control, and only a 201 goes by the list.
    pub fn note_admitted(&mut self, run: &mut Run, record: &Record, admitted: &Admitted) -> Result<Option<Origin>> {
        let Some(api) = self.setup.confining_operations() else { return Ok(None) };
        let origin = self.note_confined_write(api, &mut run.inventory, record, &admitted.confinement)?;
        let Some((before, place)) = admitted.listed.as_ref().zip(made_by(&run.inventory, record)) else {
            return Ok(origin);
        };
        let origin = self.origin_by_list(api, &mut run.inventory, record, before)?;
        if record.status() != Some(201) {
            run.inventory.entities[place].claim = Claim::Unproven;
        }
        Ok(Some(origin))
    }
}

/// The values of a request that another trace would not send.
fn unique_values(own: &Input, other: &Input) -> Vec<Json> {
    let (own, other, mut found) = (own.to_json(), other.to_json(), Vec::new());
    leaves(&own, String::new(), Position::new(), &mut found);
    let unique = found.iter().filter(|(pointer, _)| own.pointer(pointer) != other.pointer(pointer));
    unique.filter_map(|(pointer, _)| own.pointer(pointer).cloned()).collect()
}
