//! OpenAPI documents: their operations and schemas, as written.

pub mod document;
mod encode;
mod filter;
pub mod json;
pub mod operation;
mod path_template;
pub mod patterns;
mod read;
mod request_check;
mod response;
pub mod schema;
#[cfg(test)]
pub mod tests;
mod uploads;
mod xml;

pub use document::Document;
pub use encode::Wire;
pub use json::{entries, members, pointer_name, pointer_step, unquoted};
pub use operation::{Operation, Param, Place, Scheme};
pub use patterns::Pattern;
pub use read::files::shown;
pub use read::operations::RECORDED;
pub use schema::flatten::{flatten, types};
pub use schema::{HIDDEN, Schema};
pub use xml::XmlReplies;
