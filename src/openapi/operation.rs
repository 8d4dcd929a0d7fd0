//! One operation of a document, in one shape for every version of OpenAPI.

use std::sync::Arc;

use reqwest::Method;

use super::path_template::Route;
use super::schema::Schema;
use super::xml::XmlReplies;
use crate::trace::Input;

#[derive(Clone, Debug)]
pub struct Operation {
    /// Its `operationId`, or else `METHOD /path`. No other operation has it.
    pub name: Arc<str>,
    pub method: Method,
    /// As the document has it, with `{parameters}` and without the base path.
    pub path: String,
    /// The document's, unless it or its path has `servers` of its own.
    pub base_path: String,
    pub tags: Vec<String>,
    pub params: Vec<Param>,
    /// The keys of its responses, in upper case: `200`, `4XX`, `DEFAULT`.
    pub statuses: Vec<String>,
    pub links: Vec<Link>,
    /// It cannot be called without credentials.
    pub is_secured: bool,
    pub route: Route,
    pub body: Option<Body>,
    pub replies: Vec<Reply>,
    pub xml_replies: Option<XmlReplies>,
    /// The requests to it that succeeded in a recording.
    pub recorded: Vec<Input>,
    /// The media types of its successes, and then of its other responses. Empty if no success names one.
    pub produces: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub place: Place,
    pub is_required: bool,
    /// Its schema lists all its values, so it is no id.
    pub is_enum: bool,
    /// Its description says that it makes no difference.
    pub is_ignored: bool,
    /// Its description calls it a name, and no id.
    pub is_name: bool,
    pub description: String,
    pub schema: Schema,
    pub style: Style,
    /// Swagger gives each list within a list its own, outermost first.
    pub inner_styles: Vec<Style>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Path,
    Query,
    Header,
    Cookie,
}

/// A success of this operation gives parameters for another.
#[derive(Clone, Debug)]
pub struct Link {
    /// The other operation's `name`.
    pub operation: Arc<str>,
    /// Each parameter's bare name, or a pointer such as `/body/id`, with a runtime expression such as `$response.body#/id`.
    pub params: Vec<(String, String)>,
}

impl Operation {
    /// `METHOD /path`.
    pub fn line(&self) -> String {
        format!("{} {}", self.method, self.path)
    }

    /// The field that a key of `target.pin` names here, and the parameter if it is one.
    pub fn pinned<'a>(&self, key: &'a str) -> (&'a str, Option<&Param>) {
        let name = key.strip_prefix(&*self.name).and_then(|rest| rest.strip_prefix('.')).unwrap_or(key);
        (name, self.params.iter().find(|param| param.name == name))
    }

    /// Prefers JSON, which is what can be checked against a schema. It has no `*/*` of ours, which makes some frameworks answer in HTML.
    pub fn accept(&self) -> Option<String> {
        let (json, others): (Vec<_>, Vec<_>) =
            self.produces.iter().cloned().partition(|it| Media::of(it) == Media::Json);
        let weight = if json.is_empty() { "" } else { ";q=0.5" };
        json.into_iter()
            .chain(others.into_iter().map(|media| media + weight))
            .reduce(|list, next| format!("{list}, {next}"))
    }

    /// Whether the document has a response for this status.
    pub fn lists(&self, status: u16) -> bool {
        self.statuses
            .iter()
            .any(|key| *key == status.to_string() || *key == format!("{}XX", status / 100) || key == "DEFAULT")
    }
}

impl Place {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Path, Self::Query, Self::Header, Self::Cookie].into_iter().find(|place| place.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Path => "path",
            Self::Query => "query",
            Self::Header => "header",
            Self::Cookie => "cookie",
        }
    }
}

/// How a value becomes text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A list's members with this between them.
    Joined(char),
    /// Each member by itself.
    Exploded,
    Label {
        explode: bool,
    },
    Matrix {
        explode: bool,
    },
    DeepObject,
    Json,
}

/// The body of a request, in the media type that suits best.
#[derive(Clone, Debug)]
pub struct Body {
    pub media: String,
    pub schema: Schema,
    pub is_required: bool,
    /// The fields of a form that have a style of their own: that of the field, and then those of the lists within it.
    pub styles: Vec<(String, Vec<Style>)>,
    /// The fields of a form that are uploads, each with its media type.
    pub files: Vec<(String, String)>,
    /// The whole body is an upload.
    pub is_file: bool,
}

/// A response that has a schema for JSON or XML.
#[derive(Clone, Debug)]
pub struct Reply {
    pub status: String,
    pub media: String,
    /// The schema may describe XML. In Swagger it serves for JSON too.
    pub is_xml: bool,
    pub schema: Schema,
}

/// The kinds of media type, the most preferred first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Media {
    Json,
    Form,
    Multipart,
    Xml,
    Text,
    Other,
}

impl Media {
    pub fn of(media: &str) -> Self {
        match essence(media).as_str() {
            "application/x-www-form-urlencoded" => Self::Form,
            media if media.ends_with("/json") || media.ends_with("+json") => Self::Json,
            media if media.starts_with("multipart/") => Self::Multipart,
            media if media.ends_with("/xml") || media.ends_with("+xml") => Self::Xml,
            media if media.starts_with("text/") => Self::Text,
            _ => Self::Other,
        }
    }
}

/// A media type without its parameters, in lower case.
pub fn essence(media: &str) -> String {
    media.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
}

/// A way to authenticate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scheme {
    Bearer,
    Basic,
    ApiKey { name: String, place: Place },
    OAuth2 { token_url: String },
}
