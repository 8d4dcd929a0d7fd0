//! A request that is being worked on, and the edits to it.

use crate::api::slots::{argument_for, put, slot_key};
use crate::api::{ApiMap, Takes};
use crate::trace::{Input, Json, Source};

/// A request with its references still symbolic, so that it can be sent in any trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Candidate {
    pub input: Input,
    pub takes: Takes,
    /// Its place among those who may call the operation.
    pub actor: usize,
    /// The operation that goes just before it.
    pub follows: Option<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// With a value that is as good as any other like it.
    Generate(String, Json),
    /// With a value that has to stay as it is.
    Fix(String, Json),
    Drop(String),
    /// A pointer, the value that stands there until an id does, and the slot's key.
    Take(String, Json, String, Option<Source>),
    Redraw(Box<Input>),
}

impl Edit {
    pub fn pointer(&self) -> &str {
        match self {
            Self::Generate(pointer, _) | Self::Fix(pointer, _) | Self::Drop(pointer) | Self::Take(pointer, ..) => {
                pointer
            }
            Self::Redraw(_) => "",
        }
    }
}

impl Candidate {
    pub fn edited(&self, api: &ApiMap, index: usize, edits: &[Edit]) -> Self {
        let mut next = self.clone();
        for edit in edits {
            let (input, pointer) = (&mut next.input, edit.pointer());
            input.fixed.retain(|it| it != pointer);
            match edit {
                Edit::Generate(_, value) | Edit::Fix(_, value) | Edit::Take(_, value, ..) => {
                    put(input, pointer, Some(value.clone()))
                }
                Edit::Drop(_) => put(input, pointer, None),
                Edit::Redraw(other) => *input = Input { path: input.path.clone(), ..*other.clone() },
            }
            let key = slot_key(&argument_for(pointer));
            match edit {
                Edit::Take(.., key, source) => drop(next.takes.insert(key.clone(), source.clone())),
                // A value of our choice must not give way to an id.
                Edit::Fix(..) if api.would_refer(index, input, &key) => drop(next.takes.insert(key, None)),
                _ => drop(next.takes.remove(&key)),
            }
            input.fixed.extend(matches!(edit, Edit::Fix(..)).then(|| pointer.to_owned()));
            if !input.body.is_null() && input.media.is_none() {
                let declared = api.operation(index).0.body.as_ref().map(|body| body.media.clone());
                input.media = declared.or(Some("application/json".to_owned()));
            }
        }
        next
    }
}
