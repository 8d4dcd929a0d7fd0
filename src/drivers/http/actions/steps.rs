//! Performs steps of the config's actions, within the rule for no reset.

use base::error::Result;

use super::confine::Admitted;
use crate::api::Inventory;
use crate::drivers::driver::Group;
use crate::drivers::http::call::HttpCall;
use crate::drivers::http::driver::HttpDriver;
use crate::drivers::http::ownership::Ownership;
use crate::trace::Step;

impl HttpDriver {
    /// `None` if it was not sent, or tells nothing.
    pub fn send_action(&mut self, inventory: &mut Inventory, mut step: Step, seed: u64) -> Result<Option<HttpCall>> {
        let admitted = match self.admit(inventory, &step, seed)? {
            Ok(admitted) => admitted,
            Err(reason) => {
                self.skip(step, &reason);
                return Ok(None);
            }
        };
        let sending = self.handle.perform(&mut step, seed)?;
        let Some(mut call) = self.call_of(step, sending) else { return Ok(None) };
        if self.met_a_successor(inventory, &call)? {
            self.skip(call.step, "what it names was deleted, and another client has got its id");
            return Ok(None);
        }
        Ok(self.goes_on(inventory, &mut call, admitted.as_ref())?.then_some(call))
    }

    /// Gives each call with its place. A fault among the steps has killed the target, unless this is `None`.
    pub fn send_actions_together(
        &mut self,
        inventory: &mut Inventory,
        group: Group,
    ) -> Result<Option<Vec<(usize, HttpCall)>>> {
        let (kills, mut steps): (Vec<_>, Vec<_>) = group.steps.iter().cloned().partition(Step::is_fault);
        let admitted = match self.admit_all(inventory, &steps, group.seed)? {
            Ok(admitted) => admitted,
            Err(reason) => {
                steps.into_iter().for_each(|step| self.skip(step, &reason));
                return Ok(None);
            }
        };
        inventory.is_incomplete = true;
        let (sendings, mut calls) = (self.handle.perform_together(&mut steps, kills.first(), group.seed)?, Vec::new());
        for (place, (step, sending, admitted)) in itertools::izip!(steps, sendings, admitted).enumerate() {
            if let Some(mut call) = self.call_of(step, sending)
                && (admitted.is_none() || self.goes_on(inventory, &mut call, admitted.as_ref())?)
            {
                calls.push((place, call));
            }
        }
        Ok(Some(calls))
    }

    /// A model takes what a create answers with for a new entity, so after an old one nothing that it says counts.
    fn goes_on(&mut self, inventory: &mut Inventory, call: &mut HttpCall, admitted: Option<&Admitted>) -> Result<bool> {
        let is_old = self.follow(inventory, call, admitted)? == Some(Ownership::Old);
        if is_old {
            self.end(format!("{} returned an entity that already existed", call.step.action));
        }
        Ok(!is_old)
    }
}
