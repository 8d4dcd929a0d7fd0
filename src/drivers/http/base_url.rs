//! The target's address.

use base::error::{Error, Result};
use url::Url;

use super::template_scope::Scope;
use crate::config::Config;
use crate::drivers::shared::SharedTarget;

pub fn base_url(config: &Config, shared: &SharedTarget, scope: &Scope) -> Result<Url> {
    const FIX: &str = "set `target.base_url`, or give --base-url, to an address such as http://127.0.0.1:8080";
    let text = match (&shared.base_url, &config.target.base_url) {
        (Some(text), _) => text.clone(),
        (None, Some(template)) => {
            template.text(&scope.value()).map_err(|cause| config.file.error(cause.span, cause.reason))?
        }
        (None, None) => {
            return Err(Error::input(format!("{}: the target has no address", config.file.path.display())).fix(FIX));
        }
    };
    parse_base_url(&text).map_err(|flaw| Error::input(format!("the target's address {flaw}")).fix(FIX))
}

/// The error says what is wrong with it.
pub fn parse_base_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text.trim()).ok();
    if url.as_ref().is_some_and(|url| !url.username().is_empty() || url.password().is_some()) {
        return Err("holds credentials: give them to an actor, as `basic`".to_owned());
    }
    let is_plain =
        |url: &Url| matches!(url.scheme(), "http" | "https") && url.query().is_none() && url.fragment().is_none();
    url.filter(is_plain).ok_or_else(|| format!("`{text}` is not the base of an HTTP address"))
}
