//! One recorded request as a call of the script's `send`.

use percent_encoding::percent_decode_str;

use super::python::{Piece, bytes, dictionary, identifier, joined, string};
use super::recording::Recording;
use super::values::Values;
use crate::config::Config;
use crate::secrets::{is_secret_header, mask};
use crate::trace::Json;

pub fn send(config: &Config, recording: &Recording, values: &mut Values, place: usize) -> String {
    let exchange = recording.calls[place].exchange;
    let (request, within_base) = (&exchange.request, recording.path_of(exchange));
    let mut target = match within_base {
        None if request.url.origin() != recording.base.origin() => {
            vec![Piece::Text(request.url.origin().ascii_serialization())]
        }
        _ => Vec::new(),
    };
    let mut previous = "";
    for segment in within_base.unwrap_or(request.url.path()).split('/').skip(1) {
        target.extend([Piece::Text("/".to_owned()), in_url(values, previous, segment, place, true)]);
        previous = segment;
    }
    for (pair, number) in request.url.query().into_iter().flat_map(|it| it.split('&')).zip(0..) {
        let (name, value) = pair.split_once('=').map_or((pair, None), |(name, value)| (name, Some(value)));
        target.push(Piece::Text(format!("{}{name}", if number == 0 { '?' } else { '&' })));
        target
            .extend(value.into_iter().flat_map(|it| [Piece::Text("=".into()), in_url(values, name, it, place, false)]));
    }
    let mut arguments = vec![string(request.method.as_str()), joined(target)];
    let actor = request.actor.as_deref();
    let own = actor.and_then(|name| config.actors.get(name));
    let media = request.headers.get("content-type").and_then(|it| it.to_str().ok()).unwrap_or_default();
    let body = (!request.body.is_empty()).then(|| body(values, media, &request.body, place));
    let is_implied = media == "application/json" && body.as_ref().is_some_and(|it| it.starts_with("json="));
    let headers =
        request.headers.iter().filter(|(name, _)| !is_implied || *name != "content-type").map(|(name, value)| {
            let (name, value) = (name.as_str(), String::from_utf8_lossy(value.as_bytes()));
            let expression = values.expression(name, &value, place, name.starts_with("if-"));
            let is_credential = own.is_some() && is_secret_header(name);
            (
                name,
                expression.unwrap_or_else(|| {
                    if is_credential { values.read_environment(actor, name) } else { string(&value) }
                }),
            )
        });
    let headers = Vec::from_iter(headers);
    if !headers.is_empty() {
        arguments.push(dictionary(headers));
    }
    arguments.extend(body);
    if own.is_some_and(|it| it.certificate.is_some()) || config.target.certificate.is_some() {
        let owner = actor.filter(|_| own.is_some_and(|it| it.certificate.is_some())).unwrap_or("client");
        let prefix = format!("{}_", identifier(owner).to_uppercase());
        values.environment.extend(["CERT_FILE", "KEY_FILE"].map(|it| format!("{prefix}{it}")));
        arguments.push(format!("certificate={}", string(&prefix)));
    }
    arguments.extend(within_base.is_none().then(|| "from_root=True".to_owned()));
    format!("send({})", arguments.join(", "))
}

fn in_url(values: &mut Values, name: &str, encoded: &str, place: usize, is_key: bool) -> Piece {
    let text = percent_decode_str(encoded).decode_utf8_lossy();
    // A path's words say what the next segment is, and are never credentials themselves.
    let name = if is_key && is_secret_header(name) { "" } else { name };
    match values.expression(name, &text, place, is_key) {
        Some(code) => Piece::Code(format!("segment({code})")),
        None => Piece::Text(encoded.to_owned()),
    }
}

fn body(values: &mut Values, media: &str, data: &[u8], place: usize) -> String {
    let Ok(text) = std::str::from_utf8(data) else { return format!("data={}", bytes(data)) };
    // A body that is odd on purpose, as with a repeated key or a huge number, has to go out byte for byte.
    let json = serde_json::from_str::<Json>(text).ok().filter(|it| media.contains("json") && *it.to_string() == *text);
    if let Some(json) = json {
        return format!("json={}", values.json("", &json, place));
    }
    if media.starts_with("application/x-www-form-urlencoded") {
        let pairs = url::form_urlencoded::parse(data).map(|(name, value)| {
            let value = values.expression(&name, &value, place, false).unwrap_or_else(|| string(&value));
            format!("({}, {value})", string(&name))
        });
        return format!("form=[{}]", Vec::from_iter(pairs).join(", "));
    }
    let pieces = values.pieces(text, place);
    let is_secret = pieces.iter().any(|it| matches!(it, Piece::Text(text) if mask(text) != *text));
    let name = format!("body_{}", place + 1);
    format!("data={}", if is_secret { values.read_environment(None, &name) } else { joined(pieces) })
}
