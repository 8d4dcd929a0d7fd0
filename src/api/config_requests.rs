//! The operations that the config's own requests are written to call.

use std::sync::LazyLock;

use base::text::pattern;
use regex::Regex;
use url::Url;

use super::map::ApiMap;
use crate::config::{Action, Config, LoginStep, Request, Reset};
use crate::openapi::Operation;

impl ApiMap {
    /// The operation that a request of the config is written to call.
    pub fn meant_by(&self, request: &Request) -> Option<&Operation> {
        self.described_by(request).filter(|operation| self.place(&operation.name).is_some())
    }

    /// The same, if a filter has left it out.
    pub fn left_out_in(&self, request: &Request) -> Option<&Operation> {
        self.described_by(request).filter(|operation| self.place(&operation.name).is_none())
    }

    fn described_by(&self, request: &Request) -> Option<&Operation> {
        static HOLES: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{.*?\}\}"));
        let base = Url::parse("http://target/").ok()?;
        let path = HOLES.replace_all(request.line.split_once(char::is_whitespace)?.1.trim(), "0");
        self.document.describing(&request.method, &base.join(&path).ok()?, &base)
    }

    /// Those that no request of the config is written to call.
    pub fn unbound(&self) -> impl Iterator<Item = &Operation> {
        let Config { target, actors, actions, .. } = &*self.config;
        let reset = if let Reset::Request(request) = &target.reset { Some(&**request) } else { None };
        let logins = actors.values().flat_map(|actor| &actor.login).filter_map(LoginStep::request);
        let requests = actions.values().flat_map(Action::requests).chain(reset).chain(logins).chain(&target.ready);
        let bound = Vec::from_iter(requests.filter_map(|request| Some(&self.meant_by(request)?.name)));
        self.document.operations.iter().filter(move |operation| !bound.contains(&&operation.name))
    }
}
