//! Finds a value in a response body.

use std::collections::VecDeque;

use crate::openapi::{entries, pointer_step};
use crate::trace::Json;

/// The pointer of the first value that is wanted, the outermost first. `is_wanted` also gets the value's field name.
pub fn locate(body: &Json, is_wanted: impl Fn(&str, &Json) -> bool) -> Option<String> {
    const MOST_VALUES: usize = 100_000;
    let mut open = VecDeque::from([(String::new(), "", body)]);
    for _ in 0..MOST_VALUES {
        let (pointer, name, value) = open.pop_front()?;
        if is_wanted(name, value) {
            return Some(pointer);
        }
        let items = value.as_array().into_iter().flatten().zip(0..);
        open.extend(items.map(|(item, place)| (format!("{pointer}/{place}"), name, item)));
        open.extend(entries(value).map(|(name, it)| (format!("{pointer}/{}", pointer_step(name)), name.as_str(), it)));
    }
    None
}
