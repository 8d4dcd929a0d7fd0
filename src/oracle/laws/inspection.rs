//! One look at the service: the reads that it sends, and what it finds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::habits::Habits;
use super::listing::Listing;
use super::values::{agree, is_telling, resembles};
use super::view::View;
use crate::api::field_roles::is_bookkeeping;
use crate::api::{Claim, Entity, Inventory, NEW, Resources, Role, VERSION, unwrapped};
use crate::drivers::{ApiMap, Exchange};
use crate::openapi::Operation;
use crate::oracle::judge::Probe;
use crate::oracle::trace_record::Record;
use crate::threads::lock;
use crate::trace::{Exhibit, Failure, Fields, Input, Json, Kind, Law, LawViolation, Severity, Step};

/// By an entity's name, and who read it.
pub type Views = HashMap<(String, Option<String>), Arc<View>>;

/// What all traces share.
pub struct Laws {
    pub api: Arc<ApiMap>,
    pub habits: Mutex<Habits>,
}

/// What was read just before a step.
#[derive(Clone, Default)]
pub struct Before {
    /// Each entity as its owner saw it.
    pub entities: Vec<(Entity, Arc<View>)>,
    /// The list that the step may add to.
    pub listing: Option<Listing>,
    /// The outermost sign that the step's entity is hidden from its actor.
    pub hidden: Option<(Entity, Arc<View>)>,
    /// By entity: the fields that moved while nothing was sent.
    pub restless: Vec<(String, String)>,
}

/// A step that has been answered.
pub struct CheckedCall<'a> {
    pub index: usize,
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub step: &'a Step,
    pub actor: Option<&'a str>,
    pub input: &'a Input,
    pub exchange: &'a Exchange,
    pub is_ok: bool,
    /// The trace's own entity that its path names.
    pub aimed: Option<&'a Entity>,
    pub made: Option<&'a Entity>,
    pub before: &'a Before,
}

/// A violation that may yet turn out to be none.
pub struct Suspicion {
    pub failure: Failure,
    /// The values that it rests on. If they move by themselves, it proves nothing.
    pub values: Vec<Json>,
}

pub struct Inspection<'a> {
    pub api: &'a ApiMap,
    pub resources: &'a Resources,
    pub inventory: &'a Inventory,
    habits: &'a Mutex<Habits>,
    pub probe: &'a mut dyn Probe,
    /// The trace is a reproducer, so what its search had learnt of the service is taken on trust.
    pub is_reproducer: bool,
    pub views: Views,
    pub tested: Vec<(usize, Law)>,
    pub suspicions: Vec<Suspicion>,
    /// An entity that looked deleted before its delete, which left it as it was.
    pub deleted_when_marked: Option<String>,
}

impl Before {
    pub fn view(&self, entity: &Entity) -> Option<&View> {
        self.entities.iter().find(|(own, _)| own.is(entity)).map(|(_, view)| &**view).filter(|view| view.is_shown())
    }

    /// The fields that a client had written, and that the service had kept.
    pub fn written(&self, entity: &Entity) -> Vec<&str> {
        let then = self.entities.iter().find(|(own, _)| own.is(entity));
        let fields = then.into_iter().flat_map(|(entity, view)| written(entity, &view.fields));
        fields.filter(|field| self.is_steady(entity, field)).collect()
    }

    pub fn is_steady(&self, entity: &Entity, field: &str) -> bool {
        !self.restless.iter().any(|(name, own)| *name == entity.name && own == field)
    }
}

pub fn written<'a>(entity: &'a Entity, shown: &Fields) -> Vec<&'a str> {
    let is_kept = |name: &str, sent| !is_bookkeeping(name) && shown.get(name).is_some_and(|it| resembles(sent, it));
    entity.history.sent.iter().filter(|(name, sent)| is_kept(name, sent)).map(|(name, _)| name.as_str()).collect()
}

impl<'a> CheckedCall<'a> {
    pub fn of(api: &'a ApiMap, inventory: &'a Inventory, record: &'a Record, before: &'a Before) -> Option<Self> {
        let (index, step) = (record.operation?, record.operation_step());
        let (operation, role) = api.operation(index);
        let made = record.subject.and_then(|place| inventory.entities.get(place));
        Some(Self {
            index,
            operation,
            role,
            step,
            actor: step.actor(),
            input: record.input.as_deref()?,
            exchange: record.exchange()?,
            is_ok: record.is_ok(),
            aimed: inventory.aimed_at(role, &step.args).filter(|entity| entity.is_ours()),
            made: made
                .filter(|entity| entity.is_ours() && step.args.get(NEW).is_some_and(|name| *name == *entity.name)),
            before,
        })
    }
}

impl<'a> Inspection<'a> {
    pub fn new(laws: &'a Laws, inventory: &'a Inventory, probe: &'a mut dyn Probe, is_reproducer: bool) -> Self {
        let (api, habits) = (&*laws.api, &laws.habits);
        let (views, tested, suspicions) = Default::default();
        Self {
            api,
            resources: &api.resources,
            inventory,
            habits,
            probe,
            is_reproducer,
            views,
            tested,
            suspicions,
            deleted_when_marked: None,
        }
    }

    pub fn habits(&self) -> MutexGuard<'a, Habits> {
        lock(self.habits)
    }

    pub fn noun(&self, entity: &Entity) -> &'a str {
        &self.resources.all[entity.resource].noun
    }

    pub fn own_entities(&self) -> impl Iterator<Item = &'a Entity> + use<'a> {
        self.inventory.entities.iter().rev().filter(|entity| entity.is_ours())
    }

    pub fn request(&self, index: usize, entity: Option<&Entity>) -> Option<Input> {
        self.api.plainest(index, self.inventory, entity)
    }

    pub fn view_of(&self, exchange: &Exchange, noun: &str) -> View {
        let reply = exchange.reply.as_deref().ok().filter(|reply| reply.is_success());
        View {
            fields: reply.map(|reply| unwrapped(reply.json(), noun)).unwrap_or_default(),
            exchange: exchange.clone(),
        }
    }

    pub fn view(&mut self, entity: &Entity) -> Option<Arc<View>> {
        self.view_as(entity, entity.history.owner.as_deref())
    }

    pub fn view_as(&mut self, entity: &Entity, actor: Option<&str>) -> Option<Arc<View>> {
        let key = (entity.name.clone(), actor.map(str::to_owned));
        if !self.views.contains_key(&key) {
            let read = self.resources.all[entity.resource].read?;
            let input = self.request(read, Some(entity))?;
            let exchange = self.probe.send(read, actor, &input)?;
            let view = self.view_of(&exchange, self.noun(entity));
            if view.is_shown() {
                self.habits().readable.insert(entity.resource);
            }
            self.views.insert(key.clone(), Arc::new(view));
        }
        self.views.get(&key).cloned()
    }

    /// Sends a step's write once more, with this body. It names only what the step named.
    pub fn resend(&mut self, call: &CheckedCall, body: Json, entity: Option<&Entity>) -> Option<Exchange> {
        if self.api.is_confined(call.index) && entity.is_some_and(|it| it.claim != Claim::Proven || !it.is_alive) {
            return None;
        }
        let mut input = Input { body, ..call.input.clone() };
        if let Some(entity) = entity.filter(|_| call.step.args.contains_key(VERSION)) {
            let (view, mut entity) = (self.view(entity)?, entity.clone());
            Arc::make_mut(&mut entity.history).see(view.fields.clone(), view.reply()?.header("etag"), 0);
            input.echo(&entity, false);
        }
        self.views.clear();
        self.probe.send(call.index, call.actor, &input).filter(|it| it.reply.as_ref().is_ok_and(|it| it.is_success()))
    }

    pub fn is_readable(&self, entity: &Entity) -> bool {
        self.is_reproducer || self.habits().readable.contains(&entity.resource)
    }

    /// Whether these fields are those of the entity that its owner sees, and not of another with the same key.
    pub fn is_same(&self, entity: &Entity, own: &View, fields: &Fields) -> bool {
        let is_unique = |value: &Json| {
            let others = self.inventory.entities.iter().filter(|other| other.name != entity.name);
            is_telling(value) && !others.flat_map(|other| other.history.sent.values()).any(|it| it == value)
        };
        let written = written(entity, &own.fields);
        let mut shared = written.iter().filter_map(|name| Some((own.value(name), fields.get(*name)?)));
        let has_long_id =
            entity.id.as_str().is_some_and(|id| id.len() >= 12) && !entity.names.values().any(|it| *it == entity.id);
        entity.is_in(self.resources, fields)
            && (has_long_id || shared.any(|(own, other)| is_unique(own) && agree(own, other)))
    }

    /// Notes that a law is put to the test. False if it is switched off.
    pub fn tests(&mut self, law: Law, resource: usize) -> bool {
        let is_on = self.api.config.detect.checks(law);
        self.tested.extend(is_on.then_some((resource, law)));
        is_on
    }

    /// `blamed` is an operation, and `field` what tells this violation from others of it.
    pub fn report(
        &mut self,
        law: Law,
        (blamed, field): (usize, &str),
        message: String,
        exhibits: [Exhibit; 2],
    ) -> &mut Failure {
        let severity = if matches!(law, Law::Neighbours | Law::Orphans) { Severity::High } else { Severity::Critical };
        let values = exhibits.iter().map(|exhibit| exhibit.marked.as_str().into()).collect();
        let violation = LawViolation { law, operation: self.api.operation(blamed).0.name.to_string(), exhibits };
        let plain = Failure::doubtful(Kind::LawViolation, format!("{law} {field}").trim_end(), message);
        let failure = Failure { severity, law: Some(Arc::new(violation)), ..plain };
        &mut self.suspicions.push_mut(Suspicion { failure, values }).failure
    }
}
