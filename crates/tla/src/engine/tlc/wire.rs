//! The parts of requests and replies that are more than a number, a text or a value.

use std::os::fd::AsFd;

use base::error::{Error, Result};

use crate::packed_state::{read_number, read_text, read_value, write_number};
use crate::{Reason, Value};

/// A four-byte length, then that many bytes.
pub fn write_frame(pipe: impl AsFd, bytes: &[u8]) -> std::io::Result<()> {
    let frame = [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let mut left = &frame[..];
    while !left.is_empty() {
        left = &left[rustix::io::retry_on_intr(|| rustix::io::write(&pipe, left))?..];
    }
    Ok(())
}

pub fn garbled() -> Error {
    Error::unusable("the model's engine sent a damaged reply")
        .fix("unset JAVA_TOOL_OPTIONS, or use the other `--engine`")
}

pub fn write_list<T>(out: &mut Vec<u8>, items: &[T], write: impl Fn(&mut Vec<u8>, &T)) {
    write_number(out, items.len() as u64);
    items.iter().for_each(|item| write(out, item));
}

pub fn read_list<T>(input: &mut &[u8], mut read: impl FnMut(&mut &[u8]) -> Option<T>) -> Option<Vec<T>> {
    (0..read_number(input)?).map(|_| read(input)).collect()
}

pub fn read_values(input: &mut &[u8], count: usize) -> Option<Vec<Value>> {
    (0..count).map(|_| read_value(input)).collect()
}

pub fn read_texts(input: &mut &[u8]) -> Option<Vec<String>> {
    read_list(input, |input| read_text(input).map(str::to_owned))
}

/// Each with whether it has a part that speaks of safety, and one that does not.
pub fn read_properties(input: &mut &[u8]) -> Option<Vec<(String, bool, bool)>> {
    read_list(input, |input| Some((read_text(input)?.to_owned(), read_number(input)? == 1, read_number(input)? == 1)))
}

/// The position of the call that failed, and the cause.
pub fn read_failure(reply: &[u8]) -> Result<(usize, String)> {
    let mut body = reply.get(1..).unwrap_or_default();
    let position = read_number(&mut body).ok_or_else(garbled)?;
    Ok((position as usize, read_text(&mut body).ok_or_else(garbled)?.to_owned()))
}

pub fn read_reason(input: &mut &[u8]) -> Option<Reason> {
    Some(Reason {
        held: read_number(input)? as usize,
        is_case: read_number(input)? == 1,
        line: read_number(input)? as usize,
        file: read_text(input)?.into(),
        conjunct: read_text(input)?.to_owned(),
        values: read_list(input, |input| Some((read_text(input)?.to_owned(), read_value(input)?.to_string())))?,
    })
}
