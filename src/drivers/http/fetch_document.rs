//! Gets the config's OpenAPI document: from a file, from a URL, or from the target itself.

use std::path::Path;
use std::sync::Arc;

use base::error::{Error, Result};
use reqwest::Method;
use url::Url;

use super::base_url::base_url;
use super::exchange::Outgoing;
use super::handle::Handle;
use super::template_scope::{Names, Scope};
use super::unsent_reason::Halt;
use crate::config::{Config, Template};
use crate::drivers::shared::SharedTarget;
use crate::drivers::template_env::environment;
use crate::har::Loader;
use crate::openapi::Document;
use crate::secrets::mask_address;

/// With the target, if that had to be opened. `None` if there is no document, or it is not to be had offline.
pub fn load_document(config: &Arc<Config>, shared: &Arc<SharedTarget>) -> Result<Option<(Document, Option<Handle>)>> {
    let Some(source) = &config.target.openapi else { return Ok(None) };
    let mut names = Names::default();
    names.set("env", environment(&shared.extra_env));
    ["port", "port2"].into_iter().for_each(|name| names.set(name, 0));
    let scope = Scope { names: Arc::new(names), ..Scope::default() };
    let base = base_url(config, shared, &scope).ok();
    let loader = Loader::of(config, base.as_ref());
    if source.names().iter().all(|name| name == "env") {
        let text = source.text(&scope.value());
        let text = match text {
            Err(_) if shared.is_offline => return Ok(None),
            text => text.map_err(|cause| config.file.error(cause.span, cause.reason))?,
        };
        let is_elsewhere =
            |url: Url| url.authority().contains('@') || base.as_ref().is_none_or(|it| it.origin() != url.origin());
        let is_fetched = !shared.is_offline && is_url(&text) && Url::parse(&text).map_or(true, is_elsewhere);
        if let Some(place) = file_named(config, &text).or(is_fetched.then_some(text)) {
            return Ok(Some((loader.load(&place)?.document, None)));
        }
    }
    if shared.is_offline {
        return Ok(None);
    }
    let mut target = Handle::open(config.clone(), shared.clone(), "0".to_owned())?;
    Ok(Some((target.fetch_document(source, loader)?, Some(target))))
}

fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// An absolute path that names no file is one on the target.
fn file_named(config: &Config, source: &str) -> Option<String> {
    let is_file = !is_url(source) && (!source.starts_with('/') || Path::new(source).exists());
    is_file.then(|| config.file.of_target().beside(source).to_string_lossy().into_owned())
}

impl Handle {
    /// Gets the document from the target itself, or from a file that its start has written.
    fn fetch_document(&mut self, source: &Template, loader: Loader) -> Result<Document> {
        let (config, scope) = (self.config.clone(), self.client.plain_scope());
        let target = source.text(&scope.value()).map_err(|cause| self.client.mistake(cause))?;
        if let Some(file) = file_named(&config, &target) {
            return Ok(loader.load(&file)?.document);
        }
        let shown = mask_address(self.client.base.join(&target).as_ref().map_or(&target, Url::as_str));
        let actor = config
            .target
            .actor
            .as_ref()
            .and_then(|actor| actor.literal())
            .or(config.actors.keys().next().map(String::as_str))
            .filter(|name| !name.is_empty());
        let fetched = self.client.url(&target).and_then(|url| {
            let outgoing = Outgoing::bare(Method::GET, url, self.client.timeout(None));
            let scope = self.client.as_actor(actor, &scope)?;
            let exchange = self.client.send_as(actor, outgoing, &scope)?;
            match &exchange.reply {
                Ok(reply) if reply.is_success() => {
                    Ok(loader.parse(&String::from_utf8_lossy(&reply.bytes), &exchange.request.url)?.document)
                }
                Ok(_) => Err(Halt::Skip(exchange.in_a_line())),
                Err(_) => {
                    Err(Error::unusable(format!("cannot fetch the OpenAPI document: {}", exchange.in_a_line())).into())
                }
            }
        });
        fetched.map_err(|halt| match halt {
            Halt::Skip(reason) => Error::input(format!(
                "the OpenAPI document {shown} is not a file, and the target does not serve it: {reason}"
            ))
            .fix(crate::har::HOW_TO_RECORD),
            Halt::Fatal(error) => error,
        })
    }
}
