//! The fields of a request that name a user, as when a member is added. They get the actors' names.

use super::request::Binder;
use crate::api::{ApiMap, Entity, unwrapped, unwrapped_mut};
use crate::learn::request_draft::Field;
use crate::learn::rules::model::Part;
use crate::learn::rules::vocabulary::MOST_MEMBERS;
use crate::trace::{ACTOR, Input, Json, NEW, Step};

const USER: &str = "user";

impl ApiMap {
    /// Whether an entity is no more than a user's place in another, as `/teams/7/members/ann` is.
    pub fn is_membership(&self, entity: &Entity) -> bool {
        let user = entity.address.last().and_then(Json::as_str).filter(|_| entity.history.parent.is_some());
        user.is_some_and(|user| self.config.actors.len() > 1 && self.config.actors.contains_key(user))
    }

    /// The input with another actor than the step's where it names a user. It must be about an entity of the trace's, and
    /// neither change what that is called nor log in. With no reset, no real user is named.
    pub fn naming_an_actor(&self, index: usize, step: &Step, mut input: Input) -> Option<Input> {
        let (role, noun, is_new) = (self.operation(index).1, self.noun(index), step.args.contains_key(NEW));
        let actor = self
            .config
            .actors
            .keys()
            .take(MOST_MEMBERS)
            .find(|name| step.args.get(ACTOR).is_some_and(|own| own != *name))?;
        let has_password = unwrapped(&input.body, noun).keys().any(|name| self.field(name).is_password);
        let names_an_entity = step.args.keys().any(|arg| !arg.starts_with('@'));
        if !(self.config.target.reset.wipes() && names_an_entity && !has_password && (is_new || !role.is_item)) {
            return None;
        }
        let unborn = role.path_params.last().filter(|_| is_new && role.is_item);
        let path = input.path.iter_mut().filter(|(name, _)| Some(*name) == unborn);
        let fields = path.chain(unwrapped_mut(&mut input.body, noun).into_iter().flatten());
        let (_, value) = { fields }.find(|(name, value)| value.is_string() && self.field(name).names_a_user)?;
        *value = actor.as_str().into();
        Some(input)
    }
}

impl Binder<'_> {
    /// A field that holds an actor's name becomes a parameter, unless the user has pinned it.
    pub fn fill_user(&mut self) -> Option<()> {
        let (users, api) = (self.plan.users?, self.context.api);
        let body = unwrapped(&self.draft.input.body, api.noun(self.sample.operation));
        let in_body = body.keys().filter_map(|name| Some((name, Field::at(&self.pointer_to(name)?))));
        let in_path = self.role.path_params.last().map(|name| (name, Field::Path(name.clone())));
        let (_, field) = in_path.into_iter().chain(in_body).find(|(name, field)| {
            let is_actor = |value: Json| self.plan.sorts[users].members.iter().any(|it| value == *it);
            self.draft.value(field).is_some_and(is_actor)
                && self.draft.expression(field).is_none()
                && !api.is_given(self.operation, name)
        })?;
        let slot = self.param(USER, users, Part::Choice);
        self.draft.fill(field, self.head.params[slot].name.clone());
        self.links.push((USER.to_owned(), slot));
        Some(())
    }
}
