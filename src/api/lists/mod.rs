//! How lists are asked for, and what their pages say.
pub mod meanings;
pub mod options;
pub mod page;

pub use options::ListOption;
