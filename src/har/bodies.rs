//! The body of a recorded request or response, as a value.

use std::sync::LazyLock;

use base::text::pattern;
use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde::Deserialize;

use super::entries::Pair;
use crate::openapi::operation::{Media, essence};
use crate::openapi::unquoted;
use crate::trace::{Fields, Json};

/// `postData` or `content`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    mime_type: Option<String>,
    text: Option<String>,
    encoding: Option<String>,
    pub params: Option<Vec<Pair>>,
}

pub struct Body {
    pub media: String,
    /// Null if the file has no content for it.
    pub value: Json,
    /// The fields that are uploads, each with its media type.
    pub files: Vec<(String, String)>,
}

impl Content {
    /// Scripts are full of names such as `token`, and hold no credential of the user's.
    pub fn may_be_data(&self) -> bool {
        self.mime_type
            .as_deref()
            .is_none_or(|it| Media::of(it) < Media::Text || matches!(&*essence(it), "text/plain" | "text/html"))
    }

    pub fn text(&self) -> String {
        let text = self.text.as_deref().unwrap_or_default();
        match self.encoding.as_deref() {
            Some("base64") => String::from_utf8_lossy(&BASE64_STANDARD.decode(text).unwrap_or_default()).into_owned(),
            _ => text.to_owned(),
        }
    }
}

impl Body {
    pub fn of(content: &Content, header: Option<&str>) -> Option<Self> {
        let named = [content.mime_type.as_deref(), header].into_iter().flatten();
        let (declared, text) =
            (named.into_iter().find(|it| it.contains('/') && !it.contains("unknown"))?, content.text());
        let (params, mut files) = (content.params.clone().unwrap_or_default(), Vec::new());
        let of_params = || params.iter().map(|it| (it.name.clone(), unquoted(&it.value)));
        // Some clients label JSON as text or as a form.
        let json = serde_json::from_str::<Json>(text.trim_start_matches('\u{feff}')).ok();
        let value = match (Media::of(declared), json) {
            (kind, Some(json)) if kind == Media::Json || json.is_object() || json.is_array() => json,
            (Media::Json, _) => Json::Null,
            (Media::Form, _) if text.is_empty() => grouped(of_params()).into(),
            (Media::Form, _) => grouped(url::form_urlencoded::parse(text.as_bytes()).into_owned()).into(),
            (Media::Multipart, _) => {
                let parts = Some(parts_in(&text)).filter(|it| !it.is_empty()).unwrap_or(params);
                let media = |part: &Pair| part.content_type.clone().unwrap_or_default();
                files.extend(parts.iter().filter(|it| it.file_name.is_some()).map(|it| (it.name.clone(), media(it))));
                let text = |part: &Pair| if part.file_name.is_some() { "upload".into() } else { unquoted(&part.value) };
                grouped(parts.iter().map(|it| (it.name.clone(), text(it)))).into()
            }
            (Media::Other, _) => "upload".into(),
            _ if text.is_empty() => Json::Null,
            _ => text.into(),
        };
        Some(Self { media: essence(declared), value, files })
    }
}

/// A name that repeats has a list.
pub fn grouped(pairs: impl Iterator<Item = (String, String)>) -> Fields {
    let mut fields = Fields::new();
    for (name, text) in pairs {
        match fields.get_mut(&name) {
            Some(Json::Array(earlier)) => earlier.push(text.into()),
            Some(earlier) => *earlier = Json::from([earlier.take(), text.into()]),
            None => _ = fields.insert(name, text.into()),
        }
    }
    fields
}

/// Browsers leave a file's bytes out of the text, or mangle them, so a strict parser would refuse it.
pub fn parts_in(text: &str) -> Vec<Pair> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?is)^[^\r\n]*?\r?\ncontent-disposition:[^\r\n]*?[ ;]name="([^"]*)"(?:; *filename="([^"]*)")?(.*?)\r?\n\r?\n(.*?)(?:\r?\n)?$"#,
        )
    });
    static TYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)content-type: *([^\r\n]+)"));
    let Some(boundary) = text.lines().find(|it| it.starts_with("--")) else { return Vec::new() };
    let part = |found: regex::Captures| Pair {
        name: found[1].to_owned(),
        file_name: found.get(2).map(|it| it.as_str().to_owned()),
        content_type: TYPE.captures(&found[3]).map(|it| it[1].to_owned()),
        value: found[4].into(),
    };
    text.split(boundary).filter_map(|it| PART.captures(it)).map(part).collect()
}
