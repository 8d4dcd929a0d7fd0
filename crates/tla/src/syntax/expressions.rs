//! Resolves an expression's names, and reduces its notation to the forms of `ast`.

use std::sync::Arc;

use base::error::Result;
use itertools::Itertools;
use tree_sitter::Node;

use super::ast::{Binder, Expr, Form, Level, Node as Syntax, Role, Span, SymbolId};
use super::builtins::Builtin;
use super::precedence::{Grouped, is_operator_run, is_prefix_before_brackets};
use super::resolver::{Resolver, Visibility};
use super::source_file::children;
use crate::Value;

const DEEPEST: usize = 1_000;

/// What one bound brings: a name or a tuple of names, and their set.
type Bound<'t> = (Node<'t>, Expr);

/// The children that are expressions.
fn operands(node: Node) -> Vec<Node> {
    const MARKS: &str = "langle_bracket rangle_bracket rangle_bracket_sub all_map_to maps_to set_in case_box case_arrow \
                         bullet_conj bullet_disj";
    children(node).into_iter().filter(|part| !MARKS.split(' ').contains(&part.kind())).collect()
}

impl Resolver<'_> {
    pub fn expr(&mut self, node: Node) -> Result<Expr> {
        if is_operator_run(node) {
            let grouped = Grouped::of(node).map_err(|pair| {
                let [first, second] = pair.map(|operator| self.file().text_of(operator));
                self.error(pair[1], format!("the spec does not parse: `{first}` and `{second}` need brackets"))
            })?;
            return self.grouped(grouped);
        }
        if matches!(node.kind(), "parentheses" | "label") {
            let inner = children(node).pop().ok_or_else(|| self.unreadable(node))?;
            return self.deeper(node, |this| this.expr(inner));
        }
        let form = self.deeper(node, |this| this.form(node))?;
        Ok(self.at(node, form))
    }

    fn deeper<T>(&mut self, node: Node, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == DEEPEST {
            return Err(self.error(node, format!("an expression is nested more than {DEEPEST} deep")));
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn all(&mut self, nodes: &[Node]) -> Result<Vec<Expr>> {
        nodes.iter().map(|node| self.expr(*node)).collect()
    }

    fn form(&mut self, node: Node) -> Result<Form> {
        let (parts, text) = (operands(node), self.file().text_of(node));
        let mut builtin = |builtin, parts: &[Node]| Ok(Form::Builtin(builtin, self.all(parts)?));
        match (node.kind(), &parts[..]) {
            ("finite_set_literal", _) => builtin(Builtin::SetOf, &parts),
            ("tuple_literal", _) => builtin(Builtin::Tuple, &parts),
            ("set_of_functions", _) => builtin(Builtin::Functions, &parts),
            ("step_expr_or_stutter", _) => builtin(Builtin::OrStutter, &parts),
            ("step_expr_no_stutter", _) => builtin(Builtin::Changing, &parts),
            ("fairness", _) => builtin(Builtin::OtherTemporal, &parts),
            ("if_then_else", _) => builtin(Builtin::Case, &parts),
            ("case", _) => builtin(Builtin::Case, &parts.iter().flat_map(|arm| operands(*arm)).collect_vec()),
            ("conj_list", _) => builtin(Builtin::And, &parts.iter().flat_map(|item| operands(*item)).collect_vec()),
            ("disj_list", _) => builtin(Builtin::Or, &parts.iter().flat_map(|item| operands(*item)).collect_vec()),
            ("record_literal", _) => self.record(Builtin::Record, &parts),
            ("set_of_records", _) => self.record(Builtin::Records, &parts),
            ("boolean", _) => Ok(Form::Value(Value::Bool(text == "TRUE"))),
            ("nat_number", _) => self.number(node, text, 10),
            ("binary_number", _) => self.number(node, &text[2..], 2),
            ("octal_number", _) => self.number(node, &text[2..], 8),
            ("hex_number", _) => self.number(node, &text[2..], 16),
            ("string", _) => match unescaped(&text[1..text.len() - 1]) {
                Some(text) => Ok(Form::Value(Value::Str(text.into()))),
                None => Err(self.error(node, "the spec does not parse: this string has an unknown escape")),
            },
            ("real_number", _) => Err(self.error(node, "TLC has no real numbers")),
            ("prev_func_val", _) => match self.old_value {
                Some(old) => Ok(Form::Apply(old, Vec::new())),
                None => Err(self.error(node, "`@` stands outside an EXCEPT")),
            },
            ("except", [function, updates @ ..]) => self.except(*function, updates),
            ("let_in", [definitions @ .., body]) => self.let_in(definitions, *body),
            ("bounded_quantification", [quantifier, bounds @ .., body]) => {
                let binder = if quantifier.kind() == "exists" { Binder::Exists } else { Binder::Forall };
                self.over_bounds(node, binder, bounds, *body)
            }
            ("set_map", [body, bounds @ ..]) => self.over_bounds(node, Binder::Map, bounds, *body),
            ("set_filter", [bound, body]) => {
                self.bounds(&[*bound]).and_then(|it| self.nested(node, Binder::Filter, &it, *body))
            }
            ("choose", &[names, set, body]) => {
                self.expr(set).and_then(|it| self.nested(node, Binder::Choose, &[(names, it)], body))
            }
            ("function_literal", [.., body]) => self.function(node, *body),
            ("choose", [names @ .., body]) => self.unbounded(names, *body, Level::Constant),
            ("unbounded_quantification", [quantifier, names @ .., body]) => {
                let is_temporal = matches!(quantifier.kind(), "temporal_forall" | "temporal_exists");
                self.unbounded(names, *body, if is_temporal { Level::Temporal } else { Level::Constant })
            }
            ("assume_prove" | "subexpression" | "proof_step_ref", _) => Ok(PROOF_NOTATION),
            _ => self.application(node, None),
        }
    }

    fn number(&self, node: Node, digits: &str, radix: u32) -> Result<Form> {
        let number = i32::from_str_radix(digits, radix).map(|number| Form::Value(Value::Int(number.into())));
        number.map_err(|_| self.error(node, "this number does not fit in TLC's 32-bit integers"))
    }

    fn name_value(&self, node: Node) -> Expr {
        self.at(node, Form::Value(Value::Str(self.file().text_of(node).into())))
    }

    fn record(&mut self, builtin: Builtin, parts: &[Node]) -> Result<Form> {
        if let Some(field) = parts.iter().step_by(2).duplicates_by(|field| self.file().text_of(**field)).next() {
            return Err(self.error(*field, "a record has this field twice"));
        }
        let pairs = parts.iter().tuples().map(|(field, value)| Ok([self.name_value(*field), self.expr(*value)?]));
        Ok(Form::Builtin(builtin, pairs.flatten_ok().collect::<Result<_>>()?))
    }

    fn grouped(&mut self, grouped: Grouped) -> Result<Expr> {
        let (operator, operands, bytes) = match grouped {
            Grouped::Operand(node)
                if is_prefix_before_brackets(node)
                    && let Some(inner) = children(node).pop() =>
            {
                return self.deeper(node, |this| this.expr(inner));
            }
            Grouped::Operand(node) => return self.expr(node),
            Grouped::Applied(operator, operands, bytes) => (operator, operands, bytes),
        };
        let mut args: Vec<_> =
            self.deeper(operator, |this| operands.into_iter().map(|it| this.grouped(it)).collect())?;
        let form = if is_operator_run(operator) {
            args.push(self.key(operator, 1)?);
            Form::Builtin(Builtin::Index, args)
        } else {
            Form::Apply(self.lookup(&self.name_of(operator), operator)?, args)
        };
        Ok(Arc::new(Syntax { form, span: Span { module: self.module, start: bytes.start, end: bytes.end } }))
    }

    /// The key in `.field` or `[a, b]`, which are the node's parts from `first` on.
    fn key(&mut self, node: Node, first: usize) -> Result<Expr> {
        match &children(node)[first..] {
            [field] if matches!(node.kind(), "record_value" | "except_update_record_field") => {
                Ok(self.name_value(*field))
            }
            [key] => self.expr(*key),
            keys => self.all(keys).map(|keys| self.at(node, Form::Builtin(Builtin::Tuple, keys))),
        }
    }

    /// Of a name, with or without instances before it. Given an arity, it is passed as an operator.
    fn application(&mut self, node: Node, passed_as: Option<usize>) -> Result<Form> {
        let components = match children(node)[..] {
            [prefix, last] if node.kind() == "prefixed_op" => {
                children(prefix).into_iter().flat_map(|it| children(it).pop()).chain([last]).collect()
            }
            _ => vec![node],
        };
        let (mut name, mut args) = (String::new(), Vec::new());
        for component in components {
            if let Some(prefix) = self.find(&name) {
                if !matches!(self.spec.symbols[prefix].role, Role::Instance) {
                    return Ok(PROOF_NOTATION);
                }
                name.push('!');
            }
            let parts = if matches!(component.kind(), "bound_op" | "bound_nonfix_op") {
                children(component)
            } else {
                vec![component]
            };
            let (head, own) = parts.split_first().ok_or_else(|| self.unreadable(node))?;
            name.push_str(&self.name_of(*head));
            self.lookup(&name, *head)?;
            args.extend(own);
        }
        let symbol = self.lookup(&name, node)?;
        let arities = self.spec.symbols[symbol].arities.clone();
        if matches!(self.spec.symbols[symbol].role, Role::Instance) {
            return Err(self.error(node, format!("`{name}` is an instance, and has no value")));
        }
        let given = passed_as.unwrap_or(args.len());
        if given != arities.len() || passed_as.is_some() && !args.is_empty() {
            return Err(self.error(node, format!("`{name}` takes {} arguments, not {given}", arities.len())));
        }
        Ok(Form::Apply(
            symbol,
            args.into_iter().zip(arities).map(|(arg, arity)| self.argument(arg, arity)).try_collect()?,
        ))
    }

    pub fn argument(&mut self, node: Node, arity: usize) -> Result<Expr> {
        let form = match (node.kind(), &children(node)[..]) {
            _ if arity == 0 && node.kind() != "lambda" => return self.expr(node),
            ("lambda", [names @ .., body]) if names.len() == arity => self.scoped(|this| {
                let params = names.iter().map(|name| this.declare(*name, Role::Bound)).try_collect()?;
                let body = this.expr(*body)?;
                Ok(Form::Apply(
                    this.spec.add("LAMBDA", body.span, vec![0; arity], Role::local(params, body)),
                    Vec::new(),
                ))
            })?,
            ("identifier_ref" | "prefixed_op" | "prefix_op_symbol" | "infix_op_symbol" | "postfix_op_symbol", _) => {
                self.application(node, Some(arity))?
            }
            _ => return Err(self.error(node, format!("what stands here must take {arity} arguments"))),
        };
        Ok(self.at(node, form))
    }

    fn let_in(&mut self, definitions: &[Node], body: Node) -> Result<Form> {
        self.scoped(|this| {
            let first = this.names.len();
            definitions.iter().try_for_each(|definition| this.define(*definition, Visibility::Let).map(drop))?;
            this.check_announced(first)?;
            Ok(Form::Let(this.names.values().skip(first).copied().collect(), this.expr(body)?))
        })
    }

    fn except(&mut self, function: Node, updates: &[Node]) -> Result<Form> {
        let mut form = Form::Let(Vec::new(), self.expr(function)?);
        for update in updates {
            let [path, new] = children(*update)[..] else { return Err(self.unreadable(*update)) };
            let keys: Vec<_> = children(path).into_iter().map(|key| self.key(key, 0)).try_collect()?;
            let olds = keys.iter().map(|key| self.spec.add("@", key.span, Vec::new(), Role::Bound)).collect_vec();
            let outer = std::mem::replace(&mut self.old_value, olds.last().copied());
            let mut new = self.expr(new)?;
            self.old_value = outer;
            for index in (1..keys.len()).rev() {
                let function = self.at(*update, Form::Apply(olds[index - 1], Vec::new()));
                new = self.at(*update, Form::Except { function, key: keys[index].clone(), old: olds[index], new });
            }
            form = Form::Except { function: self.at(function, form), key: keys[0].clone(), old: olds[0], new };
        }
        Ok(form)
    }

    fn bounds<'t>(&mut self, nodes: &[Node<'t>]) -> Result<Vec<Bound<'t>>> {
        let mut bounds = Vec::new();
        for node in nodes.iter().filter(|node| node.kind() == "quantifier_bound") {
            let mut names = operands(*node);
            let set = self.expr(names.pop().ok_or_else(|| self.unreadable(*node))?)?;
            bounds.extend(names.into_iter().map(|name| (name, set.clone())));
        }
        Ok(bounds)
    }

    /// TLC evaluates every bound's set once, even where the first is empty. So a `LET` holds the later ones.
    fn over_bounds(&mut self, node: Node, binder: Binder, bounds: &[Node], body: Node) -> Result<Form> {
        let (mut bounds, mut held) = (self.bounds(bounds)?, Vec::new());
        let mut sets = Vec::from_iter(bounds.first().map(|(_, set)| set.clone()));
        for (_, set) in bounds.iter_mut().skip(1) {
            let is_first = Arc::ptr_eq(set, &sets[0]);
            if !matches!(&set.form, Form::Apply(_, args) if args.is_empty()) {
                let symbol = self.spec.add("", set.span, Vec::new(), Role::local(Vec::new(), set.clone()));
                *set = Arc::new(Syntax { form: Form::Apply(symbol, Vec::new()), span: set.span });
                held.push(symbol);
            }
            sets.extend((!is_first).then(|| set.clone()));
        }
        if let [(_, first), ..] = &mut bounds[..]
            && sets.len() > 1
        {
            *first = Arc::new(Syntax { form: Form::Builtin(Builtin::FirstBound, sets), span: first.span });
        }
        let form = self.nested(node, binder, &bounds, body)?;
        Ok(if held.is_empty() { form } else { Form::Let(held, self.at(node, form)) })
    }

    /// One binder for each bound, each inside the one before.
    fn nested(&mut self, node: Node, binder: Binder, bounds: &[Bound], body: Node) -> Result<Form> {
        let [(names, set), rest @ ..] = bounds else { return Err(self.unreadable(node)) };
        let form = self.bind(binder, &[*names], self.of_tuples(*names, set), |this| match rest {
            [] => this.expr(body),
            _ => this.nested(node, binder, rest, body).map(|inner| this.at(node, inner)),
        })?;
        let is_set_of_sets = binder == Binder::Map && !rest.is_empty();
        Ok(if is_set_of_sets { Form::Builtin(Builtin::UnionOfAll, vec![self.at(node, form)]) } else { form })
    }

    /// With several bounds it is a function on tuples.
    pub fn function(&mut self, node: Node, body: Node) -> Result<Form> {
        let bounds = self.bounds(&children(node))?;
        let (names, mut sets): (Vec<_>, Vec<_>) =
            bounds.iter().map(|(names, set)| (*names, self.of_tuples(*names, set))).unzip();
        let domain =
            if sets.len() == 1 { sets.remove(0) } else { self.at(node, Form::Builtin(Builtin::Product, sets)) };
        self.bind(Binder::Function, &names, domain, |this| this.expr(body))
    }

    fn of_tuples(&self, names: Node, set: &Expr) -> Expr {
        if names.kind() != "tuple_of_identifiers" {
            return set.clone();
        }
        let length = self.at(names, Form::Value(Value::Int(operands(names).len() as i64)));
        Arc::new(Syntax { form: Form::Builtin(Builtin::Tuples, vec![set.clone(), length]), span: set.span })
    }

    fn bind(
        &mut self,
        binder: Binder,
        names: &[Node],
        set: Expr,
        body: impl FnOnce(&mut Self) -> Result<Expr>,
    ) -> Result<Form> {
        self.scoped(|this| {
            if let [name] = names
                && name.kind() == "identifier"
            {
                return Ok(Form::Binding(binder, this.declare(*name, Role::Bound)?, set, body(this)?));
            }
            let (first, whole) = (this.names.len(), this.spec.add("", set.span, Vec::new(), Role::Bound));
            this.take_apart(names, &Arc::new(Syntax { form: Form::Apply(whole, Vec::new()), span: set.span }))?;
            let (parts, body): (Vec<SymbolId>, _) = (this.names.values().skip(first).copied().collect(), body(this)?);
            Ok(Form::Binding(binder, whole, set, Arc::new(Syntax { span: body.span, form: Form::Let(parts, body) })))
        })
    }

    /// Defines each name as its part of the whole.
    fn take_apart(&mut self, names: &[Node], whole: &Expr) -> Result<()> {
        let parts = if let [tuple] = names { operands(*tuple) } else { names.to_vec() };
        for (name, place) in parts.into_iter().zip(1..) {
            let place = self.at(name, Form::Value(Value::Int(place)));
            let part = self.at(name, Form::Builtin(Builtin::Index, vec![whole.clone(), place]));
            if name.kind() == "identifier" {
                self.introduce(name, Vec::new(), Role::local(Vec::new(), part))?;
            } else {
                self.take_apart(&[name], &part)?;
            }
        }
        Ok(())
    }

    fn unbounded(&mut self, names: &[Node], body: Node, level: Level) -> Result<Form> {
        self.scoped(|this| {
            let names = names.iter().flat_map(|it| if it.kind() == "identifier" { vec![*it] } else { operands(*it) });
            names.into_iter().try_for_each(|name| this.declare(name, Role::Bound).map(drop))?;
            Ok(Form::Unsupported("a name that ranges over no set", level, Some(this.expr(body)?)))
        })
    }
}

const PROOF_NOTATION: Form = Form::Unsupported("a reference to a part of a formula", Level::Constant, None);

fn unescaped(written: &str) -> Option<String> {
    let mut letters = written.chars();
    let next = || match letters.next()? {
        '\\' => Some(letters.next().and_then(|it| "\"\\tnfr".find(it)).and_then(|at| "\"\\\t\n\x0c\r".chars().nth(at))),
        letter => Some(Some(letter)),
    };
    std::iter::from_fn(next).collect()
}
