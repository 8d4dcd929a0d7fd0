//! Follows a write to what it has made: a 303 to its entity, a 202 to its task, and a bare success into the list.

use std::sync::Arc;
use std::time::Duration;

use base::error::Result;

use super::answered::Told;
use crate::api::{
    Answered, ApiMap, Inventory, has_a_status, is_marker, is_passing, records_a_failure, scalars, sightings,
};
use crate::drivers::http::ownership::list_beside;
use crate::drivers::http::reply::Reply;
use crate::drivers::http::{HttpCall, HttpDriver};
use crate::trace::{Input, Json, Outcome};

const FIRST_WAIT: Duration = Duration::from_millis(10);
/// After this many of an operation's tasks have not finished in time, no more are waited for.
const MOST_WAITS_IN_VAIN: u32 = 2;

impl HttpDriver {
    /// Notes in the call all that its success has told.
    pub fn follow_write(&mut self, api: &ApiMap, inventory: &Inventory, call: &mut HttpCall) -> Result<()> {
        let reply = call.exchange().and_then(|it| it.reply.clone().ok());
        let (Some(index), Some(input), Some(reply)) = (call.operation, call.input.clone(), reply) else {
            return Ok(());
        };
        let (operation, role) = api.operation(index);
        let located = reply.header("location").and_then(|it| api.resources.locate(it));
        // Any other redirect may lead to a login.
        if reply.status == 303 && located.is_some() && !operation.method.is_safe() {
            call.attempt.event.outcome = Some(Outcome::Ok);
        }
        if !call.is_ok() {
            return Ok(());
        }
        let mut told = Told { input, reply, task: None, listed: Json::Null };
        if told.reply.status == 202 && !operation.method.is_safe() {
            let is_task = |resource: usize| {
                role.collection != Some(resource) && role.needs.iter().all(|it| it.resource != resource)
            };
            let by_location = located.filter(|it| is_task(it.0)).and_then(|(it, address)| {
                Some((api.resources.all[it].read?, address.into_iter().map(Json::from).collect()))
            });
            let by_fact = || api.task_reads().into_iter().find_map(|(read, key)| Some((read, vec![told.at(&key)?])));
            if let Some((read, address)) = by_location.or_else(by_fact) {
                told.task = self.await_task(api, index, read, address, call.step.actor())?;
                call.has_failed_later =
                    told.task.as_ref().is_some_and(|task| has_a_status(api, task.json(), records_a_failure));
            }
        }
        if role.key.iter().any(|pointer| pointer.starts_with("/listed")) && !call.has_failed_later {
            told.listed = self.find_in_list(api, inventory, call, &told.input)?.unwrap_or_default();
        }
        call.task = told.task.clone();
        call.told = Some(Arc::new(told));
        Ok(())
    }

    /// The task as it was last read.
    fn await_task(
        &mut self,
        api: &ApiMap,
        index: usize,
        read: usize,
        address: Vec<Json>,
        actor: Option<&str>,
    ) -> Result<Option<Arc<Reply>>> {
        let Some(least) = api.least_input(read) else { return Ok(None) };
        let input = Input { path: api.operation(read).1.path_params.iter().cloned().zip(address).collect(), ..least };
        api.observations().task_reads.insert(read);
        let is_hopeless = api.observations().tasks_in_vain.get(&index).is_some_and(|it| *it >= MOST_WAITS_IN_VAIN);
        let longest = if is_hopeless { Duration::ZERO } else { api.config.detect.max_write_delay() };
        // A task that is still on its way costs a request, and a short wait costs none.
        let (mut waited, mut wait) = (Duration::ZERO, api.observations().task_time.min(longest));
        while self.handle.shared.stop.pause(wait) {
            let task = self.read(api, read, actor, input.clone())?;
            let (is_first, mut observed) = (waited.is_zero(), api.observations());
            waited += wait.max(Duration::from_millis(1));
            if task.as_ref().is_none_or(|task| !has_a_status(api, task.json(), is_passing)) {
                observed.task_time =
                    if is_first { waited * 7 / 8 } else { waited.min(2 * observed.task_time + FIRST_WAIT) };
                return Ok(task);
            }
            if waited >= longest {
                *observed.tasks_in_vain.entry(index).or_default() += 1;
                return Ok(task);
            }
            wait = waited.max(FIRST_WAIT).min(longest - waited);
        }
        Ok(None)
    }

    /// The item of its list that shows the most of what a create sent, and that the trace does not know yet.
    fn find_in_list(
        &mut self,
        api: &ApiMap,
        inventory: &Inventory,
        call: &HttpCall,
        input: &Input,
    ) -> Result<Option<Json>> {
        let (Some((list, request)), actor) = (list_beside(api, inventory, &call.step, input), call.step.actor()) else {
            return Ok(None);
        };
        let (Some(reply), Some(resource)) = (self.read(api, list, actor, request)?, api.operation(list).1.collection)
        else {
            return Ok(None);
        };
        let markers = Vec::from_iter(scalars(&input.body, 3).into_iter().map(|(_, it)| it.clone()).filter(is_marker));
        let items = api.resources.all[resource].items(reply.json()).into_iter();
        let is_known = |item: &_| {
            inventory.entities.iter().any(|it| it.is_alive && it.resource == resource && it.is_in(&api.resources, item))
        };
        let new =
            items.filter(|item| !is_known(item)).map(Json::Object).map(|item| (sightings(&item, &markers).len(), item));
        Ok(new.filter(|(count, _)| *count > 0).max_by_key(|(count, _)| *count).map(|(_, item)| item))
    }
}
