//! An HTTP server on loopback that answers by a closure and records what it was sent.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Uri};
use axum::serve::ListenerExt;
use serde_json::Value;
use tokio::runtime::Runtime;

#[derive(Clone, Debug)]
pub struct Request {
    /// As `POST /path?query`, still percent-encoded.
    pub line: String,
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub at: Instant,
}

impl Request {
    /// Empty if it is absent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Response {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
    /// Sent in the place of `body`.
    pub bytes: Option<Vec<u8>>,
    pub delay: Duration,
    pub barrier: Option<Arc<Barrier>>,
}

impl Response {
    pub fn status(status: u16) -> Self {
        Self { status, ..Self::default() }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self { body: body.to_string(), ..Self::status(status) }.header("content-type", "application/json")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn bytes(self, bytes: Vec<u8>) -> Self {
        Self { bytes: Some(bytes), ..self }
    }

    /// Holds the response back, while other requests are served.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }

    /// Holds the response until the barrier lets it pass.
    pub fn behind(self, barrier: Arc<Barrier>) -> Self {
        Self { barrier: Some(barrier), ..self }
    }
}

/// Holds a response until a second one comes to it, so that two requests that are sent together surely overlap.
#[derive(Debug)]
pub struct Barrier {
    meeting: tokio::sync::Barrier,
    is_passed: AtomicBool,
}

impl Barrier {
    /// How long a request that came alone is held.
    const PATIENCE: Duration = Duration::from_millis(300);

    pub fn new() -> Arc<Self> {
        Arc::new(Self { meeting: tokio::sync::Barrier::new(2), is_passed: AtomicBool::new(false) })
    }

    pub fn is_passed(&self) -> bool {
        self.is_passed.load(Ordering::SeqCst)
    }

    async fn wait(&self) {
        tokio::time::timeout(Self::PATIENCE, self.meeting.wait()).await.ok();
        self.is_passed.store(true, Ordering::SeqCst);
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _runtime: Runtime,
}

impl Server {
    /// The script is called for one request at a time, so it may keep state.
    pub fn start(script: impl FnMut(&Request) -> Response + Send + 'static) -> Self {
        let (script, requests) = (Arc::new(Mutex::new(script)), Arc::new(Mutex::new(Vec::new())));
        let log = requests.clone();
        let answer = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            let headers = headers.iter().map(|(name, value)| (name.to_string(), text(value.as_bytes()))).collect();
            let request = Request { line: format!("{method} {uri}"), headers, body: text(&body), at: Instant::now() };
            let response = script.lock().unwrap()(&request);
            log.lock().unwrap().push(request);
            if let Some(barrier) = &response.barrier {
                barrier.wait().await;
            }
            if !response.delay.is_zero() {
                tokio::time::sleep(response.delay).await;
            }
            let head = axum::http::Response::builder().status(response.status);
            let head = response.headers.iter().fold(head, |head, (name, value)| head.header(name, value));
            head.body(Body::from(response.bytes.unwrap_or(response.body.into_bytes()))).unwrap()
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        runtime.spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Self { url, requests, _runtime: runtime }
    }

    /// The requests whose line starts with this, in order.
    pub fn received(&self, prefix: &str) -> Vec<Request> {
        self.requests.lock().unwrap().iter().filter(|request| request.line.starts_with(prefix)).cloned().collect()
    }
}

/// For a handler that gives a refusal as its status.
pub fn require(condition: bool, status: u16) -> Result<(), u16> {
    if condition { Ok(()) } else { Err(status) }
}
