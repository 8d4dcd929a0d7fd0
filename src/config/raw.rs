//! The config as it is written, with the place of everything that can be wrong.

use std::num::NonZeroU64;
use std::path::PathBuf;

use base::error::{Error, suggest};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::ResourceTable;
use super::cluster::ClusterTable;
use super::detect_table::DetectSettings;
use super::explore_table::{ExploreSettings, SignatureSettings};
use super::fuzz_table::SearchSettings;
use super::login::ClientAuth;
use super::model_table::ModelSettings;
use super::nodes::NodesTable;
use super::source_text::ConfigFile;
use super::target::HttpVersion;
use super::value_types::{Any, ShortOr, Span, Spanned, Table, Text};
use crate::trace::Kind;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "tlafuzz.toml")]
pub struct Config {
    /// Another config, which gives the target, the actors and the waivers.
    pub extends: Option<Text>,
    /// With no reset, an action is passed over unless it writes only to what its trace made.
    pub own_writes_only: Option<bool>,
    /// The service under test.
    #[serde(default)]
    pub target: Target,
    /// The nodes of a distributed protocol, in the place of a service.
    pub nodes: Option<NodesTable>,
    /// Makes the service a cluster of several members.
    pub cluster: Option<ClusterTable>,
    /// The TLA+ model.
    #[serde(default)]
    pub model: ModelSettings,
    /// Who sends requests, by name.
    #[serde(default)]
    pub actors: IndexMap<String, Actor>,
    /// The request for each TLA+ action, by name.
    #[serde(default)]
    pub actions: Table<Action>,
    /// The search of a campaign.
    #[serde(default)]
    pub fuzz: SearchSettings,
    /// The limits of explore.
    #[serde(default)]
    pub explore: ExploreSettings,
    /// Which kinds of finding are reported.
    #[serde(default)]
    pub detect: DetectSettings,
    /// What tells states apart without a model.
    #[serde(default)]
    pub signature: SignatureSettings,
    /// Corrections of what a run finds out about the API, by the name of a resource.
    #[serde(default)]
    pub resources: IndexMap<String, ResourceTable>,
    /// Known findings, which never fail a run.
    #[serde(default)]
    pub waive: Vec<Spanned<Waiver>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Target {
    /// The only origin that is called.
    pub base_url: Option<Text>,
    /// Runs the service, once for each worker.
    #[schemars(extend("type" = ["string", "array"]))]
    pub start: Option<Any>,
    /// Variables for every command.
    pub env: Table<Any>,
    /// Succeeds once the service is up.
    pub ready: Option<ShortRequest>,
    /// How long a start or an outage may take.
    #[schemars(extend("default" = "60s"))]
    pub ready_within: Option<Span>,
    /// Templates that are written into each fresh data folder.
    pub files: Table<Text>,
    /// Commands for each fresh data folder.
    pub prepare: Vec<Spanned<ShortOr<Prepare>>>,
    /// What puts the service back before each trace.
    #[schemars(extend("examples" = ["namespace", "restart", "checkpoint"]))]
    pub reset: Option<Spanned<ShortOr<Reset>>>,
    /// The service's own savepoints.
    pub checkpoint: Option<Hooks>,
    /// Requests before each trace.
    pub setup: Vec<ShortRequest>,
    /// Requests after each trace.
    pub cleanup: Vec<ShortRequest>,
    /// The default actor.
    pub actor: Option<Text>,
    /// For each request.
    #[schemars(extend("default" = "10s"))]
    pub timeout: Option<Span>,
    /// Requests a second, over all workers.
    pub rate: Option<Spanned<f64>>,
    /// A fresh instance after this many traces.
    pub recycle_every: Option<NonZeroU64>,
    /// Start the next instance during a trace, where `port` and `data_dir` keep the two apart.
    #[schemars(extend("default" = true))]
    pub spare: Option<bool>,
    /// The largest response that is read.
    pub max_response_bytes: Option<usize>,
    /// PEM certificates, the only ones trusted.
    pub ca_file: Option<PathBuf>,
    /// A PEM client certificate, for each request whose actor has none.
    pub cert_file: Option<Text>,
    /// Its private key. By default it is in the same file.
    pub key_file: Option<Text>,
    /// The version of HTTP.
    pub http: HttpVersion,
    /// The OpenAPI document or a HAR file: a file, a URL, or a path on the target.
    pub openapi: Option<Text>,
    /// A HAR file, whose requests are examples for the document's operations.
    pub examples: Option<PathBuf>,
    /// The origin at which a HAR file was recorded. By default the target's.
    pub har_origin: Option<String>,
    /// Call only the operations that match.
    pub include: Vec<String>,
    /// Never call the operations that match.
    pub exclude: Vec<String>,
    /// Fixed values for parameters and top-level body fields.
    pub pin: Table<Any>,
    /// The ids of operations that may change old data even though no reset brings it back.
    pub allow_writes: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Prepare {
    #[schemars(extend("type" = ["string", "array"]))]
    pub command: Any,
    #[serde(default)]
    pub save: Table<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Actor {
    /// Added to each request.
    pub headers: Table<Any>,
    /// A user and a password.
    pub basic: Option<Any>,
    /// A request, a command, or a list of those. It is repeated on expiry and on a 401.
    pub login: Option<Spanned<Login>>,
    /// The seconds for which a login holds, or the time at which it ends.
    #[schemars(extend("default" = "body.expires_in"))]
    pub expires_in: Option<Text>,
    /// For a reset that ends sessions.
    pub login_every_trace: bool,
    /// A bearer token.
    pub bearer: Option<Text>,
    /// A key, and the name of the header, query parameter or cookie that carries it.
    pub api_key: Option<Spanned<ApiKey>>,
    /// Name = value.
    pub cookies: Table<Any>,
    /// Gets a bearer token from an OAuth2 server.
    pub oauth2: Option<OAuth2>,
    /// A PEM client certificate.
    pub cert_file: Option<Text>,
    /// Its private key. By default it is in the same file.
    pub key_file: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiKey {
    pub header: Option<Text>,
    pub query: Option<Text>,
    pub cookie: Option<Text>,
    pub value: Text,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OAuth2 {
    pub token_url: Text,
    pub client_id: Text,
    pub client_secret: Option<Text>,
    /// Where the id and secret are sent. By default the header, or the form if that is refused.
    pub client_auth: Option<ClientAuth>,
    pub scope: Option<Text>,
    /// For the password grant.
    pub username: Option<Text>,
    pub password: Option<Text>,
    /// For the refresh grant.
    pub refresh_token: Option<Text>,
}

#[derive(Deserialize, JsonSchema)]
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
    ($name:ident { $($(#[$about:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Default, Deserialize, JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name {
/// METHOD /path
            pub request: Option<Text>,
/// A name or a template. Empty is nobody.
            actor: Option<Text>,
/// A list repeats its key.
            query: Table<Any>,
/// They win over the actor's.
            headers: Table<Any>,
/// The body.
            json: Option<Any>,
/// The body, as a form.
            form: Table<Any>,
            timeout: Option<Span>,
/// Name or `table[key]` = expression, after a success.
            save: Table<Text>,
            $($(#[$about])* pub $field: $type,)*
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

request_table!(Request {
    /// When a response is a success. By default a 2xx.
    ok: Option<Text>,
});
request_table!(Reset {
    command: Option<Any>,
    /// The URL of a database to restore.
    postgres: Option<Text>,
    /// The file of a database to restore.
    sqlite: Option<Text>,
});
request_table!(Hook {
    command: Option<Any>,
    /// When a response is a success. By default a 2xx.
    ok: Option<Text>,
});
request_table!(Poll {
    /// When to stop. By default a 2xx.
    until: Option<Text>,
    #[schemars(extend("default" = "20ms"))]
    every: Option<Span>,
    #[schemars(extend("default" = "10s"))]
    within: Option<Span>,
});
request_table!(Action {
    /// The TLA+ action. By default the table's name.
    operator: Option<Text>,
    /// For each parameter, the name of a constant set or a list.
    params: Table<Any>,
    /// If false, the step is passed over.
    when: Option<Text>,
    /// A request that goes first, for what it saves. It may be refused.
    before: Option<ShortRequest>,
    /// Further requests after a success.
    then: Option<Spanned<OneOrMany>>,
    /// A request that is repeated after those.
    poll: Option<Spanned<Poll>>,
    /// When a response means no. By default a 4xx but 408 and 429.
    refused: Option<Text>,
    /// When a response is a success. By default a 2xx.
    ok: Option<Text>,
    /// A refusal is fine even where the model allows the action.
    may_refuse: bool,
/// The internal action that answers this one. `expect` is tried right after it.
reply: Option<Text>,
    /// An operation's id. The action is sent only with a real reset, or if target.allow_writes has it.
    held_back: Option<String>,
    /// Operator or variable = expression, after a success.
    expect: Table<Any>,
    /// The same, in the state before the step.
    expect_before: Table<Any>,
    /// The same, after a refusal.
    expect_refused: Table<Any>,
    /// Conditions that must hold after a success.
    assert: Option<Any>,
});

impl Request {
    pub fn line(request: Text) -> Self {
        Self { request: Some(request), ..Self::default() }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// The finding's id.
    pub id: Option<String>,
    pub kind: Option<Kind>,
    pub action: Option<String>,
    /// Sees the step's parameters, status, body and message.
    pub when: Option<Text>,
    pub reason: String,
}

pub type ShortRequest = Spanned<ShortOr<Request>>;

pub type Login = ShortOr<Hook, Spanned<ShortOr<Hook>>>;

pub type OneOrMany = ShortOr<Request, ShortRequest>;

pub fn explain(file: &ConfigFile, cause: &toml::de::Error) -> Error {
    let span = cause.span().unwrap_or_default();
    let mut quoted = cause.message().split('`').skip(1).step_by(2);
    match quoted.next().filter(|_| cause.message().starts_with("unknown field")) {
        Some(key) => file.error(span, format!("unknown key `{key}`")).fix(suggest(key, quoted)),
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
