//! The members of a set, or the values of a function. A short list is one allocation. A long one is a tree of short
//! ones, so that a change copies only the path to it.

use std::cmp::Ordering;
use std::fmt::{self, Debug};
use std::ops::Range;
use std::slice;

use smallvec::SmallVec;
use triomphe::ThinArc;

use super::{Set, Value, count_bytes};

const WIDTH: usize = 32;

/// A list's hash is a polynomial modulo this prime, so that a tree's follows from its children's, whatever its shape.
const PRIME: u64 = (1 << 61) - 1;
const BASE: u64 = 0x13c6_ef37_2fe9_4f83;

/// What a list is made from.
pub type Items = SmallVec<[Value; 8]>;

#[derive(Clone)]
pub struct List(ThinArc<Summary, Value>);

/// All but the hash and the length count the keys too.
struct Summary {
    /// The domain, if these are the values of a function that is no sequence.
    keys: Option<Set>,
    hash: u64,
    /// `BASE` to the power of the length.
    shift: u64,
    len: u32,
    weight: u32,
    depth: u16,
    /// How many items the node itself has.
    width: u8,
    /// Its items are sets, which stand for their lists one after another.
    is_branch: bool,
    has_wide_integer: bool,
}

const fn multiply_add(first: u64, second: u64, added: u64) -> u64 {
    let wide = first as u128 * second as u128 + added as u128;
    let folded = (wide as u64 & PRIME) + (wide >> 61) as u64;
    if folded >= PRIME { folded - PRIME } else { folded }
}

const POWERS: [u64; WIDTH + 1] = {
    let (mut powers, mut at) = ([1; WIDTH + 1], 0);
    while at < WIDTH {
        powers[at + 1] = multiply_add(powers[at], BASE, 0);
        at += 1;
    }
    powers
};

impl Summary {
    #[inline(always)]
    fn new<'v>(items: impl ExactSizeIterator<Item = &'v Value>, is_branch: bool, keys: Option<Set>) -> Self {
        let width = items.len();
        let (mut hash, mut shift, mut len) = if is_branch { (0, 1, 0) } else { (0, POWERS[width], width) };
        let (mut weight, mut depth, mut has_wide_integer) =
            keys.as_ref().map_or((0, 1, false), |keys| (keys.weight(), keys.depth(), keys.has_wide_integer()));
        for item in items {
            if is_branch && let Some(child) = item.list().map(List::summary) {
                (hash, shift) = (multiply_add(hash, child.shift, child.hash), multiply_add(shift, child.shift, 0));
                len += child.len as usize;
            } else {
                hash = multiply_add(hash, BASE, item.fingerprint() >> 4);
            }
            weight += item.weight() - usize::from(is_branch);
            depth = depth.max(item.depth() + usize::from(!is_branch));
            has_wide_integer |= item.has_wide_integer();
        }
        let [len, weight] = [len, weight].map(|count| u32::try_from(count).unwrap_or(u32::MAX));
        let (depth, width) = (u16::try_from(depth).unwrap_or(u16::MAX), width as u8);
        let summary = Self { keys, hash, shift, len, weight, depth, width, is_branch, has_wide_integer };
        count_bytes(summary.bytes().cast_signed());
        summary
    }

    fn bytes(&self) -> usize {
        size_of::<(usize, Self, usize)>() + usize::from(self.width) * size_of::<Value>()
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        count_bytes(-self.bytes().cast_signed());
    }
}

impl List {
    pub(super) fn new(items: Items, keys: Option<Set>) -> Self {
        Self::root(items, false, keys)
    }

    #[inline]
    fn root(mut items: Items, mut is_branch: bool, keys: Option<Set>) -> Self {
        while items.len() > WIDTH {
            (items, is_branch) = (Self::children_of(items, is_branch), true);
        }
        match &items[..] {
            [] => Self::node(items, false, keys),
            [Value::Set(only)] if is_branch => only.with_keys(keys),
            _ => Self::node(items, is_branch, keys),
        }
    }

    #[inline]
    fn node(items: Items, is_branch: bool, keys: Option<Set>) -> Self {
        Self(ThinArc::from_header_and_iter(Summary::new(items.iter(), is_branch, keys), items.into_iter()))
    }

    /// The fewest nodes that hold the items, as a branch has them.
    fn children_of(items: Items, are_branches: bool) -> Items {
        let (count, mut items) = (items.len().div_ceil(WIDTH), items.into_iter());
        let child = |left: usize| {
            let share = items.len().div_ceil(left);
            Value::Set(Set(Self::node(items.by_ref().take(share).collect(), are_branches, None)))
        };
        (1..=count).rev().map(child).collect()
    }

    pub(super) fn with_keys(&self, keys: Option<Set>) -> Self {
        Self::node(self.items().iter().cloned().collect(), self.summary().is_branch, keys)
    }

    #[inline]
    fn summary(&self) -> &Summary {
        &self.0.header.header
    }

    #[inline]
    fn items(&self) -> &[Value] {
        &self.0.slice
    }

    /// Its items, if it is short.
    #[inline]
    pub fn as_slice(&self) -> Option<&[Value]> {
        if self.summary().is_branch { None } else { Some(self.items()) }
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().filter_map(Value::list)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.summary().len as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub(super) fn keys(&self) -> Option<&Set> {
        self.summary().keys.as_ref()
    }

    #[inline]
    pub(super) fn hash(&self) -> u64 {
        self.summary().hash
    }

    #[inline]
    pub(super) fn weight(&self) -> usize {
        self.summary().weight as usize
    }

    #[inline]
    pub(super) fn depth(&self) -> usize {
        self.summary().depth.into()
    }

    #[inline]
    pub(super) fn has_wide_integer(&self) -> bool {
        self.summary().has_wide_integer
    }

    #[inline]
    pub(super) fn is_same(&self, other: &Self) -> bool {
        self.0.ptr() == other.0.ptr()
    }

    pub(super) fn unshared_bytes(&self) -> usize {
        if ThinArc::strong_count(&self.0) > 1 {
            return 0;
        }
        let keys = self.keys().map_or(0, |keys| keys.unshared_bytes());
        self.summary().bytes() + keys + self.items().iter().map(Value::unshared_bytes).sum::<usize>()
    }

    /// The child that has this place, which may be the one past the end: its number, itself, and the place within it.
    fn child_at(&self, mut place: usize) -> Option<(usize, &Self, usize)> {
        for (number, child) in self.children().enumerate() {
            if place < child.len() || number + 1 == self.items().len() {
                return Some((number, child, place));
            }
            place -= child.len();
        }
        None
    }

    #[inline(always)]
    pub fn get(&self, place: usize) -> Option<&Value> {
        self.as_slice().map_or_else(|| self.get_in_tree(place), |items| items.get(place))
    }

    fn get_in_tree(&self, place: usize) -> Option<&Value> {
        self.child_at(place).and_then(|(_, child, place)| child.get(place))
    }

    #[inline]
    pub fn iter(&self) -> Iter<'_> {
        match self.as_slice() {
            Some(items) => Iter { leaf: items.iter(), branches: Vec::new(), left: 0 },
            None => Iter { leaf: [].iter(), branches: vec![self.items().iter()], left: self.len() },
        }
    }

    /// As a slice's, in a sorted list.
    #[inline]
    pub(super) fn binary_search_by(&self, mut compare: impl FnMut(&Value) -> Ordering) -> Result<usize, usize> {
        let (mut list, mut before) = (self, 0);
        while list.summary().is_branch {
            let starts_early =
                |child: &Value| child.list().and_then(|it| it.get(0)).is_some_and(|first| compare(first).is_le());
            let passed = list.items()[1..].partition_point(starts_early);
            before += list.children().take(passed).map(Self::len).sum::<usize>();
            list = list.items()[passed].list().ok_or(before)?;
        }
        let (items, mut range) = (list.items(), 0..list.items().len());
        while !range.is_empty() {
            let middle = range.start.midpoint(range.end);
            match compare(&items[middle]) {
                Ordering::Equal => return Ok(before + middle),
                Ordering::Less => range.start = middle + 1,
                Ordering::Greater => range.end = middle,
            }
        }
        Err(before + range.start)
    }

    /// With at most one item taken out, and at most one put in its place.
    pub(super) fn spliced(&self, old: Range<usize>, new: Option<Value>, keys: Option<Set>) -> Self {
        if let Some(items) = self.as_slice()
            && let Some(new) = &new
            && items.len() - old.len() < WIDTH
        {
            let item = |at: usize| match at.cmp(&old.start) {
                Ordering::Less => &items[at],
                Ordering::Equal => new,
                Ordering::Greater => &items[at + old.len() - 1],
            };
            let places = 0..items.len() + 1 - old.len();
            let summary = Summary::new(places.clone().map(item), false, keys);
            return Self(ThinArc::from_header_and_iter(summary, places.map(|at| item(at).clone())));
        }
        Self::root(self.spliced_items(old, new), self.summary().is_branch, keys)
    }

    /// They may be none, or too many for one node.
    fn spliced_items(&self, mut old: Range<usize>, new: Option<Value>) -> Items {
        let new = if self.summary().is_branch
            && let Some((number, child, place)) = self.child_at(old.start)
        {
            let items = child.spliced_items(place..place + old.len(), new);
            old = number..number + 1;
            Self::children_of(items, child.summary().is_branch)
        } else {
            Items::from_iter(new)
        };
        let mut items = Items::with_capacity(self.items().len() + new.len());
        self.items()[..old.start].iter().for_each(|item| items.push(item.clone()));
        items.extend(new);
        self.items()[old.end..].iter().for_each(|item| items.push(item.clone()));
        items
    }

    /// Whether to make this many changes one by one, and not to build the list again.
    pub(super) fn prefers_splicing(&self, changes: usize) -> bool {
        changes == 1 || changes * 2 * WIDTH < self.len()
    }

    /// Each new item goes before the one that now has its place. They come in order.
    pub(super) fn with_inserted(&self, new: SmallVec<[(usize, Value); 4]>, keys: Option<Set>) -> Self {
        if self.prefers_splicing(new.len()) {
            let insert = |list: Self, (place, item)| list.spliced(place..place, Some(item), keys.clone());
            return new.into_iter().rfold(self.clone(), insert);
        }
        let (mut items, mut old, mut done) = (Items::with_capacity(self.len() + new.len()), self.iter().cloned(), 0);
        for (place, item) in new {
            items.extend(old.by_ref().take(place - done));
            items.push(item);
            done = place;
        }
        items.extend(old);
        Self::new(items, keys)
    }
}

/// The keys do not count.
impl PartialEq for List {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other) || self.hash() == other.hash() && self.has_items_of(other)
    }
}

impl Eq for List {}

impl List {
    fn has_items_of(&self, other: &Self) -> bool {
        // Children that line up are most often the same ones.
        let is_same_shape = self.summary().is_branch == other.summary().is_branch;
        is_same_shape && self.items() == other.items() || self.iter().eq(other)
    }
}

impl Debug for List {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_list().entries(self).finish()
    }
}

#[derive(Clone)]
pub struct Iter<'l> {
    leaf: slice::Iter<'l, Value>,
    branches: Vec<slice::Iter<'l, Value>>,
    /// After this leaf.
    left: usize,
}

impl<'l> Iter<'l> {
    fn next_in_tree(&mut self) -> Option<&'l Value> {
        loop {
            match self.branches.last_mut()?.next().and_then(Value::list) {
                Some(child) if child.summary().is_branch => self.branches.push(child.items().iter()),
                Some(child) => {
                    (self.leaf, self.left) = (child.items().iter(), self.left - child.len());
                    return self.leaf.next();
                }
                None => drop(self.branches.pop()),
            }
        }
    }
}

impl<'l> Iterator for Iter<'l> {
    type Item = &'l Value;

    #[inline]
    fn next(&mut self) -> Option<&'l Value> {
        self.leaf.next().or_else(|| if self.left == 0 { None } else { self.next_in_tree() })
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.leaf.len() + self.left;
        (left, Some(left))
    }
}

impl ExactSizeIterator for Iter<'_> {}

impl<'l> IntoIterator for &'l List {
    type Item = &'l Value;
    type IntoIter = Iter<'l>;

    #[inline]
    fn into_iter(self) -> Iter<'l> {
        self.iter()
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_list_that_was_changed_step_by_step_is_the_one_built_at_once() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let (mut list, mut plain) = (List::new(Items::new(), None), Vec::new());
        // It grows to three levels, and then empties.
        for step in 0..9_000 {
            let start = random.random_range(0..=plain.len());
            let removes = start < plain.len() && random.random_bool(if step < 3_000 { 0.2 } else { 1.0 });
            let new = random.random_bool(if step < 3_000 { 0.9 } else { 0.1 }).then_some(Value::Int(step));
            let old = start..start + usize::from(removes);
            list = list.spliced(old.clone(), new.clone(), None);
            plain.splice(old, new);
            assert_eq!((list.len(), list.get(start)), (plain.len(), plain.get(start)));
            if step % 100 == 0 {
                let built = List::new(plain.iter().cloned().collect(), None);
                assert_eq!((&list, list.weight(), list.depth()), (&built, plain.len(), 1));
                assert!(list.iter().eq(&plain));
            }
        }
        assert!(list.len() < WIDTH);
    }

    #[test]
    fn a_change_to_a_long_list_shares_nearly_all_of_it_and_dropping_frees_what_was_counted() {
        let before = crate::value::bytes_held();
        let long = List::new((0..100_000).map(Value::Int).collect(), None);
        assert_eq!(long.unshared_bytes().cast_signed(), crate::value::bytes_held() - before);
        let changed = long.spliced(50_000..50_000, Some(Value::Int(-1)), None);
        assert!(changed.unshared_bytes() * 500 < size_of::<Value>() * long.len());
        drop((long, changed));
        assert_eq!(crate::value::bytes_held(), before);
    }
}
