//! Actors that fit a document's security schemes. Their credentials come from the environment.

use reqwest::header::HeaderName;

use crate::config::verbatim;
use crate::learn::toml_writer::Page;
use crate::openapi::{Document, Place, Scheme};

/// The scheme that is simplest to supply, and those that must be met together with it.
pub struct Credentials<'a> {
    schemes: Vec<&'a Scheme>,
    scopes: &'a [String],
}

fn effort(scheme: &Scheme) -> Option<u8> {
    match scheme {
        Scheme::Bearer => Some(0),
        Scheme::Basic => Some(1),
        Scheme::ApiKey { place: Place::Query, .. } => Some(3),
        Scheme::ApiKey { place: Place::Path, .. } => None,
        Scheme::ApiKey { name, .. } => HeaderName::try_from(name).ok().map(|_| 2),
        Scheme::OAuth2 { .. } => Some(4),
    }
}

impl<'a> Credentials<'a> {
    pub fn of(document: &'a Document) -> Option<Self> {
        let first = document.security.iter().filter(|it| effort(it).is_some()).min_by_key(|it| effort(it))?;
        let mut schemes = vec![first];
        for other in
            document.requirements.iter().filter(|all| all.contains(first)).flatten().filter(|it| effort(it).is_some())
        {
            // An actor has one `Authorization`, and one key in the query.
            let place = |scheme: &Scheme| match scheme {
                Scheme::ApiKey { place: Place::Query, .. } => "?".to_owned(),
                Scheme::ApiKey { name, .. } => name.to_lowercase(),
                _ => "authorization".to_owned(),
            };
            schemes.extend(schemes.iter().all(|own| place(own) != place(other)).then_some(other));
        }
        // Only the first key can go in the query.
        schemes.sort_by_key(|it| !matches!(it, Scheme::ApiKey { place: Place::Query, .. }));
        Some(Self { schemes, scopes: &document.scopes })
    }

    /// The variables that hold one actor's credentials.
    pub fn variables(&self, suffix: &str) -> Vec<String> {
        self.schemes.iter().flat_map(|scheme| self.stems(scheme)).map(|stem| format!("API_{stem}{suffix}")).collect()
    }

    fn is_further_key(&self, scheme: &Scheme) -> bool {
        self.schemes.iter().filter(|it| matches!(it, Scheme::ApiKey { .. })).skip(1).any(|it| *it == scheme)
    }

    fn stems(&self, scheme: &Scheme) -> Vec<String> {
        let stems: &[&str] = match scheme {
            Scheme::Bearer => &["TOKEN"],
            Scheme::Basic => &["USER", "PASSWORD"],
            Scheme::ApiKey { name, .. } if self.is_further_key(scheme) => {
                return vec![crate::learn::names::words(name).join("_").to_uppercase()];
            }
            Scheme::ApiKey { .. } => &["KEY"],
            Scheme::OAuth2 { .. } => &["CLIENT_ID", "CLIENT_SECRET"],
        };
        stems.iter().map(ToString::to_string).collect()
    }

    /// What all actors need besides. No document may choose the host that a secret is sent to.
    pub fn shared_variable(&self) -> Option<&'static str> {
        let is_elsewhere = |it: &&Scheme| matches!(it, Scheme::OAuth2 { token_url } if !token_url.starts_with('/'));
        self.schemes.iter().any(is_elsewhere).then_some("API_TOKEN_URL")
    }

    /// An actor whose variables end in `suffix`. If it `is_optional`, those with no suffix stand in for them.
    pub fn write(&self, page: &mut Page, name: &str, suffix: &str, is_optional: bool) {
        let secret = |stem: String| match is_optional {
            true => format!("{{{{ env.API_{stem}{suffix} | default(env.API_{stem}) }}}}"),
            false => format!("{{{{ env.API_{stem}{suffix} }}}}"),
        };
        let (mut headers, mut cookies) = (Vec::new(), Vec::new());
        page.table("actors", name);
        for scheme in &self.schemes {
            let secrets = Vec::from_iter(self.stems(scheme).into_iter().map(secret));
            let keyed = |keys: &'static [&str]| keys.iter().map(|key| key.to_string()).zip(secrets.clone());
            match scheme {
                Scheme::Bearer => page.set("bearer", secrets.concat()),
                Scheme::Basic => page.set_all("basic", keyed(&["user", "password"])),
                Scheme::ApiKey { name, place } if self.is_further_key(scheme) => {
                    if *place == Place::Cookie { &mut cookies } else { &mut headers }
                        .push((name.clone(), secrets.concat()));
                }
                Scheme::ApiKey { name, place } => {
                    page.set_all(
                        "api_key",
                        [(place.name().to_owned(), name.clone())].into_iter().chain(keyed(&["value"])),
                    );
                }
                Scheme::OAuth2 { token_url } => {
                    page.note(&format!(
                        "The document gives {token_url} for tokens. If you have a token, use `bearer` instead."
                    ));
                    let url =
                        self.shared_variable().map_or_else(|| verbatim(token_url), |it| format!("{{{{ env.{it} }}}}"));
                    let scope =
                        (!self.scopes.is_empty()).then(|| ("scope".to_owned(), verbatim(&self.scopes.join(" "))));
                    let client = keyed(&["client_id", "client_secret"]);
                    page.set_all("oauth2", [("token_url".to_owned(), url)].into_iter().chain(client).chain(scope));
                }
            }
        }
        page.set_all("headers", headers);
        page.set_all("cookies", cookies);
    }
}

pub fn write_example(page: &mut Page) {
    page.gap();
    page.note("If the service wants credentials, add an actor, and name it in `target.actor` or an action's `actor`:");
    page.example("[actors.alice]\nbearer = \"{{ env.API_TOKEN }}\"");
}
