//! Puts questions to the JVM, and starts it again where one has ended it. `tlc-server/Server.java` describes the
//! requests and replies.

use base::error::Result;
use foldhash::HashMap;

use super::errors::tidy;
use super::launch::launch;
use super::process::Process;
use super::toolchain::Toolchain;
use super::wire::{garbled, read_failure, read_list, read_reason, read_texts, read_values, write_list};
use crate::engine::backend::{Answer, Backend, Failure, Limits};
use crate::engine::interface::{Call, Outline};
use crate::packed_state::{write_number, write_text, write_value};
use crate::syntax::sources::Sources;
use crate::{Reason, State, Value};

const MAX_NUMBERED_CALLS: usize = 1 << 14;
const MAX_NUMBERED_BYTES: usize = 1 << 20;

pub struct Tlc {
    toolchain: Toolchain,
    sources: Sources,
    limits: Limits,
    /// `None` after an evaluation that never ended. The next request starts another.
    process: Option<Process>,
    variables: usize,
    /// The calls that the process knows, and their numbers.
    numbers: HashMap<Call, u64>,
    /// What it took to send them.
    numbered_bytes: usize,
}

impl Tlc {
    /// Sends a request, and gives its reply to `read`.
    fn ask<T>(
        &mut self,
        kind: u8,
        states: &[&State],
        calls: &[Call],
        read: impl Fn(&mut &[u8]) -> Option<T>,
    ) -> Answer<T> {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                self.numbers.clear();
                launch(&self.toolchain, &self.sources, &self.limits)?.0
            }
        };
        let reply = process.exchange(&self.request(kind, states, calls), &self.limits.stop)?;
        self.process = (!reply.starts_with(b"T")).then_some(process);
        if let Some(mut body) = reply.strip_prefix(b"K") {
            return Ok(read(&mut body).ok_or_else(garbled)?);
        }
        let (position, cause) = read_failure(&reply)?;
        Err(Failure::Spec { position: Some(position), cause: tidy(&cause, &self.sources) })
    }

    fn request(&mut self, kind: u8, states: &[&State], calls: &[Call]) -> Vec<u8> {
        if self.numbers.len() > MAX_NUMBERED_CALLS.max(2 * calls.len()) || self.numbered_bytes > MAX_NUMBERED_BYTES {
            (self.numbers, self.numbered_bytes) = Default::default();
        }
        let mut request = vec![kind];
        write_number(&mut request, self.numbers.len() as u64);
        write_number(&mut request, calls.len() as u64);
        calls.iter().for_each(|call| self.write_call(&mut request, call));
        write_list(&mut request, states, |out, state| state.iter().for_each(|value| write_value(out, value)));
        request
    }

    fn write_call(&mut self, request: &mut Vec<u8>, call: &Call) {
        if let Some(number) = self.numbers.get(call) {
            return write_number(request, *number);
        }
        let number = self.numbers.len() as u64;
        self.numbers.insert(call.clone(), number);
        write_number(request, number);
        write_text(request, &call.operator);
        let before = request.len();
        write_list(request, &call.args, write_value);
        self.numbered_bytes += request.len() - before;
    }

    #[cfg(test)]
    pub fn kill(&mut self) {
        self.process.iter_mut().for_each(Process::kill);
    }
}

impl Backend for Tlc {
    type Means = Toolchain;

    const SHARES_VALUES: bool = false;

    fn load(toolchain: &Toolchain, sources: &Sources, limits: &Limits) -> Result<(Self, Outline)> {
        let (process, outline) = launch(toolchain, sources, limits)?;
        let (toolchain, sources, limits) = (toolchain.clone(), sources.clone(), limits.clone());
        let (process, variables) = (Some(process), outline.variables.len());
        Ok((
            Self { toolchain, sources, limits, process, variables, numbers: HashMap::default(), numbered_bytes: 0 },
            outline,
        ))
    }

    fn initial(&mut self) -> Answer<Vec<State>> {
        let width = self.variables;
        self.ask(b'I', &[], &[], |reply| read_lists(reply, width))
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Vec<State>>> {
        self.ask(b'S', &[state], calls, |reply| calls.iter().map(|_| read_lists(reply, state.len())).collect())
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Answer<Vec<Vec<Value>>> {
        let read = |reply: &mut &[u8]| states.iter().map(|_| read_values(reply, calls.len())).collect();
        self.ask(b'V', &Vec::from_iter(states), calls, read)
    }

    fn broken(&mut self, before: Option<&State>, states: &[State]) -> Answer<Vec<Vec<String>>> {
        let read = |reply: &mut &[u8]| states.iter().map(|_| read_texts(reply)).collect();
        self.ask(
            if before.is_some() { b'P' } else { b'B' },
            &Vec::from_iter(before.into_iter().chain(states)),
            &[],
            read,
        )
    }

    fn arguments(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Option<Vec<Vec<Value>>>>> {
        self.ask(b'A', &[state], calls, |reply| {
            calls.iter().map(|call| Some(read_list(reply, |reply| read_lists(reply, call.args.len()))?.pop())).collect()
        })
    }

    fn reasons(&mut self, state: &State, calls: &[Call]) -> Answer<Vec<Option<Reason>>> {
        let read = |reply: &mut &[u8]| calls.iter().map(|_| Some(read_list(reply, read_reason)?.pop())).collect();
        let mut reasons: Vec<Option<Reason>> = self.ask(b'W', &[state], calls, read)?;
        for reason in reasons.iter_mut().flatten() {
            // TLC knows a module by its name.
            if let Some(module) = reason.file.to_str().and_then(|name| self.sources.module(name)) {
                reason.file = module.path.clone();
            }
        }
        Ok(reasons)
    }
}

fn read_lists(reply: &mut &[u8], width: usize) -> Option<Vec<Vec<Value>>> {
    read_list(reply, |reply| read_values(reply, width))
}
