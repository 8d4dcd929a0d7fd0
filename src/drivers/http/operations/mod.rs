//! Sends steps of the document's operations.
mod answered;
mod follow;
mod generator;
mod media_type;
mod request;
mod secret_references;
mod send;

pub use request::OperationCall;
pub use send::take_note;
