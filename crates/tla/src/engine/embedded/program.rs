//! A resolved spec joined to its cfg.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use base::error::{Error, Result};
use itertools::Itertools;

use super::scope::{Head, Scope, Term};
use super::tlc_order::TlcOrder;
use crate::Value;
use crate::engine::interface::{Operator, Outline};
use crate::syntax::ast::{Binder, Form, Level, Node, Role, Span, Spec, Symbol, SymbolId};
use crate::syntax::builtins::Builtin;
use crate::syntax::cfg::{Assignment, Cfg, Replacement, Word};
use crate::syntax::sources::Sources;
use crate::syntax::{community, resolve};

/// A value, or else the operator that stands in.
type Replaced = Result<Value, SymbolId>;

pub struct Program {
    pub sources: Sources,
    pub spec: Spec,
    pub cfg: Cfg,
    pub order: TlcOrder,
    /// In the order of their names.
    pub variables: Vec<SymbolId>,
    /// The conjuncts of the initial predicate.
    pub init: Vec<Term>,
    pub next: Option<Term>,
    /// Symbols that the spec does not use, to stand for the arguments of any one operator.
    pub stand_ins: Range<SymbolId>,
    replaced: HashMap<SymbolId, Replaced>,
    /// By the original symbol, for every instance of its module.
    replaced_everywhere: HashMap<SymbolId, Replaced>,
}

impl Program {
    pub fn load(sources: &Sources) -> Result<Self> {
        let (mut spec, cfg) = (resolve(sources)?, Cfg::read(&sources.cfg)?);
        let most = spec.symbols.iter().map(|symbol| symbol.arities.len()).fold(2, usize::max);
        let stand_ins = spec.symbols.len()..spec.symbols.len() + most;
        stand_ins.clone().for_each(|_| _ = spec.add("", Span::default(), Vec::new(), Role::Bound));
        let variables = spec.names.iter().filter(|(_, id)| matches!(spec.symbols[**id].role, Role::Variable));
        let variables = variables.sorted().map(|(_, id)| *id).collect();
        let (init, next, replaced, replaced_everywhere) = Default::default();
        let mut program = Self {
            sources: sources.clone(),
            spec,
            order: TlcOrder::new(&cfg),
            cfg,
            variables,
            init,
            next,
            stand_ins,
            replaced,
            replaced_everywhere,
        };
        program.assign()?;
        for keyword in
            ["INIT", "NEXT", "SPECIFICATION", "INVARIANT", "PROPERTY", "CONSTRAINT", "ACTION_CONSTRAINT", "VIEW"]
        {
            program.cfg.all(keyword).try_for_each(|word| program.check_listed(keyword, word))?;
        }
        (program.init, program.next) = program.behaviour()?;
        Ok(program)
    }

    fn cfg_error(&self, word: &Word, message: &str) -> Error {
        self.sources.cfg.error_at(word.1, format!("`{}` {message}", word.0)).fix("make the cfg agree with the spec")
    }

    fn symbol(&self, word: &Word) -> Result<SymbolId> {
        self.spec.names.get(&word.0).copied().ok_or_else(|| self.cfg_error(word, "is not defined in the spec"))
    }

    fn assign(&mut self) -> Result<()> {
        for Assignment { name, module, replacement } in &self.cfg.assignments {
            let names = module.as_ref().map_or(Some(&self.spec.names), |module| self.spec.names_in.get(&module.0));
            let (id, by) = match (names.and_then(|names| names.get(&name.0)), replacement) {
                // TLC lets a cfg declare a model value in this way.
                (None, Replacement::Value(_)) => continue,
                (None, _) => return Err(self.cfg_error(name, "is not defined in the spec")),
                (Some(id), Replacement::Value(value)) => (*id, Ok(value.clone())),
                (Some(id), Replacement::Operator(other)) => (*id, Err(self.symbol(other)?)),
            };
            let symbol = &self.spec.symbols[id];
            let arity = by.as_ref().err().map_or(0, |other| self.spec.symbols[*other].arities.len());
            if arity != symbol.arities.len() || matches!(symbol.role, Role::Variable | Role::Instance) {
                return Err(self.cfg_error(name, "cannot be replaced by this"));
            }
            let table = if module.is_some() { &mut self.replaced_everywhere } else { &mut self.replaced };
            if table
                .insert(if module.is_some() { symbol.original } else { id }, by.clone())
                .is_some_and(|old| old != by)
            {
                return Err(self.cfg_error(name, "is given twice"));
            }
        }
        for assignment in &self.cfg.assignments {
            if let Replacement::Operator(other) = &assignment.replacement
                && matches!(self.replacement(self.symbol(other)?), Some(Err(_)))
            {
                return Err(self.cfg_error(other, "is itself replaced"));
            }
        }
        let mut constants =
            self.spec.names.iter().filter(|(_, id)| matches!(self.spec.symbols[**id].role, Role::Constant));
        let unassigned = constants.find(|(_, id)| !self.replaced.contains_key(id));
        unassigned.map_or(Ok(()), |(name, _)| Err(self.sources.unassigned_constant(name)))
    }

    pub fn replacement(&self, id: SymbolId) -> Option<Result<&Value, SymbolId>> {
        let replaced =
            self.replaced.get(&id).or_else(|| self.replaced_everywhere.get(&self.spec.symbols[id].original))?;
        Some(replaced.as_ref().map_err(|other| *other))
    }

    /// The definition as it is written, whatever instance or replacement leads to it.
    pub fn original(&self, id: SymbolId) -> SymbolId {
        self.spec.symbols[self.replacement(id).and_then(Result::err).unwrap_or(id)].original
    }

    /// What evaluates a definition in its stead, and how many arguments that takes.
    pub fn native(&self, id: SymbolId) -> Option<(Builtin, usize)> {
        let Symbol { name, span, arities, .. } = &self.spec.symbols[self.spec.symbols[id].original];
        let native = community::native(self.sources.modules.get(span.module)?, name)?;
        Some((Builtin::Community(native), arities.len()))
    }

    pub fn variable_name(&self, index: usize) -> &str {
        &self.spec.symbols[self.variables[index]].name
    }

    fn check_listed(&self, keyword: &str, word: &Word) -> Result<()> {
        let symbol = &self.spec.symbols[self.symbol(word)?];
        if !symbol.arities.is_empty() {
            return Err(self.cfg_error(word, "has parameters"));
        }
        if matches!(keyword, "INIT" | "INVARIANT" | "CONSTRAINT" | "VIEW") && symbol.level > Level::State {
            return Err(self.cfg_error(word, "speaks of more than one state"));
        }
        Ok(())
    }

    /// A name of the root module's, applied to terms that have no scope.
    pub fn term(&self, name: &str, args: Vec<Arc<Node>>) -> Option<Term> {
        let id = *self.spec.names.get(name)?;
        let span = Some(self.spec.symbols[id].span).filter(|span| span.module < self.sources.modules.len());
        Some(Scope::default().of(&Arc::new(Node { form: Form::Apply(id, args), span: span.unwrap_or_default() })))
    }

    pub fn listed(&self, keyword: &str) -> impl Iterator<Item = (&Word, Term)> {
        self.cfg.all(keyword).filter_map(|word| Some((word, self.term(&word.0, Vec::new())?)))
    }

    fn behaviour(&self) -> Result<(Vec<Term>, Option<Term>)> {
        let mut init = Vec::from_iter(self.listed("INIT").map(|(_, term)| term));
        let mut next = self.listed("NEXT").map(|(_, term)| term).next();
        if let Some((word, specification)) = self.listed("SPECIFICATION").next() {
            if !init.is_empty() || next.is_some() {
                return Err(self.cfg_error(word, "cannot stand beside INIT or NEXT"));
            }
            let mut open = vec![specification];
            while let Some(term) = open.pop() {
                match self.temporal(&term) {
                    Temporal::Initially(predicate) => init.push(predicate),
                    Temporal::All(parts) => open.extend(parts.into_iter().rev()),
                    Temporal::Steps { action, .. } if next.is_none() => next = Some(action),
                    Temporal::Steps { .. } => return Err(self.cfg_error(word, "has more than one next-state relation")),
                    _ => {}
                }
            }
        }
        if init.is_empty() { Err(self.sources.no_initial_predicate()) } else { Ok((init, next)) }
    }

    pub fn temporal(&self, formula: &Term) -> Temporal {
        let (term, head) = self.unfold(formula);
        match head {
            _ if self.level(&term).max(self.level(formula)) <= Level::State => Temporal::Initially(term),
            Head::Builtin(Builtin::And, parts) => Temporal::All(parts),
            Head::Binding(Binder::Forall, symbol, set, body) if self.level(&set) == Level::Constant => {
                Temporal::Each(symbol, set, body)
            }
            Head::Builtin(Builtin::Always, ref parts) if let [inner] = &parts[..] => match self.unfold(inner) {
                (whole, Head::Builtin(Builtin::OrStutter, parts)) => {
                    Temporal::Steps { action: parts[0].clone(), whole }
                }
                (term, _) if self.level(&term).max(self.level(inner)) <= Level::State => Temporal::Always(term),
                _ => Temporal::Other,
            },
            _ => Temporal::Other,
        }
    }

    pub fn outline(&self) -> Outline {
        let Self { spec, sources, .. } = self;
        let listed = |keyword| Vec::from_iter(self.cfg.all(keyword).map(|word| word.0.clone()));
        let symbols = || spec.names.iter().map(|(name, id)| (name.clone(), &spec.symbols[*id]));
        let operators = symbols().filter_map(|(name, symbol)| {
            let params = symbol.definition()?.params.iter().map(|param| spec.symbols[*param].name.clone()).collect();
            let module = &sources.modules[symbol.span.module];
            let is_formula = spec.symbols[symbol.original].definition()?.is_local;
            let (is_action, file, line) =
                (symbol.level == Level::Action, module.path.clone(), module.line(symbol.span.start));
            (!is_formula && !module.is_built_in).then_some((name, Operator { params, is_action, file, line }))
        });
        let next = self.next.as_ref().and_then(|next| match &next.expr.form {
            Form::Apply(id, args) if args.is_empty() => {
                let Symbol { name, original, .. } = &spec.symbols[*id];
                spec.names.get(name).is_some_and(|own| spec.symbols[*own].original == *original).then_some(name)
            }
            _ => None,
        });
        let model_values = self.cfg.atoms.iter().filter(|atom| matches!(atom, Value::Model(_)));
        Outline {
            engine: "embedded".to_owned(),
            variables: self.variables.iter().map(|id| spec.symbols[*id].name.clone()).collect(),
            constants: symbols().filter(|(_, it)| matches!(it.role, Role::Constant)).map(|(name, _)| name).collect(),
            model_values: model_values.map(Value::to_string).collect(),
            record_fields: sources.record_fields(),
            operators: operators.collect(),
            next: next.cloned(),
            invariants: listed("INVARIANT"),
            constraints: listed("CONSTRAINT"),
            view: listed("VIEW").pop(),
            properties: Vec::new(),
            action_constraints: listed("ACTION_CONSTRAINT"),
            unchecked: Vec::new(),
            files: sources.paths(),
        }
    }
}

/// The shapes of a temporal formula that speak of safety.
pub enum Temporal {
    Initially(Term),
    Always(Term),
    /// `[][A]_v`, with its `A` and its `[A]_v`.
    Steps {
        action: Term,
        whole: Term,
    },
    All(Vec<Term>),
    /// `\A` over a constant set.
    Each(SymbolId, Term, Term),
    Other,
}
