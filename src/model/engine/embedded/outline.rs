//! The names in a loaded model, and which of its operators the checker can evaluate.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tla_checker::ast::{Expr, Value as Native};
use tla_checker::eval::Definitions;
use tla_checker::level::{Level, LevelAnalysis};
use tla_checker::modules::{ModuleRegistry, resolve_instances};

use super::load::{Model, SILENCED, TRY_TLC};
use crate::error::{Error, Result};
use crate::model::engine::interface::{Operator, Outline};
use crate::model::engine::sources::Sources;

pub fn describe(model: &Model, sources: &Sources) -> Result<Outline> {
    let Model { spec, cfg, .. } = model;
    let texts = |names: &[Arc<str>]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
    let mut model_values = BTreeSet::new();
    cfg.constants.iter().for_each(|(_, value)| collect_model_values(value, &mut model_values));
    let properties = cfg.properties.iter().map(|name| format!("PROPERTY {name}"));
    let action_constraints = cfg.action_constraints.iter().map(|name| format!("ACTION_CONSTRAINT {name}"));
    let mut outline = Outline {
        engine: "embedded".to_owned(),
        variables: texts(&spec.vars),
        constants: texts(&spec.constants).into_iter().collect(),
        model_values,
        operators: operators(model, sources),
        next: next_name(model),
        invariants: texts(&cfg.invariants),
        constraints: texts(&cfg.constraints),
        view: cfg.view.as_deref().map(str::to_owned),
        unchecked: properties.chain(action_constraints).collect(),
        files: sources.paths(),
        record_fields: sources.record_fields(),
    };

    let initial = mentions(&model.init);
    let needed = initial.iter().chain(&outline.invariants).chain(&outline.constraints).chain(&outline.view);
    if let Some(reason) = needed.filter_map(|name| outline.operators.get(name)?.unsupported.as_ref()).next() {
        return Err(Error::input(reason));
    }
    // The checker's private copies of instantiated operators have a `#` or a `.` in their names.
    outline
        .operators
        .retain(|name, _| !name.contains(['#', '.']) && SILENCED.iter().all(|(_, stand_in)| name != stand_in));
    Ok(outline)
}

/// The checker may have put the relation's body in place of its name.
fn next_name(model: &Model) -> Option<String> {
    let Some(specification) = &model.cfg.specification else {
        return model.cfg.next.as_deref().map(str::to_owned);
    };
    let next = model.spec.next.as_ref()?;
    if let Expr::Var(name) = next {
        return Some(name.to_string());
    }
    let matching = model.definitions.iter().filter(|(_, (params, body))| params.is_empty() && **body == *next);
    let written = mentions(&model.definitions.get(specification)?.1);
    let names = matching.map(|(name, _)| name.to_string()).filter(|name| !name.contains('#'));
    names.min_by_key(|name| (!written.contains(name), name != "Next"))
}

fn operators(model: &Model, sources: &Sources) -> BTreeMap<String, Operator> {
    let mut operators = BTreeMap::new();
    let mut uses = Vec::new();
    for (prefix, home, definitions) in scopes(model) {
        let mut levels = LevelAnalysis::new(&model.spec.vars, &definitions);
        for (name, (params, body)) in &definitions {
            let full_name = format!("{prefix}{name}");
            let written = name.rsplit('!').next().and_then(|name| name.split('#').next()).unwrap_or(name);
            let mut modules = sources.module(&home).into_iter().chain(&sources.modules);
            let place = modules.find_map(|module| Some((module, module.code.line(module.code.definition(written)?))));
            let (module, line) = place.unwrap_or((sources.spec(), 1));
            let replaced = model.constants.contains_key(name);
            let unsupported = match &**body {
                Expr::Unparsed(unparsed) if !replaced => Some(format!(
                    "{}:{}: the embedded engine cannot parse `{written}`: {}; mend it or, {TRY_TLC}",
                    module.path.display(),
                    unparsed.line,
                    unparsed.message
                )),
                _ => None,
            };
            if !replaced {
                let in_scope =
                    |used: String| if definitions.contains_key(&*used) { format!("{prefix}{used}") } else { used };
                uses.extend(mentions(body).into_iter().map(|used| (full_name.clone(), in_scope(used))));
            }
            let operator = Operator {
                params: params.iter().map(|param| param.to_string()).collect(),
                is_action: levels.levels(body).exact == Level::Action,
                file: module.path.clone(),
                line,
                unsupported,
            };
            operators.insert(full_name, operator);
        }
    }
    spread(&mut operators, &uses, model);
    operators
}

/// The spec's definitions and those of each named instance, with their prefix and module.
fn scopes(model: &Model) -> Vec<(String, String, Definitions)> {
    let mut scopes = vec![(String::new(), String::new(), model.definitions.clone())];
    let mut registry = ModuleRegistry::with_overrides(model.spec.operator_overrides.clone());
    for instance in &model.spec.instances {
        // The model has loaded, so only a standard module can fail here, and it has no file.
        if registry.get(&instance.module_name).is_none() && registry.load(&instance.module_name, &model.path).is_ok() {
            registry.merge_declarations(&instance.module_name, &model.path).ok();
        }
    }
    for (alias, definitions) in resolve_instances(&model.spec, &registry).map(|(named, ..)| named).unwrap_or_default() {
        let declared = model.spec.instances.iter().find(|instance| instance.alias.as_ref() == Some(&alias));
        let home = declared.map(|instance| instance.module_name.to_string()).unwrap_or_default();
        scopes.push((format!("{alias}!"), home, definitions));
    }
    scopes
}

/// What uses an unsupported operator is unsupported, and what uses an instance's action is an action.
fn spread(operators: &mut BTreeMap<String, Operator>, uses: &[(String, String)], model: &Model) {
    let mut levels = LevelAnalysis::new(&model.spec.vars, &model.definitions);
    let mut may_be_action = |name: &str| {
        model.definitions.get(name).is_some_and(|(_, body)| {
            levels.levels(body).exact < Level::Action && !format!("{body:?}").contains("EnabledOp(")
        })
    };
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (user_name, used) in uses {
            let Some(used) = operators.get(used) else { continue };
            let (is_action, unsupported) = (used.is_action, used.unsupported.clone());
            let Some(user) = operators.get_mut(user_name) else { continue };
            if user.unsupported.is_none() && unsupported.is_some() {
                (user.unsupported, changed) = (unsupported, true);
            }
            if is_action && !user.is_action && may_be_action(user_name) {
                (user.is_action, changed) = (true, true);
            }
        }
    }
}

/// The names that an expression uses. The checker exports no way to visit its hundred kinds of
/// node, so they are read from the derived debug text, which the pinned version fixes.
pub fn mentions(expr: &Expr) -> BTreeSet<String> {
    let text = format!("{expr:?}");
    let quoted_after = |opening: &'static str| text.split(opening).skip(1).map(|rest| rest.split('"'));
    let plain = ["Var(\"", "FnCall(\"", "Prime(\"", "CustomOp(\"", "UnparsedDefinition { name: \""];
    let plain = plain.into_iter().flat_map(quoted_after).filter_map(|mut parts| parts.next().map(str::to_owned));
    let qualified = quoted_after("QualifiedCall(Var(\"")
        .filter_map(|mut parts| Some(format!("{}!{}", parts.next()?, parts.nth(1)?)));
    plain.chain(qualified).collect()
}

fn collect_model_values(value: &Native, names: &mut BTreeSet<String>) {
    match value {
        Native::Model(name) => drop(names.insert(name.to_string())),
        Native::Set(members) => members.iter().for_each(|member| collect_model_values(member, names)),
        other => {
            for (key, value) in other.as_function_map().unwrap_or_default() {
                collect_model_values(&key, names);
                collect_model_values(&value, names);
            }
        }
    }
}
