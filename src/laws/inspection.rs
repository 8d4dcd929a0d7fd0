//! One look at the service: the reads that it sends, and what it finds.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::call::written;
use super::law::Law;
use super::values::{agree, is_telling};
use super::view::View;
use crate::api::{ApiMap, Entity, Inventory, Resources, is_blank, unwrapped};
use crate::drivers::http::{AsHttp, Exchange};
use crate::oracle::Probe;
use crate::trace::{Exhibit, Failure, Fields, Input, Json, LawInfo, LawViolation, Severity};

/// By an entity's name, and who read it.
pub type Views = HashMap<(String, Option<String>), Arc<View>>;

/// A violation that may yet turn out to be none.
pub struct Suspicion {
    pub failure: Failure,
    /// The values that it rests on. If they move by themselves, it proves nothing.
    pub values: Vec<Json>,
}

/// How a violation differs from the usual ones of its law.
#[derive(Clone, Copy, Default)]
pub struct Grade<'a> {
    pub severity: Option<Severity>,
    /// Its cause is that the service does not check the reference in this field.
    pub unchecked: Option<(&'a Entity, &'a str)>,
}

impl Grade<'_> {
    /// It breaks what services usually do, and nothing that they promise.
    pub const CONVENTION: Self = Self { severity: Some(Severity::High), unchecked: None };
}

pub struct Inspection<'a> {
    pub api: &'a ApiMap,
    pub resources: &'a Resources,
    pub inventory: &'a Inventory,
    laws: &'a [&'static dyn Law],
    /// The one whose hook is running.
    pub(super) law: &'static LawInfo,
    pub probe: &'a mut dyn Probe,
    /// The trace is a reproducer, so what its search had learnt of the service is taken on trust.
    pub is_reproducer: bool,
    /// The place of the checked step among the run's records.
    pub at: usize,
    pub views: Views,
    pub tested: Vec<(usize, &'static str)>,
    pub suspicions: Vec<Suspicion>,
    /// How long an experiment waits for a write to show.
    pub wait: Duration,

    pub is_replay: bool,
    /// Which experiments are made, so that a second look makes the same.
    pub(super) decisions: HashMap<u64, bool>,
    /// The laws whose experiments a replay has to make too.
    pub experimenters: BTreeSet<&'static str>,
    /// An experiment has done what the inventory does not know of.
    pub has_altered: bool,
    /// For `Law::check_trace`.
    pub notes: Vec<Arc<dyn Any + Send + Sync>>,
}

impl<'a> Inspection<'a> {
    /// `laws` is not empty.
    pub fn new(
        api: &'a ApiMap,
        laws: &'a [&'static dyn Law],
        inventory: &'a Inventory,
        probe: &'a mut dyn Probe,
    ) -> Self {
        let (is_reproducer, at, views, tested, suspicions, notes) = Default::default();
        let (resources, law) = (&**api.resources, laws[0].info());
        Self {
            api,
            resources,
            inventory,
            laws,
            law,
            probe,
            is_reproducer,
            at,
            views,
            tested,
            suspicions,
            notes,
            wait: Duration::ZERO,
            is_replay: false,
            decisions: HashMap::new(),
            experimenters: BTreeSet::new(),
            has_altered: false,
        }
    }

    pub fn for_each_law(&mut self, hook: impl Fn(&dyn Law, &mut Self) -> Option<()>) {
        let outer = self.law;
        for law in self.laws {
            self.law = law.info();
            hook(*law, self);
        }
        self.law = outer;
    }

    /// Sends a request that is no step. `None` is an answer that cannot be judged.
    pub fn send(&mut self, operation: usize, actor: Option<&str>, input: Input) -> Option<Exchange> {
        self.probe.send(&self.api.bare_step(operation, actor, input))?.exchange().cloned()
    }

    pub fn noun(&self, entity: &Entity) -> &'a str {
        &self.resources.all[entity.resource].noun
    }

    pub fn envelope(&self, entity: &Entity) -> &'a str {
        &self.resources.all[entity.resource].envelope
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
            let exchange = self.send(read, actor, input)?;
            let view = self.view_of(&exchange, self.envelope(entity));
            if view.is_shown() {
                let mut observed = self.api.observations();
                observed.readable.insert(entity.resource);
                let blank = view.fields.iter().filter(|(_, value)| is_blank(value)).take(100);
                observed.blanks.extend(blank.map(|(name, _)| (entity.resource, name.clone())));
            }
            self.views.insert(key.clone(), Arc::new(view));
        }
        self.views.get(&key).cloned()
    }

    /// Notes that the law is put to the test.
    pub fn tests(&mut self, resource: usize) {
        self.tested.push((resource, self.law.name));
    }

    /// `blamed` is an operation, and `part` what tells this violation from others of it.
    pub fn report(&mut self, blamed: usize, part: &str, message: String, exhibits: [Exhibit; 2]) -> Option<()> {
        self.report_as(Grade::default(), blamed, part, message, exhibits)
    }

    pub fn report_as(
        &mut self,
        grade: Grade,
        blamed: usize,
        part: &str,
        message: String,
        exhibits: [Exhibit; 2],
    ) -> Option<()> {
        let (law, values) = (self.law, exhibits.iter().map(|exhibit| exhibit.marked.as_str().into()).collect());
        let operation = self.api.operation(blamed).0.name.to_string();
        let reference = grade.unchecked.map(|(entity, field)| format!("{}'s `{field}`", self.noun(entity)));
        let failure = Failure::against_law(LawViolation { law, operation, exhibits, reference }, part, message);
        let failure = Failure { severity: grade.severity.unwrap_or(failure.severity), ..failure };
        self.suspicions.push(Suspicion { failure, values });
        Some(())
    }

    pub fn is_readable(&self, entity: &Entity) -> bool {
        self.is_reproducer || self.api.observations().readable.contains(&entity.resource)
    }

    /// Whether these fields are those of the entity that its owner sees, and not of another with the same key.
    pub fn is_same(&self, entity: &Entity, own: &View, fields: &Fields) -> bool {
        let is_unique = |value: &Json| {
            let others = self.inventory.entities.iter().filter(|other| other.name != entity.name);
            is_telling(value) && !others.flat_map(|other| other.history.sent.values()).any(|it| it == value)
        };
        let written = written(entity, &own.fields, self.api);
        let mut shared = written.iter().filter_map(|name| Some((own.value(name), fields.get(*name)?)));
        let has_long_id =
            entity.id.as_str().is_some_and(|id| id.len() >= 12) && !entity.names.values().any(|it| *it == entity.id);
        entity.is_in(self.resources, fields)
            && (has_long_id || shared.any(|(own, other)| is_unique(own) && agree(own, other)))
    }
}
