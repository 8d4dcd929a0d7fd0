//! Holds a config against a spec, and lists every step that the fuzzer can choose.

use std::ops::Range;
use std::sync::Arc;

use base::error::{Complaint, Error, Result, suggest};
use itertools::Itertools;
use tla::syntax::expression_text::Expression;
use tla::{Call, Outline, Value, to_json};

use super::engine_handle::EngineHandle;
use super::state_space::Choice;
use crate::config::{Action, Config, Domain, Expectation, ExpectedArg, Moment, Spanned};
use crate::trace::{Args, Event, Json, Outcome, Step};

/// A state may be asked about all of them.
const MOST_CHOICES: usize = 20_000;

pub fn choices(config: &Config, engine: &EngineHandle) -> Result<Arc<[Choice]>> {
    let outline = &engine.outline;
    let mut choices = Vec::new();
    for (index, (name, action)) in config.actions.iter().enumerate() {
        let formals = check_action(config, outline, action)?;
        for args in combinations(config, action, formals, Some(engine), choices.len())? {
            let placed = |error: Error| config.file.error(action.operator.span(), error);
            let shown = action.expectations.iter().filter(|expectation| expectation.moment != Moment::Refused);
            let shows =
                shown.map(|expectation| outline.call(&expectation.operator, expectation.args_for(&args).iter()));
            let shows = shows.collect::<Result<_>>().map_err(placed)?;
            let call = outline.open_call(action.operator.get_ref(), &args).map_err(placed)?;
            choices.push(Choice { step: Step::new(name.clone(), args), action: index, call, shows });
        }
    }
    try_out(config, engine, &choices)?;
    Ok(choices.into())
}

/// What only the engine can tell is found out before the first request: whether the next-state relation gives values
/// for the parameters that an action leaves out, and whether the expressions load.
fn try_out(config: &Config, engine: &EngineHandle, choices: &[Choice]) -> Result<()> {
    let is_expression = |it: &&Expectation| Expression::is_one(&it.operator);
    let mut expressions = Vec::new();
    for choice in choices.iter().unique_by(|choice| choice.action) {
        let action = &config.actions[choice.action];
        if choice.call.is_open() {
            let asked = [choice.call.clone()];
            let tried = engine
                .ask(move |engine| engine.initial()?.first().map(|state| engine.successors(state, &asked)).transpose());
            let missing = engine.outline.operators[&*choice.call.operator]
                .params
                .iter()
                .filter(|it| !action.params.contains_key(*it))
                .join(", ");
            tried.map_err(|error| {
                config
                    .file
                    .error(action.operator.span(), error)
                    .fix(format!("add {missing} to `params`, with the name of a TLA+ set or a list"))
            })?;
        }
        for expectation in action.expectations.iter().filter(is_expression) {
            expressions.push((
                expectation,
                engine.outline.call(&expectation.operator, expectation.args_for(&choice.step.args).iter())?,
            ));
        }
    }
    let load = |calls: Vec<Call>| engine.ask(move |engine| engine.evaluate(&[], &calls));
    if expressions.is_empty() || load(expressions.iter().map(|(_, call)| call.clone()).collect()).is_ok() {
        return Ok(());
    }
    expressions.into_iter().try_for_each(|(it, call)| {
        load(vec![call]).map(drop).map_err(|error| config.file.error(it.span.clone(), error))
    })
}

/// The steps of a config whose model cannot be asked about operators.
pub fn unchecked_steps(config: &Config, sets: Option<&EngineHandle>) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    for (name, action) in &config.actions {
        let formals: Vec<_> = action.params.keys().cloned().collect();
        let all = combinations(config, action, &formals, sets, steps.len())?;
        steps.extend(all.into_iter().map(|args| Step::new(name.clone(), args)));
    }
    Ok(steps)
}

pub fn internal(config: &Config, outline: &Outline) -> Result<Arc<[Call]>> {
    let call = |name: &Spanned<String>| outline.spontaneous(name.get_ref()).map_err(at(config, name.span()));
    config.model.internal.iter().map(call).collect()
}

/// The event that a restart is.
pub fn restart(config: &Config, outline: &Outline) -> Result<Event> {
    let call = |name: &Spanned<String>| outline.spontaneous(name.get_ref()).map_err(at(config, name.span()));
    let name = config.model.restart.as_ref().map(call).transpose()?.map(|call| call.operator).unwrap_or_default();
    Ok(Event { name, restart: true, outcome: Some(Outcome::Ok), ..Event::default() })
}

fn at(config: &Config, span: Range<usize>) -> impl FnOnce(Complaint) -> Error {
    move |(message, fix)| config.file.error(span, message).fix(fix)
}

/// Gives the operator's formal parameters.
fn check_action<'a>(config: &Config, outline: &'a Outline, action: &Action) -> Result<&'a [String]> {
    let name = action.operator.get_ref();
    let formals = &outline.action(name).map_err(at(config, action.operator.span()))?.params;
    if let Some((param, domain)) = action.params.iter().find(|(param, _)| !formals.contains(param)) {
        let fix = suggest(param, formals.iter().map(String::as_str));
        return Err(at(config, domain.span())((format!("{name} has no parameter {param}"), fix)));
    }
    if let Some(reply) = &action.reply {
        outline.action(reply.get_ref()).map_err(at(config, reply.span()))?;
    }
    for expectation in &action.expectations {
        outline
            .check_observable(&expectation.operator, expectation.args.len())
            .map_err(at(config, expectation.span.clone()))?;
        for arg in &expectation.args {
            if let ExpectedArg::Name(word) = arg
                && !outline.model_values.contains(word)
            {
                let fix = suggest(word, formals.iter().chain(&outline.model_values).map(String::as_str));
                return Err(at(config, expectation.span.clone())((
                    format!("{word} is neither a parameter nor a model value"),
                    fix,
                )));
            }
        }
    }
    Ok(formals)
}

fn combinations(
    config: &Config,
    action: &Action,
    formals: &[String],
    engine: Option<&EngineHandle>,
    so_far: usize,
) -> Result<Vec<Args>> {
    let mut all = vec![serde_json::Map::new()];
    for (name, domain) in formals.iter().filter_map(|name| action.params.get_key_value(name)) {
        let values = match domain.get_ref() {
            Domain::Listed(values) => values.clone(),
            Domain::Named(set) => members(config, set, domain.span(), engine)?,
        };
        if so_far + all.len() * values.len() > MOST_CHOICES {
            let message =
                format!("the actions have more than {MOST_CHOICES} combinations of arguments, which is the limit");
            return Err(config
                .file
                .error(domain.span(), message)
                .fix("use smaller sets: two or three values find most bugs"));
        }
        let extend = |args: &serde_json::Map<_, _>, value: &Json| {
            args.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
        };
        all = all.iter().flat_map(|args| values.iter().map(|value| extend(args, value))).collect();
    }
    Ok(all.into_iter().map(Arc::new).collect())
}

/// A set's members, which must not depend on the state.
fn members(config: &Config, set: &str, span: Range<usize>, engine: Option<&EngineHandle>) -> Result<Vec<Json>> {
    if set == "BOOLEAN" {
        return Ok(vec![false.into(), true.into()]);
    }
    let Some(engine) = engine else {
        return Err(at(config, span)((
            format!("there is no spec to give the set {set}"),
            "set `model.spec`, or list the values".to_owned(),
        )));
    };
    engine.outline.check_observable(set, 0).map_err(at(config, span.clone()))?;
    match engine.constant(set)? {
        Some(Value::Set(members)) if !members.is_empty() => Ok(members.iter().map(to_json).collect()),
        Some(other) => Err(at(config, span)((
            format!("{set} is {other}"),
            "name a constant set with at least one member".to_owned(),
        ))),
        None => Err(Error::input("the spec has no initial state")),
    }
}
