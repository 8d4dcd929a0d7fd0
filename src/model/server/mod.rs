//! The TLC server's HTTP side.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use base::error::{Error, Exit, Result};
use base::stop::Stop;
use base::threads::lock;
use miette::Diagnostic;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tla::{Call, Outline};

use super::mapping::Mapping;
use super::protocol::{Execution, JUDGE_HEADER, Query};
use super::state_space::Space;
use crate::net::runtime;
use crate::trace::{Event, Outcome};

mod execute;

const MOST_BODY_BYTES: usize = 8 << 20;

struct Served {
    outline: Arc<Outline>,
    space: Mutex<Space>,
    internal: Arc<[Call]>,
    mapping: Option<Mapping>,
    /// Records get a verdict though no request asks for one.
    judges: bool,
}

pub fn serve(listener: TcpListener, space: Space, internal: Arc<[Call]>, judges: bool, stop: Stop) -> Result<()> {
    let routes = Router::new()
        .route("/execute", post(execute))
        .route("/model", get(outline))
        .route("/query", post(query))
        .fallback(async || refuse(StatusCode::NOT_FOUND, "the routes are POST /execute, GET /model and POST /query"))
        .layer(DefaultBodyLimit::max(MOST_BODY_BYTES))
        .with_state(Arc::new(Served {
            outline: space.outline.clone(),
            mapping: space.mapping.clone(),
            space: Mutex::new(space),
            internal,
            judges,
        }));
    let stopped = async move {
        while !stop.is_requested() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    let served = runtime()?.block_on(async {
        listener.set_nonblocking(true)?;
        let listener =
            tokio::net::TcpListener::from_std(listener)?.tap_io(|connection| drop(connection.set_nodelay(true)));
        tokio::select! {
            result = axum::serve(listener, routes) => result,
            () = stopped => Ok(()),
        }
    });
    served.map_err(|cause| Error::unusable(format!("the server failed: {cause}")))
}

async fn execute(
    State(served): State<Arc<Served>>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Response {
    let (mapping, judged) = (served.mapping.clone(), served.judges || headers.contains_key(JUDGE_HEADER));
    let run = move |events: Vec<Event>| execute::execute(&served.space, &served.internal, &events);
    match mapping {
        Some(mapping) => {
            let event = move |record| Event { outcome: judged.then_some(Outcome::Ok), ..mapping.event(record) };
            let execute = move |records: Vec<Json>| run(records.into_iter().map(event).collect());
            answer(body, move |records| Ok(Execution { judged, ..execute(records)? })).await
        }
        None => answer(body, run).await,
    }
}

async fn query(State(served): State<Arc<Served>>, body: Result<Bytes, BytesRejection>) -> Response {
    answer(body, move |query: Query| lock(&served.space).engine().ask(|engine| query.answer(engine))).await
}

async fn outline(State(served): State<Arc<Served>>) -> Response {
    axum::Json(served.outline.clone()).into_response()
}

/// Parses the body and works on it away from the thread that serves the other clients.
async fn answer<Q: DeserializeOwned, A: Serialize>(
    body: Result<Bytes, BytesRejection>,
    work: impl FnOnce(Q) -> Result<A> + Send + 'static,
) -> Response {
    let body = match body {
        Ok(body) => body,
        Err(cause) if cause.status() == StatusCode::PAYLOAD_TOO_LARGE => {
            return refuse(
                cause.status(),
                format!("the body is larger than the limit of {} MiB", MOST_BODY_BYTES >> 20),
            );
        }
        Err(cause) => return refuse(cause.status(), cause.body_text()),
    };
    let respond =
        move || match serde_json::from_slice(body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&body)).map(work) {
            Ok(Ok(answer)) => axum::Json(answer).into_response(),
            Ok(Err(error)) => {
                let status = if error.exit() == Exit::BadInput {
                    StatusCode::UNPROCESSABLE_ENTITY
                } else {
                    StatusCode::SERVICE_UNAVAILABLE
                };
                refuse(status, error.help().map_or_else(|| error.to_string(), |fix| format!("{error}; {fix}")))
            }
            Err(cause) => refuse(StatusCode::BAD_REQUEST, format!("the body is not what this route takes: {cause}")),
        };
    tokio::task::spawn_blocking(respond).await.unwrap_or_else(|cause| refuse(StatusCode::INTERNAL_SERVER_ERROR, cause))
}

fn refuse(status: StatusCode, message: impl ToString) -> Response {
    (status, axum::Json(json!({"error": message.to_string()}))).into_response()
}
