//! Resolves modules: what they extend, declare, define, assume and instantiate.

use std::sync::Arc;

use base::error::Result;
use tree_sitter::Node;

use super::ast::{Definition, Expr, Form, Names, Node as Syntax, Role, Span, Spec, Symbol, SymbolId};
use super::builtins::{Builtin, Entry, LANGUAGE, STANDARD};
use super::parser_limits::excess;
use super::resolver::{Exports, Resolver, Visibility};
use super::source_file::{children, descendants};
use super::sources::{Sources, TRY_TLC};

pub fn resolve(sources: &Sources) -> Result<Spec> {
    let (spec, modules, names, language) = Default::default();
    let mut resolver = Resolver { sources, spec, modules, module: 0, names, language, old_value: None, depth: 0 };
    resolver.language = resolver.builtins(LANGUAGE);
    let name = &sources.spec().name;
    let assumptions = resolver.file_module(0)?.assumptions.clone();
    let mut spec = Spec { assumptions, names: resolver.spec.names_in[name].clone(), ..resolver.spec };
    spec.find_levels(sources)?;
    Ok(spec)
}

impl Resolver<'_> {
    fn builtins(&mut self, entries: &[Entry]) -> Names {
        let span = Span { module: usize::MAX, ..Span::default() };
        let symbol = |(name, arities, builtin): &Entry| {
            ((*name).to_owned(), self.spec.add(name, span, arities.to_vec(), Role::Builtin(*builtin)))
        };
        entries.iter().map(symbol).collect()
    }

    fn import(&mut self, name: &str, node: Node) -> Result<Arc<Exports>> {
        if let Some(known) = self.modules.get(name) {
            return known.clone().ok_or_else(|| self.error(node, format!("the module `{name}` needs itself")));
        }
        // TLC evaluates these in Java, whatever a file of the same name says.
        if let Some((_, extended, entries)) = STANDARD.iter().find(|(standard, ..)| *standard == name) {
            let mut names = self.builtins(entries);
            if let Some(extended) = extended {
                names.extend(self.import(extended, node)?.names.clone());
            }
            self.spec.names_in.insert(name.to_owned(), names.clone());
            let exports = Arc::new(Exports { names, assumptions: Vec::new() });
            self.modules.insert(name.to_owned(), Some(exports.clone()));
            return Ok(exports);
        }
        match self.sources.modules.iter().position(|module| module.name == name) {
            Some(index) => self.file_module(index),
            None => Err(self.error(node, format!("cannot find the module `{name}`")).fix(format!(
                "put {name}.tla beside the spec or in a library folder; for a module in a jar, use `--engine tlc`"
            ))),
        }
    }

    fn file_module(&mut self, index: usize) -> Result<Arc<Exports>> {
        let file = &self.sources.modules[index];
        let Some(root) = file.root().filter(|root| root.kind() == "module" && file.failure().is_none()) else {
            let (offset, cause) =
                excess(&file.text).unwrap_or((file.failure().unwrap_or(0), "the spec does not parse".to_owned()));
            let error = file.error_at(offset, cause);
            return Err(error.fix(format!("fix this line; {TRY_TLC}")));
        };
        let outer = (std::mem::replace(&mut self.module, index), std::mem::take(&mut self.names));
        if file.text_of(self.field(root, "name")?) != file.name {
            return Err(self.error(root, format!("the module in this file must be named {}", file.name)));
        }
        let exports = self.module(root);
        (self.module, self.names) = outer;
        exports
    }

    fn module(&mut self, node: Node) -> Result<Arc<Exports>> {
        let name = self.name_of(self.field(node, "name")?);
        self.modules.insert(name.clone(), None);
        let (first, mut exports) = (self.names.len(), Exports::default());
        for unit in children(node) {
            self.unit(unit, &mut exports)?;
        }
        self.check_announced(first)?;
        self.spec.names_in.insert(name.clone(), self.names.clone());
        self.names.truncate(first);
        let exports = Arc::new(exports);
        self.modules.insert(name, Some(exports.clone()));
        Ok(exports)
    }

    fn unit(&mut self, unit: Node, exports: &mut Exports) -> Result<()> {
        let (parts, first) = (children(unit), self.names.len());
        let mut given = Vec::new();
        match unit.kind() {
            "extends" => {
                for part in parts {
                    let extended = self.import(&self.name_of(part), part)?;
                    extended.names.iter().try_for_each(|(name, symbol)| self.adopt(name, *symbol, part))?;
                    let is_new = |it: &&Expr| !exports.assumptions.iter().any(|known| Arc::ptr_eq(known, it));
                    exports.assumptions.extend(Vec::from_iter(extended.assumptions.iter().filter(is_new).cloned()));
                }
            }
            "variable_declaration" => {
                parts.iter().try_for_each(|part| self.declare(*part, Role::Variable).map(drop))?
            }
            "constant_declaration" => {
                parts.iter().try_for_each(|part| self.declare(*part, Role::Constant).map(drop))?
            }
            // TLC exports what RECURSIVE has announced, even if it is LOCAL.
            "local_definition" if let Some(part) = parts.iter().find(|part| self.is_announced(**part)) => {
                given = self.define(*part, Visibility::Exported)?;
            }
            "local_definition" => {
                return parts.iter().try_for_each(|part| self.define(*part, Visibility::Module).map(drop));
            }
            "assumption" => {
                let formula = self.named_formula(unit, parts.last().copied())?;
                let is_axiom = unit.child(0).is_some_and(|keyword| keyword.kind() == "AXIOM");
                exports.assumptions.extend((!is_axiom).then_some(formula));
            }
            "theorem" => drop(self.named_formula(unit, unit.child_by_field_name("statement"))?),
            "module" => drop(self.module(unit)?),
            "recursive_declaration" => return self.define(unit, Visibility::Exported).map(drop),
            "operator_definition" | "function_definition" | "module_definition" | "instance" => {
                given = self.define(unit, Visibility::Exported)?;
            }
            _ => {}
        }
        given.extend(self.names.keys().skip(first).cloned());
        exports.names.extend(given.into_iter().filter_map(|name| Some((name.clone(), self.find(&name)?))));
        Ok(())
    }

    fn named_formula(&mut self, unit: Node, formula: Option<Node>) -> Result<Expr> {
        let body = self.expr(formula.ok_or_else(|| self.unreadable(unit))?)?;
        if let Some(name) = unit.child_by_field_name("name") {
            self.introduce(name, Vec::new(), Role::local(Vec::new(), body.clone()))?;
        }
        Ok(body)
    }

    /// Of two definitions with one name that come from other modules, TLC keeps the first.
    fn adopt(&mut self, name: &str, symbol: SymbolId, node: Node) -> Result<()> {
        let known = *self.names.entry(name.to_owned()).or_insert(symbol);
        let is_defined = |it: &Symbol| matches!(it.role, Role::Definition(_) | Role::Builtin(_) | Role::Instance);
        let [old, new] = [known, symbol].map(|id| &self.spec.symbols[id]);
        if known == symbol || is_defined(old) && is_defined(new) && old.arities.len() == new.arities.len() {
            return Ok(());
        }
        Err(self.error(node, format!("this module brings `{name}`, which is already defined")))
    }

    pub fn check_announced(&self, first: usize) -> Result<()> {
        let mut symbols = self.names.values().skip(first).map(|symbol| &self.spec.symbols[*symbol]);
        symbols.find(|symbol| matches!(symbol.role, Role::Announced)).map_or(Ok(()), |Symbol { name, span, .. }| {
            Err(self.sources.error_in(*span, format!("`{name}` is RECURSIVE, and has no definition")))
        })
    }

    fn is_announced(&self, definition: Node) -> bool {
        let symbol = definition.child_by_field_name("name").and_then(|name| self.find(&self.name_of(name)));
        symbol.is_some_and(|symbol| matches!(self.spec.symbols[symbol].role, Role::Announced))
    }

    /// Gives the names that it defines.
    pub fn define(&mut self, node: Node, visibility: Visibility) -> Result<Vec<String>> {
        let is_local = visibility == Visibility::Let;
        if node.kind() == "recursive_declaration" {
            return children(node)
                .into_iter()
                .try_for_each(|it| self.declare(it, Role::Announced).map(drop))
                .map(|()| Vec::new());
        }
        if node.kind() == "instance" {
            let made = self.instance(node, "", &[], visibility)?;
            made.iter().try_for_each(|(name, symbol)| self.adopt(name, *symbol, node))?;
            return Ok(made.into_keys().collect());
        }
        let (name_node, body) = (self.field(node, "name")?, self.field(node, "definition")?);
        let name = self.name_of(name_node);
        let announced = self.find(&name).filter(|symbol| matches!(self.spec.symbols[*symbol].role, Role::Announced));
        if node.kind() == "function_definition" {
            let symbol = announced.map_or_else(|| self.introduce(name_node, Vec::new(), Role::Announced), Ok)?;
            let is_recursive = descendants(node).filter(|it| self.file().text_of(*it) == name).count() > 1;
            let (function, is_recursive) = (self.function(node, body)?, is_recursive || announced.is_some());
            let body = self.at(node, function);
            self.spec.symbols[symbol].role =
                Role::Definition(Definition { params: Vec::new(), body, is_recursive, is_local });
            return Ok(vec![name]);
        }
        let formals = Vec::from_iter(
            node.children_by_field_name("parameter", &mut node.walk()).filter(|it| it.is_named() && !it.is_extra()),
        );
        let known = self.names.len();
        let params: Vec<_> = formals.into_iter().map(|it| self.declare(it, Role::Bound)).collect::<Result<_>>()?;
        let arities = Vec::from_iter(params.iter().map(|param| self.spec.symbols[*param].arities.len()));
        if node.kind() == "module_definition" {
            let made = self.instance(body, &format!("{name}!"), &params, visibility)?;
            self.names.truncate(known);
            self.introduce(name_node, arities, Role::Instance)?;
            self.names.extend(made);
            return Ok(vec![name]);
        }
        let announced = announced.filter(|symbol| self.spec.symbols[*symbol].arities.len() == arities.len());
        // RECURSIVE does not say which parameters are operators.
        announced.iter().for_each(|symbol| self.spec.symbols[*symbol].arities = arities.clone());
        let body = self.expr(body)?;
        self.names.truncate(known);
        let role = Role::Definition(Definition { params, body, is_recursive: announced.is_some(), is_local });
        match announced.map(|symbol| &mut self.spec.symbols[symbol]) {
            Some(symbol) => {
                (symbol.role, symbol.span) =
                    (role, Span { module: self.module, start: name_node.start_byte(), end: name_node.end_byte() })
            }
            _ => drop(self.introduce(name_node, arities, role)?),
        }
        Ok(vec![name])
    }

    /// The module's definitions, with its constants and variables replaced.
    fn instance(&mut self, node: Node, prefix: &str, params: &[SymbolId], visibility: Visibility) -> Result<Names> {
        let parts = children(node);
        let (module, substitutions) = parts.split_first().ok_or_else(|| self.unreadable(node))?;
        let exports = self.import(&self.name_of(*module), *module)?;
        let is_declared =
            |symbol: &SymbolId| matches!(self.spec.symbols[*symbol].role, Role::Constant | Role::Variable);
        let (declared, defined): (Names, Names) =
            exports.names.clone().into_iter().partition(|(_, it)| is_declared(it));
        let replaced: Arc<[_]> = self.substitutions(node, substitutions, &declared)?.into();
        if replaced.is_empty() && prefix.is_empty() && visibility == Visibility::Exported {
            return Ok(defined);
        }
        let own_arities = Vec::from_iter(params.iter().map(|param| self.spec.symbols[*param].arities.len()));
        let mut made = Names::new();
        for (name, symbol) in defined {
            // TLC makes no copy of it, so that a replacement in the cfg reaches the instance's own uses.
            if prefix.is_empty() && visibility == Visibility::Exported && self.has_nothing_to_replace(symbol) {
                made.insert(name, symbol);
                continue;
            }
            let (name, mut copy) = (format!("{prefix}{name}"), self.spec.symbols[symbol].clone());
            if let Role::Definition(definition) = &mut copy.role {
                let (body, span) = (definition.body.clone(), definition.body.span);
                definition.body = Arc::new(Syntax { form: Form::Instance(replaced.clone(), body), span });
                definition.params.splice(0..0, params.iter().copied());
                (definition.is_recursive, definition.is_local) = (false, visibility == Visibility::Let);
            } else if !params.is_empty() && matches!(copy.role, Role::Builtin(_)) {
                copy.role = Role::Builtin(Builtin::Lacking);
            }
            copy.arities.splice(0..0, own_arities.iter().copied());
            made.insert(name.clone(), self.spec.symbols.len());
            self.spec.symbols.push(Symbol { name, ..copy });
        }
        Ok(made)
    }

    /// Whether it is defined in a module with no constant and no variable.
    fn has_nothing_to_replace(&self, symbol: SymbolId) -> bool {
        let Symbol { role, span, original, .. } = &self.spec.symbols[symbol];
        let is_declared = |other: &SymbolId| matches!(self.spec.symbols[*other].role, Role::Constant | Role::Variable);
        let names = self.sources.modules.get(span.module).and_then(|file| self.spec.names_in.get(&file.name));
        matches!(role, Role::Builtin(_)) || *original == symbol && names.is_some_and(|it| !it.values().any(is_declared))
    }

    fn substitutions(&mut self, node: Node, written: &[Node], declared: &Names) -> Result<Vec<(SymbolId, Expr)>> {
        let mut replaced: Vec<(SymbolId, Expr)> = Vec::new();
        for substitution in written {
            let [target, _, by] = children(*substitution)[..] else { return Err(self.unreadable(*substitution)) };
            let symbol = declared.get(&self.name_of(target)).filter(|it| replaced.iter().all(|(done, _)| done != *it));
            let Some(&symbol) = symbol else {
                let name = self.file().text_of(target);
                return Err(
                    self.error(target, format!("the module has no constant or variable `{name}` left to replace"))
                );
            };
            replaced.push((symbol, self.argument(by, self.spec.symbols[symbol].arities.len())?));
        }
        for (name, symbol) in declared {
            if replaced.iter().all(|(done, _)| done != symbol) {
                let arity = |symbol: SymbolId| self.spec.symbols[symbol].arities.len();
                let Some(own) = self.find(name).filter(|own| arity(*own) == arity(*symbol)) else {
                    return Err(self.error(node, format!("nothing here stands for the module's `{name}`")));
                };
                replaced.push((*symbol, self.at(node, Form::Apply(own, Vec::new()))));
            }
        }
        Ok(replaced)
    }
}
