//! A function with a finite domain: its values in the order of its keys. Functions made from one another share the
//! domain, and a sequence stores none.

use smallvec::SmallVec;

use super::{Incomparable, Items, List, Set, Value};

#[derive(Clone, Debug)]
pub struct Function(List);

impl PartialEq for Function {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0 && self.0.keys() == other.0.keys()
    }
}

impl Eq for Function {}

/// What a function stores of its domain.
#[inline]
fn stored(domain: Set) -> Option<Set> {
    let is_at = |place: usize| matches!(domain.get(place - 1), Some(Value::Int(key)) if *key == place as i64);
    if domain.is_empty() || is_at(1) && is_at(domain.len()) { None } else { Some(domain) }
}

impl Function {
    /// Of two entries with one key, the first stays.
    pub fn new(mut entries: Vec<(Value, Value)>) -> Self {
        entries.sort_by(|first, second| first.0.cmp(&second.0));
        entries.dedup_by(|first, second| first.0 == second.0);
        if entries.iter().zip(1..).all(|((key, _), place)| *key == Value::Int(place)) {
            return Self::sequence(entries.into_iter().map(|(_, item)| item).collect());
        }
        let (keys, values) = entries.into_iter().unzip();
        Self::on(Set::sorted(keys), values)
    }

    /// With one value for each key, in order.
    pub fn on(domain: Set, values: Items) -> Self {
        Self(List::new(values, stored(domain)))
    }

    pub fn sequence(items: Items) -> Self {
        Self(List::new(items, None))
    }

    #[inline]
    pub fn values(&self) -> &List {
        &self.0
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the keys are 1..n. The empty function counts as a sequence.
    #[inline]
    pub fn is_sequence(&self) -> bool {
        self.0.keys().is_none()
    }

    pub fn is_record(&self) -> bool {
        self.0.keys().map_or(self.is_empty(), |keys| keys.iter().all(|key| matches!(key, Value::Str(_))))
    }

    /// `None` for a sequence.
    #[inline]
    pub(crate) fn keys(&self) -> Option<&Set> {
        self.0.keys()
    }

    pub fn domain(&self) -> Set {
        self.keys().cloned().unwrap_or_else(|| Set::sorted((1..=self.len() as i64).map(Value::Int).collect()))
    }

    pub fn has_domain_of(&self, other: &Self) -> bool {
        self.len() == other.len() && self.keys() == other.keys()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Value, &Value)> {
        let mut keys = self.keys().map(|keys| keys.iter());
        let mut key = move |place| keys.as_mut().and_then(Iterator::next).map_or(Value::Int(place), Value::clone);
        self.0.iter().zip(1..).map(move |(value, place)| (key(place), value))
    }

    /// The place of the key's value. Fails where TLC cannot compare it with the keys.
    #[inline]
    pub(crate) fn place(&self, key: &Value) -> Result<Option<usize>, Incomparable> {
        match (self.keys(), key) {
            (Some(keys), _) if let Some(place) = keys.place_of_atom(key) => Ok(Some(place)),
            (Some(keys), _) => Ok(keys.search(key)?.ok()),
            (None, Value::Int(key)) => Ok(usize::try_from(key.wrapping_sub(1)).ok().filter(|it| *it < self.len())),
            (None, _) if self.is_empty() => Ok(None),
            (None, _) => key.check_comparable(&Value::Int(1)).map(|()| None),
        }
    }

    #[inline]
    pub fn get(&self, key: &Value) -> Option<&Value> {
        self.0.get(self.place(key).ok()??)
    }

    pub(crate) fn replaced(&self, place: usize, value: Value) -> Self {
        Self(self.0.spliced(place..place + 1, Some(value), self.keys().cloned()))
    }

    pub(crate) fn without(&self, place: usize) -> Self {
        Self(self.0.spliced(place..place + 1, None, stored(self.domain().without(place))))
    }

    /// Of a sequence.
    pub(crate) fn tail(&self) -> Self {
        Self(self.0.spliced(0..1, None, None))
    }

    /// Of a sequence.
    pub(crate) fn appended(&self, items: impl Iterator<Item = Value>) -> Self {
        Self(self.0.with_inserted(items.map(|item| (self.len(), item)).collect(), None))
    }

    /// With the other's entries too. `both` gives the value for a key that each has, from its own and the other's.
    pub(crate) fn merged<E: From<Incomparable>>(
        &self,
        other: &Self,
        both: impl Fn(&Value, &Value) -> Result<Value, E>,
    ) -> Result<Self, E> {
        let is_turned = self.len() < other.len();
        let (large, small) = if is_turned { (other, self) } else { (self, other) };
        let (domain, mut merged) = (large.domain(), large.clone());
        let (mut keys, mut values) = (SmallVec::new(), SmallVec::new());
        for (key, value) in small.iter() {
            match domain.search(&key)? {
                Ok(place) => {
                    let old = large.0.get(place).unwrap_or(value);
                    let new = if is_turned { both(value, old)? } else { both(old, value)? };
                    if new != *old {
                        merged = merged.replaced(place, new);
                    }
                }
                Err(place) => {
                    keys.push((place, key));
                    values.push((place, value.clone()));
                }
            }
        }
        if keys.is_empty() {
            return Ok(merged);
        }
        Ok(Self(merged.0.with_inserted(values, stored(Set(domain.with_inserted(keys, None))))))
    }
}
