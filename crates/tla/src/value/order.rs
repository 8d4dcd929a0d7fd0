//! The canonical order of values, which state keys rest on, and the pairs that TLC will not compare.

use std::cmp::Ordering;

use itertools::Itertools;

use super::{Function, List, Value};

/// Two values such as `1` and `"a"`, of which TLA+ does not say whether they are equal.
#[derive(Debug)]
pub struct Incomparable(pub Value, pub Value);

impl Value {
    fn rank(&self) -> u8 {
        match self {
            Self::Bool(_) => 0,
            Self::Int(_) => 1,
            Self::Str(_) => 2,
            Self::Model(_) => 3,
            Self::Set(_) => 4,
            Self::Fn(_) => 5,
        }
    }

    /// Sets `met_kinds` if parts of different kinds decided the order. Only then may the two be incomparable.
    #[inline(always)]
    pub(super) fn order(&self, other: &Self, met_kinds: &mut bool) -> Ordering {
        match (self, other) {
            (Self::Int(own), Self::Int(other)) => own.cmp(other),
            (Self::Str(own), Self::Str(other)) | (Self::Model(own), Self::Model(other)) => own.cmp(other),
            (Self::Fn(own), Self::Fn(other)) if own.values().is_same(other.values()) => Ordering::Equal,
            _ => self.order_of_others(other, met_kinds),
        }
    }

    fn order_of_others(&self, other: &Self, met_kinds: &mut bool) -> Ordering {
        match (self, other) {
            (Self::Bool(own), Self::Bool(other)) => own.cmp(other),
            (Self::Set(own), Self::Set(other)) => order_of_lists(own, other, met_kinds),
            (Self::Fn(own), Self::Fn(other)) => order_of_functions(own, other, met_kinds),
            _ => {
                *met_kinds |= !matches!(self, Self::Model(_)) && !matches!(other, Self::Model(_));
                self.rank().cmp(&other.rank())
            }
        }
    }

    /// As TLC's `=`.
    #[inline(always)]
    pub(crate) fn equals(&self, other: &Self) -> Result<bool, Incomparable> {
        match (self, other) {
            (Self::Int(own), Self::Int(other)) => Ok(own == other),
            (Self::Str(own), Self::Str(other)) | (Self::Model(own), Self::Model(other)) => Ok(own == other),
            _ if self == other => Ok(true),
            _ => self.check_comparable(other).map(|()| false),
        }
    }

    pub(super) fn check_comparable(&self, other: &Self) -> Result<(), Incomparable> {
        if self.clashes(other) { Err(Incomparable(self.clone(), other.clone())) } else { Ok(()) }
    }

    /// Whether TLC fails to compare the two, in whatever order it takes their parts.
    fn clashes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Model(_), _) | (_, Self::Model(_)) => false,
            (Self::Set(own), Self::Set(other)) if own.len() == other.len() && own != other => {
                let mut pairs = own
                    .iter()
                    .filter(|it| !other.contains(it))
                    .flat_map(|first| other.iter().filter(|it| !own.contains(it)).map(move |second| (first, second)));
                pairs.all(|(first, second)| first.clashes(second))
            }
            (Self::Fn(own), Self::Fn(other)) if own.len() != other.len() => false,
            (Self::Fn(own), Self::Fn(other)) if !own.has_domain_of(other) => {
                Self::Set(own.domain()).clashes(&Self::Set(other.domain()))
            }
            (Self::Fn(own), Self::Fn(other)) => {
                let mut unequal = own.values().iter().zip(other.values()).filter(|(own, other)| own != other);
                let clash = |(own, other): (&Self, &Self)| own.clashes(other);
                unequal.next().is_some_and(clash) && (own.is_sequence() || unequal.all(clash))
            }
            _ => self.rank() != other.rank(),
        }
    }

    /// Fails if TLC could not sort these, which are in order.
    pub(super) fn check_neighbours<'v>(sorted: impl Iterator<Item = &'v Self>) -> Result<(), Incomparable> {
        let others = sorted.filter(|it| !matches!(it, Self::Model(_)));
        others.tuple_windows().try_for_each(|(first, second)| first.check_comparable(second))
    }
}

fn order_of_lists(own: &List, other: &List, met_kinds: &mut bool) -> Ordering {
    if own.is_same(other) {
        return Ordering::Equal;
    }
    let mut differ = |(own, other): (&Value, &Value)| Some(own.order(other, met_kinds)).filter(|order| order.is_ne());
    let first = match own.as_slice().zip(other.as_slice()) {
        Some((own, other)) => own.iter().zip(other).find_map(&mut differ),
        None => own.iter().zip(other).find_map(&mut differ),
    };
    first.unwrap_or(own.len().cmp(&other.len()))
}

/// Entry by entry, each by its key and then by its value.
fn order_of_functions(own: &Function, other: &Function, met_kinds: &mut bool) -> Ordering {
    if own.values().keys() == other.values().keys() {
        return order_of_lists(own.values(), other.values(), met_kinds);
    }
    let first = own.iter().zip(other.iter()).find_map(|(own, other)| {
        Some(own.0.order(&other.0, met_kinds).then_with(|| own.1.order(other.1, met_kinds))).filter(|it| it.is_ne())
    });
    first.unwrap_or(own.len().cmp(&other.len()))
}

impl Ord for Value {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.order(other, &mut false)
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
