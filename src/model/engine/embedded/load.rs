//! Loads a spec and its cfg into the checker, and words its complaints.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use tla_checker::ast::{Env, Expr, Spec, Value as Native};
use tla_checker::checker::{CheckerConfig, PrepareSpecError, prepare_spec};
use tla_checker::config::{TlcConfig, apply_config, override_operators, parse_cfg};
use tla_checker::eval::{Definitions, clear_resolved_instances, set_symbolic_integers};
use tla_checker::modules::merge_extended_declarations;
use tla_checker::parser::parse;
use tla_checker::stdlib::is_stdlib_module;

use crate::error::{Error, Result};
use crate::model::engine::sources::{SourceFile, Sources};
use crate::temp_folder::TempFolder;

/// The checker's `Print` and `PrintT` write to the terminal, so silent operators stand in.
/// Their names are as long, because columns matter in TLA+.
pub const SILENCED: [(&str, &str); 2] = [("Print", "Pr1nt"), ("PrintT", "Pr1ntT")];

thread_local! {
    /// The checker keeps one model's instances for each thread. This says whose.
    static ACTIVE: RefCell<Weak<TempFolder>> = const { RefCell::new(Weak::new()) };
}

pub struct Model {
    /// With its variables sorted.
    pub spec: Spec,
    pub init: Expr,
    pub cfg: TlcConfig,
    pub constants: Env,
    pub definitions: Definitions,
    /// The copy of the spec that the checker reads.
    pub path: PathBuf,
    assigned: Env,
    folder: Rc<TempFolder>,
}

impl Model {
    pub fn load(sources: &Sources) -> Result<Self> {
        set_symbolic_integers(true);
        check_imports(sources)?;
        let folder = Rc::new(sources.stage(|module| silenced(module, sources))?);
        let path = folder.path().join(format!("{}.tla", sources.spec().name));
        let mut spec = parse_module(sources.spec(), sources)?;
        for module in &sources.modules[1..] {
            parse_module(module, sources)?;
        }
        merge_extended_declarations(&mut spec, &path)
            .map_err(|cause| sources.spec().error_at(0, cause).mend(TRY_TLC))?;

        let cfg = parse_cfg(&sources.cfg.text).map_err(|cause| cfg_syntax_error(&sources.cfg, &cause))?;
        if cfg.init.is_none() && cfg.specification.is_none() {
            return Err(sources.no_initial_predicate());
        }
        let text = silenced(sources.spec(), sources);
        let mut spec = override_operators(&cfg, spec, &text, Some(&path)).map_err(|cause| sources.cfg_error(&cause))?;
        spec.vars.sort();
        let [print, print_true] = SILENCED.map(|(_, stand_in)| Arc::from(stand_in));
        spec.definitions.insert(print, (vec!["_out".into(), "_val".into()], Arc::new(Expr::Var("_val".into()))));
        spec.definitions.insert(print_true, (vec!["_out".into()], Arc::new(Expr::Lit(Native::Bool(true)))));

        // Neither properties nor symmetry are used, so they cannot be a reason to refuse a spec.
        let used =
            TlcConfig { properties: Vec::new(), symmetry: None, ..parse_cfg(&sources.cfg.text).map_err(Error::input)? };
        let mut assigned = Env::new();
        apply_config(&used, &mut spec, &mut assigned, &mut CheckerConfig::default(), &[], &[], true).map_err(
            |cause| {
                let error = sources.cfg_error(&cause);
                if cause.contains("not found") { error } else { error.mend(TRY_TLC) }
            },
        )?;
        let init = spec.init.clone().ok_or_else(|| sources.no_initial_predicate())?;

        let (constants, definitions) = Default::default();
        let mut model = Self { spec, init, cfg, constants, definitions, path, assigned, folder };
        (model.constants, model.definitions) = model.prepare(sources)?;
        for variable in &model.spec.vars {
            model.constants.remove(variable);
        }
        Ok(model)
    }

    /// Makes this the model that the checker evaluates on this thread.
    pub fn activate(&self, sources: &Sources) -> Result<()> {
        if ACTIVE.with_borrow(|active| active.as_ptr() != Rc::as_ptr(&self.folder)) {
            self.prepare(sources)?;
        }
        Ok(())
    }

    fn prepare(&self, sources: &Sources) -> Result<(Env, Definitions)> {
        clear_resolved_instances();
        ACTIVE.set(Rc::downgrade(&self.folder));
        let spec = sources.spec();
        let assumption = |index: usize| {
            let mut keywords = spec.code.words().filter(|(_, word)| matches!(*word, "ASSUME" | "ASSUMPTION"));
            keywords.nth(index).map_or(0, |(at, _)| at)
        };
        prepare_spec(&self.spec, &self.assigned, Some(&self.path), true).map_err(|error| match error {
            PrepareSpecError::MissingConstants(names) => {
                sources.unassigned_constant(names.first().map_or("", |name| name))
            }
            PrepareSpecError::AssumeViolation(index) => {
                spec.error_at(assumption(index), "this assumption is false").mend("change the constants in the cfg")
            }
            PrepareSpecError::AssumeError(index, cause) => {
                spec.error_at(assumption(index), format!("cannot evaluate this assumption: {cause}")).mend(TRY_TLC)
            }
            PrepareSpecError::ConstantSubstitution(cause) => sources.cfg_error(&cause),
            PrepareSpecError::InstanceError(cause) => spec.error_at(0, cause).mend(TRY_TLC),
            PrepareSpecError::ModuleParse(cause) => spec.error_at(0, cause).mend(TRY_TLC),
            other => spec.error_at(0, format!("{other:?}")).mend(TRY_TLC),
        })
    }
}

fn check_imports(sources: &Sources) -> Result<()> {
    let mut imports = sources.modules.iter().flat_map(|module| module.code.imports());
    match imports.find(|(_, name)| !is_stdlib_module(name) && sources.module(name).is_none()) {
        Some((_, name)) => Err(sources.missing_module(name).mend(format!(
            "put {name}.tla beside the spec or in a library folder; for a module in a jar, use `--engine tlc`"
        ))),
        None => Ok(()),
    }
}

fn parse_module(module: &SourceFile, sources: &Sources) -> Result<Spec> {
    parse(&silenced(module, sources)).map_err(|error| {
        let offset = error.span.map_or(0, |span| span.start as usize);
        module.error_at(offset, format!("the spec does not parse: {error}")).mend(format!("mend this line; {TRY_TLC}"))
    })
}

fn silenced(module: &SourceFile, sources: &Sources) -> String {
    let mut text = module.text.clone();
    // A spec that does not import TLC may use these names for its own ends.
    let imports_tlc = sources.modules.iter().any(|module| module.code.imports().iter().any(|(_, name)| *name == "TLC"));
    for (name, stand_in) in SILENCED {
        if imports_tlc && sources.modules.iter().all(|module| module.code.definition(name).is_none()) {
            for (at, _) in module.code.words().filter(|(_, word)| *word == name) {
                text.replace_range(at..at + name.len(), stand_in);
            }
        }
    }
    text
}

/// The checker gives no line, so this finds the longest start of the file that parses.
fn cfg_syntax_error(cfg: &SourceFile, cause: &str) -> Error {
    let mut line_ends = cfg.text.rmatch_indices('\n').map(|(at, _)| at + 1);
    let offset = line_ends.find(|end| parse_cfg(&cfg.text[..*end]).is_ok()).unwrap_or(0);
    cfg.error_at(offset, format!("the cfg does not parse: {cause}")).mend(format!("mend this line; {TRY_TLC}"))
}

pub const TRY_TLC: &str = "if TLC accepts the spec, use `--engine tlc`";
