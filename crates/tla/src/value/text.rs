//! The text of a string or a model value, which compares and hashes without being read.

use std::cmp::Ordering;
use std::fmt::{self, Debug, Display};
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use triomphe::Arc;

use super::count_bytes;

#[derive(Clone)]
pub struct Text(Arc<Letters>);

struct Letters {
    /// The first bytes, as a number that sorts as they do.
    start: u64,
    hash: u64,
    text: Box<str>,
}

impl Letters {
    fn bytes(&self) -> usize {
        size_of::<(usize, Self)>() + self.text.len()
    }
}

impl Drop for Letters {
    fn drop(&mut self) {
        count_bytes(-self.bytes().cast_signed());
    }
}

impl Text {
    #[inline]
    pub(super) fn fingerprint(&self) -> u64 {
        self.0.hash
    }

    pub(super) fn unshared_bytes(&self) -> usize {
        if self.0.is_unique() { self.0.bytes() } else { 0 }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        let start = (0..8).fold(0, |start, at| start << 8 | u64::from(text.as_bytes().get(at).copied().unwrap_or(0)));
        let letters = Letters { start, hash: xxhash_rust::xxh3::xxh3_64(text.as_bytes()), text: text.into() };
        count_bytes(letters.bytes().cast_signed());
        Self(Arc::new(letters))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        &self.0.text
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let is_same_short = || self.len() <= 8 && (self.len(), self.0.start) == (other.len(), other.0.start);
        Arc::ptr_eq(&self.0, &other.0) || self.0.hash == other.0.hash && (is_same_short() || **self == **other)
    }
}

impl Eq for Text {}

impl Ord for Text {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let rest = || if self == other { Ordering::Equal } else { (**self).cmp(other) };
        self.0.start.cmp(&other.0.start).then_with(rest)
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.0.hash);
    }
}

impl Display for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Display::fmt(&**self, out)
    }
}

impl Debug for Text {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        Debug::fmt(&**self, out)
    }
}
