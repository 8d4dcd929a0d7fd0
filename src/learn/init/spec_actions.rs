//! A spec's actions, with the values of their parameters.

use base::error::{Error, Result};
use itertools::Itertools;
use tla::{ModelSource, Value, to_json};

use super::next_relation::{Argument, Definitions};
use crate::config::is_built_in;
use crate::learn::toml_writer::Page;
use crate::model::{EngineHandle, Origin};
use crate::trace::Json;

/// The longest range that is written out as a list.
const MOST_LISTED: i64 = 20;

pub struct Action {
    pub name: String,
    pub params: Vec<Param>,
    /// Why no config can bind it as it is.
    pub obstacle: Option<String>,
}

#[derive(Clone)]
pub struct Param {
    pub name: String,
    /// The name of its set, if that has one.
    pub set: Option<String>,
    /// Empty if the spec does not show them.
    pub values: Vec<Json>,
    /// How the spec has it, where that is not what the config says.
    pub doubt: Option<String>,
}

pub fn actions(source: &ModelSource) -> Result<Vec<Action>> {
    let engine = EngineHandle::open(Origin::Local(source.clone()))?;
    let reader = Reader { definitions: Definitions::read(&engine.outline)?, engine: &engine };
    let mut actions = Vec::new();
    for (name, arguments) in reader.definitions.calls() {
        let operator = &engine.outline.operators[&name];
        let params = operator.params.iter().zip(&arguments).map(|(name, arguments)| reader.param(name, arguments));
        let taken = operator.params.iter().find(|param| is_built_in(param));
        let taken = taken.map(|param| format!("`{param}` already means something in templates: rename the parameter"));
        actions.push(Action { name, params: params.collect(), obstacle: taken });
    }
    if actions.is_empty() {
        return Err(Error::input(format!("{} has no actions", source.spec.display()))
            .fix("name the next-state relation in the cfg, with `SPECIFICATION` or `NEXT`"));
    }
    // `j` in a set that depends on the state is most likely what `j` is elsewhere.
    let known: Vec<_> = actions.iter().flat_map(|it| &it.params).filter(|it| it.set.is_some()).cloned().collect();
    for param in actions.iter_mut().flat_map(|action| &mut action.params).filter(|param| param.values.is_empty()) {
        if let Some(namesake) = known.iter().find(|other| other.name == param.name) {
            (param.set, param.values) = (namesake.set.clone(), namesake.values.clone());
        }
    }
    Ok(actions)
}

impl Action {
    pub fn write_params(&self, page: &mut Page) {
        for Param { name, doubt, .. } in &self.params {
            doubt.iter().for_each(|doubt| page.note(&format!("TODO: give `{name}` a constant set or a list. {doubt}")));
        }
        let values = |param: &Param| match &param.set {
            Some(set) => set.as_str().into(),
            None if param.values.is_empty() => vec!["TODO"].into(),
            None => toml::Value::try_from(&param.values).unwrap_or_else(|_| vec!["TODO"].into()),
        };
        page.set_all("params", self.params.iter().map(|param| (param.name.clone(), values(param))));
    }
}

struct Reader<'a> {
    definitions: Definitions<'a>,
    engine: &'a EngineHandle,
}

impl Reader<'_> {
    fn param(&self, name: &str, arguments: &[Argument]) -> Param {
        let each: Option<Vec<_>> = arguments.iter().map(|argument| self.values(argument)).collect();
        let mut values = Vec::new();
        for value in each.into_iter().flatten().flatten() {
            values.extend((!values.contains(&value)).then_some(value));
        }
        let set = arguments.iter().find_map(|argument| match argument {
            Argument::In(set) if self.named_set(set).is_some_and(|all| all.len() == values.len()) => Some(set.clone()),
            _ => None,
        });
        let mut written = arguments.iter().map(|argument| match argument {
            Argument::In(set) => format!("The spec takes it from {set}."),
            Argument::Is(expression) => format!("The spec passes {expression}."),
        });
        let doubt = values.is_empty().then(|| written.join(" "));
        Param { name: name.to_owned(), set, values, doubt }
    }

    fn values(&self, argument: &Argument) -> Option<Vec<Json>> {
        let set = match argument {
            Argument::Is(expression) => return Some(vec![self.scalar(expression)?]),
            Argument::In(set) => set,
        };
        if let Some(members) = set.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            return members.split(',').map(|member| self.scalar(member)).collect();
        }
        let Some((low, high)) = set.split_once("..") else { return self.named_set(set) };
        let (low, high) = (self.scalar(low)?.as_i64()?, self.scalar(high)?.as_i64()?);
        (high.checked_sub(low)? < MOST_LISTED).then(|| (low..=high).map(Json::from).collect())
    }

    fn named_set(&self, name: &str) -> Option<Vec<Json>> {
        if name == "BOOLEAN" {
            return Some(vec![false.into(), true.into()]);
        }
        let Value::Set(members) = self.constant(name)? else { return None };
        (!members.is_empty()).then(|| members.iter().map(to_json).collect())
    }

    fn scalar(&self, expression: &str) -> Option<Json> {
        match expression {
            "TRUE" | "FALSE" => Some((expression == "TRUE").into()),
            _ => match serde_json::from_str(expression) {
                Ok(literal @ (Json::String(_) | Json::Number(_))) => Some(literal),
                _ => self.constant(expression).as_ref().map(to_json),
            },
        }
    }

    /// Nothing for a name that varies, or that has no finite value.
    fn constant(&self, name: &str) -> Option<Value> {
        let outline = &self.engine.outline;
        let is_name = outline.constants.contains(name) || outline.operators.contains_key(name);
        if !is_name || self.definitions.varies(name) || outline.check_observable(name, 0).is_err() {
            return None;
        }
        self.engine.constant(name).ok().flatten()
    }
}
