//! The config as it is written, with the place of everything that can be wrong.

use std::marker::PhantomData;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, Visitor};
use toml::Spanned;

use super::detect::DetectSettings;
use super::explore::{ExploreSettings, SignatureSettings};
use super::file::ConfigFile;
use super::fuzz::SearchSettings;
use super::model::ModelSettings;
use crate::error::{Error, suggest};
use crate::trace::Kind;

pub type Text = Spanned<String>;
pub type Any = Spanned<toml::Value>;
pub type Table<T> = IndexMap<Text, T>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    #[serde(default)]
    pub target: Target,
    #[serde(default)]
    pub model: ModelSettings,
    #[serde(default)]
    pub actors: IndexMap<String, Actor>,
    #[serde(default)]
    pub actions: Table<Action>,
    #[serde(default)]
    pub fuzz: SearchSettings,
    #[serde(default)]
    pub explore: ExploreSettings,
    #[serde(default)]
    pub detect: DetectSettings,
    #[serde(default)]
    pub signature: SignatureSettings,
    #[serde(default)]
    pub waive: Vec<Spanned<Waiver>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Target {
    pub base_url: Option<Text>,
    pub start: Option<Any>,
    pub env: Table<Any>,
    pub ready: Option<ShortRequest>,
    pub ready_within: Option<Span>,
    pub files: Table<Text>,
    pub prepare: Vec<Spanned<ShortOr<Prepare>>>,
    pub reset: Option<Spanned<ShortOr<Reset>>>,
    pub checkpoint: Option<Hooks>,
    pub setup: Vec<ShortRequest>,
    pub cleanup: Vec<ShortRequest>,
    pub actor: Option<Text>,
    pub timeout: Option<Span>,
    pub rate: Option<Spanned<f64>>,
    pub recycle_every: Option<NonZeroU64>,
    pub max_response_bytes: Option<usize>,
    pub ca_file: Option<PathBuf>,
    pub openapi: Option<Text>,
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub pin: Table<Any>,
    pub allow_writes: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Prepare {
    pub command: Any,
    #[serde(default)]
    pub save: Table<Text>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Actor {
    pub headers: Table<Any>,
    pub basic: Option<Any>,
    pub login: Option<ShortRequest>,
    pub expires_in: Option<Text>,
    pub login_every_trace: bool,
    pub bearer: Option<Text>,
    pub api_key: Option<Spanned<ApiKey>>,
    pub cookies: Table<Any>,
    pub oauth2: Option<OAuth2>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    pub header: Option<Text>,
    pub query: Option<Text>,
    pub cookie: Option<Text>,
    pub value: Text,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    pub token_url: Text,
    pub client_id: Text,
    pub client_secret: Text,
    pub scope: Option<Text>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hooks {
    pub create: Spanned<ShortOr<Hook>>,
    pub rollback: Spanned<ShortOr<Hook>>,
    pub release: Option<Spanned<ShortOr<Hook>>>,
}

/// The keys of a request, borrowed from whichever table holds them.
pub struct RequestKeys<'a> {
    pub request: Option<&'a Text>,
    pub actor: Option<&'a Text>,
    pub query: &'a Table<Any>,
    pub headers: &'a Table<Any>,
    pub json: Option<&'a Any>,
    pub form: &'a Table<Any>,
    pub timeout: Option<Span>,
    pub save: &'a Table<Text>,
}

impl RequestKeys<'_> {
    /// Whether any key besides `request` is given.
    pub fn shape_a_request(&self) -> bool {
        let has_entries = [self.query, self.headers, self.form].iter().any(|table| !table.is_empty());
        has_entries || self.actor.is_some() || self.json.is_some() || self.timeout.is_some() || !self.save.is_empty()
    }
}

/// A table with the keys of a request and some of its own. `serde(flatten)` would lose both the
/// places and the check for unknown keys.
macro_rules! request_table {
    ($name:ident { $($field:ident: $type:ty,)* }) => {
        #[derive(Default, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
            pub request: Option<Text>,
            actor: Option<Text>,
            query: Table<Any>,
            headers: Table<Any>,
            json: Option<Any>,
            form: Table<Any>,
            timeout: Option<Span>,
            save: Table<Text>,
            $(pub $field: $type,)*
        }

        impl $name {
            pub fn keys(&self) -> RequestKeys<'_> {
                RequestKeys {
                    request: self.request.as_ref(),
                    actor: self.actor.as_ref(),
                    query: &self.query,
                    headers: &self.headers,
                    json: self.json.as_ref(),
                    form: &self.form,
                    timeout: self.timeout,
                    save: &self.save,
                }
            }
        }
    };
}

request_table!(Request { ok: Option<Text>, });
request_table!(Reset { command: Option<Any>, postgres: Option<Text>, sqlite: Option<Text>, });
request_table!(Hook { command: Option<Any>, ok: Option<Text>, });
request_table!(Poll { until: Option<Text>, every: Option<Span>, within: Option<Span>, });
request_table!(Action {
    operator: Option<Text>,
    params: Table<Any>,
    when: Option<Text>,
    then: Option<Spanned<OneOrMany>>,
    poll: Option<Spanned<Poll>>,
    refused: Option<Text>,
    ok: Option<Text>,
    may_refuse: bool,
    held_back: Option<String>,
    expect: Table<Any>,
    expect_before: Table<Any>,
    expect_refused: Table<Any>,
    assert: Option<Any>,
});

impl Request {
    pub fn line(request: Text) -> Self {
        Self { request: Some(request), ..Self::default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    pub id: Option<String>,
    pub kind: Option<Kind>,
    pub action: Option<String>,
    pub when: Option<Text>,
    pub reason: String,
}

/// A length of time with its unit, such as `"500ms"`.
#[derive(Clone, Copy)]
pub struct Span(pub Duration);

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
        let written = toml::Value::deserialize(input)?;
        let time = written.as_str().and_then(|text| humantime::parse_duration(text).ok());
        time.filter(|time| *time <= LONGEST).map(Self).ok_or_else(|| {
            de::Error::custom(format!(
                "{written} is not a length of time: write it with a unit, as \"500ms\" or \"10s\""
            ))
        })
    }
}

pub type ShortRequest = Spanned<ShortOr<Request>>;

/// A table, or the string or list that stands for its main key.
pub enum ShortOr<T, Item = toml::Value> {
    Text(String),
    List(Vec<Item>),
    Full(Box<T>),
}

pub type OneOrMany = ShortOr<Request, ShortRequest>;

impl<'de, T: Deserialize<'de>, Item: Deserialize<'de>> Deserialize<'de> for ShortOr<T, Item> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Shapes<T, Item>(PhantomData<(T, Item)>);

        impl<'de, T: Deserialize<'de>, Item: Deserialize<'de>> Visitor<'de> for Shapes<T, Item> {
            type Value = ShortOr<T, Item>;

            fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
                out.write_str("a string or a table")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(ShortOr::Text(text.to_owned()))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(SeqAccessDeserializer::new(items)).map(ShortOr::List)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
                Box::deserialize(MapAccessDeserializer::new(table)).map(ShortOr::Full)
            }
        }

        input.deserialize_any(Shapes(PhantomData))
    }
}

pub fn explain(file: &ConfigFile, cause: &toml::de::Error) -> Error {
    let span = cause.span().unwrap_or_default();
    let mut quoted = cause.message().split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| cause.message().starts_with("unknown field")) {
        Some(key) => file.error(span, format!("unknown key `{key}`")).mend(suggest(key, quoted)),
        None => file.error(span, without_value(cause.message())),
    }
}

/// Serde quotes a value of the wrong type, and that may be a secret.
fn without_value(message: &str) -> String {
    let (Some((found, _)), Some((_, expected))) = (message.split_once(['"', '`']), message.rsplit_once(", expected "))
    else {
        return message.to_owned();
    };
    match found.starts_with("invalid type") {
        true => format!(
            "{}, expected {}",
            found.trim_end(),
            if expected.starts_with("struct ") { "a table" } else { expected }
        ),
        false => message.to_owned(),
    }
}
