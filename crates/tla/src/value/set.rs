//! A finite set: its members in the canonical order, each once.

use std::ops::Deref;

use smallvec::SmallVec;

use super::{Incomparable, Items, List, Value};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Set(pub(super) List);

impl Deref for Set {
    type Target = List;

    #[inline]
    fn deref(&self) -> &List {
        &self.0
    }
}

impl Set {
    pub fn new(mut members: Items) -> Self {
        members.sort_unstable();
        members.dedup();
        Self::sorted(members)
    }

    /// Fails where TLC cannot compare the members.
    pub(crate) fn checked(mut members: Items) -> Result<Self, Incomparable> {
        let mut met_kinds = false;
        members.sort_unstable_by(|first, second| first.order(second, &mut met_kinds));
        members.dedup();
        if met_kinds {
            Value::check_neighbours(members.iter())?;
        }
        Ok(Self::sorted(members))
    }

    /// Of members that are in order already.
    pub(crate) fn sorted(members: Items) -> Self {
        Self(List::new(members, None))
    }

    pub fn contains(&self, value: &Value) -> bool {
        self.binary_search_by(|member| member.cmp(value)).is_ok()
    }

    /// In a short set, looking through strings is quicker than ordering them.
    #[inline(always)]
    pub(super) fn place_of_atom(&self, value: &Value) -> Option<usize> {
        let members = self.as_slice().filter(|members| members.len() <= 8)?;
        match value {
            Value::Str(text) => members.iter().position(|it| matches!(it, Value::Str(own) if own == text)),
            Value::Model(name) => members.iter().position(|it| matches!(it, Value::Model(own) if own == name)),
            _ => None,
        }
    }

    /// The value's place, or else where it would go. Fails where TLC cannot compare it with the members.
    #[inline]
    pub(crate) fn search(&self, value: &Value) -> Result<Result<usize, usize>, Incomparable> {
        let mut met_kinds = false;
        let found = self.binary_search_by(|member| member.order(value, &mut met_kinds));
        if met_kinds && let Err(place) = found {
            let near = [0, place.wrapping_sub(1), place, self.len() - 1];
            near.into_iter().filter_map(|place| self.get(place)).try_for_each(|it| value.check_comparable(it))?;
        }
        Ok(found)
    }

    pub(crate) fn union(&self, other: &Self) -> Result<Self, Incomparable> {
        let (large, small) = if self.len() < other.len() { (other, self) } else { (self, other) };
        let mut new = SmallVec::new();
        for member in small.iter() {
            new.extend(large.search(member)?.err().map(|place| (place, member.clone())));
        }
        Ok(if new.is_empty() { large.clone() } else { Self(large.with_inserted(new, None)) })
    }

    pub(crate) fn difference(&self, other: &Self) -> Result<Self, Incomparable> {
        if !self.prefers_splicing(other.len()) {
            return self.filtered(|member| Ok(other.search(member)?.is_err()));
        }
        other.iter().try_fold(self.clone(), |rest, member| {
            Ok(rest.search(member)?.map_or_else(|_| rest.clone(), |place| rest.without(place)))
        })
    }

    pub(super) fn without(&self, place: usize) -> Self {
        Self(self.spliced(place..place + 1, None, None))
    }

    pub(crate) fn filtered<E>(&self, mut keeps: impl FnMut(&Value) -> Result<bool, E>) -> Result<Self, E> {
        let mut kept = Items::new();
        for member in self.iter() {
            if keeps(member)? {
                kept.push(member.clone());
            }
        }
        Ok(if kept.len() == self.len() { self.clone() } else { Self::sorted(kept) })
    }
}
