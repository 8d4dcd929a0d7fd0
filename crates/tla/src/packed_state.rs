//! The canonical bytes of values. State keys are hashes of these bytes and are stored in
//! campaign folders, so the encoding must never change.
//!
//! A value is a tag byte and a payload. Counts and lengths are LEB128, integers zigzag LEB128.
//! `F` false, `T` true, `i` integer, `s` string (length, UTF-8), `m` model value (the same),
//! `{` set (count, members), `[` function (count, then key and value in turn).

use super::value::{Function, Set, State, Value};

pub fn write_number(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn write_text(out: &mut Vec<u8>, text: &str) {
    write_number(out, text.len() as u64);
    out.extend_from_slice(text.as_bytes());
}

pub fn write_value(out: &mut Vec<u8>, value: &Value) {
    match value {
        Value::Bool(truth) => out.push(if *truth { b'T' } else { b'F' }),
        Value::Int(number) => {
            out.push(b'i');
            write_number(out, ((number << 1) ^ (number >> 63)) as u64);
        }
        Value::Str(text) => {
            out.push(b's');
            write_text(out, text);
        }
        Value::Model(name) => {
            out.push(b'm');
            write_text(out, name);
        }
        Value::Set(members) => {
            out.push(b'{');
            write_number(out, members.len() as u64);
            members.iter().for_each(|member| write_value(out, member));
        }
        Value::Fn(function) => {
            out.push(b'[');
            write_number(out, function.len() as u64);
            let mut keys = function.keys().map(|keys| keys.iter());
            for (value, place) in function.values().iter().zip(1..) {
                write_value(out, keys.as_mut().and_then(Iterator::next).unwrap_or(&Value::Int(place)));
                write_value(out, value);
            }
        }
    }
}

/// Each reader takes what it reads off the front of `input`, and gives `None` for damaged bytes.
pub fn read_number(input: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(7) {
        let byte = *input.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

pub fn read_text<'a>(input: &mut &'a [u8]) -> Option<&'a str> {
    let length = usize::try_from(read_number(input)?).ok()?;
    std::str::from_utf8(input.split_off(..length)?).ok()
}

/// Members and entries may come in any order.
pub fn read_value(input: &mut &[u8]) -> Option<Value> {
    Some(match input.split_off_first()? {
        b'F' => Value::Bool(false),
        b'T' => Value::Bool(true),
        b'i' => read_number(input).map(|bits| Value::Int((bits >> 1) as i64 ^ -((bits & 1) as i64)))?,
        b's' => Value::Str(read_text(input)?.into()),
        b'm' => Value::Model(read_text(input)?.into()),
        b'{' => Value::Set(Set::new((0..read_number(input)?).map(|_| read_value(input)).collect::<Option<_>>()?)),
        b'[' => {
            let entries = (0..read_number(input)?).map(|_| Some((read_value(input)?, read_value(input)?)));
            Value::Fn(Function::new(entries.collect::<Option<_>>()?))
        }
        _ => return None,
    })
}

/// A state as its canonical bytes, which take a tenth of the memory of its values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackedState(Box<[u8]>);

impl PackedState {
    pub fn new(state: &[Value]) -> Self {
        let mut bytes = Vec::with_capacity(256);
        state.iter().for_each(|value| write_value(&mut bytes, value));
        Self(bytes.as_slice().into())
    }

    /// Equal across runs, engines and TLC versions.
    pub fn key(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&self.0)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn unpack(&self) -> State {
        let mut input = &*self.0;
        std::iter::from_fn(|| read_value(&mut input)).collect()
    }
}
