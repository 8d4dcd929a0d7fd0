//! The starter model's actions as tables of the config.

use itertools::Itertools;

use super::id_source::IdSource;
use super::own_things::{Wants, hold_back, is_saved, latest};
use super::selection::Deed;
use super::starter_model::{Action, Lifecycle, Starter, documents_absence};
use crate::api::spelling::plain;
use crate::api::{Effect, Want, id_fields};
use crate::learn::request_draft::{Draft, Field};
use crate::learn::toml_writer::Page;

impl Starter<'_> {
    /// Gives the ids of the operations that are held back.
    pub fn write_actions(&self, page: &mut Page) -> Vec<String> {
        let mut held = Vec::new();
        page.gap();
        page.note(
            "Each action has `may_refuse`, because the model does not know when the service says no. Remove it once \
             the action's guard is exact. To check a response, compare it with an expression of the spec:",
        );
        page.example("expect = { \"order[o]\" = \"body.status\" }");
        for action in &self.actions {
            page.table("actions", &action.name);
            page.set_all("params", action.params.iter().map(|it| (it.name.clone(), self.sorts[it.sort].name.clone())));
            if action.has_user {
                page.set("actor", "{{ u }}");
            }
            if !self.write_action(action, page) {
                hold_back(self.api, action.pick.operation, page);
                held.push(action.operation.name.to_string());
            }
            let may_redirect =
                action.operation.statuses.iter().any(|status| status.starts_with('3') && status != "304");
            if may_redirect && !self.guesses(action) {
                page.note("The document says that it may redirect.");
                page.set("refused", "status >= 300");
            }
            page.set("may_refuse", true);
        }
        held
    }

    fn guesses(&self, action: &Action) -> bool {
        let made = if action.pick.deed == Deed::Make { action.pick.kind } else { None };
        made.is_some_and(|kind| self.lifecycles[kind].kind.sources.contains(&IdSource::Guess))
    }

    /// The expression for a key of one of the trace's things: that of the action's parameters, or else the latest.
    fn key(&self, action: &Action, want: &Want) -> Option<String> {
        let chain = self.chain(action.pick.kind);
        let (is_unborn, is_meant) = (action.pick.deed == Deed::Make, |it: &&Lifecycle| match want {
            Want::Own(resources, key) => resources == &[it.kind.resource] && is_saved(self.api, it.kind.resource, key),
            _ => false,
        });
        match (want, chain.split_last()) {
            (Want::Aimed(key), Some((own, _))) => {
                is_saved(self.api, own.kind.resource, key).then(|| self.id(action, own))
            }
            _ => {
                let mut made = chain.iter().copied().take(chain.len().saturating_sub(usize::from(is_unborn)));
                let is_other = |it: &&Lifecycle| it.kind.chain.len() == 1 && it.kind.maker != action.pick.operation;
                let other =
                    || self.lifecycles.iter().filter(is_other).find(is_meant)?.tables.last().map(|it| latest(it));
                made.find(is_meant).map(|named| self.id(action, named)).or_else(other)
            }
        }
    }

    /// Says whether it keeps to the trace's own things.
    fn write_action(&self, action: &Action, page: &mut Page) -> bool {
        let (chain, role) = (self.chain(action.pick.kind), &self.api.resources.roles[action.pick.operation]);
        let mut draft = Draft::new(&self.api.document, action.operation);
        let key = |want: &Want| self.key(action, want);
        let wants = Wants::of(self.api, action.pick.operation, &mut draft, key);
        for (lifecycle, need) in chain.iter().zip(&role.needs) {
            for (name, entry) in role.path_params[need.params.clone()].iter().zip(self.entries(action, lifecycle)) {
                draft.fill(Field::Path(name.clone()), entry);
            }
        }
        action.choices.iter().for_each(|(field, param)| draft.fill(field.clone(), param.clone()));
        let (id, mut after) = (Field::Path(role.path_params.last().cloned().unwrap_or_default()), Page::default());
        match (chain.last(), action.pick.deed) {
            (Some(own), Deed::Make) => {
                page.set("when", format!("{} is undefined", self.id(action, own)));
                self.make(action, own, id, &mut draft, &mut after);
            }
            (Some(own), Deed::Read) => {
                if own.stays_deleted {
                    page.note("The service may give a deleted thing's id to a new one.");
                    page.set("when", chain.iter().map(|it| self.is_latest(action, it)).join(" and "));
                }
                if documents_absence(action.operation) && own.tables.len() == 1 {
                    page.note(&format!("Until `{}` is made, it asks for an id that names nothing.", own.param));
                    draft.fill(id.clone(), format!("{} | default({})", self.id(action, own), draft.unknown_id(&id)));
                }
                self.check_id(own, action, &mut after);
            }
            (Some(own), Deed::Update) => self.keep_identity(action, own, &mut draft),
            _ if role.effect == Effect::Create => draft.freshen_names(&[]),
            _ => {}
        }
        let (params, is_confined) = (Vec::from_iter(chain.last().map(|it| it.param.as_str())), wants.is_some());
        // What `make` and `keep_identity` have filled in is new, or the thing's own key.
        wants.into_iter().for_each(|wants| wants.fill(&mut draft, &params, key, |want| !matches!(want, Want::Own(..))));
        draft.write(self.api.prefix(Some(action.operation)), page);
        page.text += &after.text;
        is_confined
    }

    /// `order_id[o]`, for each of a thing's tables.
    fn entries(&self, action: &Action, lifecycle: &Lifecycle) -> Vec<String> {
        lifecycle.tables.iter().map(|table| format!("{table}[{}]", self.member(action, lifecycle))).collect()
    }

    /// A parameter, or what a table says that the thing within it was made in.
    fn member(&self, action: &Action, lifecycle: &Lifecycle) -> String {
        let chain = self.chain(action.pick.kind);
        let inner = chain.iter().skip_while(|it| it.param != lifecycle.param).nth(1);
        match inner.zip(inner.and_then(|it| it.parent.as_ref())) {
            Some((inner, (_, table))) if action.params.iter().all(|it| it.name != lifecycle.param) => {
                let holder = format!("{table}[{}]", self.member(action, inner));
                // A thing that was never made is asked for within the latest that was.
                let latest = lifecycle.tables.last().filter(|_| action.pick.deed == Deed::Read);
                holder + &latest.map(|ids| format!(" | default({ids} | list | last)")).unwrap_or_default()
            }
            _ => lifecycle.param.clone(),
        }
    }

    fn id(&self, action: &Action, lifecycle: &Lifecycle) -> String {
        self.entries(action, lifecycle).pop().unwrap_or_default()
    }

    /// That no later thing was saved with the same id.
    fn is_latest(&self, action: &Action, lifecycle: &Lifecycle) -> String {
        let (entry, param) = (self.id(action, lifecycle), self.member(action, lifecycle));
        let table = lifecycle.tables.last().map_or("", String::as_str);
        format!("({entry} is undefined or key_of({table}, {entry}) == ({param}))")
    }

    fn make(&self, action: &Action, own: &Lifecycle, id: Field, draft: &mut Draft, after: &mut Page) {
        let params = [own.param.as_str()];
        let mut sources: Vec<_> = own.kind.sources.iter().map(IdSource::expression).collect();
        if sources.is_empty() {
            let name = draft.fresh_name(&id, &params).unwrap_or_default();
            draft.fill(id, name.clone());
            for field in self.own_id_fields(own, draft) {
                draft.fill(field, name.clone());
            }
            sources.push(name);
        }
        for field in draft.open_fields() {
            let is_meant = |other: &&Lifecycle| plain(field.name()) == format!("{}id", plain(&other.noun));
            match self.lifecycles.iter().find(is_meant).filter(|other| other.param != own.param) {
                Some(parent) if self.chain(action.pick.kind).iter().any(|it| it.param == parent.param) => {
                    draft.fill(field, self.id(action, parent))
                }
                Some(Lifecycle { kind, tables, .. }) if kind.chain.len() == 1 && tables.len() == 1 => {
                    draft.fill(field, latest(&tables[0]));
                }
                _ => {}
            }
        }
        draft.freshen_names(&params);
        if own.kind.sources.contains(&IdSource::Guess) {
            after
                .note("The document does not say where the new id is. Until this finds one, a success counts as a no.");
            after.set("refused", format!("status >= 300 or {} is undefined", sources.concat()));
        }
        let holder = own
            .parent
            .as_ref()
            .map(|(kind, table)| (format!("{table}[{}]", own.param), self.lifecycles[*kind].param.clone()));
        after.set_all("save", self.entries(action, own).into_iter().zip(sources).chain(holder));
    }

    /// The fields of a body that repeat the id in the path.
    fn own_id_fields(&self, own: &Lifecycle, draft: &Draft) -> Vec<Field> {
        let resource = &self.api.resources.all[own.kind.resource];
        let is_id = |field: &Field| match own.kind.sources.last() {
            Some(IdSource::Response(path)) => path.last().is_some_and(|name| name == field.name()),
            Some(IdSource::Request(name)) => name == field.name(),
            _ => resource.id_names.iter().any(|names| names.contains(&plain(field.name()))) || field.name() == "id",
        };
        draft.open_fields().into_iter().filter(is_id).collect()
    }

    /// An update must not rename the thing, nor give it a name that another has.
    fn keep_identity(&self, action: &Action, own: &Lifecycle, draft: &mut Draft) {
        for field in self.own_id_fields(own, draft) {
            draft.fill(field, self.id(action, own));
        }
        let params = [own.param.as_str()];
        draft.freshen_names(&params);
    }

    /// Asserts that a read gives the thing that was asked for, where there is no doubt which field says so.
    fn check_id(&self, own: &Lifecycle, read: &Action, after: &mut Page) {
        let [source @ IdSource::Response(path)] = own.kind.sources.as_slice() else { return };
        let (resource, field) = (&self.api.resources.all[own.kind.resource], plain(path.last().map_or("", |it| it)));
        let is_certain = id_fields(resource, 0).first().is_some_and(|called| called.ends_with(&field));
        if is_certain && self.api.document.response_fields(read.operation).contains(path) {
            let (shown, saved) = (source.expression(), self.id(read, own));
            after.set("assert", format!("{shown} is undefined or {saved} is undefined or {shown} == {saved}"));
        }
    }
}
