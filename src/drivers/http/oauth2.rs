//! Getting a bearer token from an OAuth2 server (RFC 6749).

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use base::text::url_value;
use base::threads::lock;
use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use url::Url;

use super::client::ApiClient;
use super::exchange::{Exchange, Outgoing};
use super::login::renewal;
use super::login_state::{Session, Token};
use super::render::header_value;
use super::reply::Reply;
use super::unsent_reason::Halt;
use crate::config::{Actor, ClientAuth, Grant, OAuth2, Template};
use crate::secrets;

/// What the workers know of the token servers, by actor and address.
#[derive(Default)]
pub struct TokenServers {
    /// The way in which the server has accepted the client.
    client_auth: Mutex<HashMap<(String, Url), ClientAuth>>,
    /// The latest of a refresh token from the config. A server may take each one only once, so the workers share it.
    rotated: Mutex<HashMap<(String, Url), Token>>,
}

struct TokenRequest<'a> {
    name: &'a str,
    actor: &'a Actor,
    client: &'a OAuth2,
    url: Url,
}

type Form = Vec<(&'static str, String)>;

impl ApiClient {
    /// `old` has expired, or has been refused.
    pub fn get_token(
        &mut self,
        name: &str,
        actor: &Actor,
        client: &OAuth2,
        old: Option<Token>,
    ) -> Result<Session, Halt> {
        let request = TokenRequest { name, actor, client, url: self.token_url(client)? };
        let token = if let Grant::RefreshToken(_) = client.grant {
            let (shared, key) = (self.shared.clone(), (name.to_owned(), request.url.clone()));
            let mut rotated = lock(&shared.token_servers.rotated);
            let token = match rotated.get(&key).cloned() {
                Some(latest) if latest.is_fresh() && old.is_none_or(|old| old.access != latest.access) => latest,
                latest => self.refresh_or_grant(&request, latest)?,
            };
            rotated.insert(key, token.clone());
            token
        } else {
            self.refresh_or_grant(&request, old)?
        };
        let is_from_elsewhere = request.url.origin() != self.base.origin();
        Ok(Session { renew_at: token.renew_at, token: Some(token), is_from_elsewhere, ..Session::default() })
    }

    fn refresh_or_grant(&mut self, request: &TokenRequest, old: Option<Token>) -> Result<Token, Halt> {
        if let Some(refresh) = old.and_then(|it| it.refresh) {
            match self.ask(request, vec![("grant_type", "refresh_token".into()), ("refresh_token", refresh.clone())]) {
                // A server that gives no new one means the old one to last.
                Ok(token) => return Ok(Token { refresh: token.refresh.or(Some(refresh)), ..token }),
                Err(Halt::Skip(_)) => {}
                Err(fatal) => return Err(fatal),
            }
        }
        let mut form = match &request.client.grant {
            Grant::ClientCredentials => vec![("grant_type", "client_credentials".into())],
            Grant::Password { username, password } => vec![
                ("grant_type", "password".into()),
                ("username", self.plain(username)?),
                ("password", self.secret(password)?),
            ],
            Grant::RefreshToken(token) => {
                vec![("grant_type", "refresh_token".into()), ("refresh_token", self.secret(token)?)]
            }
        };
        if let Some(scope) = &request.client.scope {
            form.push(("scope", self.plain(scope)?));
        }
        self.ask(request, form)
    }

    /// Until a server has accepted the client in one way, it is tried in the header and then in the form.
    fn ask(&mut self, request: &TokenRequest, form: Form) -> Result<Token, Halt> {
        let TokenRequest { name, actor, client, url } = request;
        let (shared, key) = (self.shared.clone(), (name.to_string(), url.clone()));
        let known = client.client_auth.or_else(|| lock(&shared.token_servers.client_auth).get(&key).copied());
        let known = known.or(client.client_secret.is_none().then_some(ClientAuth::Form));
        let (mut way, mut scope) = (known.unwrap_or(ClientAuth::Header), self.plain_scope());
        let mut exchange = self.transmit_login(name, self.token_request(request, way, form.clone())?, &mut scope)?;
        if known.is_none() && may_refuse_the_client(&exchange) {
            way = ClientAuth::Form;
            exchange = self.transmit_login(name, self.token_request(request, way, form)?, &mut scope)?;
        }
        let token = scope.reply.as_deref().and_then(|reply| token_in(reply, renewal(actor, &scope.value())));
        let token = token.ok_or_else(|| Halt::Skip(format!("{name} got no bearer token: {}", exchange.in_a_line())))?;
        lock(&shared.token_servers.client_auth).insert(key, way);
        Ok(token)
    }

    fn token_url(&self, client: &OAuth2) -> Result<Url, Halt> {
        let address = self.plain(&client.token_url)?;
        if client.is_on_target {
            return self.url(&address);
        }
        let is_plain = |url: &Url| {
            matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()
        };
        Url::parse(&address).ok().filter(is_plain).ok_or_else(|| {
            let error = self.config.file.error(client.span.clone(), "this is not the address of a token endpoint");
            error.fix("write a path on the target, or an http or https URL without credentials").into()
        })
    }

    fn token_request(&self, request: &TokenRequest, way: ClientAuth, mut form: Form) -> Result<Outgoing, Halt> {
        let mut outgoing = Outgoing::bare(Method::POST, request.url.clone(), self.config.target.timeout);
        let id = self.plain(&request.client.client_id)?;
        let secret = request.client.client_secret.as_ref().map(|it| self.secret(it)).transpose()?;
        if way == ClientAuth::Header {
            let pair = format!("{}:{}", url_value(&id), url_value(&secret.unwrap_or_default()));
            let basic = header_value(&AUTHORIZATION, &format!("Basic {}", BASE64_STANDARD.encode(pair)))?;
            outgoing.headers.insert(AUTHORIZATION, basic);
        } else {
            form.push(("client_id", id));
            form.extend(secret.map(|secret| ("client_secret", secret)));
        }
        outgoing.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        outgoing.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        let body = form.iter().map(|(name, value)| format!("{name}={}", url_value(value))).join("&");
        Ok(Outgoing { body: body.into(), ..outgoing })
    }

    fn plain(&self, template: &Template) -> Result<String, Halt> {
        template.text(&self.plain_scope().value()).map_err(|cause| self.halt(cause))
    }

    fn secret(&self, template: &Template) -> Result<String, Halt> {
        self.plain(template).inspect(|secret| secrets::keep(secret))
    }
}

/// A wrong password is not sent a second time, since that may lock the account.
fn may_refuse_the_client(exchange: &Exchange) -> bool {
    exchange.reply.as_ref().is_ok_and(|reply| {
        matches!(reply.status, 400 | 401 | 403 | 422)
            && !matches!(reply.json()["error"].as_str(), Some("invalid_grant" | "invalid_scope"))
    })
}

fn token_in(reply: &Reply, renew_at: Option<Instant>) -> Option<Token> {
    let text = |name: &str| reply.json()[name].as_str().map(str::to_owned);
    if !reply.is_success() || text("token_type").is_some_and(|kind| !kind.eq_ignore_ascii_case("bearer")) {
        return None;
    }
    Some(Token { access: text("access_token")?, refresh: text("refresh_token"), renew_at })
}
