//! What an actor got by logging in.

use std::sync::Arc;
use std::time::Instant;

use super::cookie_jar::Jar;
use super::template_scope;
use super::template_scope::Names;

#[derive(Clone, Default)]
pub struct Session {
    pub saved: Arc<Names>,
    pub writes: Vec<template_scope::Write>,
    /// Those of the login itself, which each trace starts with.
    pub cookies: Jar,
    pub renew_at: Option<Instant>,
    pub access_token: Option<String>,
    /// Whether a server other than the target gave it.
    pub is_from_elsewhere: bool,
}

impl Session {
    /// Makes what the login saved visible to a new trace.
    pub fn carry_into(&self, names: &mut Names) {
        names.apply(&self.writes);
    }
}
