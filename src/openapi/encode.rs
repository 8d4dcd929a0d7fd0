//! From a request's data to its bytes.

use base::text::url_value;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::document::Document;
use super::json::{entries, unquoted};
use super::operation::{Body, Media, Operation, Place, Style, essence};
use super::path_template::Piece;
use super::uploads::upload;
use super::{path_template, xml};
use crate::trace::{Input, Json, hash_of};

const NOT_IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'{').add(b'}');
const NOT_IN_COOKIE: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b',').add(b';').add(b'\\');
const NOT_IN_QUOTES: &AsciiSet = &CONTROLS.add(b'"').add(b'\\');

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wire {
    /// The path and the query, percent-encoded, without the base path.
    pub target: String,
    /// With `content-type` and `cookie`.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

type Escape = fn(&str) -> String;

impl Document {
    pub fn encode(&self, operation: &Operation, input: &Input) -> Wire {
        let style = |place: Place, name: &str| {
            let param = operation.params.iter().find(|param| param.place == place && param.name == name);
            param.map_or(Style::Exploded, |param| param.style)
        };
        let mut input = input.clone();
        for param in &operation.params {
            input
                .fields(param.place)
                .get_mut(&param.name)
                .into_iter()
                .for_each(|it| join_within(it, &param.inner_styles));
        }
        let mut wire = Wire::default();
        for piece in path_template::pieces(operation.path.split('#').next().unwrap_or_default()) {
            match piece {
                Piece::Literal(text) => wire.target.extend(utf8_percent_encode(&text, NOT_IN_PATH)),
                Piece::Param(name) => {
                    let text = single(
                        &name,
                        input.path.get(&name).unwrap_or(&Json::Null),
                        style(Place::Path, &name),
                        url_value,
                    );
                    // These would address another resource, which a filter may have ruled out.
                    wire.target.push_str(if matches!(text.as_str(), "" | "." | "..") { "-" } else { &text });
                }
            }
        }
        let query =
            input.query.iter().flat_map(|(name, value)| pairs(name, value, style(Place::Query, name), url_value));
        let query = assignments(query, "&");
        if !query.is_empty() {
            wire.target.push(if wire.target.contains('?') { '&' } else { '?' });
            wire.target.push_str(&query);
        }
        for (name, value) in &input.headers {
            let text = single(name, value, style(Place::Header, name), str::to_owned);
            wire.headers.push((name.clone(), utf8_percent_encode(&text, CONTROLS).to_string()));
        }
        let escape: Escape = |text| utf8_percent_encode(text, NOT_IN_COOKIE).to_string();
        let cookies =
            input.cookies.iter().flat_map(|(name, value)| pairs(name, value, style(Place::Cookie, name), escape));
        let cookies = assignments(cookies, "; ");
        wire.headers.extend((!cookies.is_empty()).then(|| ("cookie".to_owned(), cookies)));
        if let Some(media) = &input.media {
            let (media, body) = body(operation.body.as_ref(), media, &input.body);
            wire.headers.push(("content-type".to_owned(), media));
            wire.body = body;
        }
        wire
    }
}

fn assignments(pairs: impl IntoIterator<Item = (String, String)>, separator: &str) -> String {
    pairs.into_iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(separator)
}

/// Makes text of the lists within a list.
fn join_within(value: &mut Json, styles: &[Style]) {
    if let (Json::Array(items), [style, deeper @ ..]) = (value, styles) {
        for item in items.iter_mut().filter(|item| item.is_array()) {
            join_within(item, deeper);
            *item = single("", item, *style, str::to_owned).into();
        }
    }
}

/// A list's members, an object's names and values, or the value itself.
fn parts(value: &Json, explode: bool, escape: Escape) -> Vec<String> {
    let text = |value: &Json| escape(&unquoted(value));
    match value {
        Json::Array(items) => items.iter().map(text).collect(),
        Json::Object(fields) if explode => {
            fields.iter().map(|(name, field)| format!("{}={}", escape(name), text(field))).collect()
        }
        Json::Object(fields) => fields.iter().flat_map(|(name, field)| [escape(name), text(field)]).collect(),
        scalar => vec![text(scalar)],
    }
}

/// A value as one text, for a path or a header.
fn single(name: &str, value: &Json, style: Style, escape: Escape) -> String {
    match style {
        Style::Json => escape(&value.to_string()),
        Style::Joined(',') => parts(value, false, escape).join(","),
        Style::Joined(separator) => parts(value, false, escape).join(&escape(&separator.to_string())),
        Style::Exploded | Style::DeepObject => parts(value, true, escape).join(","),
        Style::Label { explode } => format!(".{}", parts(value, explode, escape).join(if explode { "." } else { "," })),
        Style::Matrix { explode } => {
            let style = if explode { Style::Exploded } else { Style::Joined(',') };
            format!(";{}", assignments(pairs(name, value, style, escape), ";"))
        }
    }
}

/// A value as names and texts, for a query, cookies or a form.
fn pairs(name: &str, value: &Json, style: Style, escape: Escape) -> Vec<(String, String)> {
    match (style, value) {
        (Style::Exploded | Style::DeepObject, Json::Array(items)) => {
            items.iter().map(|item| (escape(name), escape(&unquoted(item)))).collect()
        }
        (Style::Exploded, Json::Object(fields)) => {
            fields.iter().map(|(name, field)| (escape(name), escape(&unquoted(field)))).collect()
        }
        (Style::DeepObject, Json::Object(fields)) => {
            fields.iter().flat_map(|(key, field)| pairs(&format!("{name}[{key}]"), field, style, escape)).collect()
        }
        _ => vec![(escape(name), single(name, value, style, escape))],
    }
}

/// The content type and the bytes of a body.
fn body(declared: Option<&Body>, media: &str, value: &Json) -> (String, Vec<u8>) {
    let text = match (Media::of(media), declared) {
        (_, Some(body)) if body.is_file && body.media == media && value.is_string() => {
            return (media.to_owned(), upload(media, &unquoted(value)).content);
        }
        (Media::Json, _) => value.to_string(),
        (Media::Form, _) if value.is_object() => {
            let field = |(name, field): (&String, &Json)| {
                let (field, style) = styled(declared, name, field);
                pairs(name, &field, style, url_value)
            };
            assignments(entries(value).flat_map(field), "&")
        }
        (Media::Multipart, _) => return multipart(declared, media, value),
        // A text is an example that is XML already.
        (Media::Xml, Some(body)) if !value.as_str().is_some_and(|it| it.trim_start().starts_with('<')) => {
            xml::write(&body.schema, value)
        }
        _ => unquoted(value),
    };
    (media.to_owned(), text.into_bytes())
}

/// A field of a form with the lists within it joined, and its own style.
fn styled(declared: Option<&Body>, name: &str, field: &Json) -> (Json, Style) {
    let styles = declared.and_then(|body| body.styles.iter().find(|(own, _)| own == name)?.1.split_first());
    let (mut field, (own, inner)) = (field.clone(), styles.unwrap_or((&Style::Exploded, &[])));
    join_within(&mut field, inner);
    (field, *own)
}

fn multipart(declared: Option<&Body>, media: &str, value: &Json) -> (String, Vec<u8>) {
    // A boundary made from the content is the same each time, and is not in the content.
    let (boundary, mut bytes) = (format!("tlafuzz-{:016x}", hash_of(value)), Vec::new());
    for (name, field) in entries(value) {
        let (field, style) = styled(declared, name, field);
        let file_type = declared.and_then(|body| Some(&body.files.iter().find(|(own, _)| own == name)?.1));
        for (name, text) in pairs(name, &field, if field.is_object() { Style::Json } else { style }, str::to_owned) {
            let (more, content) = match file_type.map(|media| (media, upload(media, &text))) {
                Some((media, file)) => (format!("; filename=\"{}\"\r\nContent-Type: {media}", file.name), file.content),
                None if field.is_object() || field[0].is_object() => {
                    ("\r\nContent-Type: application/json".to_owned(), text.into_bytes())
                }
                None => (String::new(), text.into_bytes()),
            };
            let name = utf8_percent_encode(&name, NOT_IN_QUOTES);
            let head = format!("--{boundary}\r\nContent-Disposition: form-data; name=\"{name}\"{more}\r\n\r\n");
            bytes.extend([head.as_bytes(), &content, b"\r\n"].concat());
        }
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    (format!("{}; boundary={boundary}", essence(media)), bytes)
}
