//! The last answer of each operation in a trace, for the values that belong to no entity.

use std::fmt::Debug;
use std::sync::Arc;

use super::inventory::Inventory;
use crate::trace::Json;

/// A success, as far as later requests can draw on it.
pub trait Answered: Debug + Send + Sync {
    /// A pointer starts with `/body`, `/header`, `/request`, `/task` or `/listed`.
    fn at(&self, pointer: &str) -> Option<Json>;

    /// Its texts and numbers with their pointers. Of a list, only those of the first member.
    fn values(&self) -> Vec<(String, Json)>;

    fn body(&self) -> &Json;
}

impl Inventory {
    pub fn note_answer(&mut self, operation: &Arc<str>, answer: Arc<dyn Answered>) {
        match self.answers.iter_mut().find(|(own, _)| own == operation) {
            Some((_, old)) => *old = answer,
            None => self.answers.push((operation.clone(), answer)),
        }
    }

    pub fn value_in(&self, operation: &str, pointer: &str) -> Option<Json> {
        self.answers.iter().find(|(own, _)| **own == *operation)?.1.at(pointer)
    }
}
