//! Holds a request that a user wrote against the document.

use base::text::clip;
use reqwest::header::{CONTENT_TYPE, COOKIE, HeaderMap};
use url::Url;

use super::document::Document;
use super::operation::{Media, Operation, Param, Place, Scheme};
use super::schema::flatten::{first_branch, flatten, types};
use crate::trace::Json;

impl Param {
    /// Such a one may be spread over several names.
    fn is_object(&self) -> bool {
        types(&flatten(self.schema.root(), self.schema.json(), &mut first_branch)).contains(&"object")
    }

    /// Text may stand for a number or a flag, and for a list with any of the usual separators.
    fn takes(&self, texts: &[String]) -> bool {
        let pieces = Vec::from_iter(texts.iter().flat_map(|text| text.split([',', ' ', '|', '\t'])));
        let whole = Vec::from_iter(texts.iter().map(String::as_str));
        let readings: [fn(&str) -> Json; 2] =
            [|text| text.into(), |text| serde_json::from_str(text).unwrap_or_else(|_| text.into())];
        readings.into_iter().any(|read| {
            let as_list = |texts: &[&str]| self.schema.allows(&texts.iter().copied().map(read).collect());
            whole.iter().all(|text| self.schema.allows(&read(text))) || as_list(&whole) || as_list(&pieces)
        })
    }
}

impl Document {
    /// How a request to an operation differs from what the document asks. It has no values, which may be secrets.
    pub fn check_request(&self, operation: &Operation, url: &Url, headers: &HeaderMap, body: &[u8]) -> Vec<String> {
        let header = |name: &str| Vec::from_iter(headers.get_all(name).iter().filter_map(|it| it.to_str().ok()));
        let pairs = |place| -> Vec<(String, String)> {
            match place {
                Place::Path => operation.route.values(url.path()).unwrap_or_default(),
                Place::Query => url.query_pairs().into_owned().collect(),
                Place::Cookie => {
                    let cookies = header(COOKIE.as_str()).into_iter().flat_map(|line| line.split(';'));
                    cookies.filter_map(|it| it.trim().split_once('=')).map(|(a, b)| (a.into(), b.into())).collect()
                }
                Place::Header => Vec::new(),
            }
        };
        let mut misfits = Vec::new();
        for param in operation.params.iter().filter(|param| !param.is_object()) {
            let texts: Vec<String> = match param.place {
                Place::Header => header(&param.name).into_iter().map(str::to_owned).collect(),
                place => pairs(place).into_iter().filter(|(name, _)| *name == param.name).map(|it| it.1).collect(),
            };
            let about = format!("the {} parameter `{}`", param.place.name(), param.name);
            match texts.is_empty() {
                true if param.is_required && param.place != Place::Path => misfits.push(format!("{about} is missing")),
                false if !param.takes(&texts) => misfits.push(format!("{about} breaks its schema")),
                _ => {}
            }
        }
        let is_known = |name: &String| {
            let is_key = |scheme: &Scheme| matches!(scheme, Scheme::ApiKey { name: own, .. } if own == name);
            let mut params = operation.params.iter().filter(|param| param.place == Place::Query);
            params.any(|param| param.name == *name || param.is_object()) || self.security.iter().any(is_key)
        };
        let unknown = pairs(Place::Query).into_iter().map(|(name, _)| name).filter(|name| !is_known(name));
        misfits.extend(unknown.map(|name| format!("it has no query parameter `{name}`")));
        misfits.extend(body_misfit(operation, header(CONTENT_TYPE.as_str()).first().copied(), body));
        misfits
    }
}

fn body_misfit(operation: &Operation, media: Option<&str>, body: &[u8]) -> Option<String> {
    let described = operation.body.as_ref()?;
    if body.is_empty() {
        return described.is_required.then(|| "the body is missing".to_owned());
    }
    if [media?, &described.media].map(Media::of) != [Media::Json; 2] {
        return None;
    }
    let Ok(value) = serde_json::from_slice(body) else { return Some("the body is not JSON".to_owned()) };
    if described.schema.allows(&value) {
        return None;
    }
    let validator = described.schema.validator()?;
    let error = validator.iter_errors(&value).next()?;
    let place = Some(error.instance_path().to_string()).filter(|it| !it.is_empty()).map(|it| format!(" at {it}"));
    Some(clip(&format!("the body violates its schema{}: {}", place.unwrap_or_default(), error.masked()), 300))
}
