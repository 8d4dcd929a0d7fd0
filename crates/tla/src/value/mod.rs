//! TLA+ values in one canonical form, from the JSON reader to the evaluator and the checker. They never change, so a
//! value shares its unchanged parts with the one that it was made from, and each part keeps its hash.

mod function;
mod list;
mod order;
mod set;
mod text;

use std::cell::Cell;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use itertools::Itertools;

pub use function::Function;
pub use list::{Items, List};
pub use order::Incomparable;
pub use set::Set;
pub use text::Text;

/// Sequences, records and functions are all `Fn`.
#[derive(Clone, Debug, PartialEq, Eq)]
// With a narrow tag, values are moved in odd pieces that stall the processor.
#[repr(u64)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Str(Text),
    Model(Text),
    Set(Set),
    Fn(Function),
}

/// The values of a spec's variables, in the order of their sorted names.
pub type State = Vec<Value>;

thread_local! {
    static BYTES_HELD: Cell<isize> = const { Cell::new(0) };
}

/// The bytes of the values that this thread has made, less those that it has freed. Only differences mean anything.
pub fn bytes_held() -> isize {
    BYTES_HELD.get()
}

fn count_bytes(change: isize) {
    BYTES_HELD.set(BYTES_HELD.get().wrapping_add(change));
}

/// The finalizer of SplitMix64.
fn scramble(mut bits: u64) -> u64 {
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// Tells lists of values apart at the cost of their number, not of their size. Unlike a state's key, it is never stored.
pub fn fingerprint<'v>(values: impl IntoIterator<Item = &'v Value>) -> u64 {
    values.into_iter().fold(1, |hash, value| scramble(hash.rotate_left(23) ^ value.fingerprint()))
}

impl Value {
    pub fn set(members: impl IntoIterator<Item = Value>) -> Self {
        Self::Set(Set::new(members.into_iter().collect()))
    }

    /// Of two entries with one key, the first stays.
    pub fn function(entries: impl IntoIterator<Item = (Value, Value)>) -> Self {
        Self::Fn(Function::new(entries.into_iter().collect()))
    }

    pub fn sequence(items: impl IntoIterator<Item = Value>) -> Self {
        Self::Fn(Function::sequence(items.into_iter().collect()))
    }

    #[inline]
    pub fn fingerprint(&self) -> u64 {
        match self {
            Self::Bool(truth) => [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7344][usize::from(*truth)],
            Self::Int(number) => scramble(number.cast_unsigned() ^ 0xa409_3822_299f_31d0),
            Self::Str(text) => text.fingerprint(),
            Self::Model(name) => !name.fingerprint(),
            Self::Set(set) => scramble(set.hash() ^ 0x082e_fa98_ec4e_6c89),
            Self::Fn(function) => {
                let keys = function.values().keys().map_or(0, |keys| scramble(keys.hash()));
                scramble(function.values().hash() ^ keys ^ 0x4528_21e6_38d0_1377)
            }
        }
    }

    #[inline]
    fn list(&self) -> Option<&List> {
        match self {
            Self::Set(set) => Some(set),
            Self::Fn(function) => Some(function.values()),
            _ => None,
        }
    }

    /// About how many parts it has when written out, shared or not.
    #[inline]
    pub fn weight(&self) -> usize {
        match self {
            Self::Str(text) => 1 + text.len() / 8,
            _ => 1 + self.list().map_or(0, List::weight),
        }
    }

    /// How many sets and functions lie within one another.
    #[inline]
    pub fn depth(&self) -> usize {
        self.list().map_or(0, List::depth)
    }

    /// The memory that dropping it would free.
    pub fn unshared_bytes(&self) -> usize {
        match self {
            Self::Str(text) | Self::Model(text) => text.unshared_bytes(),
            _ => self.list().map_or(0, List::unshared_bytes),
        }
    }

    #[inline]
    fn has_wide_integer(&self) -> bool {
        match self {
            Self::Int(number) => i32::try_from(*number).is_err(),
            _ => self.list().is_some_and(List::has_wide_integer),
        }
    }

    /// The first that does not fit in TLC's 32 bits.
    #[inline]
    pub fn wide_integer(&self) -> Option<i64> {
        if self.has_wide_integer() { self.find_wide_integer() } else { None }
    }

    fn find_wide_integer(&self) -> Option<i64> {
        match self {
            Self::Int(number) => Some(*number),
            Self::Set(members) => members.iter().find_map(Self::wide_integer),
            Self::Fn(function) => function.iter().find_map(|(key, value)| key.wide_integer().or(value.wide_integer())),
            _ => None,
        }
    }
}

impl Hash for Value {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.fingerprint());
    }
}

/// TLA+ syntax, as TLC prints it.
impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bool(truth) => out.write_str(if *truth { "TRUE" } else { "FALSE" }),
            Self::Int(number) => write!(out, "{number}"),
            Self::Str(text) => write!(out, "{text:?}"),
            Self::Model(name) => out.write_str(name),
            Self::Set(members) => write!(out, "{{{}}}", members.iter().format(", ")),
            Self::Fn(function) if function.is_sequence() => {
                write!(out, "<<{}>>", function.values().iter().format(", "))
            }
            Self::Fn(function) if function.is_record() => {
                let fields = function.iter().format_with(", ", |(field, value), write| match field {
                    Self::Str(field) => write(&format_args!("{field} |-> {value}")),
                    _ => Ok(()),
                });
                write!(out, "[{fields}]")
            }
            Self::Fn(function) => {
                let entries =
                    function.iter().format_with(" @@ ", |(key, value), write| write(&format_args!("{key} :> {value}")));
                write!(out, "({entries})")
            }
        }
    }
}

/// A state as TLC prints it: one `/\ name = value` line for each variable.
pub fn state_text(variables: &[String], state: &[Value]) -> String {
    variables.iter().zip(state).map(|(name, value)| format!("/\\ {name} = {value}")).join("\n")
}
