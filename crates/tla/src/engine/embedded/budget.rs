//! The limits on time, memory and depth, kept by counting.

use std::cell::Cell;
use std::time::Instant;

use super::failure::{Evaluated, Halt, Why};
use crate::Value;
use crate::engine::backend::{GRACE, Limits};
use crate::value::bytes_held;

/// TLC has the same limit.
pub const MOST_MEMBERS: usize = 1_000_000;
/// Calls, arguments and conjuncts that are open at once. In an action, a `\A` opens one for each member.
const DEEPEST: u32 = 50_000;
const MOST_BYTES: isize = 1 << 30;
/// Shared parts take no memory, but they take time whenever the value is compared or written.
const HEAVIEST: usize = 30_000_000;
const DEEPEST_VALUE: usize = 1_000;
/// The work between two looks at the clock and the memory.
const FUEL: isize = 20_000;

/// Goes on with a new stretch of stack if this one is nearly used, so that any thread can evaluate.
#[inline]
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(512 << 10, 16 << 20, work)
}

pub struct Budget {
    limits: Limits,
    fuel: Cell<isize>,
    depth: Cell<u32>,
    bytes_before: Cell<isize>,
    /// When the question, and the call in hand, first needed more fuel. Most never do, and so never read the clock.
    asked: Cell<Option<Instant>>,
    called: Cell<Option<Instant>>,
}

impl Budget {
    pub fn new(limits: Limits) -> Self {
        let (depth, bytes_before, asked, called) = Default::default();
        Self { limits, fuel: FUEL.into(), depth, bytes_before, asked, called }
    }

    pub fn begin_question(&self) {
        self.bytes_before.set(bytes_held());
        self.asked.set(None);
        self.begin_call();
    }

    pub fn begin_call(&self) {
        self.called.set(None);
    }

    #[inline]
    pub fn spend(&self, work: usize) -> Evaluated<()> {
        let fuel = self.fuel.get().saturating_sub_unsigned(work);
        self.fuel.set(fuel);
        if fuel < 0 { self.refuel() } else { Ok(()) }
    }

    #[cold]
    fn refuel(&self) -> Evaluated<()> {
        self.fuel.set(FUEL);
        let now = Instant::now();
        let [asked, called] = [&self.asked, &self.called].map(|start| {
            start.set(start.get().or(Some(now)));
            now - start.get().unwrap_or(now)
        });
        if bytes_held().wrapping_sub(self.bytes_before.get()) > MOST_BYTES {
            return Err(too_large());
        }
        if called > self.limits.patience {
            let seconds = self.limits.patience.as_secs();
            return Err(Halt::new(Why::Exhausted, format_args!("the evaluation did not end within {seconds} s")));
        }
        if asked > GRACE && self.limits.stop.is_due() { Err(Halt::new(Why::Abandoned, "")) } else { Ok(()) }
    }

    #[inline]
    pub fn deeper<T>(&self, work: impl FnOnce() -> Evaluated<T>) -> Evaluated<T> {
        let depth = self.depth.get();
        if depth == DEEPEST {
            return Err(Halt::new(Why::Exhausted, "the recursion is too deep, or never ends"));
        }
        self.spend(1)?;
        self.depth.set(depth + 1);
        let result = if depth.is_multiple_of(4) { with_room(work) } else { work() };
        self.depth.set(depth);
        result
    }

    /// Passes a value that has just been built.
    #[inline(always)]
    pub fn admit(&self, value: Value) -> Evaluated<Value> {
        let weight = value.weight();
        if weight > HEAVIEST {
            return Err(too_large());
        }
        if value.depth() > DEEPEST_VALUE {
            return Err(Halt::new(Why::Exhausted, format_args!("a value is nested more than {DEEPEST_VALUE} deep")));
        }
        self.spend(weight).map(|()| value)
    }
}

fn too_large() -> Halt {
    Halt::new(Why::Exhausted, "a value is too large for the engine's memory")
}

/// Passes the size of a set that is about to be built. `None` is one too large to count.
pub fn check_members(count: Option<usize>) -> Evaluated<usize> {
    count.filter(|count| *count <= MOST_MEMBERS).ok_or_else(|| {
        Halt::failed(format_args!("a set of more than {MOST_MEMBERS} members is too large to be enumerated"))
    })
}
