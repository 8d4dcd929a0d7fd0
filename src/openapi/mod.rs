//! OpenAPI documents: their operations, which makes what, and data for requests.

mod document;
mod encode;
mod filter;
mod flatten;
mod generate;
pub mod inventory;
mod links;
mod numbers;
mod operation;
mod patterns;
mod reader;
pub mod resources;
mod response;
mod route;
mod schema;
mod source;
mod strings;
mod syntax;
#[cfg(test)]
mod tests;
mod values;
mod violate;
pub mod writes;

pub use document::{Document, Scheme};
pub use encode::Wire;
pub use generate::Mood;
pub use operation::{Link, Operation, Param, Place};
