//! The actions that a model is learnt for, each bound to its request.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{FieldRole, FieldRoles};
use crate::learn::names::Names;
use crate::learn::rules::formula::Names as Members;
use crate::learn::rules::model::{Call, Head, Part};
use crate::learn::rules::vocabulary::Sort;
use crate::trace::{Json, Step};

pub const UNTRIED: &str = "it was not tried, since the budget ended or what it needs was never made";

/// Why an operation that has not been seen to succeed has no rule.
pub fn why_unseen(was_tried: bool) -> &'static str {
    if was_tried { "it never succeeded" } else { UNTRIED }
}

#[derive(Default)]
pub struct Plan {
    /// Those of the kinds come first, in their order.
    pub sorts: Vec<Sort>,
    pub kinds: Vec<Kind>,
    /// The sort of the actors, if there are several.
    pub users: Option<usize>,
    pub actions: Vec<Action>,
    /// By operation: why it has no action.
    pub left_out: BTreeMap<usize, String>,
    /// There is no reset, so no write is sent to a deleted entity.
    pub is_confined: bool,
    /// All that have been given out.
    pub names: Names,
    pub fields: Arc<FieldRoles>,
}

/// A resource that a trace makes, and then names.
#[derive(Default)]
pub struct Kind {
    pub resource: usize,
    /// As the document has it.
    pub noun: String,
    /// The config's tables, one for each parameter of an entity's path.
    pub address: Vec<String>,
    /// The tables of other fields that requests give back, by the field's name.
    pub keys: BTreeMap<String, String>,
    /// Where an entity's own fields have the end of its address.
    pub id_field: Option<String>,
    /// The field that the config names as its state, or that requests set as one.
    pub state_field: Option<String>,
    /// The action that reads one.
    pub reader: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CallKind {
    Make,
    /// A GET of the entity itself.
    Read,
    Update,
    /// A write to a path below an entity, or to one that names none.
    Verb,
    Delete,
    List,
    OtherRead,
}

/// The one field by which an action differs from others of its operation.
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    /// One within an object has dots.
    pub field: String,
    /// Into the request.
    pub pointer: String,
    pub role: FieldRole,
    pub value: Json,
    /// The resource that the field names, in which case `value` only shows its shape.
    pub kind: Option<usize>,
    /// The field takes the value that another entity of that resource has in it.
    pub is_copy: bool,
}

pub struct Action {
    pub head: Head,
    pub operation: usize,
    pub call_kind: CallKind,
    pub variant: Option<Variant>,
    /// What it does to its subject, with no word of the variant.
    pub plain_phrase: Option<String>,
    /// What its subject refers to afterwards: each link's name, and the parameter.
    pub links: Vec<(String, usize)>,
    /// Only a list in its body names its subject, which is a guess until that has an effect.
    pub has_key_list: bool,
    /// The first segment of its path below its subject.
    pub topic: String,
    /// The kind that it lists, and where the response has the items.
    pub listing: Option<(usize, Vec<String>)>,
    /// Where the response has the id of the entity that the service picked.
    pub picked: Option<Vec<String>>,
    /// The lines of its table that say what to send.
    pub request: String,
    /// It gives back its subject's version, which any other write may have changed.
    pub is_versioned: bool,
    /// Each table's entry, and its expression.
    pub saves: Vec<(String, String)>,
}

impl Variant {
    pub fn is_limit(&self) -> bool {
        self.role.is_limit && self.kind.is_none() && self.value.is_number()
    }
}

impl Kind {
    pub fn id_table(&self) -> &str {
        self.address.last().map_or("", String::as_str)
    }
}

impl Action {
    /// The kind of its subject, and the member that a call has for it.
    pub fn subject(&self, names: &Members) -> Option<(usize, usize)> {
        self.head.subject.map(|slot| (self.head.params[slot].sort, names[slot] as usize))
    }

    pub fn kind(&self) -> Option<usize> {
        self.head.subject.map(|slot| self.head.params[slot].sort)
    }

    /// Whether it names or lists a resource that none of these makes.
    pub fn lacks_a_maker<'a>(&self, all: impl Iterator<Item = &'a Self> + Clone) -> bool {
        let is_made = |kind: usize| all.clone().any(|it| it.call_kind == CallKind::Make && it.kind() == Some(kind));
        let named = self.head.params.iter().filter(|param| matches!(param.part, Part::Named | Part::Picked));
        !named.map(|param| param.sort).chain(self.head.listed).all(is_made)
    }
}

impl Plan {
    pub fn place(&self, action: &str) -> Option<usize> {
        self.actions.iter().position(|it| it.head.name == action)
    }

    pub fn step(&self, Call { action, names }: Call) -> Step {
        let head = &self.actions[action].head;
        let given = head.params.iter().zip(names).filter(|(param, _)| param.part != Part::Picked);
        let args = given.map(|(param, member)| {
            (param.name.clone(), self.sorts[param.sort].members[member as usize].as_str().into())
        });
        Step::new(head.name.as_str().into(), Arc::new(args.collect()))
    }

    pub fn call(&self, step: &Step) -> Option<Call> {
        let action = self.place(&step.action)?;
        let mut names = Members::default();
        for (name, param) in names.iter_mut().zip(&self.actions[action].head.params) {
            let is_meant = |member: &String| step.args.get(&param.name).is_none_or(|given| given == member);
            *name = self.sorts[param.sort].members.iter().position(is_meant)? as i32;
        }
        Some(Call { action, names })
    }
}
