//! The child's side: answers the requests that `tlc-server/Server.java` describes, within the same limits.

use std::io::Read;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use base::threads::lock;
use rustix::process::{Resource, Rlimit, getppid, setrlimit};

use super::model::{Loaded, Model};
use super::program::Program;
use super::walk::{Halt, Walked};
use crate::State;
use crate::engine::child::wire::{read_list, read_values, write_frame, write_list, write_reason};
use crate::engine::interface::Call;
use crate::packed_state::{read_number, read_text, read_value, write_number, write_text, write_value};
use crate::syntax::source_file::SourceFile;
use crate::syntax::sources::Sources;

/// Set to the milliseconds that one evaluation may take, it makes the process this server.
pub const ROLE: &str = "TLAFUZZ_EVALUATOR";
pub const NO_CALL: u64 = u32::MAX as u64;
const HEAP_BYTES: usize = 1 << 30;
const STACK_BYTES: usize = 256 << 20;
const TICK: Duration = Duration::from_millis(250);

/// The call being evaluated, and how many have been.
static POSITION: AtomicU64 = AtomicU64::new(NO_CALL);
static PROGRESS: AtomicU64 = AtomicU64::new(0);
/// Whether a request awaits its one reply.
static IS_BUSY: Mutex<bool> = Mutex::new(false);

/// Before `main`, since a program that uses the library has a `main` of its own.
#[ctor::ctor(unsafe)]
fn become_server_if_asked() {
    let Some(patience) = std::env::var(ROLE).ok().and_then(|millis| millis.parse().ok()) else { return };
    let bytes = Some((HEAP_BYTES + STACK_BYTES) as u64);
    // A lower limit that is already in force stays.
    let _ = setrlimit(Resource::Data, Rlimit { current: bytes, maximum: bytes });
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    let worker =
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| std::process::exit(serve().map_or(1, |()| 0)));
    if let Ok(worker) = worker {
        watch(Duration::from_millis(patience), || worker.is_finished());
    }
    std::process::exit(1);
}

/// Returns when the worker or the parent has died, or an evaluation has taken too long.
fn watch(patience: Duration, has_died: impl Fn() -> bool) {
    let (parent, mut seen, mut stuck) = (getppid(), 0, Duration::ZERO);
    while parent == getppid() && !has_died() {
        std::thread::sleep(TICK);
        let is_stuck = std::mem::replace(&mut seen, PROGRESS.load(Relaxed)) == seen && *lock(&IS_BUSY);
        stuck = if is_stuck { stuck + TICK } else { Duration::ZERO };
        if stuck >= patience
            && reply(&failure(b'T', &format!("the evaluation did not end within {} s", patience.as_secs()))).is_some()
        {
            return;
        }
    }
}

fn begin(position: u64) {
    POSITION.store(position, Relaxed);
    PROGRESS.fetch_add(1, Relaxed);
}

fn request() -> Option<Vec<u8>> {
    let (mut input, mut length) = (std::io::stdin().lock(), [0; 4]);
    input.read_exact(&mut length).ok()?;
    let mut request = vec![0; u32::from_be_bytes(length) as usize];
    input.read_exact(&mut request).ok()?;
    begin(NO_CALL);
    *lock(&IS_BUSY) = true;
    Some(request)
}

fn reply(answer: &[u8]) -> Option<()> {
    let mut is_busy = lock(&IS_BUSY);
    std::mem::take(&mut *is_busy).then(|| write_frame(rustix::stdio::stdout(), answer).ok())?
}

fn failure(status: u8, cause: &str) -> Vec<u8> {
    let mut out = vec![status];
    write_number(&mut out, POSITION.load(Relaxed));
    write_text(&mut out, cause);
    out
}

fn concluded(answer: Walked<Vec<u8>>) -> Vec<u8> {
    answer.unwrap_or_else(|halt| failure(b'E', if let Halt::Failed(cause) = &halt { cause } else { "" }))
}

fn serve() -> Option<()> {
    let program = Program::load(&read_sources(&mut &request()?[1..])?).ok()?;
    let mut model = match load(&program) {
        Ok(model) => model,
        Err(halt) => return reply(&concluded(Err(halt))),
    };
    let mut outline = vec![b'K'];
    write_list(&mut outline, &model.properties, |out, (name, is_safety, is_more)| {
        write_text(out, name);
        out.extend([*is_safety, *is_more].map(u8::from));
    });
    reply(&outline)?;
    let mut numbered = Vec::new();
    while let Some(request) = request() {
        let (kind, mut body) = request.split_first()?;
        let calls = read_calls(&mut body, &mut numbered)?;
        let states = read_list(&mut body, |body| read_values(body, program.variables.len()))?;
        reply(&concluded(answer(&mut model, *kind, &states, &calls)))?;
    }
    Some(())
}

/// The position of a failure is that of its assumption.
fn load(program: &Program) -> Walked<Model<'_>> {
    let mut model = Model::new(program)?;
    for index in 0..program.spec.assumptions.len() {
        begin(index as u64);
        match model.assumption(index) {
            Ok(true) => {}
            Err(Halt::Failed(cause)) => return Err(format!("cannot evaluate this assumption: {cause}").into()),
            _ => return Err("this assumption is false".to_owned().into()),
        }
    }
    Ok(model)
}

pub fn write_sources(out: &mut Vec<u8>, sources: &Sources) {
    write_list(out, &Vec::from_iter(sources.modules.iter().chain([&sources.cfg])), |out, file| {
        [&file.name, &file.path.display().to_string(), &file.text].into_iter().for_each(|text| write_text(out, text));
    });
}

fn read_sources(input: &mut &[u8]) -> Option<Sources> {
    let mut files =
        read_list(input, |input| Some([read_text(input)?, read_text(input)?, read_text(input)?].map(str::to_owned)))?;
    let cfg = files.pop().map(|[name, path, text]| SourceFile::cfg(Path::new(&path), &text, &name))?;
    let modules = files.into_iter().map(|[name, path, text]| SourceFile::module(Path::new(&path), &text).named(name));
    Some(Sources { modules: modules.collect(), cfg, libraries: Vec::new() })
}

fn read_calls(input: &mut &[u8], numbered: &mut Vec<Call>) -> Option<Vec<Call>> {
    numbered.truncate(read_number(input)? as usize);
    read_list(input, |input| {
        let number = read_number(input)? as usize;
        if number == numbered.len() {
            numbered.push(Call { operator: read_text(input)?.into(), args: read_list(input, read_value)?.into() });
        }
        numbered.get(number).cloned()
    })
}

fn answer(model: &mut Model, kind: u8, states: &[State], calls: &[Call]) -> Walked<Vec<u8>> {
    let mut out = vec![b'K'];
    let write_states = |out: &mut Vec<u8>, states: &[State]| {
        write_list(out, states, |out, state| state.iter().for_each(|it| write_value(out, it)))
    };
    if kind == b'I' {
        write_states(&mut out, &model.initial()?);
    }
    let before = states.first().filter(|_| kind == b'P').map(Loaded::from);
    for state in states.iter().skip(usize::from(before.is_some())).map(Loaded::from) {
        begin(NO_CALL);
        if matches!(kind, b'P' | b'B') {
            let broken = model.broken(before.as_ref(), &state)?;
            write_list(&mut out, &broken, |out, property| write_text(out, &model.properties[*property].0));
        }
        for (call, position) in calls.iter().zip(0..) {
            begin(position);
            match kind {
                b'S' => write_states(&mut out, &model.successors(&state, call)?),
                b'W' => write_list(&mut out, model.reason(&state, call)?.as_slice(), write_reason),
                b'A' => write_list(&mut out, model.arguments(&state, &call.operator)?.as_slice(), |out, lists| {
                    write_states(out, lists)
                }),
                _ => write_value(&mut out, &model.value(&state, call)?),
            }
        }
    }
    Ok(out)
}
