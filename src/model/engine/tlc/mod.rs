//! The real TLC, in a JVM child. `tlc-server/Server.java` describes the requests and replies.

mod errors;
pub mod install;
mod jvm;
pub mod toolchain;
mod unicode;

use std::ffi::OsString;
use std::time::Duration;

use foldhash::HashMap;

use super::interface::{Call, Engine, Operator, Outline, in_order};
use super::sources::Sources;
use crate::error::{Error, Result};
use crate::temp_folder::TempFolder;
use crate::trace::{State, Value, read_number, read_text, read_value, write_number, write_text, write_value};
use jvm::Jvm;
use toolchain::Toolchain;
use unicode::Letters;

/// How long one call may take in one state.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const MAX_NUMBERED_CALLS: usize = 1 << 14;

pub(super) struct Tlc {
    /// `None` after an evaluation that never ended. The next request starts another.
    jvm: Option<Jvm>,
    /// The calls that the JVM knows, and their numbers.
    numbers: HashMap<Call, u64>,
    outline: Outline,
    sources: Sources,
    toolchain: Toolchain,
    class_path: OsString,
    patience: Duration,
    letters: Letters,
    folder: TempFolder,
}

impl Tlc {
    pub fn open(sources: Sources, toolchain: Toolchain, patience: Duration) -> Result<Self> {
        let classes = toolchain.classes()?;
        let class_path = toolchain::class_path([&classes, &toolchain.jar].into_iter().chain(&sources.libraries))?;
        let letters = Letters::of(&sources);
        let folder = sources.stage(|file| letters.disguise(file))?;
        let (numbers, outline) = Default::default();
        let mut tlc = Self { jvm: None, numbers, outline, sources, toolchain, class_path, patience, letters, folder };
        tlc.jvm = Some(tlc.start()?);
        Ok(tlc)
    }

    fn start(&mut self) -> Result<Jvm> {
        let args = [&*self.sources.spec().name, &self.patience.as_millis().to_string(), &self.letters.argument()];
        let mut jvm = Jvm::start(self.toolchain.command("java"), &self.class_path, self.folder.path(), &args)
            .map_err(|cause| self.toolchain.wrong_jdk(&cause.to_string()))?;
        let reply = jvm.exchange(b"L")?;
        match reply.split_first().ok_or_else(garbled)? {
            (b'K', mut body) => self.outline = read_outline(&mut body, &self.sources).ok_or_else(garbled)?,
            (_, body) => return Err(errors::at_load(&read_failure(body)?.1, &self.sources)),
        }
        Ok(jvm)
    }

    /// Sends a request, and gives its reply to `read`.
    fn ask<T>(
        &mut self,
        kind: u8,
        states: &[State],
        calls: &[Call],
        read: impl Fn(&mut &[u8]) -> Option<T>,
    ) -> Result<T> {
        let request = self.request(kind, states, calls)?;
        let mut jvm = self.jvm.take().map_or_else(|| self.start(), Ok).inspect_err(|_| self.numbers.clear())?;
        let reply = jvm.exchange(&request);
        self.jvm = Some(jvm);
        let reply = reply?;
        let (status, mut body) = reply.split_first().ok_or_else(garbled)?;
        match status {
            b'K' => return read(&mut body).ok_or_else(garbled),
            b'T' => (self.jvm, self.numbers) = Default::default(),
            _ => {}
        }
        let (position, cause) = read_failure(body)?;
        let cause = errors::tidy(&cause, &self.sources);
        Err(match calls.get(position) {
            Some(call) => self.outline.failure(call, &cause),
            None if kind == b'I' => self.sources.initial_failure(&cause),
            None => Error::input(format!("TLC cannot take this state: {cause}")),
        })
    }

    fn request(&mut self, kind: u8, states: &[State], calls: &[Call]) -> Result<Vec<u8>> {
        for state in states {
            self.outline.check_state(state)?;
            check_integers(state).map_err(|cause| Error::input(format!("TLC cannot take this state: {cause}")))?;
        }
        if self.numbers.len() > MAX_NUMBERED_CALLS.max(2 * calls.len()) {
            self.numbers.clear();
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
        write_number(&mut request, states.len() as u64);
        states.iter().flatten().for_each(|value| write_value(&mut request, value));
        Ok(request)
    }

    fn write_call(&mut self, request: &mut Vec<u8>, call: &Call) -> Result<()> {
        if let Some(number) = self.numbers.get(call) {
            write_number(request, *number);
            return Ok(());
        }
        self.outline.check_call(call)?;
        check_integers(&call.args).map_err(|cause| self.outline.failure(call, &cause).mend("use smaller numbers"))?;
        let number = self.numbers.len() as u64;
        self.numbers.insert(call.clone(), number);
        write_number(request, number);
        write_text(request, &call.operator);
        write_number(request, call.args.len() as u64);
        call.args.iter().for_each(|arg| write_value(request, arg));
        Ok(())
    }

    #[cfg(test)]
    pub fn kill_jvm(&mut self) {
        self.jvm.iter_mut().for_each(Jvm::kill);
    }
}

impl Engine for Tlc {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn initial(&mut self) -> Result<Vec<State>> {
        let width = self.outline.variables.len();
        self.ask(b'I', &[], &[], |reply| read_states(reply, width))
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<State>>> {
        let read = |reply: &mut &[u8]| calls.iter().map(|_| read_states(reply, state.len())).collect();
        self.ask(b'S', std::slice::from_ref(state), calls, read)
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Result<Vec<Vec<Value>>> {
        self.ask(b'V', states, calls, |reply| states.iter().map(|_| read_values(reply, calls.len())).collect())
    }
}

fn check_integers(values: &[Value]) -> Result<(), String> {
    fn check(value: &Value) -> Result<(), String> {
        match value {
            Value::Int(number) if i32::try_from(*number).is_err() => {
                Err(format!("{number} does not fit in TLC's 32-bit integers"))
            }
            Value::Set(members) => members.iter().try_for_each(check),
            Value::Fn(entries) => entries.iter().try_for_each(|(key, value)| check(key).and_then(|()| check(value))),
            _ => Ok(()),
        }
    }
    values.iter().try_for_each(check)
}

fn garbled() -> Error {
    Error::unusable("the JVM that runs TLC sent a damaged reply")
        .mend("unset JAVA_TOOL_OPTIONS, or use `--engine embedded`")
}

fn read_values(reply: &mut &[u8], count: usize) -> Option<Vec<Value>> {
    (0..count).map(|_| read_value(reply)).collect()
}

fn read_list<T>(reply: &mut &[u8], read: impl Fn(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    (0..read_number(reply)?).map(|_| read(reply)).collect()
}

fn read_states(reply: &mut &[u8], width: usize) -> Option<Vec<State>> {
    read_list(reply, |reply| read_values(reply, width)).map(in_order)
}

fn read_texts(reply: &mut &[u8]) -> Option<Vec<String>> {
    read_list(reply, |reply| read_text(reply).map(str::to_owned))
}

/// The position of the call that failed, and the cause.
fn read_failure(mut body: &[u8]) -> Result<(usize, String)> {
    let position = read_number(&mut body).ok_or_else(garbled)?;
    Ok((position as usize, read_text(&mut body).ok_or_else(garbled)?.to_owned()))
}

fn read_outline(reply: &mut &[u8], sources: &Sources) -> Option<Outline> {
    let read_operator = |reply: &mut &[u8]| {
        let (name, module) = (read_text(reply)?.to_owned(), sources.module(read_text(reply)?));
        let (line, is_action, params) = (read_number(reply)? as usize, read_number(reply)? == 1, read_texts(reply)?);
        Some(
            module.map(|module| {
                (name, Operator { params, is_action, file: module.path.clone(), line, unsupported: None })
            }),
        )
    };
    Some(Outline {
        engine: "tlc".to_owned(),
        variables: read_texts(reply)?,
        constants: read_texts(reply)?.into_iter().collect(),
        model_values: read_texts(reply)?.into_iter().collect(),
        next: read_texts(reply)?.pop(),
        invariants: read_texts(reply)?,
        constraints: read_texts(reply)?,
        view: read_texts(reply)?.pop(),
        unchecked: read_texts(reply)?,
        operators: read_list(reply, read_operator)?.into_iter().flatten().collect(),
        files: sources.paths(),
        record_fields: sources.record_fields(),
    })
}
