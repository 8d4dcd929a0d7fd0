//! The schemas of every version, turned into JSON Schema 2020-12 when first used.

mod definitions;
pub mod flatten;
mod translate;

use std::sync::{Arc, OnceLock};

use indexmap::IndexSet;
use jsonschema::Validator;

use crate::trace::Json;
use definitions::place_of;

pub use definitions::Definitions;
pub use translate::{Direction, HIDDEN, LOOSE_PATTERN, NULLABLE};

/// In some documents every schema reaches hundreds of others, and a validator for each would fill the memory.
const MOST_COPIED: usize = 40;

#[derive(Clone, Debug)]
pub struct Schema(Arc<Lazy>);

#[derive(Debug)]
struct Lazy {
    definitions: Arc<Definitions>,
    written: Json,
    examples: Vec<Json>,
    standard: OnceLock<Standard>,
    validator: OnceLock<Option<Arc<Validator>>>,
}

#[derive(Debug)]
struct Standard {
    json: Json,
    reached: IndexSet<usize>,
    is_simple: bool,
    is_trusted: bool,
    is_linked: bool,
    is_tangled: bool,
}

impl Schema {
    pub fn new(definitions: &Arc<Definitions>, written: Json, examples: Vec<Json>) -> Self {
        let (standard, validator) = (OnceLock::new(), OnceLock::new());
        Self(Arc::new(Lazy { definitions: definitions.clone(), written, examples, standard, validator }))
    }

    pub fn json(&self) -> &Json {
        &self.standard().json
    }

    /// What each `$ref` in it points into.
    pub fn root(&self) -> &Json {
        self.0.definitions.root()
    }

    /// The same schema as it would be where the other one is, which may hide other properties.
    pub fn beside(&self, other: &Self) -> Self {
        Self::new(&other.0.definitions, self.0.written.clone(), Vec::new())
    }

    /// The same with these examples in place of its own.
    pub fn with_examples(&self, examples: Vec<Json>) -> Self {
        Self::new(&self.0.definitions, self.0.written.clone(), examples)
    }

    /// The name under which the document defines what a part of it refers to.
    pub fn name_of(&self, part: &Json) -> Option<&str> {
        let tree = &self.0.definitions.tree;
        tree.name_of(tree.targets.get_index(place_of(part)?)?)
    }

    /// Whether a value that is made for it is valid without a check.
    pub fn is_simple(&self) -> bool {
        self.standard().is_simple
    }

    /// For a pointer into one of the `$defs`, the one into the document.
    pub fn written_place(&self, pointer: &str) -> Option<String> {
        let (number, rest) = pointer.strip_prefix("/$defs/")?.split_once('/')?;
        Some(format!("{}/{rest}", self.0.definitions.tree.targets.get_index(number.parse().ok()?)?))
    }

    /// A schema that is unusable allows everything.
    pub fn allows(&self, value: &Json) -> bool {
        self.kept_validator().as_ref().is_none_or(|validator| validator.is_valid(value))
    }

    /// To say where a value is wrong. It may have to be compiled anew, so ask `allows` first.
    pub fn validator(&self) -> Option<Arc<Validator>> {
        let Standard { json, reached, is_linked, is_tangled, .. } = self.standard();
        let kept = self.kept_validator().clone()?;
        if *is_linked && !is_tangled {
            self.0.definitions.whole_validator(json, reached).map(Arc::new)
        } else {
            Some(kept)
        }
    }

    fn kept_validator(&self) -> &Option<Arc<Validator>> {
        self.0.validator.get_or_init(|| {
            let (definitions, Standard { json, reached, is_trusted, is_linked, .. }) =
                (&self.0.definitions, self.standard());
            let build = || {
                if *is_linked { definitions.linked_validator(json) } else { definitions.whole_validator(json, reached) }
            };
            is_trusted.then(build)?.map(Arc::new)
        })
    }

    fn standard(&self) -> &Standard {
        self.0.standard.get_or_init(|| {
            let Lazy { definitions, written, examples, .. } = &*self.0;
            let (mut json, own) = translate::translate(&definitions.tree, definitions.direction, written);
            if !examples.is_empty()
                && let Some(fields) = json.as_object_mut()
            {
                fields.insert("examples".into(), examples.clone().into());
            }
            let reached = definitions.reached_from(&own);
            let all = || reached.iter().map(|place| definitions.traits(*place)).chain([&own]);
            let has_negation = all().any(|it| it.has_negation);
            let is_tangled = reached.iter().any(|place| definitions.is_tangled(*place));
            Standard {
                json,
                is_tangled,
                is_simple: examples.is_empty() && !all().any(|it| it.has_rules),
                // Leaving a rule out makes a schema more lenient, except under a negation.
                is_trusted: !(has_negation && (is_tangled || all().any(|it| it.has_gaps))),
                // `unevaluatedProperties` has to see through references.
                is_linked: (is_tangled || reached.len() > MOST_COPIED) && !has_negation,
                reached,
            }
        })
    }
}
