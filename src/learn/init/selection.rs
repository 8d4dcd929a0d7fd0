//! Which resources and operations of a document go into a starter model.

use reqwest::Method;

use super::api::Api;
use super::id_source;
use super::id_source::IdSource;
use crate::api::{Effect, Need};
use crate::learn::disruptive::is_disruptive;
use crate::learn::names::last_word;
use crate::learn::request_draft::{Draft, Field};

pub const MOST_KINDS: usize = 4;
/// For each resource, and for the operations that name none.
pub const MOST_ACTIONS: usize = 12;

/// A resource whose things a trace can make and then name.
#[derive(Clone)]
pub struct Kind {
    pub resource: usize,
    /// The kinds that its path passes through, outermost first, and then itself.
    pub chain: Vec<usize>,
    pub maker: usize,
    /// Empty if the client chooses the id, and PUTs the thing there.
    pub sources: Vec<IdSource>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    Make,
    /// A GET of the thing itself.
    Read,
    Delete,
    Update,
    /// A POST such as `/orders/{id}/pay`.
    Verb,
    OtherWrite,
    OtherRead,
}

pub struct Pick {
    pub operation: usize,
    /// The kind that it makes, or else the innermost one in its path.
    pub kind: Option<usize>,
    pub deed: Deed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Omission {
    Disruptive,
    Body,
    Unmade,
    Crowded,
}

pub struct Selection {
    pub kinds: Vec<Kind>,
    /// In the document's order.
    pub picks: Vec<Pick>,
    pub left_out: Vec<(Omission, usize)>,
}

impl Selection {
    pub fn new(api: &Api) -> Self {
        let mut selection = Self { kinds: Vec::new(), picks: Vec::new(), left_out: Vec::new() };
        let mut usable = Vec::new();
        for (index, operation) in api.document.operations.iter().enumerate() {
            let is_global = !operation.path.contains('{');
            let is_sweeping = is_global && operation.method == Method::DELETE && api.aimed_by_field(index).is_none();
            if is_sweeping || is_disruptive(operation) {
                selection.left_out.push((Omission::Disruptive, index));
            } else if Draft::new(&api.document, operation).is_sendable() {
                usable.push(index);
            } else {
                selection.left_out.push((Omission::Body, index));
            }
        }
        while selection.kinds.len() < MOST_KINDS
            && let Some(kind) = selection.next_kind(api, &usable)
        {
            selection.kinds.push(kind);
        }
        let mut picks = Vec::new();
        for &index in &usable {
            let found = selection.picks_for(api, index);
            selection.left_out.extend(found.is_empty().then_some((Omission::Unmade, index)));
            picks.extend(found);
        }
        picks.sort_by_key(|pick| (pick.deed, api.document.operations[pick.operation].path.matches('/').count()));
        for pick in picks {
            match selection.picks.iter().filter(|other| other.kind == pick.kind).count() {
                MOST_ACTIONS => selection.left_out.push((Omission::Crowded, pick.operation)),
                _ => selection.picks.push(pick),
            }
        }
        selection.picks.sort_by_key(|pick| pick.operation);
        selection.left_out.sort();
        selection
    }

    /// The kinds for some needs, if they are all modelled and nest as their own paths do.
    fn chain(&self, needs: &[Need]) -> Option<Vec<usize>> {
        let kind = |need: &Need| self.kinds.iter().position(|kind| kind.resource == need.resource);
        let chain: Vec<_> = needs.iter().map(kind).collect::<Option<_>>()?;
        chain.last().is_none_or(|last| self.kinds[*last].chain == chain).then_some(chain)
    }

    /// Of the resources that can be made now, the one that most operations need.
    fn next_kind(&self, api: &Api, usable: &[usize]) -> Option<Kind> {
        let uses = |resource: usize| {
            let needs = usable.iter().flat_map(|index| &api.resources.roles[*index].needs);
            let in_fields = usable.iter().filter(|index| api.aimed_by_field(**index) == Some(resource));
            needs.filter(|need| need.resource == resource).count() + in_fields.count()
        };
        let candidates = usable.iter().filter_map(|index| self.made_by(api, *index));
        candidates.filter(|kind| uses(kind.resource) > 0).min_by_key(|kind| {
            let (maker, is_put) = (&api.document.operations[kind.maker], kind.sources.is_empty());
            let doubt = match (is_put, kind.sources.contains(&IdSource::Guess)) {
                (false, false) => 0,
                (true, _) if maker.statuses.iter().any(|status| status == "201") => 1,
                (false, true) => 2,
                (true, _) => 3,
            };
            (std::cmp::Reverse(uses(kind.resource)), kind.resource, doubt)
        })
    }

    fn made_by(&self, api: &Api, maker: usize) -> Option<Kind> {
        let (operation, role) = api.operation(maker);
        let is_put = operation.method == Method::PUT && role.is_item;
        let is_post = operation.method == Method::POST
            && (role.effect == Effect::Create || api.made_by(maker).is_some() && !role.is_item)
            && !["search", "list"].contains(&last_word(operation).as_str());
        let (resource, parents) = match role.needs.split_last() {
            Some((own, parents)) if is_put && own.params.len() == 1 => (own.resource, parents),
            _ => (role.collection.filter(|_| is_post)?, role.needs.as_slice()),
        };
        let mut chain = self.chain(parents)?;
        let made = &api.resources.all[resource];
        let is_below_parents = match parents.last() {
            Some(parent) => made.pattern.starts_with(&api.resources.all[parent.resource].pattern),
            None => true,
        };
        let outer_params = made.pattern.iter().filter(|segment| *segment == "{}").count() - made.id_names.len();
        let mut users = api.resources.roles.iter().enumerate();
        let is_enum = users.any(|(index, role)| {
            role.needs.iter().any(|need| need.resource == resource && api.is_enumerated(index, need))
        });
        if is_enum
            || !is_below_parents
            || outer_params != parents.last().map_or(0, |parent| parent.params.end)
            || self.kinds.iter().any(|kind| kind.resource == resource)
        {
            return None;
        }
        let sources = if is_put {
            let id = Field::Path(role.path_params.last()?.clone());
            Draft::new(&api.document, operation).fresh_name(&id, &[]).map(|_| Vec::new())?
        } else {
            id_source::sources(&api.document, operation, made)?
        };
        chain.push(self.kinds.len());
        Some(Kind { resource, chain, maker, sources })
    }

    /// A PUT that makes a thing gives two actions, as it also replaces one.
    fn picks_for(&self, api: &Api, index: usize) -> Vec<Pick> {
        let (operation, role) = api.operation(index);
        let pick = |kind, deed| Pick { operation: index, kind, deed };
        let made = self.kinds.iter().position(|kind| kind.maker == index);
        let mut picks = Vec::from_iter(made.map(|kind| pick(Some(kind), Deed::Make)));
        let aimed = |kind: &Kind| Some(kind.resource) == api.aimed_by_field(index) && role.needs.is_empty();
        if let Some(kind) = self.kinds.iter().position(aimed) {
            return vec![pick(Some(kind), Deed::OtherWrite)];
        }
        let named = role.needs.iter().take_while(|need| !api.is_enumerated(index, need)).count();
        let is_rest_listed = role.needs[named..].iter().all(|need| api.is_enumerated(index, need));
        let chain = self.chain(&role.needs[..named]).filter(|_| is_rest_listed);
        let Some(chain) = chain.filter(|_| made.is_none() || role.is_item) else { return picks };
        let is_itself = role.is_item && named == role.needs.len();
        let deed = match role.effect {
            Effect::Read if is_itself && operation.method == Method::GET => Deed::Read,
            Effect::Read => Deed::OtherRead,
            Effect::Delete if is_itself => Deed::Delete,
            Effect::Update if is_itself => Deed::Update,
            Effect::Update if operation.method == Method::POST => Deed::Verb,
            _ => Deed::OtherWrite,
        };
        picks.push(pick(chain.last().copied(), deed));
        picks
    }
}
