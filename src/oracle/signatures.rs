//! With no model: infers the state from what the responses have shown.

use std::sync::Arc;

use base::error::Result;

use super::judge::{Basis, Judge, Oracle, StateSource};
use super::response_facts::{ResponseFacts, Sight};
use super::trace_record::Run;
use crate::api::{ApiMap, FieldRoles, Inventory};
use crate::config::Config;
use crate::drivers::http::AsHttp;
use crate::drivers::{Described, Record, SeenState};
use crate::model::Ruling;
use crate::trace::{ACTOR, Json};

pub fn oracle(basis: &Basis) -> Option<Box<dyn Oracle>> {
    let StateSource::Signatures = basis.states else { return None };
    let roles = basis.api.map_or_else(|| Arc::new(FieldRoles::new(&basis.config.signature)), |api| api.fields.clone());
    let facts = ResponseFacts::new(!basis.config.actors.is_empty());
    Some(Box::new(Signatures { config: basis.config.clone(), api: basis.api.cloned(), roles, facts }))
}

#[derive(Clone)]
struct Signatures {
    config: Arc<Config>,
    api: Option<Arc<ApiMap>>,
    roles: Arc<FieldRoles>,
    facts: ResponseFacts,
}

impl Oracle for Signatures {
    fn start(&self, run: &mut Run) -> Result<Box<dyn Judge>> {
        run.start = vec![self.state(&run.inventory)];
        Ok(Box::new(self.clone()))
    }
}

impl Judge for Signatures {
    fn follow(&mut self, run: &mut Run, sent: &mut Vec<Record>) -> Result<Ruling> {
        for record in sent.iter_mut().filter(|record| !record.is_final) {
            self.see(record, &run.inventory);
            record.after = vec![self.state(&run.inventory)];
        }
        run.conditions = self.facts.conditions(&run.inventory);
        Ok(Ruling::PassedOver)
    }
}

impl Signatures {
    fn state(&self, inventory: &Inventory) -> SeenState {
        let components = self.facts.components(inventory, self.api.as_ref().map(|it| &**it.resources));
        SeenState { key: components.signature(), state: Described::Inferred(Arc::new(components)) }
    }

    fn see(&mut self, record: &Record, inventory: &Inventory) {
        let (step, Some(call), Some(reply)) = (&record.step, record.http(), record.reply()) else { return };
        if step.args.contains_key(ACTOR) {
            self.facts.note_credentials(reply.status == 401);
        }
        if !record.is_ok() {
            return;
        }
        let operation = self.api.as_ref().and_then(|it| Some(it.operation(it.place(&step.action)?).0));
        let topic =
            operation.map_or(&*step.action, |it| it.path.rsplit('/').find(|word| !word.is_empty()).unwrap_or_default());
        self.facts.see(&Sight {
            settings: &self.config.signature,
            inventory,
            topic,
            roles: &self.roles,
            subject: call.subject,
            sent: call.input.as_ref().map_or(&Json::Null, |input| &input.body),
            body: reply.json(),
            is_write: !record.is_read(),
            is_shared: !self.config.target.reset.wipes(),
        });
    }
}
