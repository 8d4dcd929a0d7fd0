//! HTTP to the target: rendering requests, credentials, logins and connections.

mod actors;
pub mod base_url;
pub mod client;
mod connections;
mod credentials;
pub mod exchange;
pub mod halt;
pub mod render;
pub mod session;
mod throttle;
