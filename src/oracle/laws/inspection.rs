//! One look at the service: the reads that it sends, and what it finds.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::habits::Habits;
use super::listing::Listing;
use super::values::{agree, is_telling, resembles};
use super::view::View;
use crate::api::field_roles::is_bookkeeping;
use crate::api::{Claim, Inventory, NEW, Resources, Role, Thing, VERSION, unwrapped};
use crate::drivers::{Exchange, Operations};
use crate::openapi::Operation;
use crate::oracle::judge::Probe;
use crate::oracle::trace_record::Record;
use crate::threads::lock;
use crate::trace::{Breach, Exhibit, Fault, Fields, Input, Json, Kind, Law, Severity, Step};

/// By a thing's name, and who read it.
pub type Views = HashMap<(String, Option<String>), Arc<View>>;

/// What all traces share.
pub struct Laws {
    pub operations: Arc<Operations>,
    pub habits: Mutex<Habits>,
}

/// What was read just before a step.
#[derive(Clone, Default)]
pub struct Before {
    /// Each thing as its owner saw it.
    pub things: Vec<(Thing, Arc<View>)>,
    /// The list that the step may add to.
    pub listing: Option<Listing>,
    /// The outermost sign that the step's thing is hidden from its actor.
    pub hidden: Option<(Thing, Arc<View>)>,
    /// By thing: the fields that moved while nothing was sent.
    pub restless: Vec<(String, String)>,
}

/// A step that has been answered.
pub struct Deed<'a> {
    pub index: usize,
    pub operation: &'a Operation,
    pub role: &'a Role,
    pub step: &'a Step,
    pub actor: Option<&'a str>,
    pub input: &'a Input,
    pub exchange: &'a Exchange,
    pub is_ok: bool,
    /// The trace's own thing that its path names.
    pub aimed: Option<&'a Thing>,
    pub made: Option<&'a Thing>,
    pub before: &'a Before,
}

/// A breach that may yet turn out to be none.
pub struct Suspicion {
    pub fault: Fault,
    /// The values that it rests on. If they move by themselves, it proves nothing.
    pub values: Vec<Json>,
}

pub struct Inspection<'a> {
    pub operations: &'a Operations,
    pub resources: &'a Resources,
    pub inventory: &'a Inventory,
    habits: &'a Mutex<Habits>,
    pub probe: &'a mut dyn Probe,
    /// The trace is a reproducer, so what its search had learnt of the service is taken on trust.
    pub is_reproducer: bool,
    pub views: Views,
    pub tested: Vec<(usize, Law)>,
    pub suspicions: Vec<Suspicion>,
    /// A thing that looked deleted before its delete, which left it as it was.
    pub deleted_when_marked: Option<String>,
}

impl Before {
    pub fn view(&self, thing: &Thing) -> Option<&View> {
        self.things.iter().find(|(own, _)| own.is(thing)).map(|(_, view)| &**view).filter(|view| view.is_shown())
    }

    /// The fields that a client had written, and that the service had kept.
    pub fn written(&self, thing: &Thing) -> Vec<&str> {
        let then = self.things.iter().find(|(own, _)| own.is(thing));
        let fields = then.into_iter().flat_map(|(thing, view)| written(thing, &view.fields));
        fields.filter(|field| self.is_steady(thing, field)).collect()
    }

    pub fn is_steady(&self, thing: &Thing, field: &str) -> bool {
        !self.restless.iter().any(|(name, own)| *name == thing.name && own == field)
    }
}

pub fn written<'a>(thing: &'a Thing, shown: &Fields) -> Vec<&'a str> {
    let is_kept = |name: &str, sent| !is_bookkeeping(name) && shown.get(name).is_some_and(|it| resembles(sent, it));
    thing.history.sent.iter().filter(|(name, sent)| is_kept(name, sent)).map(|(name, _)| name.as_str()).collect()
}

impl<'a> Deed<'a> {
    pub fn of(
        operations: &'a Operations,
        inventory: &'a Inventory,
        record: &'a Record,
        before: &'a Before,
    ) -> Option<Self> {
        let (index, step) = (record.operation?, record.operation_step());
        let (operation, role) = operations.operation(index);
        let made = record.subject.and_then(|place| inventory.things.get(place));
        Some(Self {
            index,
            operation,
            role,
            step,
            actor: step.actor(),
            input: record.input.as_deref()?,
            exchange: record.exchange()?,
            is_ok: record.is_ok(),
            aimed: inventory.aimed_at(role, &step.args).filter(|thing| thing.is_ours()),
            made: made.filter(|thing| thing.is_ours() && step.args.get(NEW).is_some_and(|name| *name == *thing.name)),
            before,
        })
    }
}

impl<'a> Inspection<'a> {
    pub fn new(laws: &'a Laws, inventory: &'a Inventory, probe: &'a mut dyn Probe, is_reproducer: bool) -> Self {
        let (operations, habits) = (&*laws.operations, &laws.habits);
        let (views, tested, suspicions) = Default::default();
        Self {
            operations,
            resources: &operations.resources,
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

    pub fn noun(&self, thing: &Thing) -> &'a str {
        &self.resources.all[thing.resource].noun
    }

    pub fn own_things(&self) -> impl Iterator<Item = &'a Thing> + use<'a> {
        self.inventory.things.iter().rev().filter(|thing| thing.is_ours())
    }

    pub fn request(&self, index: usize, thing: Option<&Thing>) -> Option<Input> {
        self.operations.plainest(index, self.inventory, thing)
    }

    pub fn view_of(&self, exchange: &Exchange, noun: &str) -> View {
        let reply = exchange.reply.as_deref().ok().filter(|reply| reply.is_success());
        View {
            fields: reply.map(|reply| unwrapped(reply.json(), noun)).unwrap_or_default(),
            exchange: exchange.clone(),
        }
    }

    pub fn view(&mut self, thing: &Thing) -> Option<Arc<View>> {
        self.view_as(thing, thing.history.owner.as_deref())
    }

    pub fn view_as(&mut self, thing: &Thing, actor: Option<&str>) -> Option<Arc<View>> {
        let key = (thing.name.clone(), actor.map(str::to_owned));
        if !self.views.contains_key(&key) {
            let read = self.resources.all[thing.resource].read?;
            let input = self.request(read, Some(thing))?;
            let exchange = self.probe.send(read, actor, &input)?;
            let view = self.view_of(&exchange, self.noun(thing));
            if view.is_shown() {
                self.habits().readable.insert(thing.resource);
            }
            self.views.insert(key.clone(), Arc::new(view));
        }
        self.views.get(&key).cloned()
    }

    /// Sends a step's write once more, with this body. It names only what the step named.
    pub fn resend(&mut self, deed: &Deed, body: Json, thing: Option<&Thing>) -> Option<Exchange> {
        if self.operations.is_confined(deed.index) && thing.is_some_and(|it| it.claim != Claim::Proven || !it.is_alive)
        {
            return None;
        }
        let mut input = Input { body, ..deed.input.clone() };
        if let Some(thing) = thing.filter(|_| deed.step.args.contains_key(VERSION)) {
            let (view, mut thing) = (self.view(thing)?, thing.clone());
            Arc::make_mut(&mut thing.history).see(view.fields.clone(), view.reply()?.header("etag"), 0);
            input.echo(&thing, false);
        }
        self.views.clear();
        self.probe.send(deed.index, deed.actor, &input).filter(|it| it.reply.as_ref().is_ok_and(|it| it.is_success()))
    }

    pub fn is_readable(&self, thing: &Thing) -> bool {
        self.is_reproducer || self.habits().readable.contains(&thing.resource)
    }

    /// Whether these fields are those of the thing that its owner sees, and not of another with the same key.
    pub fn is_same(&self, thing: &Thing, own: &View, fields: &Fields) -> bool {
        let is_unique = |value: &Json| {
            let others = self.inventory.things.iter().filter(|other| other.name != thing.name);
            is_telling(value) && !others.flat_map(|other| other.history.sent.values()).any(|it| it == value)
        };
        let written = written(thing, &own.fields);
        let mut shared = written.iter().filter_map(|name| Some((own.value(name), fields.get(*name)?)));
        let has_long_id =
            thing.id.as_str().is_some_and(|id| id.len() >= 12) && !thing.names.values().any(|it| *it == thing.id);
        thing.is_in(self.resources, fields)
            && (has_long_id || shared.any(|(own, other)| is_unique(own) && agree(own, other)))
    }

    /// Notes that a law is put to the test. False if it is switched off.
    pub fn tests(&mut self, law: Law, resource: usize) -> bool {
        let is_on = self.operations.config.detect.checks(law);
        self.tested.extend(is_on.then_some((resource, law)));
        is_on
    }

    /// `blamed` is an operation, and `field` what tells this breach from others of it.
    pub fn breach(
        &mut self,
        law: Law,
        (blamed, field): (usize, &str),
        message: String,
        exhibits: [Exhibit; 2],
    ) -> &mut Fault {
        let severity = if matches!(law, Law::Neighbours | Law::Orphans) { Severity::High } else { Severity::Critical };
        let values = exhibits.iter().map(|exhibit| exhibit.marked.as_str().into()).collect();
        let breach = Breach { law, operation: self.operations.operation(blamed).0.name.to_string(), exhibits };
        let plain = Fault::doubtful(Kind::LawViolation, format!("{law} {field}").trim_end(), message);
        let fault = Fault { severity, breach: Some(Arc::new(breach)), ..plain };
        &mut self.suspicions.push_mut(Suspicion { fault, values }).fault
    }
}
