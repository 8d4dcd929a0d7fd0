//! The client of a TLC server: ours, or ModelFuzz's, which has only `/execute`.

use std::sync::Mutex;
use std::time::Duration;

use base::error::{Error, Result};
use base::text::clip;
use base::threads::lock;
use reqwest::{Method, StatusCode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tla::{Call, Engine, Outline, Reason, State, Value};
use tokio::runtime::Runtime;
use url::Url;

use super::protocol::{Execution, JUDGE_HEADER, Query, read_values, wire_calls, wire_values};
use crate::net::{direct_client, root_cause, runtime};
use crate::trace::{Event, Json};

pub struct Client {
    http: reqwest::Client,
    runtime: Runtime,
    base: String,
}

/// ModelFuzz's tools name a server as `host:port`.
pub fn parse_url(text: &str) -> Result<Url> {
    let full = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    Url::parse(&full).map_err(|cause| Error::input(format!("`{text}` is not the address of a TLC server: {cause}")))
}

impl Client {
    pub fn new(url: &Url) -> Result<Self> {
        let builder = direct_client(url.scheme() == "https").timeout(Duration::from_secs(300));
        let http = builder.build().map_err(|cause| Error::unusable(format!("cannot set up HTTP: {cause}")))?;
        let base = url.as_str().trim_end_matches('/').trim_end_matches("/execute").to_owned();
        Ok(Self { http, runtime: runtime()?, base })
    }

    /// `None` from a server that can only execute traces.
    pub fn outline(&self) -> Result<Option<Outline>> {
        match self.send(self.request(Method::GET, "/model")) {
            Ok((status, body)) => Ok(if status.is_success() { serde_json::from_slice(&body).ok() } else { None }),
            // A minimal server may simply hang up on a route that it lacks.
            Err(error) => self.execute(&[Event::reset()]).map(|_| None).map_err(|_| error),
        }
    }

    pub fn execute(&self, events: &[Event]) -> Result<Execution> {
        self.post("/execute", events)
    }

    /// Asks for a verdict on the records of a mapping. Another kind of server does not look at the header.
    pub fn judge(&self, records: &[&Json]) -> Result<Execution> {
        let reset = serde_json::json!(Event::reset());
        self.post_as(true, "/execute", &[records, &[&reset]].concat())
    }

    pub fn into_engine(self) -> Result<RemoteEngine> {
        let outline = self.outline()?.ok_or_else(|| self.failure("it does not describe its model"))?;
        Ok(RemoteEngine { client: self, outline })
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::unusable(format!("the TLC server at {} cannot be used: {cause}", self.base))
    }

    fn request(&self, method: Method, route: &str) -> reqwest::RequestBuilder {
        self.http.request(method, [&self.base, route].concat()).header("content-type", "application/json")
    }

    fn send(&self, request: reqwest::RequestBuilder) -> Result<(StatusCode, bytes::Bytes)> {
        let exchange = async {
            let response = request.send().await?;
            Ok((response.status(), response.bytes().await?))
        };
        let unreachable = |cause: reqwest::Error| {
            self.failure(root_cause(&cause)).fix("start it with `tlafuzz serve`, or fix its address")
        };
        self.runtime.block_on(exchange).map_err(unreachable)
    }

    fn post<T: DeserializeOwned>(&self, route: &str, body: &(impl Serialize + ?Sized)) -> Result<T> {
        self.post_as(false, route, body)
    }

    fn post_as<T: DeserializeOwned>(&self, judged: bool, route: &str, body: &(impl Serialize + ?Sized)) -> Result<T> {
        let request = self.request(Method::POST, route).body(serde_json::to_vec(body).map_err(|it| self.failure(it))?);
        let (status, body) = self.send(if judged { request.header(JUDGE_HEADER, "true") } else { request })?;
        if status.is_success() {
            return serde_json::from_slice(&body)
                .map_err(|cause| self.failure(format!("its reply to {route} is not understood: {cause}")));
        }
        let explained =
            serde_json::from_slice::<Json>(&body).ok().and_then(|json| json["error"].as_str().map(str::to_owned));
        match explained {
            Some(message) if status == StatusCode::UNPROCESSABLE_ENTITY => Err(Error::input(message)),
            _ => Err(self.failure(format!("{route} gave {status}: {}", clip(&String::from_utf8_lossy(&body), 300)))),
        }
    }
}

/// A client serves one worker at a time.
pub struct Clients {
    url: Url,
    idle: Mutex<Vec<Client>>,
}

impl Clients {
    pub fn new(url: Url) -> Self {
        Self { url, idle: Mutex::default() }
    }

    pub fn with<T>(&self, ask: impl FnOnce(&Client) -> Result<T>) -> Result<T> {
        let idle = lock(&self.idle).pop();
        let client = idle.map_or_else(|| Client::new(&self.url), Ok)?;
        let reply = ask(&client);
        lock(&self.idle).push(client);
        reply
    }
}

pub struct RemoteEngine {
    client: Client,
    outline: Outline,
}

impl RemoteEngine {
    /// Reads lists of values, each of which must have this length.
    fn lists(&self, lists: &[Vec<Json>], length: usize) -> Result<Vec<Vec<Value>>> {
        lists.iter().map(|list| self.sized(read_values(list)?, length)).collect()
    }

    fn sized<T>(&self, list: Vec<T>, length: usize) -> Result<Vec<T>> {
        if list.len() == length {
            Ok(list)
        } else {
            Err(self.client.failure("its response does not match the request"))
        }
    }
}

impl Engine for RemoteEngine {
    fn outline(&self) -> &Outline {
        &self.outline
    }

    fn initial(&mut self) -> Result<Vec<State>> {
        self.lists(&self.client.post::<Vec<_>>("/query", &Query::Initial)?, self.outline.variables.len())
    }

    fn successors(&mut self, state: &State, calls: &[Call]) -> Result<Vec<Vec<State>>> {
        let query = Query::Successors { state: wire_values(state), calls: wire_calls(calls) };
        let answer: Vec<Vec<_>> = self.sized(self.client.post("/query", &query)?, calls.len())?;
        answer.iter().map(|states| self.lists(states, state.len())).collect()
    }

    fn evaluate(&mut self, states: &[State], calls: &[Call]) -> Result<Vec<Vec<Value>>> {
        let query = Query::Evaluate {
            states: states.iter().map(|state| wire_values(state)).collect(),
            calls: wire_calls(calls),
        };
        self.lists(&self.sized(self.client.post("/query", &query)?, states.len())?, calls.len())
    }

    fn broken_properties(&mut self, before: Option<&State>, states: &[State]) -> Result<Vec<Vec<String>>> {
        let (before, asked) =
            (before.map(|state| wire_values(state)), states.iter().map(|state| wire_values(state)).collect());
        self.sized(self.client.post("/query", &Query::Properties { before, states: asked })?, states.len())
    }

    fn why_disabled(&mut self, state: &State, call: &Call) -> Result<Option<Reason>> {
        let query = Query::Why { state: wire_values(state), calls: wire_calls(std::slice::from_ref(call)) };
        // A server of an older release does not know the question.
        Ok(self.client.post::<Vec<_>>("/query", &query).ok().and_then(|mut reasons| reasons.pop()?))
    }
}
