//! HTTP to the target: rendering requests, credentials, logins and connections.

pub mod actors;
pub mod connections;
mod credentials;
pub mod exchange;
pub mod render;
