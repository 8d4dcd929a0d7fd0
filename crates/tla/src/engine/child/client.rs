//! Puts questions to an engine's process, and starts it again where one has ended it.

use std::sync::Arc;

use base::error::{Error, Exit, Result};
use foldhash::HashMap;
use indexmap::IndexMap;
use itertools::Itertools;

use super::launcher::{Launcher, Limits};
use super::process::Process;
use super::wire::{garbled, read_failure, read_list, read_reason, read_texts, read_values, write_list};
use crate::engine::interface::{Call, Engine, Outline, in_order};
use crate::packed_state::{write_number, write_text, write_value};
use crate::syntax::expression_text::Expression;
use crate::syntax::sources::Sources;
use crate::{Reason, State, Value};

const MAX_NUMBERED_CALLS: usize = 1 << 14;
const MAX_NUMBERED_BYTES: usize = 1 << 20;
const MOST_EXPRESSIONS: usize = 1_000;

pub struct ChildEngine {
    launcher: Box<dyn Launcher>,
    limits: Limits,
    /// `None` after an evaluation that never ended. The next request starts another.
    process: Option<Process>,
    /// The calls that the process knows, and their numbers.
    numbers: HashMap<Call, u64>,
    /// What it took to send them.
    numbered_bytes: usize,
    outline: Outline,
    sources: Sources,
    /// Those that have been asked for in the place of an operator. Each is defined at the end of the spec.
    expressions: IndexMap<Arc<str>, Expression>,
}

impl ChildEngine {
    pub fn open(launcher: Box<dyn Launcher>, sources: Sources, limits: Limits) -> Result<Self> {
        let (process, outline) = launcher.start(&sources, &limits)?;
        let (numbers, expressions) = Default::default();
        Ok(Self { launcher, limits, process: Some(process), numbers, numbered_bytes: 0, outline, sources, expressions })
    }

    fn restart(&mut self) -> Result<Process> {
        self.numbers.clear();
        let units =
            self.expressions.values().enumerate().map(|(index, it)| it.definition(&expression_name(index))).join("\n");
        let mut sources = self.sources.clone();
        sources.modules[0] = sources.modules[0].with_units(&units);
        self.launcher.start(&sources, &self.limits).map(|(process, _)| process)
    }

    fn define_expressions(&mut self, calls: &[Call]) -> Result<()> {
        let known = self.expressions.len();
        let is_new =
            |call: &&Call| Expression::is_one(&call.operator) && !self.expressions.contains_key(&call.operator);
        let read = |call: &Call| {
            Ok((call.operator.clone(), self.outline.expression(&call.operator).map_err(Error::complaint)?))
        };
        let new: IndexMap<_, _> = calls.iter().filter(is_new).map(read).collect::<Result<_>>()?;
        if new.is_empty() {
            return Ok(());
        }
        if known + new.len() > MOST_EXPRESSIONS {
            return Err(Error::input(format!(
                "there are more than {MOST_EXPRESSIONS} different expressions, which is the limit"
            )));
        }
        let texts = new.values().map(|it| format!("`{}`", it.body)).join(" or ");
        self.expressions.extend(new);
        self.process = None;
        let process = self.restart().inspect_err(|_| self.expressions.truncate(known));
        self.process =
            Some(process.map_err(|error| error.without_place().reworded(|cause| format!("{texts}: {cause}")))?);
        Ok(())
    }

    /// Sends a request, and gives its reply to `read`.
    fn ask<T>(
        &mut self,
        kind: u8,
        states: &[State],
        calls: &[Call],
        read: impl Fn(&mut &[u8]) -> Option<T>,
    ) -> Result<T> {
        self.define_expressions(calls)?;
        let reply = match self.exchange(kind, states, calls) {
            // A process that ran out of memory has not said in which call.
            Err(Failure::Fatal(error)) if error.exit() == Exit::BadInput => {
                let mut is_fatal =
                    |call| calls.len() == 1 || self.exchange(kind, states, std::slice::from_ref(call)).is_err();
                let position = calls.iter().position(&mut is_fatal);
                return Err(self.failure(kind, position.map(|position| &calls[position]), &error.to_string()));
            }
            Err(Failure::Fatal(error) | Failure::Unsent(error)) => return Err(error),
            Ok(reply) => reply,
        };
        if let Some(mut body) = reply.strip_prefix(b"K") {
            return read(&mut body).ok_or_else(garbled);
        }
        if reply.starts_with(b"T") {
            self.process = None;
        }
        let (position, cause) = read_failure(&reply)?;
        Err(self.failure(kind, calls.get(position), &self.launcher.tidy(cause, &self.sources)))
    }

    fn exchange(&mut self, kind: u8, states: &[State], calls: &[Call]) -> Result<Vec<u8>, Failure> {
        let mut process = self.process.take().map_or_else(|| self.restart(), Ok).map_err(Failure::Unsent)?;
        let reply = match self.request(kind, states, calls) {
            Ok(request) => Ok(process.exchange(&request, &self.limits.stop).map_err(Failure::Fatal)?),
            Err(error) => Err(Failure::Unsent(error)),
        };
        self.process = Some(process);
        reply
    }

    fn failure(&self, kind: u8, call: Option<&Call>, cause: &str) -> Error {
        let error = match call {
            Some(call) => self.outline.failure(call, cause),
            None if kind == b'I' => self.sources.initial_failure(cause),
            None if matches!(kind, b'B' | b'P') => Error::input(format!("cannot evaluate a PROPERTY: {cause}")),
            None => Error::input(format!("the engine cannot take this state: {cause}")),
        };
        self.launcher.fix().into_iter().fold(error, Error::fix)
    }

    fn request(&mut self, kind: u8, states: &[State], calls: &[Call]) -> Result<Vec<u8>> {
        for state in states {
            self.outline.check_state(state)?;
            check_integers(state).map_err(|cause| self.failure(0, None, &cause))?;
        }
        if self.numbers.len() > MAX_NUMBERED_CALLS.max(2 * calls.len()) || self.numbered_bytes > MAX_NUMBERED_BYTES {
            (self.numbers, self.numbered_bytes) = Default::default();
        }
        let known = self.numbers.len() as u64;
        let mut request = vec![kind];
        write_number(&mut request, known);
        write_number(&mut request, calls.len() as u64);
        for call in calls {
            if let Err(error) = self.write_call(&mut request, call) {
                self.numbers.retain(|_, number| *number < known);
                return Err(error);
            }
        }
        write_list(&mut request, states, |out, state| state.iter().for_each(|value| write_value(out, value)));
        Ok(request)
    }

    fn write_call(&mut self, request: &mut Vec<u8>, call: &Call) -> Result<()> {
        if let Some(number) = self.numbers.get(call) {
            write_number(request, *number);
            return Ok(());
        }
        let expression = self.expressions.get_full(&call.operator);
        self.outline.check_call(call, expression.map(|(_, _, it)| it.params.len()))?;
        check_integers(&call.args).map_err(|cause| self.outline.failure(call, &cause).fix("use smaller numbers"))?;
        let number = self.numbers.len() as u64;
        self.numbers.insert(call.clone(), number);
        write_number(request, number);
        write_text(
            request,
            &expression.map_or_else(|| call.operator.to_string(), |(index, ..)| expression_name(index)),
        );
        let before = request.len();
        write_list(request, &call.args, write_value);
        self.numbered_bytes += request.len() - before;
        Ok(())
    }

    /// For each call, those that it stands for: its open arguments take the values that the next-state relation gives.
    fn completed(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<Call>>> {
        let open = Vec::from_iter(calls.iter().filter(|call| call.is_open()).unique_by(|call| &call.operator).cloned());
        let read = |reply: &mut &[u8]| {
            open.iter()
                .map(|call| read_list(reply, |reply| read_list(reply, |reply| read_values(reply, call.args.len()))))
                .collect()
        };
        let given: Vec<Vec<Vec<Vec<Value>>>> = self.ask(b'A', std::slice::from_ref(state), &open, read)?;
        let complete = |call: &Call| {
            let Some(place) = open.iter().position(|it| call.is_open() && it.operator == call.operator) else {
                return Ok(vec![call.clone()]);
            };
            let lists = given[place].first().ok_or_else(|| {
                let error =
                    self.outline.failure(call, "the next-state relation never calls it, so it gives no values for `_`");
                error.fix("give every parameter, or call the action in the relation that the cfg names")
            })?;
            Ok(call.completions(lists))
        };
        calls.iter().map(complete).collect()
    }

    #[cfg(test)]
    pub fn kill(&mut self) {
        self.process.iter_mut().for_each(Process::kill);
    }
}

enum Failure {
    Unsent(Error),
    /// The process is gone.
    Fatal(Error),
}

impl Engine for ChildEngine {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn initial(&mut self) -> Result<Vec<State>> {
        let width = self.outline.variables.len();
        self.ask(b'I', &[], &[], |reply| read_states(reply, width))
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<State>>> {
        if !calls.iter().any(Call::is_open) {
            let read = |reply: &mut &[u8]| calls.iter().map(|_| read_states(reply, state.len())).collect();
            return self.ask(b'S', std::slice::from_ref(state), calls, read);
        }
        let completed = self.completed(state, calls)?;
        let mut found = self.successors(state, &completed.concat())?.into_iter();
        Ok(completed.iter().map(|calls| in_order(found.by_ref().take(calls.len()).flatten().collect())).collect())
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Result<Vec<Vec<Value>>> {
        self.ask(b'V', states, calls, |reply| states.iter().map(|_| read_values(reply, calls.len())).collect())
    }

    fn broken_properties(&mut self, before: Option<&State>, states: &[State]) -> Result<Vec<Vec<String>>> {
        let read = |reply: &mut &[u8]| states.iter().map(|_| read_texts(reply)).collect();
        let all = Vec::from_iter(before.into_iter().chain(states).cloned());
        self.ask(if before.is_some() { b'P' } else { b'B' }, &all, &[], read)
    }

    fn why_disabled(&mut self, state: &State, call: &Call) -> Result<Option<Reason>> {
        let calls = if call.is_open() {
            self.completed(state, std::slice::from_ref(call))?.concat()
        } else {
            vec![call.clone()]
        };
        let read = |reply: &mut &[u8]| calls.iter().map(|_| read_list(reply, read_reason)).collect();
        let reasons: Vec<Vec<Reason>> = self.ask(b'W', std::slice::from_ref(state), &calls, read)?;
        let reason = reasons.into_iter().flatten().rev().max_by_key(|reason| reason.held);
        // TLC knows a module by its name.
        let file = |reason: &Reason| self.sources.module(reason.file.to_str()?).map(|module| module.path.clone());
        Ok(reason.map(|reason| Reason { file: file(&reason).unwrap_or(reason.file.clone()), ..reason }.tidied()))
    }
}

fn expression_name(index: usize) -> String {
    format!("tlafuzz_expression_{index}")
}

fn read_states(reply: &mut &[u8], width: usize) -> Option<Vec<State>> {
    read_list(reply, |reply| read_values(reply, width)).map(in_order)
}

fn check_integers(values: &[Value]) -> Result<(), String> {
    values
        .iter()
        .find_map(Value::wide_integer)
        .map_or(Ok(()), |number| Err(format!("{number} does not fit in TLC's 32-bit integers")))
}
