//! Turns a term into the evaluator's plain forms: calls are unfolded, primes reach the variables, and every bound
//! name is new.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use tla_checker::ast::{Env, Expr as Code};

use super::code::{choice, failure, guard, number, one, over, truth, two};
use super::convert::to_native;
use super::evaluator::Evaluator;
use super::program::Program;
use super::scope::{Application, Head, Meaning, Recursion, Scope, Shared, Term};
use crate::syntax::ast::{Binder, Form, Level, SymbolId};

const DEEPEST_RECURSION: i64 = 5_000;
const DEEPEST_UNFOLDING: usize = 2_000;
const MOST_FORMS: usize = 500_000;

/// TLC evaluates an argument or a `LET` only where it is used. The evaluator does so beforehand, which is quicker and
/// gives the same value if it gives one. Where it fails, the other way has the last word.
#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Beforehand,
    WhereUsed,
}

pub struct Lowering<'a> {
    pub program: &'a Program,
    pub evaluator: &'a mut Evaluator,
    manner: Manner,
    pub is_primed: bool,
    depth: usize,
    forms: usize,
}

impl<'a> Lowering<'a> {
    pub fn new(program: &'a Program, evaluator: &'a mut Evaluator, manner: Manner) -> Self {
        Self { program, evaluator, manner, is_primed: false, depth: 0, forms: 0 }
    }

    pub fn lower(&mut self, term: &Term) -> Code {
        self.within_limits(term, |this| this.lower_head(term, this.program.head(term)))
    }

    pub fn within_limits(&mut self, term: &Term, lower: impl FnOnce(&mut Self) -> Code) -> Code {
        if self.depth == DEEPEST_UNFOLDING || self.forms == MOST_FORMS {
            return self.refusal(term, "definitions that unfold to this size");
        }
        (self.depth, self.forms) = (self.depth + 1, self.forms + 1);
        let code = lower(self);
        self.depth -= 1;
        code
    }

    pub fn refusal(&self, term: &Term, what: &str) -> Code {
        let place = self.program.sources.place(term.span());
        failure(&format!("the embedded engine does not evaluate {what}, at {place}"), [])
    }

    pub fn lower_head(&mut self, term: &Term, head: Head) -> Code {
        match head {
            Head::Value(value) => Code::Lit(to_native(&value)),
            Head::Variable(index) => Code::Var(self.evaluator.variables[usize::from(self.is_primed)][index].clone()),
            Head::Code(code) => code,
            Head::Passed(code, is_primed) if is_primed == self.is_primed => code,
            Head::Passed(..) => self.refusal(term, "a prime on the argument of a recursive operator"),
            Head::Same(inner) => self.lower(&inner),
            Head::Shared(shared) if shared.is_primed == self.is_primed => {
                shared.is_used.set(true);
                Code::Var(shared.name.clone())
            }
            Head::Shared(shared) => self.lower(&shared.term),
            Head::Call(call) => self.call(term, &call),
            Head::Let(symbols, body) => self.let_in(&symbols, &body),
            Head::Builtin(builtin, args) => self.builtin(term, builtin, &args),
            Head::Binding(binder, symbol, set, body) => self.binding(binder, symbol, &set, &body),
            Head::Except { function, key, old, new } => self.except(&function, &key, old, &new),
            Head::Unsupported(what) => self.refusal(term, &what),
        }
    }

    /// Evaluates the code once, however often `body` uses it.
    pub fn naming(&mut self, code: Code, body: impl FnOnce(&mut Self, Code) -> Code) -> Code {
        if matches!(code, Code::Lit(_) | Code::Var(_)) {
            return body(self, code);
        }
        let name = self.evaluator.fresh_name();
        let body = body(self, Code::Var(name.clone()));
        named(&name, code, body)
    }

    /// A binder over a set that has been lowered.
    pub fn ranging(
        &mut self,
        form: fn(Arc<str>, Box<Code>, Box<Code>) -> Code,
        set: Code,
        body: impl FnOnce(&mut Self, Code) -> Code,
    ) -> Code {
        let name = self.evaluator.fresh_name();
        let body = body(self, Code::Var(name.clone()));
        over(form, &name, set, body)
    }

    fn binding(&mut self, binder: Binder, symbol: SymbolId, set: &Term, body: &Term) -> Code {
        let form = match binder {
            Binder::Exists => Code::Exists,
            Binder::Forall => Code::Forall,
            Binder::Choose | Binder::Filter => Code::SetFilter,
            Binder::Map => Code::SetMap,
            Binder::Function => Code::FnDef,
        };
        let set = self.lower(set);
        // Around the body, this keeps the evaluator from the short cuts that it takes for some shapes.
        let code = self.ranging(form, set, |this, member| one(Code::TLCEval, this.lower(&body.with(symbol, member))));
        match binder {
            Binder::Choose => guard("Choose", [code]),
            Binder::Function => one(Code::TLCEval, code),
            _ => code,
        }
    }

    fn except(&mut self, function: &Term, key: &Term, old: SymbolId, new: &Term) -> Code {
        let (function, key) = (self.lower(function), self.lower(key));
        let new = self.naming(Code::OldValue, |this, value| this.lower(&new.with(old, value)));
        let replaced = |function, key| Code::Except(Box::new(function), vec![(vec![key], new)]);
        if self.manner == Manner::Beforehand {
            return replaced(function, key);
        }
        // For a key that the function lacks, the evaluator fails and TLC changes nothing.
        self.naming(function, |this, function| {
            this.naming(key, |_, key| {
                let has_key = guard("Member", [key.clone(), one(Code::Domain, function.clone())]);
                choice(has_key, replaced(function.clone(), key), function)
            })
        })
    }

    fn let_in(&mut self, symbols: &[SymbolId], body: &Term) -> Code {
        let (mut scope, mut shared) = (body.scope.clone(), Vec::new());
        for symbol in symbols {
            let definition = self.program.spec.symbols[*symbol].definition();
            if let Some(definition) = definition.filter(|it| it.params.is_empty() && !it.is_recursive) {
                scope = scope.with(*symbol, self.share(scope.of(&definition.body), &mut shared));
            }
        }
        let body = self.lower(&scope.of(&body.expr));
        self.evaluate_beforehand(shared, body)
    }

    fn share(&mut self, term: Term, all: &mut Vec<Rc<Shared>>) -> Meaning {
        let is_simple = matches!(
            self.program.head(term.passed()),
            Head::Value(_) | Head::Variable(_) | Head::Code(_) | Head::Passed(..) | Head::Shared(_)
        );
        if self.manner == Manner::WhereUsed || is_simple {
            return Meaning::Term(term);
        }
        let (name, is_primed) = (self.evaluator.fresh_name(), self.is_primed);
        let shared = Rc::new(Shared { term, name, is_primed, is_used: Cell::new(false) });
        all.push(shared.clone());
        Meaning::Shared(shared)
    }

    /// Last to first, since each may use those before it.
    fn evaluate_beforehand(&mut self, shared: Vec<Rc<Shared>>, body: Code) -> Code {
        let used = shared.into_iter().rev().filter(|it| it.is_used.get());
        used.fold(body, |body, it| named(&it.name, self.lower(&it.term), body))
    }

    fn is_operator(&self, param: SymbolId) -> bool {
        !self.program.spec.symbols[param].arities.is_empty()
    }

    fn call(&mut self, term: &Term, call: &Application) -> Code {
        let Application { symbol, definition, scope, args } = call;
        let is_function = matches!(definition.body.form, Form::Binding(Binder::Function, ..)) && args.is_empty();
        if definition.is_recursive && !is_function {
            let params = definition.params.iter().copied().zip(args.iter().cloned());
            let (operators, values): (Vec<_>, Vec<_>) = params.partition(|(param, _)| self.is_operator(*param));
            let values = values.iter().map(|(param, arg)| (*param, self.lower(arg))).collect();
            return self
                .recursion(term, call, operators, values, |this, scope| this.lower(&scope.of(&definition.body)));
        }
        if is_function && matches!(scope.get(*symbol), Some(Meaning::Recursion(_))) {
            return self.refusal(term, "a function as a whole within its own definition");
        }
        if args.is_empty() && !definition.is_local && self.program.spec.symbols[*symbol].level == Level::Constant {
            return self.constant(call);
        }
        let (mut inner, mut shared) = (scope.clone(), Vec::new());
        for (param, arg) in definition.params.iter().zip(args) {
            let arg = arg.clone();
            inner = inner
                .with(*param, if self.is_operator(*param) { Meaning::Term(arg) } else { self.share(arg, &mut shared) });
        }
        let body = self.lower(&inner.of(&definition.body));
        self.evaluate_beforehand(shared, body)
    }

    /// A definition that needs no state is evaluated now. Within an instance it may need one after all.
    fn constant(&mut self, call: &Application) -> Code {
        let is_plain = !call.scope.is_in_instance(self.program);
        if is_plain && let Some(known) = self.evaluator.constants.get(&call.symbol) {
            return Code::Lit(known.clone());
        }
        let code = self.lower(&call.body());
        let Ok(value) = self.evaluator.run(&code, &mut Env::new()) else { return code };
        self.evaluator.constants.extend(is_plain.then(|| (call.symbol, value.clone())));
        Code::Lit(value)
    }

    /// Calls a recursive definition, which is made for these operators unless this is within it.
    fn recursion(
        &mut self,
        term: &Term,
        call: &Application,
        operators: Vec<(SymbolId, Term)>,
        values: Vec<(SymbolId, Code)>,
        body: impl FnOnce(&mut Self, Scope) -> Code,
    ) -> Code {
        let (params, mut args): (Vec<_>, Vec<_>) = values.into_iter().unzip();
        if let Some(Meaning::Recursion(outer)) = call.scope.get(call.symbol) {
            if outer.is_primed != self.is_primed
                || !outer.operators.iter().zip(&operators).all(|(old, (_, new))| old.is(new))
            {
                return self.refusal(term, "a recursion whose primes or operators change from call to call");
            }
            args.push(two(Code::Add, Code::Var(outer.depth.clone()), number(1)));
            return Code::FnCall(outer.name.clone(), args);
        }
        let [name, depth] = [(); 2].map(|()| self.evaluator.fresh_name());
        let own = operators.iter().map(|(_, operator)| operator.clone()).collect();
        let recursion =
            Recursion { name: name.clone(), depth: depth.clone(), is_primed: self.is_primed, operators: own };
        let mut scope = call.scope.with(call.symbol, Meaning::Recursion(Rc::new(recursion)));
        scope =
            operators.into_iter().fold(scope, |scope, (param, operator)| scope.with(param, Meaning::Term(operator)));
        let mut names = Vec::from_iter(params.iter().map(|_| self.evaluator.fresh_name()));
        // A function's argument is a value. An operator's is an expression, which a prime would change.
        let meaning =
            |code| if call.args.is_empty() { Meaning::Code(code) } else { Meaning::Passed(code, self.is_primed) };
        scope = params
            .iter()
            .zip(&names)
            .fold(scope, |scope, (param, name)| scope.with(*param, meaning(Code::Var(name.clone()))));
        let is_too_deep = two(Code::Gt, Code::Var(depth.clone()), number(DEEPEST_RECURSION));
        let body = choice(is_too_deep, failure("the recursion is too deep, or never ends", []), body(self, scope));
        names.push(depth);
        self.evaluator.define(&name, names, body);
        args.push(number(0));
        Code::FnCall(name, args)
    }

    /// A function that is written out is applied without being built, so that its domain may be infinite.
    pub fn index(&mut self, function: &Term, key: &Term) -> Code {
        let key = self.lower(key);
        let at = |this: &mut Self, symbol, set: &Term, body: &Term, key: Code| {
            let outside = failure("{} is not in the function's domain", [key.clone()]);
            choice(this.member(key.clone(), set), this.lower(&body.with(symbol, key)), outside)
        };
        match self.program.unfold(function).1 {
            Head::Call(call)
                if let Form::Binding(Binder::Function, symbol, set, body) = &call.definition.body.form
                    && call.args.is_empty() =>
            {
                self.recursion(function, &call, Vec::new(), vec![(*symbol, key)], |this, scope| {
                    match scope.get(*symbol) {
                        Some(Meaning::Code(key)) => at(this, *symbol, &scope.of(set), &scope.of(body), key.clone()),
                        _ => truth(false),
                    }
                })
            }
            Head::Binding(Binder::Function, symbol, set, body) => {
                self.naming(key, |this, key| at(this, symbol, &set, &body, key))
            }
            _ => two(Code::FnApp, self.lower(function), key),
        }
    }
}

fn named(name: &Arc<str>, value: Code, body: Code) -> Code {
    over(Code::Let, name, value, body)
}
