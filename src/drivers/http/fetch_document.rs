//! Gets the config's OpenAPI document: from a file, from a URL, or from the target itself.

use std::path::Path;
use std::sync::Arc;

use base::error::{Error, Result};
use reqwest::Method;
use url::Url;

use super::exchange::Outgoing;
use super::handle::Handle;
use super::unsent_reason::Halt;
use crate::config::{Config, Template};
use crate::drivers::shared::SharedTarget;
use crate::openapi::Document;
use crate::secrets::mask_address;

/// With the target, if that had to be opened. `None` if there is no document, or it is not to be had offline.
pub fn load_document(config: &Arc<Config>, shared: &Arc<SharedTarget>) -> Result<Option<(Document, Option<Handle>)>> {
    let Some(source) = &config.target.openapi else { return Ok(None) };
    let is_url = |text: &str| text.starts_with("http://") || text.starts_with("https://");
    let load = |source: &str| Ok(Some((Document::load(source, config.target.ca_file.as_deref())?, None)));
    let base = shared.base_url.as_deref().or(config.target.base_url.as_ref().and_then(Template::literal));
    let is_on_target = |url: &str| {
        let urls = Url::parse(url).ok().zip(base.and_then(|it| Url::parse(it).ok()));
        urls.is_some_and(|(url, base)| url.origin() == base.origin() && !url.authority().contains('@'))
    };
    match source.literal() {
        Some(path) if !is_url(path) && (!path.starts_with('/') || Path::new(path).exists()) => {
            load(&config.file.of_target().beside(path).to_string_lossy())
        }
        _ if shared.is_offline => Ok(None),
        Some(url) if is_url(url) && !is_on_target(url) => load(url),
        _ => {
            let mut target = Handle::open(config.clone(), shared.clone(), "0".to_owned())?;
            Ok(Some((target.fetch_document(source)?, Some(target))))
        }
    }
}

impl Handle {
    /// Gets the config's OpenAPI document from the target itself, unless the environment names another place.
    fn fetch_document(&mut self, source: &Template) -> Result<Document> {
        let (config, scope) = (self.config.clone(), self.client.plain_scope());
        let target = source.text(&scope.value()).map_err(|cause| self.client.mistake(cause))?;
        let is_elsewhere = |url: Url| url.origin() != self.client.base.origin() || url.authority().contains('@');
        if source.names().iter().all(|name| name == "env") && Url::parse(&target).is_ok_and(is_elsewhere) {
            return Document::load(&target, config.target.ca_file.as_deref());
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
            let reply = match &exchange.reply {
                Ok(reply) if reply.is_success() => reply,
                Ok(_) => return Err(Halt::Skip(exchange.in_a_line())),
                Err(_) => {
                    return Err(Error::unusable(format!(
                        "cannot fetch the OpenAPI document: {}",
                        exchange.in_a_line()
                    ))
                    .into());
                }
            };
            Ok(Document::parse(
                &String::from_utf8_lossy(&reply.bytes),
                &exchange.request.url,
                config.target.ca_file.as_deref(),
            )?)
        });
        fetched.map_err(|halt| match halt {
            Halt::Skip(reason) => Error::input(format!(
                "the OpenAPI document {shown} is no file, and the target does not serve it: {reason}"
            )),
            Halt::Fatal(error) => error,
        })
    }
}
