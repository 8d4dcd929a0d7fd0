//! The evaluator's form for each built-in operator.

use std::sync::Arc;

use itertools::Itertools;
use tla_checker::ast::{Expr as Code, Value as Native};

use super::code::{all, choice, failure, guard, number, one, text, truth, two};
use super::lower::Lowering;
use super::scope::{Head, Term};
use crate::Value;
use crate::syntax::ast::Form;
use crate::syntax::builtins::Builtin;

impl Lowering<'_> {
    /// Those that do not simply take the values of their arguments.
    pub fn builtin(&mut self, term: &Term, builtin: Builtin, args: &[Term]) -> Code {
        use Builtin::*;
        match (builtin, args) {
            (Case, _) => self.case(args, |this, result| this.lower(result)),
            (In | NotIn, [value, set]) => {
                let value = self.lower(value);
                let is_in = self.naming(value, |this, value| this.member(value, set));
                if builtin == In { is_in } else { one(Code::Not, is_in) }
            }
            (Subset, [part, whole]) => self.sifting(Code::Forall, part, whole, true),
            (Intersection, [set, other]) | (Intersection, [other, set])
                if self.is_described(other) && !self.is_infinite(set) =>
            {
                self.sifting(Code::SetFilter, set, other, true)
            }
            (Difference, [set, other]) if self.is_described(other) => self.sifting(Code::SetFilter, set, other, false),
            (Index, [function, key]) => self.index(function, key),
            (Prime, [inner]) => self.primed(inner),
            (Unchanged, [inner]) => self.unchanged(inner),
            (OrStutter, [action, state]) => two(Code::Or, self.lower(action), self.unchanged(state)),
            (Changing, [action, state]) => two(Code::And, self.lower(action), one(Code::Not, self.unchanged(state))),
            (Record | Records, _) => {
                let fields =
                    args.iter().tuples().map(|(field, value)| (field_name(field), self.lower(value))).collect();
                if builtin == Record { Code::RecordLit(fields) } else { Code::RecordSet(fields) }
            }
            (Select, [sequence, test]) => {
                let item = self.evaluator.fresh_name();
                let test = Code::Lambda(vec![item.clone()], Box::new(self.applied(test, vec![Code::Var(item)])));
                two(Code::SelectSeq, self.lower(sequence), test)
            }
            (Sort, [sequence, order]) => self.sorted(sequence, order),
            (Enabled, _) => self.refusal(term, "ENABLED within a value"),
            (Always | OtherTemporal, _) => failure("a temporal formula has no value in a state", []),
            (Naturals | Integers | Strings | Sequences, _) => failure("an infinite set cannot be enumerated", []),
            _ => {
                let args = args.iter().map(|arg| self.lower(arg)).collect();
                strict(builtin, args).unwrap_or_else(|| self.refusal(term, "this operator"))
            }
        }
    }

    pub fn case(&mut self, args: &[Term], mut result: impl FnMut(&mut Self, &Term) -> Code) -> Code {
        let arms = args.chunks(2).map(|arm| match arm {
            [condition, then] => (self.lower(condition), result(self, then)),
            _ => (truth(true), result(self, &arm[0])),
        });
        Code::Case(arms.chain([(truth(true), failure(NO_CASE, []))]).collect())
    }

    /// Ranges over one set, and asks of each member whether it is in another.
    fn sifting(
        &mut self,
        form: fn(Arc<str>, Box<Code>, Box<Code>) -> Code,
        set: &Term,
        other: &Term,
        is_in: bool,
    ) -> Code {
        let set = self.lower(set);
        let wanted = |found| two(Code::Eq, found, truth(is_in));
        self.with_set(other, |this, other| this.ranging(form, set, |this, value| wanted(this.is_in(&value, other))))
    }

    fn primed(&mut self, term: &Term) -> Code {
        if std::mem::replace(&mut self.is_primed, true) {
            return failure("what is primed cannot be primed again", []);
        }
        let code = self.lower(term);
        self.is_primed = false;
        code
    }

    fn unchanged(&mut self, term: &Term) -> Code {
        equal(self.lower(term), self.primed(term))
    }

    fn applied(&mut self, operator: &Term, args: Vec<Code>) -> Code {
        let symbol = self.program.stand_ins.start;
        let stand_in = operator.beside(Form::Apply(symbol, Vec::new()));
        let args = args.into_iter().map(|code| stand_in.with(symbol, code)).collect();
        let head: Head = self.program.apply_term(operator, args);
        self.lower_head(operator, head)
    }

    fn sorted(&mut self, sequence: &Term, order: &Term) -> Code {
        let items = guard("Items", [self.lower(sequence)]);
        self.naming(items, |this, items| {
            let places = || one(Code::Domain, items.clone());
            let before = this.ranging(Code::FnDef, places(), |this, first| {
                let row = this.ranging(Code::FnDef, places(), |this, second| {
                    this.applied(order, [first, second].map(|place| two(Code::FnApp, items.clone(), place)).into())
                });
                one(Code::TLCEval, row)
            });
            guard("Sorted", [items, before])
        })
    }
}

pub const NO_CASE: &str = "no condition of a CASE is true";

pub fn field_name(field: &Term) -> Arc<str> {
    match &field.expr.form {
        Form::Value(Value::Str(name)) => name.clone(),
        _ => Arc::default(),
    }
}

pub fn equal(left: Code, right: Code) -> Code {
    let is_model_value = |code: &Code| matches!(code, Code::Lit(Native::Model(_)));
    if is_model_value(&left) || is_model_value(&right) {
        two(Code::Eq, left, right)
    } else {
        guard("Equal", [left, right])
    }
}

/// Those that take any number of values, or none.
fn strict(builtin: Builtin, mut args: Vec<Code>) -> Option<Code> {
    Some(match (builtin, args.len()) {
        (Builtin::And, _) => all(args),
        (Builtin::Or, _) => args.into_iter().rfold(truth(false), |rest, first| two(Code::Or, first, rest)),
        (Builtin::SetOf, 0 | 1) => Code::SetEnum(args),
        (Builtin::SetOf, _) => guard("Uniform", [Code::SetEnum(args)]),
        (Builtin::Tuple, _) => Code::TupleLit(args),
        (Builtin::Product, _) => Code::Cartesian(args),
        (Builtin::Booleans, _) => Code::SetEnum(vec![truth(false), truth(true)]),
        (Builtin::EmptyBag, _) => Code::TupleLit(Vec::new()),
        (Builtin::Last | Builtin::True, count) => {
            args.push(truth(true));
            two(Code::FnApp, Code::TupleLit(args), number(count as i64 + i64::from(builtin == Builtin::True)))
        }
        (Builtin::SubSequence, _) => {
            args.into_iter().map(Box::new).collect_tuple().map(|(of, from, to)| Code::SubSeq(of, from, to))?
        }
        (_, 1) => unary(builtin, args.pop()?)?,
        _ => args.into_iter().collect_tuple().and_then(|(left, right)| binary(builtin, left, right))?,
    })
}

fn fitting(code: Code) -> Code {
    guard("Fitting", [code])
}

fn bag(code: Code) -> Code {
    guard("Bag", [code])
}

fn unary(builtin: Builtin, operand: Code) -> Option<Code> {
    Some(match builtin {
        Builtin::Not => one(Code::Not, operand),
        Builtin::Negative => fitting(one(Code::Neg, operand)),
        Builtin::Subsets => one(Code::Powerset, operand),
        Builtin::UnionOfAll => one(Code::BigUnion, operand),
        Builtin::Domain => one(Code::Domain, operand),
        Builtin::Length => one(Code::Len, operand),
        Builtin::Head => one(Code::Head, operand),
        Builtin::Tail => one(Code::Tail, guard("Items", [operand])),
        Builtin::Cardinality => one(Code::Cardinality, guard("Uniform", [operand])),
        Builtin::IsFinite => one(Code::IsFiniteSet, operand),
        Builtin::Permutations => guard("Bijections", [operand]),
        Builtin::ToString => guard("Text", [operand]),
        Builtin::IsBag => one(Code::IsABag, two(Code::FnMerge, operand, Code::TupleLit(Vec::new()))),
        Builtin::BagToSet => one(Code::Domain, bag(operand)),
        Builtin::SetToBag => one(Code::SetToBag, operand),
        Builtin::BagUnion => guard("SumOfBags", [operand]),
        Builtin::BagSize => fitting(one(Code::BagCardinality, bag(operand))),
        _ => return None,
    })
}

fn binary(builtin: Builtin, left: Code, right: Code) -> Option<Code> {
    Some(match builtin {
        Builtin::Implies => two(Code::Implies, left, right),
        Builtin::Equivalent => two(Code::Equiv, left, right),
        Builtin::Equal => equal(left, right),
        Builtin::Unequal => one(Code::Not, equal(left, right)),
        Builtin::Union => guard("Union", [left, right]),
        Builtin::Intersection => guard("Intersection", [left, right]),
        Builtin::Difference => guard("Difference", [left, right]),
        Builtin::Tuples => guard("Tuples", [left, right]),
        Builtin::Functions => two(Code::FunctionSet, left, right),
        Builtin::Plus => fitting(two(Code::Add, left, right)),
        Builtin::Minus => fitting(two(Code::Sub, left, right)),
        Builtin::Times => fitting(two(Code::Mul, left, right)),
        Builtin::Quotient => fitting(two(Code::Div, left, right)),
        Builtin::Remainder => guard("Remainder", [left, right]),
        Builtin::Power => guard("Power", [left, right]),
        Builtin::Less => two(Code::Lt, left, right),
        Builtin::AtMost => two(Code::Le, left, right),
        Builtin::Greater => two(Code::Gt, left, right),
        Builtin::AtLeast => two(Code::Ge, left, right),
        Builtin::Range => guard("Range", [left, right]),
        Builtin::Concatenation => two(Code::Concat, left, right),
        Builtin::Append => two(Code::Append, left, right),
        Builtin::Pair => two(Code::SingleFn, left, right),
        Builtin::Merge => guard("Merge", [left, right]),
        Builtin::Assert => {
            choice(left, truth(true), guard("Fail", [text("an assertion failed: {}"), Code::TupleLit(vec![right])]))
        }
        Builtin::InBag => guard("Member", [left, one(Code::Domain, bag(right))]),
        Builtin::BagSum => two(Code::BagAdd, bag(left), bag(right)),
        Builtin::BagDifference => two(Code::BagSub, bag(left), bag(right)),
        Builtin::SubBag => two(Code::SqSubseteq, bag(left), bag(right)),
        Builtin::Copies => two(Code::CopiesIn, left, bag(right)),
        _ => return None,
    })
}
