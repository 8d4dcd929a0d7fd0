//! HTTP to the target: rendering requests, credentials, logins and connections.

mod actors;
pub mod base_url;
pub mod client;
mod credentials;
pub mod exchange;
pub mod login_state;
pub mod render;
mod throttle;
mod transport;
pub mod unsent_reason;
