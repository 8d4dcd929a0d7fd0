//! The actions that a spec's next-state relation is made of, and the sets that their arguments come from.

use std::collections::{BTreeSet, HashMap};

use base::error::Result;
use indexmap::IndexMap;
use tla::{Outline, SourceFile};

/// What an argument is, as the spec writes it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Bound by `\E x \in` this.
    In(String),
    Is(String),
}

/// For each action, for each of its parameters, the arguments that it is called with.
pub type Calls = IndexMap<String, Vec<Vec<Argument>>>;

pub struct Definitions<'a> {
    outline: &'a Outline,
    bodies: HashMap<&'a str, Vec<String>>,
}

impl<'a> Definitions<'a> {
    pub fn read(outline: &'a Outline) -> Result<Self> {
        let mut bodies = HashMap::new();
        for file in &outline.files {
            let module = SourceFile::module(file, &base::text::read(file)?);
            let is_here = |path: &std::path::Path| path.file_name() == file.file_name();
            for (name, _) in outline.operators.iter().filter(|(_, operator)| is_here(&operator.file)) {
                bodies
                    .extend(module.body_of(name.rsplit('!').next().unwrap_or(name)).map(|body| (name.as_str(), body)));
            }
        }
        Ok(Self { outline, bodies })
    }

    pub fn calls(&self) -> Calls {
        let actions = || self.outline.operators.keys().filter(|name| self.is_action(name));
        let is_called = |name: &String| actions().any(|other| self.body(other).iter().any(|token| token == name));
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
                open.extend(self.body(name).iter().map(|token| token.as_str()));
            }
        }
        self.outline.variables.iter().any(|variable| seen.contains(variable.as_str()))
    }

    fn body(&self, name: &str) -> &[String] {
        self.bodies.get(name).map_or(&[], Vec::as_slice)
    }

    fn is_action(&self, name: &str) -> bool {
        self.outline.operators.get(name).is_some_and(|operator| operator.is_action)
    }

    /// Whether it only chooses among other actions. The relation itself may also guard them.
    fn is_choice(&self, name: &str) -> bool {
        let body = self.body(name);
        let has = |texts: &[&str]| body.iter().any(|token| texts.contains(&token.as_str()));
        let only_chooses = has(&["\\/", "\\E"]) && !has(&["/\\", "'", "UNCHANGED", "IF", "CASE"]) || body.len() == 1;
        body.iter().any(|token| self.is_action(token)) && (only_chooses || self.outline.next.as_deref() == Some(name))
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
            if token == "\\E" {
                bound.extend(bounds(rest));
            } else if self.is_action(token) && (at == 0 || body[at - 1] != "ENABLED") {
                let has_arguments = rest.first().is_some_and(|open| open == "(");
                let items = if has_arguments { list(&rest[1..], ")") } else { Vec::new() };
                let argument = |text: String| bound.get(&text).cloned().unwrap_or(Argument::Is(text));
                let arguments = items.into_iter().map(source).map(argument).collect();
                self.visit(token, arguments, within, calls);
            }
        }
        within.pop();
    }
}

/// The items between commas, up to an `end` that is in no brackets.
fn list<'a>(tokens: &'a [String], end: &str) -> Vec<&'a [String]> {
    let (mut items, mut start, mut depth) = (Vec::new(), 0, 0);
    for (at, token) in tokens.iter().enumerate() {
        match token.as_str() {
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
fn bounds(tokens: &[String]) -> Vec<(String, Argument)> {
    let (mut bounds, mut set) = (Vec::new(), String::new());
    for item in list(tokens, ":").into_iter().rev() {
        let (names, own) = item.split_at(item.iter().position(|token| token == "\\in").unwrap_or(item.len()));
        if let [_, own @ ..] = own {
            set = source(own);
        }
        // The parts of a tuple have no set of their own.
        let argument =
            |name: &String| if names.len() == 1 { Argument::In(set.clone()) } else { Argument::Is(name.clone()) };
        bounds.extend(names.iter().map(|name| (name.clone(), argument(name))));
    }
    bounds
}

fn source(tokens: &[String]) -> String {
    let spaced = |token: &String| if token.starts_with('\\') { format!(" {} ", token) } else { token.clone() };
    tokens.iter().map(spaced).collect::<String>().trim().to_owned()
}
