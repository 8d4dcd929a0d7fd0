//! The oracles that look at one response.

pub mod call;
pub mod credentials;
mod provoked_refusal;
pub mod schemas;
pub mod speed;
pub mod unlisted_refusal;
pub mod validation;
