//! A request is lost before the server has answered any. Either the request broke it, or we do not speak its protocol.

use std::time::{Duration, Instant};

use base::error::Error;
use reqwest::Method;

use super::client::ApiClient;
use super::exchange::{Exchange, Outgoing, TransportError};
use super::reply::Reply;
use super::unsent_reason::Halt;
use crate::config::HttpVersion;
use crate::net::TRUSTING;

/// A proxy accepts connections, and drops them, while the service behind it starts.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(100);

impl ApiClient {
    /// Ends the run if no request can get through. Says whether this one should be sent again, now as HTTP/2.
    pub fn check_transport(&mut self, exchange: &Exchange) -> Result<bool, Halt> {
        let request = &exchange.request;
        match &exchange.reply {
            Err(TransportError::Tls(cause)) => Err(self.tls_failure(request, cause)),
            // Its members are cut off on purpose.
            _ if self.config.cluster.is_some() => Ok(false),
            Err(TransportError::Lost(cause) | TransportError::Rejected(cause)) if !self.http.has_answered(request) => {
                self.find_protocol(request, cause)
            }
            Err(TransportError::Rejected(_)) => Err(Halt::Skip(exchange.in_a_line())),
            Ok(reply) if reply.status == 400 && reply.is_page() => {
                self.check_error_page(request, reply).map(|()| false)
            }
            _ => Ok(false),
        }
    }

    /// nginx and Apache finish the handshake, or answer without one, to say in a page what is wrong with TLS.
    fn check_error_page(&self, request: &Outgoing, page: &Reply) -> Result<(), Halt> {
        let text = String::from_utf8_lossy(&page.bytes[..page.bytes.len().min(1024)]);
        let said = |phrases: &[&'static str]| phrases.iter().copied().find(|it| text.contains(it));
        if let Some(cause) = said(&["No required SSL certificate was sent", "The SSL certificate error"])
            && self.http.tls.of(request.actor.as_deref()).was_asked()
        {
            return Err(self.tls_failure(request, cause));
        }
        if said(&["plain HTTP request was sent to HTTPS port", "plain HTTP to an SSL-enabled"]).is_some() {
            let origin = request.url.origin().ascii_serialization();
            return Err(Error::unusable(format!("{origin} expects TLS")).fix("start the address with https://").into());
        }
        Ok(())
    }

    fn find_protocol(&mut self, lost: &Outgoing, cause: &str) -> Result<bool, Halt> {
        let mut url = lost.url.clone();
        url.set_path("/");
        url.set_query(None);
        let probe = Outgoing { actor: lost.actor.clone(), ..Outgoing::bare(Method::OPTIONS, url, PATIENCE) };
        let (version, is_cleartext) = (self.config.target.http, lost.url.scheme() == "http");
        let patience = if self.shared.starts_target(&self.config) { self.config.target.ready_within } else { PATIENCE };
        let start = Instant::now();
        loop {
            match self.http.send(probe.clone()).0.reply {
                Err(TransportError::Tls(cause)) => return Err(self.tls_failure(lost, &cause)),
                Err(TransportError::Lost(_) | TransportError::Rejected(_)) => {}
                // It speaks our protocol, or it has died.
                _ => return Ok(false),
            }
            let has_http2 = is_cleartext && version != HttpVersion::Two && self.http.speaks_http2(&probe.url, PATIENCE);
            if has_http2 && version == HttpVersion::Auto && self.http.use_http2_for(&probe.url) {
                return Ok(true);
            }
            if self.http.tls.of(lost.actor.as_deref()).was_asked() {
                return Err(self.tls_failure(lost, cause));
            }
            if self.is_probing && !has_http2 {
                return Ok(false);
            }
            if has_http2 || start.elapsed() > patience || !self.shared.stop.pause(PAUSE) {
                let (protocol, fix) = match version {
                    HttpVersion::One if has_http2 => ("HTTP/1.1", "it speaks only HTTP/2: remove `target.http`"),
                    HttpVersion::Auto if has_http2 => ("HTTP/2", "check that the server there is an HTTP API"),
                    HttpVersion::Two => ("HTTP/2", "if it speaks only HTTP/1.1, remove `target.http`"),
                    _ if is_cleartext => ("HTTP", "check the port, and whether the address should start with https://"),
                    _ => ("HTTP", "check the port"),
                };
                let origin = lost.url.origin().ascii_serialization();
                return Err(Error::unusable(format!("{origin} answers no {protocol} request: {cause}"))
                    .fix(fix)
                    .into());
            }
        }
    }

    fn tls_failure(&self, request: &Outgoing, cause: &str) -> Halt {
        let (origin, actor) = (request.url.origin().ascii_serialization(), request.actor.as_deref());
        let identity = self.http.tls.of(actor);
        let error = |why: &str| Error::unusable(format!("TLS to {origin} failed: {why}{cause}"));
        Halt::Fatal(match (identity.was_asked(), identity.has_certificate()) {
            (true, _) if self.http.tls.withholds_certificate(actor) => {
                return Halt::Skip(format!("{origin} demands a client certificate, and this request has no actor"));
            }
            (true, false) => error("the server demands a client certificate: ")
                .fix("set `cert_file` and `key_file`, under [target] or for each actor"),
            (true, true) => {
                error(&format!("the server refuses the client certificate of {}: ", actor.unwrap_or("[target]")))
                    .fix("check that the server trusts its issuer, and that it has not expired")
            }
            (false, _) if cause.contains("certificate") => error("").fix(TRUSTING),
            (false, _) if cause.contains("NoApplicationProtocol") => error("").fix("remove `target.http`"),
            (false, _) => error("").fix("check the port, and whether the address should start with http://"),
        })
    }
}
