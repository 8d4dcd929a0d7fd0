//! The schemas that references lead to. Each is translated and compiled once, however many operations reach it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock, Weak};

use indexmap::IndexSet;
use jsonschema::{Draft, Keyword, ValidationError, ValidationOptions, Validator};
use serde_json::json;

use super::translate::{Direction, Traits, translate};
use crate::openapi::json::members;
use crate::openapi::read::files::Tree;
use crate::trace::{Fields, Json, hash_of};

/// Layers that each inherit from two others double the routes with every layer.
const MOST_ROUTES: usize = 2_000;

/// Takes the place of `$ref` in a linked validator.
const LINK: &str = "x-link";

/// Those of one direction.
#[derive(Debug)]
pub struct Definitions {
    pub tree: Arc<Tree>,
    pub direction: Direction,
    translated: OnceLock<(Json, Vec<Traits>)>,
    linked: Vec<OnceLock<Option<Validator>>>,
    tangled: Vec<OnceLock<bool>>,
}

/// The definition that a translated schema refers to.
pub fn place_of(schema: &Json) -> Option<usize> {
    schema.get("$ref")?.as_str()?.strip_prefix("#/$defs/")?.parse().ok()
}

fn options(direction: Direction) -> ValidationOptions<'static> {
    // Frameworks give an unset address as an empty text, and a link within the service as a path.
    jsonschema::options()
        .with_draft(Draft::Draft202012)
        .should_validate_formats(direction != Direction::Request)
        .with_format("email", |text: &str| text.is_empty() || text.contains('@'))
        .with_format("uri", |text: &str| text.is_empty() || text.starts_with('/') || url::Url::parse(text).is_ok())
}

impl Definitions {
    pub fn new(tree: &Arc<Tree>, direction: Direction) -> Arc<Self> {
        let linked = tree.targets.iter().map(|_| OnceLock::new()).collect();
        let tangled = vec![OnceLock::new(); tree.targets.len()];
        Arc::new(Self { tree: tree.clone(), direction, translated: OnceLock::new(), linked, tangled })
    }

    /// Whether it applies other schemas to one value by so many routes that a validator must not follow each.
    pub fn is_tangled(&self, place: usize) -> bool {
        *self.tangled[place].get_or_init(|| {
            let (mut open, mut route) = (vec![(self.at(place), 1)], vec![place]);
            for _ in 0..MOST_ROUTES {
                let Some((schema, depth)) = open.pop() else { return false };
                route.truncate(depth);
                if let Some(next) = place_of(schema).filter(|it| !route.contains(it)) {
                    let branches = branches_of(schema).map(|it| (it, depth));
                    open.extend(branches.chain([(self.at(next), depth + 1)]));
                    route.push(next);
                } else {
                    open.extend(branches_of(schema).map(|it| (it, depth)));
                }
            }
            true
        })
    }

    /// An object with only `$defs`.
    pub fn root(&self) -> &Json {
        &self.translated().0
    }

    pub fn traits(&self, place: usize) -> &Traits {
        &self.translated().1[place]
    }

    /// The places of all that a schema refers to, at any remove.
    pub fn reached_from(&self, traits: &Traits) -> IndexSet<usize> {
        let (mut reached, mut next) = (traits.refers_to.clone(), 0);
        while let Some(place) = reached.get_index(next) {
            reached.extend(&self.traits(*place).refers_to);
            next += 1;
        }
        reached
    }

    /// One that can say where a value is wrong, and holds a copy of all that the schema reaches.
    pub fn whole_validator(&self, schema: &Json, reached: &IndexSet<usize>) -> Option<Validator> {
        let mut schema = schema.clone();
        let definitions = Fields::from_iter(reached.iter().map(|place| (place.to_string(), self.at(*place).clone())));
        schema.as_object_mut().map(|fields| fields.insert("$defs".into(), definitions.into()));
        options(self.direction).build(&schema).ok()
    }

    /// One that only says whether a value is wrong, and shares what the schema reaches.
    pub fn linked_validator(self: &Arc<Self>, schema: &Json) -> Option<Validator> {
        let (definitions, mut schema) = (Arc::downgrade(self), schema.clone());
        link(&mut schema);
        let options = options(self.direction).with_keyword(LINK, move |_, place, _| {
            Ok(Box::new(Link { definitions: definitions.clone(), place: place.as_u64().unwrap_or(u64::MAX) as usize }))
        });
        options.build(&schema).ok()
    }

    fn at(&self, place: usize) -> &Json {
        &self.root()["$defs"][place.to_string()]
    }

    fn translated(&self) -> &(Json, Vec<Traits>) {
        self.translated.get_or_init(|| {
            let each =
                |pointer: &String| translate(&self.tree, self.direction, self.tree.at(pointer).unwrap_or(&Json::Null));
            let (schemas, traits): (Vec<_>, _) = self.tree.targets.iter().map(each).unzip();
            let mut root = json!({});
            root["$defs"] =
                Fields::from_iter(schemas.into_iter().enumerate().map(|(place, it)| (place.to_string(), it))).into();
            (root, traits)
        })
    }
}

fn branches_of(schema: &Json) -> impl Iterator<Item = &Json> {
    ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|key| members(&schema[key])).chain(schema.get("else"))
}

fn link(schema: &mut Json) {
    let place = place_of(schema);
    match schema {
        Json::Object(fields) => {
            if let Some(place) = place {
                fields.shift_remove("$ref");
                fields.insert(LINK.to_owned(), place.into());
            }
            fields.values_mut().for_each(link);
        }
        Json::Array(items) => items.iter_mut().for_each(link),
        _ => {}
    }
}

struct Link {
    definitions: Weak<Definitions>,
    place: usize,
}

impl<'i> Keyword<'i> for Link {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        if self.is_valid(value) { Ok(()) } else { Err(ValidationError::custom("it violates a referenced schema")) }
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        thread_local!(static UNDER_WAY: RefCell<Vec<(usize, *const Json)>> = RefCell::default());
        // A property's name is a passing value, so its address alone does not identify it.
        thread_local!(static DONE: RefCell<HashMap<(usize, *const Json, u64), bool>> = RefCell::default());
        let check = (self.place, std::ptr::from_ref(value));
        // A parent and its children may refer to each other for one and the same value.
        let Some(all) = self.definitions.upgrade().filter(|_| !UNDER_WAY.with_borrow(|it| it.contains(&check))) else {
            return true;
        };
        let validator = all
            .linked
            .get(self.place)
            .and_then(|it| it.get_or_init(|| all.linked_validator(all.at(self.place))).as_ref());
        let is_tangled = self.place < all.tangled.len() && all.is_tangled(self.place);
        let key = is_tangled.then(|| (check.0, check.1, hash_of(value.as_str())));
        if let Some(is_valid) = key.and_then(|key| DONE.with_borrow(|done| done.get(&key).copied())) {
            return is_valid;
        }
        UNDER_WAY.with_borrow_mut(|it| it.push(check));
        let is_valid = validator.is_none_or(|validator| validator.is_valid(value));
        UNDER_WAY.with_borrow_mut(Vec::pop);
        match UNDER_WAY.with_borrow(Vec::is_empty) {
            true => DONE.with_borrow_mut(HashMap::clear),
            false => DONE.with_borrow_mut(|done| done.extend(key.map(|key| (key, is_valid)))),
        }
        is_valid
    }
}
