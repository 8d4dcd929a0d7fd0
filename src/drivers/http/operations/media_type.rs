//! Follows a 415 that names the media types which the service takes.

use serde_json::json;

use crate::api::ApiMap;
use crate::drivers::http::attempt::Sending;
use crate::openapi::operation::{Media, essence};
use crate::openapi::{entries, pointer_step};
use crate::trace::Input;

/// Notes what such a refusal of the document's own type asks for. Says whether the request is worth sending again.
pub fn note_refused_type(api: &ApiMap, index: usize, input: &Input, sending: &Sending) -> Option<()> {
    let Sending::Sent(attempt) = sending else { return None };
    let (exchange, operation) = (attempt.exchanges.last()?, api.operation(index).0);
    let reply = exchange.reply.as_ref().ok().filter(|reply| reply.status == 415)?;
    let declared = &operation.body.as_ref()?.media;
    let header = if operation.method == "PATCH" { "accept-patch" } else { "accept-post" };
    let offers = [header, "accept"].into_iter().flat_map(|name| reply.headers.get_all(name));
    let offers = offers.filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(',')).map(str::trim);
    let offers = Vec::from_iter(offers.filter(|it| it.parse::<mime::Mime>().is_ok() && !it.contains('*')));
    let is_as_declared = input.method.is_none() && input.media.as_ref() == Some(declared);
    if !is_as_declared || offers.iter().any(|it| essence(it) == essence(declared)) {
        return None;
    }
    let media = offers
        .into_iter()
        .filter(|it| Media::of(it) <= Media::Xml)
        .min_by_key(|it| (Media::of(it), is_json_patch(it)))?;
    if api.observations().media_types.insert(index, media.to_owned()).is_none() {
        let line = base::text::printable(&operation.line());
        tracing::warn!(
            "{line} refuses {declared}, which the document gives. It is now sent as {media}, which it asks for"
        );
    }
    Some(())
}

/// Gives the body the type that the service has asked for, if it has.
pub fn use_accepted_type(api: &ApiMap, index: usize, input: &mut Input) {
    let declared = api.operation(index).0.body.as_ref().map(|body| &body.media);
    if declared.is_none() || input.media.as_ref() != declared {
        return;
    }
    let Some(media) = api.observations().media_types.get(&index).cloned() else { return };
    if is_json_patch(&media) && input.body.is_object() {
        let set = |(name, value): (&String, _)| json!({"op": "add", "path": format!("/{}", pointer_step(name)), "value": value});
        input.body = entries(&input.body).map(set).collect();
    }
    input.media = Some(media);
}

fn is_json_patch(media: &str) -> bool {
    essence(media) == "application/json-patch+json"
}
