//! Looks at states and steps without regard to which job, user or order is which.
//!
//! A state is taken apart into atoms such as `status[j1] = "done"`, each a shape with symbols in
//! its slots. Symbols are then coloured by the atoms that they stand in, and by their neighbours'
//! colours. Renaming the symbols of one kind changes no hash made from shapes and colours.

use std::collections::BTreeSet;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use tla::{Outline, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::state_space::Choice;
use crate::config::{Config, Domain};
use crate::trace::mix;

const MOST_SYMBOLS: usize = 64;
const SLOTS: usize = 4;
const MOST_FEATURES: usize = 24;

#[derive(Clone, Copy)]
struct Symbol {
    /// Equal for symbols that can stand for each other.
    kind: u64,
    /// A literal argument, such as an index, is never renamed. It still marks the atoms that it is a key of.
    is_renamable: bool,
}

#[derive(Clone, Copy)]
struct Atom {
    shape: u64,
    slots: [u8; SLOTS],
    filled: u8,
}

impl Atom {
    fn tagged(self, tag: u64) -> Self {
        Self { shape: mix(self.shape, tag), ..self }
    }

    fn symbols(&self) -> &[u8] {
        &self.slots[..usize::from(self.filled)]
    }
}

/// A choice up to renaming.
struct Outlined {
    /// The action, which arguments are equal, and the arguments that are no symbols.
    shape: u64,
    symbols: Vec<u8>,
    action: u64,
    /// A bit for each argument. Different values share one only where there are over 64.
    arguments: u64,
}

pub struct Symmetry {
    symbols: IndexMap<Value, Symbol, RandomState>,
    choices: Vec<Outlined>,
    /// Those of the symbols that can be renamed.
    kinds: BTreeSet<u64>,
}

/// A state up to renaming.
pub struct Profile {
    pub class: u64,
    /// For each symbol: its own atoms, and its place in the whole state.
    colours: Box<[(u64, u64)]>,
    /// The shapes of the atoms that join two symbols.
    links: Box<[(u8, u8, u32)]>,
    /// For each resource, the part of the state that is about entities of that kind, such as all the orders.
    projections: Box<[Profile]>,
    /// In a projection: a bit for each of its entities of which it says the same as of another.
    similar_pairs: u64,
    /// What there is in the state: each entity by itself, with how many are like it, and each value about no entity.
    features: Box<[u64]>,
}

impl Profile {
    pub fn size(&self) -> usize {
        size_of::<Self>()
            + size_of_val(&*self.colours)
            + size_of_val(&*self.links)
            + size_of_val(&*self.features)
            + 64
            + self.projections.iter().map(Self::size).sum::<usize>()
    }
}

impl Symmetry {
    pub fn new(config: &Config, outline: &Outline, choices: &[Choice]) -> Self {
        let mut symbols = IndexMap::<_, Symbol, _>::default();
        let mut uses = foldhash::HashSet::default();
        for choice in choices {
            for (param, value) in choice.step.args.keys().zip(choice.call.given_args()) {
                let domain = config.actions[choice.action].params[param].get_ref();
                let is_constant = matches!(domain, Domain::Named(set) if outline.constants.contains(set));
                let is_renamable = matches!(value, Value::Model(_)) || is_constant && matches!(value, Value::Str(_));
                if symbols.len() < MOST_SYMBOLS && uses.insert((choice.action, param, value)) {
                    let own = if is_renamable { 0 } else { xxh3_64(value.to_string().as_bytes()) };
                    let symbol = symbols.entry(value.clone()).or_insert(Symbol { kind: own, is_renamable });
                    symbol.kind = mix(symbol.kind, xxh3_64(format!("{}.{param}", choice.step.action).as_bytes()));
                }
            }
        }
        let values = IndexSet::<_, RandomState>::from_iter(choices.iter().flat_map(|choice| choice.call.given_args()));
        let outlined = |choice: &Choice| {
            let args = &choice.call.args;
            let action = xxh3_64(choice.step.action.as_bytes());
            let mut shape = action;
            for arg in args.iter() {
                let own = symbols.get(arg).map_or_else(|| xxh3_64(arg.to_string().as_bytes()), |symbol| symbol.kind);
                shape = mix(mix(shape, own), args.iter().take_while(|earlier| *earlier != arg).count() as u64);
            }
            Outlined {
                action,
                arguments: args
                    .iter()
                    .filter_map(|arg| values.get_index_of(arg))
                    .fold(0, |bits, place| bits | 1 << (place % 64)),
                shape,
                symbols: args.iter().filter_map(|arg| symbols.get_index_of(arg)).map(|index| index as u8).collect(),
            }
        };
        let kinds = symbols.values().filter(|symbol| symbol.is_renamable).map(|symbol| symbol.kind).collect();
        Self { choices: choices.iter().map(outlined).collect(), symbols, kinds }
    }

    pub fn is_renamable(&self, value: &Value) -> bool {
        self.symbols.get(value).is_some_and(|symbol| symbol.is_renamable)
    }

    fn absorb(&self, mut atom: Atom, value: &Value, is_key: bool) -> Atom {
        if let Some((index, _, symbol)) =
            self.symbols.get_full(value).filter(|(.., symbol)| is_key || symbol.is_renamable)
        {
            if let Some(slot) = atom.slots.get_mut(usize::from(atom.filled)) {
                *slot = index as u8;
                atom.filled += 1;
            }
            return atom.tagged(symbol.kind);
        }
        match value {
            Value::Bool(truth) => atom.tagged(u64::from(*truth)),
            Value::Int(number) => atom.tagged(mix(2, number.cast_unsigned())),
            Value::Str(text) | Value::Model(text) => atom.tagged(xxh3_64(text.as_bytes())),
            Value::Set(members) => members.iter().fold(atom.tagged(3), |atom, member| self.absorb(atom, member, false)),
            Value::Fn(entries) => entries
                .iter()
                .fold(atom.tagged(4), |atom, (key, inner)| self.absorb(self.absorb(atom, &key, false), inner, false)),
        }
    }

    fn take_apart(&self, value: &Value, path: Atom, atoms: &mut Vec<Atom>) {
        match value {
            Value::Fn(entries) if !entries.is_empty() => {
                entries.iter().for_each(|(key, inner)| self.take_apart(inner, self.absorb(path, &key, true), atoms));
            }
            Value::Set(members) if !members.is_empty() => {
                atoms.extend(members.iter().map(|member| self.absorb(path, member, true)))
            }
            _ => atoms.push(self.absorb(path, value, false)),
        }
    }

    fn atoms(&self, state: &[Value]) -> Vec<Atom> {
        let mut atoms = Vec::with_capacity(32);
        for (value, shape) in state.iter().zip(0..) {
            self.take_apart(value, Atom { shape, slots: [0; SLOTS], filled: 0 }, &mut atoms);
        }
        atoms
    }

    pub fn profile(&self, state: &[Value]) -> Profile {
        let atoms = self.atoms(state);
        let projection = |kind: &u64| {
            let is_about =
                |atom: &&Atom| atom.symbols().first().is_some_and(|it| self.symbols[usize::from(*it)].kind == *kind);
            Vec::from_iter(atoms.iter().filter(is_about).copied())
        };
        let parts =
            self.kinds.iter().map(|kind| (*kind, projection(kind))).filter(|(_, part)| part.len() < atoms.len());
        let whole = self.outline(&atoms);
        let entities = whole.colours.iter().map(|(own, _)| *own);
        let all = entities.chain(atoms.iter().filter(|atom| atom.filled == 0).map(|atom| atom.shape));
        let features = all.sorted_unstable().dedup_with_count().map(|(count, hash)| mix(hash, count.min(3) as u64));
        Profile {
            projections: parts.map(|(kind, part)| self.with_similar_pairs(self.outline(&part), kind)).collect(),
            features: features.take(MOST_FEATURES).collect(),
            ..whole
        }
    }

    fn with_similar_pairs(&self, projection: Profile, kind: u64) -> Profile {
        let has_twin = |symbol: &usize| {
            self.symbols[*symbol].kind == kind
                && projection.colours.iter().filter(|(own, _)| *own == projection.colours[*symbol].0).count() > 1
        };
        Profile {
            similar_pairs: (0..self.symbols.len()).filter(has_twin).fold(0, |bits, symbol| bits | 1 << symbol),
            ..projection
        }
    }

    fn outline(&self, atoms: &[Atom]) -> Profile {
        let coloured = |atom: &Atom, colours: &[u64]| {
            atom.symbols().iter().fold(atom.shape, |hash, symbol| mix(hash, colours[usize::from(*symbol)]))
        };
        let refine = |colours: &[u64]| {
            let mut next = colours.to_vec();
            for atom in atoms {
                let hash = coloured(atom, colours);
                for (symbol, slot) in atom.symbols().iter().zip(0..) {
                    next[usize::from(*symbol)] = next[usize::from(*symbol)].wrapping_add(mix(hash, slot));
                }
            }
            next
        };
        let own = refine(&self.symbols.values().map(|symbol| symbol.kind).collect::<Vec<_>>());
        let placed = refine(&refine(&own));
        let links =
            atoms.iter().filter(|atom| atom.filled > 1).map(|atom| (atom.slots[0], atom.slots[1], atom.shape as u32));
        Profile {
            class: atoms.iter().fold(0, |class, atom| class.wrapping_add(coloured(atom, &placed))),
            colours: own.into_iter().zip(placed.iter().copied()).collect(),
            links: links.collect(),
            projections: Box::default(),
            similar_pairs: 0,
            features: Box::default(),
        }
    }

    /// A step with what the state says of its arguments and nothing else: "fail a job on its last
    /// attempt, as its owner".
    pub fn local(&self, profile: &Profile, choice: usize) -> u64 {
        let Outlined { shape, symbols, .. } = &self.choices[choice];
        let place = |symbol| symbols.iter().position(|arg| *arg == symbol).map(|index| index as u64);
        let links = profile
            .links
            .iter()
            .filter(|_| symbols.len() > 1)
            .filter_map(|(a, b, shape)| Some(mix(mix(place(*a)?, place(*b)?), u64::from(*shape))));
        let linked = links.fold(*shape, u64::wrapping_add);
        symbols.iter().fold(linked, |hash, symbol| mix(hash, profile.colours[usize::from(*symbol)].0))
    }

    /// A step in a whole state, up to renaming.
    pub fn class(&self, profile: &Profile, choice: usize) -> u64 {
        let start = mix(profile.class, self.local(profile, choice));
        self.choices[choice]
            .symbols
            .iter()
            .fold(start, |hash, symbol| mix(hash, profile.colours[usize::from(*symbol)].1))
    }

    /// A move in each projection of a state, up to renaming. There are far fewer of these than of whole classes.
    pub fn projection_classes(&self, profile: &Profile, choice: usize) -> impl Iterator<Item = u64> {
        profile.projections.iter().map(move |projection| mix(self.class(projection, choice), 6))
    }

    /// Those in which it moves one of two entities that have become alike since the `start`.
    pub fn similar_pair_classes(&self, profile: &Profile, start: &Profile, choice: usize) -> impl Iterator<Item = u64> {
        let moves_a_twin = move |(projection, first): (&Profile, &Profile)| {
            let mut symbols = self.choices[choice].symbols.iter().map(|symbol| usize::from(*symbol));
            symbols.any(|symbol| {
                projection.similar_pairs >> symbol & 1 == 1 && projection.colours[symbol].0 != first.colours[symbol].0
            })
        };
        let projections = profile.projections.iter().zip(&start.projections);
        self.projection_classes(profile, choice)
            .zip(projections)
            .filter(move |(_, projections)| moves_a_twin(*projections))
            .map(|(class, _)| class)
    }

    /// A step as `local` has it, beside each one other entity in the state. A guard seldom looks at more.
    pub fn neighbourhoods(&self, profile: &Profile, choice: usize, is_allowed: bool) -> impl Iterator<Item = u64> {
        let own = mix(self.local(profile, choice), is_allowed.into());
        profile.features.iter().map(move |feature| mix(own, *feature))
    }

    /// Two steps' actions, and which of their arguments are the same.
    pub fn pair(&self, earlier: usize, later: usize) -> u64 {
        let (earlier, later) = (&self.choices[earlier], &self.choices[later]);
        let shared =
            |symbol| earlier.symbols.iter().position(|other| other == symbol).map_or(0, |index| index as u64 + 1);
        later.symbols.iter().fold(mix(earlier.shape, later.shape), |hash, symbol| mix(hash, shared(symbol)))
    }

    /// Two steps' actions, and whether one has all the other's arguments. Wide actions make no more of these.
    pub fn succession(&self, earlier: usize, later: usize) -> u64 {
        let (earlier, later) = (&self.choices[earlier], &self.choices[later]);
        let is_related = [earlier.arguments, later.arguments].contains(&(earlier.arguments & later.arguments));
        mix(mix(earlier.action, later.action), is_related.into())
    }

    /// The state's atoms as a step sees them, sorted: its arguments by their places, other symbols by kind.
    pub fn surroundings(&self, state: &[Value], choice: usize) -> Vec<u64> {
        let args = &self.choices[choice].symbols;
        let seen = |atom: &Atom| {
            atom.symbols().iter().fold(atom.shape, |hash, symbol| {
                mix(hash, args.iter().position(|arg| arg == symbol).map_or(0, |index| index as u64 + 1))
            })
        };
        let mut hashes: Vec<_> = self.atoms(state).iter().map(seen).collect();
        hashes.sort_unstable();
        hashes
    }
}

/// The members of one sorted list that another has (or lacks), counting repeats.
pub fn sift<T: Ord + Clone>(list: &[T], other: &[T], keep_shared: bool) -> Vec<T> {
    let mut other = other.iter().peekable();
    let is_shared = |member: &&T| {
        while other.next_if(|next| next < member).is_some() {}
        other.next_if_eq(member).is_some() == keep_shared
    };
    list.iter().filter(is_shared).cloned().collect()
}

pub fn is_within<T: Ord + Clone>(list: &[T], other: &[T]) -> bool {
    sift(list, other, false).is_empty()
}
