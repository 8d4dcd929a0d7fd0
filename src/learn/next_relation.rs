//! The actions that a spec's next-state relation is made of, and the sets that their arguments come from.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;

use crate::error::Result;
use crate::model::{Code, Outline};

static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\\n]|\\.)*"|\w+(?:!\w+)*|\\/|/\\|\\[A-Za-z]+|==|-{4,}|<<|>>|\S"#).ok());
const UNIT_STARTS: &str = "ASSUME ASSUMPTION AXIOM CONSTANT CONSTANTS COROLLARY INSTANCE LEMMA LOCAL RECURSIVE \
    THEOREM VARIABLE VARIABLES";

/// What an argument is, as the spec writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Bound by `\E x \in` this.
    In(String),
    Is(String),
}

/// For each action, for each of its parameters, the arguments that it is called with.
pub type Calls = IndexMap<String, Vec<Vec<Argument>>>;

#[derive(Clone)]
struct Token {
    text: String,
    column: usize,
}

pub struct Definitions<'a> {
    outline: &'a Outline,
    bodies: HashMap<&'a str, Vec<Token>>,
}

impl<'a> Definitions<'a> {
    pub fn read(outline: &'a Outline) -> Result<Self> {
        let mut bodies = HashMap::new();
        for file in &outline.files {
            let text = crate::text::read(file)?.replace("\r\n", "\n");
            let code = Code::new(&text);
            let (offsets, tokens) = tokens(&code.with_strings(&text));
            let is_here = |path: &std::path::Path| path.file_name() == file.file_name();
            for (name, _) in outline.operators.iter().filter(|(_, operator)| is_here(&operator.file)) {
                let start = code.definition(name.rsplit('!').next().unwrap_or(name));
                let start = start.and_then(|start| offsets.binary_search(&start).ok());
                bodies.extend(start.map(|start| (name.as_str(), body(&tokens[start..]).to_vec())));
            }
        }
        Ok(Self { outline, bodies })
    }

    pub fn calls(&self) -> Calls {
        let actions = || self.outline.operators.keys().filter(|name| self.is_action(name));
        let is_called = |name: &String| actions().any(|other| self.body(other).iter().any(|token| token.text == *name));
        let roots: Vec<_> = match &self.outline.next {
            Some(next) => vec![next],
            None => actions().filter(|name| !is_called(name)).collect(),
        };
        let mut calls = Calls::new();
        for root in roots {
            self.visit(root, Vec::new(), &mut Vec::new(), &mut calls);
        }
        calls
    }

    /// Whether an operator's value may depend on the state.
    pub fn varies(&self, name: &str) -> bool {
        let (mut seen, mut open) = (BTreeSet::new(), vec![name]);
        while let Some(name) = open.pop() {
            if seen.insert(name) {
                open.extend(self.body(name).iter().map(|token| token.text.as_str()));
            }
        }
        self.outline.variables.iter().any(|variable| seen.contains(variable.as_str()))
    }

    fn body(&self, name: &str) -> &[Token] {
        self.bodies.get(name).map_or(&[], Vec::as_slice)
    }

    fn is_action(&self, name: &str) -> bool {
        self.outline.operators.get(name).is_some_and(|operator| operator.is_action)
    }

    /// Whether it only chooses among other actions. The relation itself may also guard them.
    fn is_choice(&self, name: &str) -> bool {
        let body = self.body(name);
        let has = |texts: &[&str]| body.iter().any(|token| texts.contains(&token.text.as_str()));
        let only_chooses = has(&["\\/", "\\E"]) && !has(&["/\\", "'", "UNCHANGED", "IF", "CASE"]) || body.len() == 1;
        body.iter().any(|token| self.is_action(&token.text))
            && (only_chooses || self.outline.next.as_deref() == Some(name))
    }

    fn visit(&self, name: &str, arguments: Vec<Argument>, within: &mut Vec<String>, calls: &mut Calls) {
        let Some(operator) = self.outline.operators.get(name) else { return };
        if !self.is_choice(name) {
            let known = calls.entry(name.to_owned()).or_insert_with(|| vec![Vec::new(); operator.params.len()]);
            for (known, argument) in known.iter_mut().zip(arguments) {
                known.extend((!known.contains(&argument)).then_some(argument));
            }
            return;
        }
        if within.iter().any(|outer| outer == name) {
            return;
        }
        within.push(name.to_owned());
        // TLA+ lets no name hide another, so a name means what it was last bound to.
        let mut bound: HashMap<_, _> = operator.params.iter().cloned().zip(arguments).collect();
        let body = self.body(name);
        for (at, token) in body.iter().enumerate() {
            let rest = &body[at + 1..];
            if token.text == "\\E" {
                bound.extend(bounds(rest));
            } else if self.is_action(&token.text) && (at == 0 || body[at - 1].text != "ENABLED") {
                let has_arguments = rest.first().is_some_and(|open| open.text == "(");
                let items = if has_arguments { list(&rest[1..], ")") } else { Vec::new() };
                let argument = |text: String| bound.get(&text).cloned().unwrap_or(Argument::Is(text));
                let arguments = items.into_iter().map(source).map(argument).collect();
                self.visit(&token.text, arguments, within, calls);
            }
        }
        within.pop();
    }
}

/// With the offset of each.
fn tokens(text: &str) -> (Vec<usize>, Vec<Token>) {
    let column = |at: usize| at - text[..at].rfind('\n').map_or(0, |end| end + 1);
    let found = TOKEN.iter().flat_map(|token| token.find_iter(text));
    found.map(|it| (it.start(), Token { text: it.as_str().to_owned(), column: column(it.start()) })).unzip()
}

/// The body of the definition that these tokens start with.
fn body(tokens: &[Token]) -> &[Token] {
    let margin = tokens[0].column;
    let body = &tokens[tokens.iter().position(|token| token.text == "==").map_or(tokens.len(), |at| at + 1)..];
    let starts_unit = |at: &usize| {
        let (token, rest) = (&body[*at], &body[at + 1..]);
        let head = match rest.first().map(|open| open.text.as_str()) {
            Some("(") => list(&rest[1..], ")").iter().map(|item| item.len() + 1).sum::<usize>() + 1,
            Some("[") => list(&rest[1..], "]").iter().map(|item| item.len() + 1).sum::<usize>() + 1,
            _ => 0,
        };
        let defines = token.column <= margin && rest.get(head).is_some_and(|sign| sign.text == "==");
        defines || token.text.starts_with("----") || UNIT_STARTS.split(' ').any(|word| word == token.text)
    };
    &body[..(0..body.len()).find(starts_unit).unwrap_or(body.len())]
}

/// The items between commas, up to an `end` that is in no brackets.
fn list<'a>(tokens: &'a [Token], end: &str) -> Vec<&'a [Token]> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        match token.text.as_str() {
            text if depth == 0 && (text == "," || text == end) => {
                items.push(&tokens[start..at]);
                start = at + 1;
                if text == end {
                    break;
                }
            }
            "(" | "[" | "{" | "<<" => depth += 1,
            ")" | "]" | "}" | ">>" => depth -= 1,
            _ => {}
        }
    }
    items
}

/// The names in `x, y \in S, z \in T :`, each with its set.
fn bounds(tokens: &[Token]) -> Vec<(String, Argument)> {
    let (mut bounds, mut set) = (Vec::new(), String::new());
    for item in list(tokens, ":").into_iter().rev() {
        let (names, own) = item.split_at(item.iter().position(|token| token.text == "\\in").unwrap_or(item.len()));
        if let [_, own @ ..] = own {
            set = source(own);
        }
        // The parts of a tuple have no set of their own.
        let argument =
            |name: &Token| if names.len() == 1 { Argument::In(set.clone()) } else { Argument::Is(name.text.clone()) };
        bounds.extend(names.iter().map(|name| (name.text.clone(), argument(name))));
    }
    bounds
}

fn source(tokens: &[Token]) -> String {
    let spaced =
        |token: &Token| if token.text.starts_with('\\') { format!(" {} ", token.text) } else { token.text.clone() };
    tokens.iter().map(spaced).collect::<String>().trim().to_owned()
}
