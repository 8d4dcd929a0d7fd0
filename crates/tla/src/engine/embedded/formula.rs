//! An action or a predicate, taken apart as far as TLC takes it apart to find states. Each part is looked into when
//! it is first reached.

use std::cell::OnceCell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use tla_checker::ast::Expr as Code;

use super::evaluator::Evaluator;
use super::program::Program;
use super::scope::{Head, Meaning, Term};
use crate::syntax::ast::{Binder, Expr, Form, Level, Node, Span, SymbolId};
use crate::syntax::builtins::Builtin;

pub struct Formula {
    pub term: Term,
    /// Lowered in the quick manner, and in the exact one.
    pub code: [OnceCell<Code>; 2],
    pub shape: OnceCell<Box<Shape>>,
    /// Whether it uses `ENABLED`, which the evaluator cannot answer.
    looks_ahead: OnceCell<bool>,
    /// Whether it calls the operator that is being looked for.
    calls: OnceCell<bool>,
}

/// With the formula as it is written where the names lead.
pub struct Shape(pub Formula, pub Parts);

pub enum Parts {
    All(Vec<Formula>),
    Any(Vec<Formula>),
    Exists(Ranging),
    Forall(Ranging),
    /// Conditions and results in turn, and last the result for `OTHER`, if any.
    Case(Vec<Formula>),
    Implies(Formula, Formula),
    Not(Formula),
    Enabled(Formula),
    /// `x' = e` or `x' \in S`, which gives `x'` a value if it has none.
    Assignment {
        variable: usize,
        from: Formula,
        is_choice: bool,
    },
    /// The arguments in a call of the operator that is being looked for.
    Arguments(Vec<Formula>),
    Test,
}

pub struct Ranging {
    pub name: Arc<str>,
    pub set: Formula,
    pub body: Formula,
}

/// What a formula is taken apart for. One formula serves one purpose.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    InitialStates,
    NextStates,
    ArgumentsOf(SymbolId),
}

impl From<Term> for Formula {
    fn from(term: Term) -> Self {
        Self {
            term,
            code: Default::default(),
            shape: OnceCell::new(),
            looks_ahead: OnceCell::new(),
            calls: OnceCell::new(),
        }
    }
}

impl Formula {
    pub fn shape(&self, program: &Program, evaluator: &mut Evaluator, purpose: Purpose) -> &Shape {
        self.shape.get_or_init(|| {
            let is_wanted = |symbol: SymbolId| purpose == Purpose::ArgumentsOf(program.original(symbol));
            let (term, head) = program.unfold_until(&self.term, |call| {
                is_wanted(call.symbol)
                    || call.definition.is_recursive && program.spec.symbols[call.symbol].level < Level::Action
            });
            let parts = match head {
                Head::Call(call) if is_wanted(call.symbol) => Parts::Arguments(formulas(call.args)),
                Head::Builtin(builtin, args) => parts_of(program, purpose, term.span(), builtin, args),
                Head::Binding(binder @ (Binder::Exists | Binder::Forall), symbol, set, body) => {
                    let name = evaluator.fresh_name();
                    let ranging =
                        Ranging { set: set.into(), body: body.with(symbol, Code::Var(name.clone())).into(), name };
                    if binder == Binder::Exists { Parts::Exists(ranging) } else { Parts::Forall(ranging) }
                }
                _ => Parts::Test,
            };
            Box::new(Shape(term.into(), parts))
        })
    }

    pub fn looks_ahead(&self, program: &Program) -> bool {
        *self
            .looks_ahead
            .get_or_init(|| program.reaches(&self.term, &|expr| program.spec.builtin(expr) == Some(Builtin::Enabled)))
    }

    pub fn calls(&self, program: &Program, operator: SymbolId) -> bool {
        let is_call = |expr: &Expr| matches!(expr.form, Form::Apply(symbol, _) if program.original(symbol) == operator);
        *self.calls.get_or_init(|| program.reaches(&self.term, &is_call))
    }
}

fn formulas(terms: Vec<Term>) -> Vec<Formula> {
    terms.into_iter().map(Formula::from).collect()
}

fn parts_of(program: &Program, purpose: Purpose, span: Span, builtin: Builtin, args: Vec<Term>) -> Parts {
    let of = |builtin, term: &Term| {
        term.scope.of(&Rc::new(Node { form: Form::Builtin(builtin, vec![term.expr.clone()]), span }))
    };
    let variable = |term: &Term| if let Head::Variable(index) = program.unfold(term).1 { Some(index) } else { None };
    let assigned = |term: &Term| match program.unfold(term).1 {
        _ if purpose == Purpose::InitialStates => variable(term),
        Head::Builtin(Builtin::Prime, inner) => variable(inner.first()?),
        _ => None,
    };
    match (builtin, &args[..]) {
        (Builtin::And, _) => Parts::All(formulas(args)),
        (Builtin::Or, _) => Parts::Any(formulas(args)),
        (Builtin::Case, _) => Parts::Case(formulas(args)),
        (Builtin::Implies, [condition, then]) => Parts::Implies(condition.clone().into(), then.clone().into()),
        (Builtin::Not, [inner]) => Parts::Not(inner.clone().into()),
        (Builtin::Enabled, [action]) if purpose != Purpose::InitialStates => Parts::Enabled(action.clone().into()),
        (Builtin::OrStutter, [action, state]) => {
            Parts::Any(formulas(vec![action.clone(), of(Builtin::Unchanged, state)]))
        }
        (Builtin::Changing, [action, state]) => {
            Parts::All(formulas(vec![action.clone(), of(Builtin::Not, &of(Builtin::Unchanged, state))]))
        }
        (Builtin::Equal | Builtin::In, [target, from]) if let Some(variable) = assigned(target) => {
            Parts::Assignment { variable, from: from.clone().into(), is_choice: builtin == Builtin::In }
        }
        (Builtin::Unchanged, [kept]) if purpose != Purpose::InitialStates => {
            match program.unfold_until(kept, |call| !call.args.is_empty()).1 {
                Head::Variable(variable) => Parts::Assignment { variable, from: kept.clone().into(), is_choice: false },
                Head::Builtin(Builtin::Tuple, items) => {
                    Parts::All(items.iter().map(|item| of(Builtin::Unchanged, item).into()).collect())
                }
                _ => Parts::Test,
            }
        }
        _ => Parts::Test,
    }
}

impl Program {
    /// Whether the term, or anything that it names, has such a part.
    pub fn reaches(&self, term: &Term, is_wanted: &dyn Fn(&Expr) -> bool) -> bool {
        let (mut open, mut seen) = (vec![term.clone()], HashSet::new());
        while let Some(Term { expr, scope }) = open.pop() {
            if is_wanted(&expr) {
                return true;
            }
            open.extend(expr.parts().into_iter().map(|part| scope.of(part)));
            if let Form::Apply(symbol, _) = expr.form
                && seen.insert(symbol)
            {
                let symbol = self.replacement(symbol).and_then(Result::err).unwrap_or(symbol);
                open.extend(self.spec.symbols[symbol].definition().map(|definition| scope.of(&definition.body)));
                if let Some(Meaning::Term(passed)) = scope.get(symbol) {
                    open.push(passed.clone());
                }
            }
        }
        false
    }
}
