//! Actors that fit a document's security schemes. Their credentials come from the environment.

use reqwest::header::HeaderName;

use super::toml_writer::{Page, verbatim};
use crate::openapi::{Document, Place, Scheme};

/// The scheme that is simplest to supply.
pub fn scheme(document: &Document) -> Option<&Scheme> {
    let rank = |scheme: &Scheme| match scheme {
        Scheme::Bearer => Some(0),
        Scheme::Basic => Some(1),
        Scheme::ApiKey { place: Place::Query, .. } => Some(3),
        Scheme::ApiKey { place: Place::Path, .. } => None,
        Scheme::ApiKey { name, .. } => HeaderName::try_from(name).ok().map(|_| 2),
        Scheme::OAuth2 { .. } => Some(4),
    };
    document.security.iter().filter(|scheme| rank(scheme).is_some()).min_by_key(|scheme| rank(scheme))
}

/// The variables that hold one actor's credentials.
pub fn variables(scheme: &Scheme, suffix: &str) -> Vec<String> {
    let stems: &[&str] = match scheme {
        Scheme::Bearer => &["TOKEN"],
        Scheme::Basic => &["USER", "PASSWORD"],
        Scheme::ApiKey { .. } => &["KEY"],
        Scheme::OAuth2 { .. } => &["CLIENT_ID", "CLIENT_SECRET"],
    };
    stems.iter().map(|stem| format!("API_{stem}{suffix}")).collect()
}

/// What all actors need besides. No document may choose the host that a secret is sent to.
pub fn shared_variable(scheme: &Scheme) -> Option<&'static str> {
    matches!(scheme, Scheme::OAuth2 { token_url } if !token_url.starts_with('/')).then_some("API_TOKEN_URL")
}

/// An actor whose variables end in `suffix`. If it `is_optional`, those with no suffix stand in for them.
pub fn write(page: &mut Page, scheme: &Scheme, name: &str, suffix: &str, is_optional: bool) {
    let secret = |(own, first): (String, String)| match is_optional {
        true => format!("{{{{ env.{own} | default(env.{first}) }}}}"),
        false => format!("{{{{ env.{own} }}}}"),
    };
    let secrets: Vec<_> = variables(scheme, suffix).into_iter().zip(variables(scheme, "")).map(secret).collect();
    let keyed = |keys: &'static [&str]| keys.iter().map(|key| key.to_string()).zip(secrets.clone());
    page.table("actors", name);
    match scheme {
        Scheme::Bearer => page.set("bearer", secrets.concat()),
        Scheme::Basic => page.set_all("basic", keyed(&["user", "password"])),
        Scheme::ApiKey { name, place } => {
            page.set_all("api_key", [(place.name().to_owned(), name.clone())].into_iter().chain(keyed(&["value"])));
        }
        Scheme::OAuth2 { token_url } => {
            page.note(&format!(
                "The document gives {token_url} for tokens. If you have a token, use `bearer` instead."
            ));
            let url = shared_variable(scheme).map_or_else(|| verbatim(token_url), |it| format!("{{{{ env.{it} }}}}"));
            let client = keyed(&["client_id", "client_secret"]);
            page.set_all("oauth2", [("token_url".to_owned(), url)].into_iter().chain(client));
        }
    }
}

pub fn write_example(page: &mut Page) {
    page.gap();
    page.note("If the service wants credentials, add an actor, and name it in `target.actor` or an action's `actor`:");
    page.example("[actors.alice]\nbearer = \"{{ env.API_TOKEN }}\"");
}
