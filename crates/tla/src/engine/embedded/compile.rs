//! Turns terms into code. A definition is compiled once for each instance that uses it.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::budget::with_room;
use super::code::{Address, Callee, Code, Kind, Memory, Operator};
use super::program::Program;
use super::scope::{Application, Head, Meaning, Scope, Term};
use crate::syntax::ast::{Form, Level, Node, Span, Symbol, SymbolId};
use crate::syntax::builtins::Builtin;
use crate::{Set, Value};

const DEEPEST: usize = 20_000;
/// The evaluator looks at its stack only where it enters something. This many forms may lie between two such places.
const LONGEST_RUN: usize = 24;

/// What the value of some code depends on.
#[derive(Clone, Default)]
struct Needs {
    /// The outermost frame that it reads, of those around it.
    frame: Option<usize>,
    variables: BTreeSet<usize>,
    next_state: bool,
    /// The first operator that it calls and that was still being compiled, so that its needs are not among these.
    unfinished: Option<usize>,
}

impl Needs {
    fn add(&mut self, other: &Self) {
        self.frame = self.frame.into_iter().chain(other.frame).min();
        self.unfinished = self.unfinished.into_iter().chain(other.unfinished).min();
        self.variables.extend(&other.variables);
        self.next_state |= other.next_state;
    }

    fn is_only_state(&self) -> bool {
        self.frame.is_none() && self.unfinished.is_none() && !self.next_state
    }
}

/// All that has been compiled of one program.
#[derive(Default)]
pub struct Compiled {
    pub operators: Vec<Operator>,
    /// For each operator, once it is finished.
    needs: Vec<Option<Needs>>,
    /// By symbol and home. The home is kept so that its address stays its own.
    numbers: HashMap<(SymbolId, usize), (usize, Scope)>,
    /// Equal literals are one value, and so compare at once.
    literals: HashSet<Value>,
}

impl Compiled {
    /// Its first frame holds the values of `params`.
    pub fn add(&mut self, program: &Program, term: &Term, params: &[SymbolId]) -> Code {
        let mut compiler = Compiler { program, done: self, needs: Needs::default(), frames: 0, depth: 0 };
        compiler.within(params, term)
    }
}

struct Compiler<'c> {
    program: &'c Program,
    done: &'c mut Compiled,
    /// Those of the code in hand, so far.
    needs: Needs,
    /// How many there are at run time, around the code in hand.
    frames: usize,
    depth: usize,
}

impl Compiler<'_> {
    fn code(&mut self, term: &Term) -> Code {
        self.code_and_needs(term).0
    }

    fn code_and_needs(&mut self, term: &Term) -> (Code, Needs) {
        let (outer, span) = (std::mem::take(&mut self.needs), term.span());
        self.depth += 1;
        let head = match self.depth {
            DEEPEST => Head::Unsupported("definitions that are nested this deep".to_owned()),
            _ => self.program.head(term),
        };
        let mut code = with_room(|| self.form(head, span));
        self.depth -= 1;
        let mut needs = std::mem::replace(&mut self.needs, outer);
        needs.frame = needs.frame.filter(|frame| *frame < self.frames);
        let spec = &self.program.spec;
        code.is_named = match (&term.expr.form, spec.builtin(&term.expr)) {
            (_, Some(Builtin::Index | Builtin::Prime)) => true,
            (Form::Apply(symbol, _), _) => spec.symbols[*symbol].name.starts_with(char::is_alphanumeric),
            _ => false,
        };
        if let (Kind::Slot(_), Form::Apply(symbol, _)) = (&code.kind, &term.expr.form) {
            needs.next_state |= spec.symbols[*symbol].level >= Level::Action;
        }
        code.is_action = needs.next_state;
        let is_worth_keeping = !matches!(code.kind, Kind::Literal(_) | Kind::Once(_) | Kind::Refusal(_));
        if needs.is_only_state() && needs.variables.is_empty() && is_worth_keeping {
            code = wrapped(Kind::Once(Default::default()), code);
        } else if self.depth % LONGEST_RUN == LONGEST_RUN - 1 && !code.parts.is_empty() {
            code = wrapped(Kind::Same, code);
        }
        self.needs.add(&needs);
        (code, needs)
    }

    fn form(&mut self, head: Head, span: Span) -> Code {
        let (kind, parts) = match head {
            Head::Value(value) => (Kind::Literal(self.literal(value)), Vec::new()),
            Head::Variable(index) => {
                self.needs.variables.insert(index);
                (Kind::Variable(index), Vec::new())
            }
            Head::Slot { frame, place, args } => {
                let address = self.address(frame, place);
                (if args.is_empty() { Kind::Slot(address) } else { Kind::CallSlot(address) }, self.all(&args))
            }
            Head::Same(inner) => match self.code(&inner) {
                Code { kind: kind @ (Kind::Literal(_) | Kind::Variable(_) | Kind::Slot(_)), .. } => (kind, Vec::new()),
                inner => (Kind::Same, vec![inner]),
            },
            Head::Call(call) => {
                let Symbol { arities, level, .. } = &self.program.spec.symbols[call.symbol];
                // Within a recursion, its needs are not yet known.
                self.needs.next_state |= *level >= Level::Action;
                (Kind::Call(self.definition(&call)), self.arguments(&call.args, arities))
            }
            Head::Let(symbols, body) => return self.let_in(&symbols, &body, span),
            Head::Builtin(builtin, args) => self.builtin(builtin, &args),
            Head::Binding(binder, symbol, set, body) => {
                (Kind::Binding(binder), vec![self.code(&set), self.within(&[symbol], &body)])
            }
            Head::Except { function, key, old, new } => {
                (Kind::Except, vec![self.code(&function), self.code(&key), self.within(&[old], &new)])
            }
            Head::Unsupported(what) => (Kind::Refusal(what.into()), Vec::new()),
        };
        Code::new(kind, parts, span)
    }

    fn all(&mut self, terms: &[Term]) -> Vec<Code> {
        terms.iter().map(|term| self.code(term)).collect()
    }

    fn literal(&mut self, value: Value) -> Value {
        self.done.literals.insert(value.clone());
        self.done.literals.get(&value).cloned().unwrap_or(value)
    }

    fn address(&mut self, frame: usize, place: usize) -> Address {
        self.needs.add(&Needs { frame: Some(frame), ..Needs::default() });
        Address { hops: (self.frames - 1 - frame) as u32, place: place as u32 }
    }

    /// In a frame of these names.
    fn within(&mut self, slots: &[SymbolId], body: &Term) -> Code {
        let body = body.scope.with_frame(self.frames, slots, &[]).of(&body.expr);
        self.frames += 1;
        let code = self.code(&body);
        self.frames -= 1;
        code
    }

    fn let_in(&mut self, symbols: &[SymbolId], body: &Term, span: Span) -> Code {
        let plain = |symbol: &SymbolId| {
            self.program.spec.symbols[*symbol].definition().filter(|it| it.params.is_empty() && !it.is_recursive)
        };
        let (slots, locals): (Vec<_>, Vec<_>) = symbols.iter().partition(|symbol| plain(symbol).is_some());
        if slots.is_empty() {
            let scope = body.scope.with(locals.into_iter().map(|symbol| (symbol, Meaning::Local)));
            let code = self.code(&scope.of(&body.expr));
            return if symbols.is_empty() { code } else { Code::new(Kind::Same, vec![code], span) };
        }
        let scope = body.scope.with_frame(self.frames, &slots, &locals);
        let parts = slots.iter().filter_map(plain).map(|it| &it.body).chain([&body.expr]).map(|it| scope.of(it));
        let parts = parts.collect_vec();
        self.frames += 1;
        let parts = self.all(&parts);
        self.frames -= 1;
        Code::new(Kind::Let, parts, span)
    }

    fn builtin(&mut self, builtin: Builtin, args: &[Term]) -> (Kind, Vec<Code>) {
        use Builtin::*;
        if let Record | Records = builtin {
            let name = |field: &Term| if let Form::Value(name) = &field.expr.form { Some(name.clone()) } else { None };
            let fields = args.iter().tuples().filter_map(|(field, value)| Some((name(field)?, value.clone())));
            let (names, values): (Vec<_>, Vec<_>) = fields.sorted_by(|a, b| a.0.cmp(&b.0)).unzip();
            let names = Set::new(names.into_iter().map(|name| self.literal(name)).collect());
            let names = if let Value::Set(known) = self.literal(Value::Set(names.clone())) { known } else { names };
            return (if builtin == Record { Kind::Record(names) } else { Kind::Records(names) }, self.all(&values));
        }
        let mut parts = self.arguments(args, builtin.operator_arities());
        match builtin {
            Prime | Unchanged | OrStutter | Changing | Always | OtherTemporal => self.needs.next_state = true,
            Enabled => self.needs.next_state = false,
            _ => {}
        }
        let mut kept = Vec::new();
        let kind = match (builtin, &parts[..]) {
            (Index, [_, Code { kind: Kind::Literal(key @ Value::Str(_)), is_named: false, .. }]) => {
                let kind = Kind::Field(key.clone(), Default::default());
                parts.truncate(1);
                kind
            }
            (Unchanged, [inner]) if self.lists_variables(inner, &mut kept) && kept.iter().all_unique() => {
                Kind::Kept(kept.into())
            }
            _ => Kind::Builtin(builtin),
        };
        (kind, parts)
    }

    /// Whether it is a variable, or tuples of them.
    fn lists_variables(&self, code: &Code, variables: &mut Vec<usize>) -> bool {
        let code = code.bare();
        match code.kind {
            Kind::Variable(index) => {
                variables.push(index);
                true
            }
            Kind::Same | Kind::Builtin(Builtin::Tuple) => {
                code.parts.iter().all(|part| self.lists_variables(part, variables))
            }
            Kind::Call(callee) if code.parts.is_empty() => {
                let operator = &self.done.operators[callee.number as usize];
                !operator.is_recursive && with_room(|| self.lists_variables(&operator.body, variables))
            }
            _ => false,
        }
    }

    fn arguments(&mut self, args: &[Term], arities: &[usize]) -> Vec<Code> {
        let arities = arities.iter().copied().chain(std::iter::repeat(0));
        args.iter()
            .zip(arities)
            .map(|(arg, arity)| if arity == 0 { self.code(arg) } else { self.passed(arg, arity) })
            .collect()
    }

    /// An operator as an argument.
    fn passed(&mut self, operator: &Term, arity: usize) -> Code {
        let (Form::Apply(symbol, _), span) = (&operator.expr.form, operator.span()) else { return self.code(operator) };
        let params = Vec::from_iter(self.program.stand_ins.clone().take(arity));
        let node = |symbol, args| Arc::new(Node { form: Form::Apply(symbol, args), span });
        let applied = operator.scope.of(&node(*symbol, params.iter().map(|it| node(*it, Vec::new())).collect()));
        let kind = match self.program.head(&applied) {
            Head::Slot { frame, place, .. } => Kind::Slot(self.address(frame, place)),
            Head::Call(call) => Kind::Operator(self.definition(&call)),
            _ => {
                let number = self.announce(None, false);
                self.define(number, &params, &applied);
                Kind::Operator(self.callee(number, &applied.scope))
            }
        };
        Code::new(kind, Vec::new(), span)
    }

    fn definition(&mut self, call: &Application) -> Callee {
        let Application { symbol, definition, home, .. } = call;
        let key = (*symbol, home.address());
        if let Some((number, _)) = self.done.numbers.get(&key) {
            return self.callee(*number, home);
        }
        let number = self.announce(Some(self.program.original(*symbol)), definition.is_recursive);
        self.done.numbers.insert(key, (number, home.clone()));
        self.define(number, &definition.params, &home.of(&definition.body));
        self.callee(number, home)
    }

    /// Gives an operator its number before its body, which may call it.
    fn announce(&mut self, original: Option<SymbolId>, is_recursive: bool) -> usize {
        let body = Code::new(Kind::Refusal("".into()), Vec::new(), Span::default());
        self.done.operators.push(Operator { body, original, is_recursive });
        self.done.needs.push(None);
        self.done.needs.len() - 1
    }

    fn define(&mut self, number: usize, params: &[SymbolId], body: &Term) {
        let home = body.scope.frames();
        let scope = if params.is_empty() { body.scope.clone() } else { body.scope.with_frame(home, params, &[]) };
        let outer = (std::mem::replace(&mut self.frames, scope.frames()), std::mem::take(&mut self.needs));
        let (mut code, mut needs) = self.code_and_needs(&scope.of(&body.expr));
        (self.frames, self.needs) = outer;
        needs.unfinished = needs.unfinished.filter(|first| *first < number);
        let is_cheap = matches!(code.kind, Kind::Variable(_) | Kind::Field(..) | Kind::Remembered(_));
        if needs.is_only_state() && !needs.variables.is_empty() && !is_cheap {
            let memory = Memory { variables: needs.variables.iter().copied().collect(), last: Default::default() };
            code = wrapped(Kind::Remembered(Box::new(memory)), code);
        }
        needs.frame = needs.frame.filter(|frame| *frame < home);
        (self.done.operators[number].body, self.done.needs[number]) = (code, Some(needs));
    }

    /// Takes on the operator's needs.
    fn callee(&mut self, number: usize, home: &Scope) -> Callee {
        let mut next = Some(number);
        while let Some(number) = next {
            let unfinished = Needs { unfinished: Some(number), ..Needs::default() };
            let known = self.done.needs[number].clone();
            next = known.as_ref().and_then(|needs| needs.unfinished);
            self.needs.add(&known.map_or(unfinished, |needs| Needs { unfinished: None, ..needs }));
        }
        Callee { number: number as u32, hops: (home.frames() > 0).then(|| (self.frames - home.frames()) as u32) }
    }
}

fn wrapped(kind: Kind, code: Code) -> Code {
    let Code { span, is_named, is_action, .. } = code;
    Code { is_named, is_action, ..Code::new(kind, vec![code], span) }
}
