//! From the files of a document to its operations.

pub mod files;
mod links;
pub mod operations;
mod yaml_json;

pub mod servers;
