//! From examples to rules. Nothing here sends a request.

pub mod draft;
mod effects;
mod encoding;
mod evidence;
pub mod experiments;
mod groups;
mod guards;
mod literals;
mod responses;
mod separate;
pub mod situation;
pub mod trim;
mod unseen;
mod unsure;
