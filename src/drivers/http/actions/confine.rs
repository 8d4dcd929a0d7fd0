//! Holds a config's actions to the rule for no reset: one is passed over unless its request keeps to the trace's own
//! entities as it stands.

use base::error::Result;
use serde_json::Value as Json;

use crate::api::{Claim, Confinement, Inventory, OwnWrite, Position, Sighting, Values, leaves};
use crate::drivers::http::call::HttpCall;
use crate::drivers::http::driver::HttpDriver;
use crate::drivers::http::ownership::{ENDANGERED, Keys, Ownership, endanger_each_other, made_by};
use crate::drivers::http::reply::Reply;
use crate::drivers::http::unsent_reason::Halt;
use crate::trace::{Input, NEW, Step, mix};

/// A write that may be sent.
pub struct Admitted {
    index: usize,
    pub confinement: Confinement,
    /// What its list showed, where it is a create with no marker.
    listed: Option<Keys>,
}

/// `None` for a step that the rule does not speak of. The error says why it cannot be sent.
pub type Admission = Result<Option<Admitted>, String>;

impl HttpDriver {
    pub fn admit(&mut self, inventory: &mut Inventory, step: &Step, seed: u64) -> Result<Admission> {
        let usage = self.usage.clone();
        if let Some((hold, _)) = usage.holds.get(&step.action) {
            return Ok(Err(format!("it is held back, as it {hold}")));
        }
        let is_write = usage.config.actions.get(&step.action).is_some_and(|it| !it.request.method.is_safe());
        let (Some(api), true) = (usage.confining(), is_write) else { return Ok(Ok(None)) };
        let requests = match self.handle.rehearse(step, seed) {
            Ok(requests) => requests,
            Err(Halt::Skip(reason)) => return Ok(Err(reason)),
            Err(Halt::Fatal(error)) => return Err(error),
        };
        let base = self.handle.base_url();
        let [Some(own), Some(in_another_trace)] = requests.map(|it| api.step_of(&it, base, inventory)) else {
            return Ok(Err("its request cannot be read as one of the document's".to_owned()));
        };
        let (Some(index), Some(input)) = (api.place(&own.action), own.input.as_deref()) else {
            return Ok(Err(format!("there is no operation {}", own.action)));
        };
        let Some((writes, write)) = api.own_write(index) else { return Ok(Ok(None)) };
        let unique = unique_values(input, in_another_trace.input.as_deref().unwrap_or(input));
        let confinement = loop {
            let write = OwnWrite { api, writes, write, index, step: &own, inventory, values: Values::Given(&unique) };
            let confinement = match write.check(input) {
                Ok(confinement) => confinement,
                Err(reason) => return Ok(Err(reason)),
            };
            if !self.settle_doubts(api, inventory, &confinement)? {
                break confinement;
            }
        };
        let needs_list = own.args.contains_key(NEW) && confinement.markers.is_empty();
        let listed = if needs_list { self.keys_beside(api, inventory, &own, input)? } else { None };
        Ok(Ok(Some(Admitted { index, confinement, listed })))
    }

    /// Whether a read found another's entity at the address of one that the trace may have deleted.
    pub fn met_a_successor(&mut self, inventory: &mut Inventory, call: &HttpCall) -> Result<bool> {
        let (usage, is_shown) = (self.usage.clone(), call.is_safe() && call.reply().is_some_and(Reply::is_success));
        let (Some(api), Some(exchange), true) = (usage.confining(), call.exchange(), is_shown) else {
            return Ok(false);
        };
        let Some(step) = api.step_of(&exchange.request, self.handle.base_url(), inventory) else {
            return Ok(false);
        };
        for (place, entity) in inventory.entities.clone().iter().enumerate() {
            let is_named = step.args.values().any(|name| *name == *entity.name);
            if is_named && entity.may_have_lost_its_id() && !entity.history.markers.is_empty() {
                let resource = &api.resources.all[entity.resource];
                let reply = match &exchange.reply {
                    Ok(reply) if resource.read == call.operation => Some(reply.clone()),
                    _ => self.read_entity(api, inventory, place)?,
                };
                if reply
                    .is_some_and(|reply| entity.sighting(reply.json(), &resource.envelope) == Sighting::Contradicted)
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// For steps that are to go together. None is sent unless all are.
    pub fn admit_all(
        &mut self,
        inventory: &mut Inventory,
        steps: &[Step],
        seed: u64,
    ) -> Result<Result<Vec<Option<Admitted>>, String>> {
        let admissions = steps.iter().zip(0..).map(|(step, index)| self.admit(inventory, step, mix(seed, index)));
        let admitted = admissions.collect::<Result<Vec<_>>>()?.into_iter().collect::<Result<Vec<_>, _>>();
        Ok(admitted.and_then(|admitted| {
            let writes = Vec::from_iter(admitted.iter().flatten().map(|it| (it.index, &it.confinement)));
            match self.usage.confining() {
                Some(api) if endanger_each_other(api, inventory, &writes) => Err(ENDANGERED.to_owned()),
                _ => Ok(admitted),
            }
        }))
    }

    /// For a write whose record is in the inventory. The model would count a second create, so none is sent as a
    /// control, and only a 201 goes by the list.
    pub fn note_admitted(
        &mut self,
        inventory: &mut Inventory,
        call: &HttpCall,
        admitted: &Admitted,
    ) -> Result<Option<Ownership>> {
        let Some(api) = &self.usage.confining().cloned() else { return Ok(None) };
        let ownership = self.note_confined_write(api, inventory, call, &admitted.confinement)?;
        let Some((before, place)) = admitted.listed.as_ref().zip(made_by(inventory, call)) else {
            return Ok(ownership);
        };
        let ownership = self.ownership_by_list(api, inventory, call, before)?;
        if call.status() != Some(201) {
            inventory.entities[place].claim = Claim::Unproven;
        }
        Ok(Some(ownership))
    }
}

/// The values of a request that another trace would not send.
fn unique_values(own: &Input, other: &Input) -> Vec<Json> {
    let (own, other, mut found) = (own.to_json(), other.to_json(), Vec::new());
    leaves(&own, String::new(), Position::new(), &mut found);
    let unique = found.iter().filter(|(pointer, _)| own.pointer(pointer) != other.pointer(pointer));
    unique.filter_map(|(pointer, _)| own.pointer(pointer).cloned()).collect()
}
