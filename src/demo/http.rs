//! The shop over HTTP, as specs/shop/openapi.yaml describes it.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::rejection::PathRejection;
use axum::extract::{self, FromRequestParts, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on, post};
use axum::serve::ListenerExt;
use axum::{Json, Router};
use base::error::Result;
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio::net::TcpListener;

use super::bug::Bug;
use super::shop::Shop;
use super::types::{Command, Failure, Outcome, Product, Reply, User};
use super::write_log::Journal;

pub const TOKENS: [(User, &str); 3] = [
    (User::Admin, "shop-demo-admin-5d1c7e90b3a4f268"),
    (User::Alice, "shop-demo-alice-8f42a6c1d97e03b5"),
    (User::Bob, "shop-demo-bob-27b9e4f05a6c81d3"),
];
const LONGEST_NOTE: usize = 200;
/// How long a checkout waits for an outside service.
const FRAUD_CHECK: Duration = Duration::from_micros(300);
const CRASH_EXIT_CODE: i32 = 70;
const JOURNAL_FAILED: Failure = Failure::Internal("cannot write the journal");

/// The shop and its journal, shared by all connections.
#[derive(Clone)]
pub struct Service(Arc<Mutex<(Shop, Option<Journal>)>>);

impl Service {
    pub fn open(bugs: &[Bug], data: Option<&Path>) -> Result<Self> {
        let mut shop = Shop::new(bugs);
        let (journal, writes) = data.map(Journal::open).transpose()?.unzip();
        for (user, command) in writes.unwrap_or_default() {
            // A write that only a bug allowed is dropped when that bug is now off. None hangs or crashes again.
            if matches!(shop.check(user, &command), Ok(()) | Err(Failure::Hang | Failure::Crash(_))) {
                shop.apply(user, &command);
            }
        }
        Ok(Self(Arc::new(Mutex::new((shop, journal)))))
    }

    /// Checks, records and applies a command under one lock, so that each is atomic and durable.
    pub fn execute(&self, user: User, command: &Command) -> Outcome {
        let guarded = &mut *self.lock();
        guarded.0.check(user, command)?;
        commit(guarded, user, command)
    }

    /// Like `execute`, but for the bug that lets go of the lock after the check.
    async fn handle(&self, user: User, command: &Command) -> Outcome {
        if !matches!(command, Command::Checkout { .. }) || !self.lock().0.has(Bug::DoubleCheckout) {
            return self.execute(user, command);
        }
        self.lock().0.check(user, command)?;
        // It waits as for another service, but for less than tokio's timer can.
        tokio::task::spawn_blocking(|| std::thread::sleep(FRAUD_CHECK)).await.ok();
        commit(&mut self.lock(), user, command)
    }

    pub fn reset(&self) -> Result<(), Failure> {
        let (shop, journal) = &mut *self.lock();
        journal.as_mut().map_or(Ok(()), Journal::clear).map_err(|_| JOURNAL_FAILED)?;
        shop.reset();
        Ok(())
    }

    fn lock(&self) -> MutexGuard<'_, (Shop, Option<Journal>)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn commit((shop, journal): &mut (Shop, Option<Journal>), user: User, command: &Command) -> Outcome {
    let is_forgotten = matches!(command, Command::Deliver(_)) && shop.has(Bug::LostDelivery);
    if let Some(journal) = journal.as_mut()
        && command.writes()
        && !is_forgotten
    {
        journal.append(user, command).map_err(|_| JOURNAL_FAILED)?;
    }
    Ok(shop.apply(user, command))
}

pub async fn serve(listener: TcpListener, service: Service) -> std::io::Result<()> {
    let listener = listener.tap_io(|connection| {
        // Without it the shop is only slower.
        connection.set_nodelay(true).ok();
    });
    axum::serve(listener, routes().with_state(service)).await
}

fn routes() -> Router<Service> {
    const GET: MethodFilter = MethodFilter::GET;
    const POST: MethodFilter = MethodFilter::POST;
    Router::new()
        .route("/health", get(async || StatusCode::NO_CONTENT))
        .route("/openapi.yaml", get(async || DOCUMENT))
        .route("/reset", post(reset))
        .route("/stock", route(GET, |_, _| Ok(Command::ViewStock)))
        .route("/stock/{product}", route(POST, |name, _| product(name).map(Command::Restock)))
        .route("/sales", route(GET, |_, _| Ok(Command::ViewSales)))
        .route("/cart", route(GET, |_, _| Ok(Command::ViewCart)))
        .route("/cart/items", route(POST, |_, body| add_to_cart(body)))
        .route(
            "/cart/items/{product}",
            route(MethodFilter::DELETE, |name, _| product(name).map(Command::RemoveFromCart)),
        )
        .route("/orders", route(GET, |_, _| Ok(Command::ListOrders)))
        .route("/orders", route(POST, |_, body| checkout(body)))
        .route("/orders/{id}", route(GET, |id, _| Ok(Command::ViewOrder(id))))
        .route("/orders/{id}/pay", route(POST, |id, _| Ok(Command::Pay(id))))
        .route("/orders/{id}/cancel", route(POST, |id, _| Ok(Command::Cancel(id))))
        .route("/orders/{id}/ship", route(POST, |id, _| Ok(Command::Ship(id))))
        .route("/orders/{id}/deliver", route(POST, |id, _| Ok(Command::Deliver(id))))
        .route("/orders/{id}/refund", route(POST, |id, _| Ok(Command::Refund(id))))
        .fallback(async || respond(Err(Failure::NotFound("there is no such route"))).await)
}

/// A handler that runs the command which `parse` makes of the path's parameter and the body.
fn route(method: MethodFilter, parse: fn(String, &[u8]) -> Result<Command, Failure>) -> MethodRouter<Service> {
    type Parameter = Result<extract::Path<String>, PathRejection>;
    on(method, move |State(service): State<Service>, user: User, parameter: Parameter, body: Bytes| async move {
        let parameter = parameter.map(|path| path.0).unwrap_or_default();
        respond(async { service.handle(user, &parse(parameter, &body)?).await }.await).await
    })
}

async fn reset(State(service): State<Service>) -> Response {
    match service.reset() {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(failure) => respond(Err(failure)).await,
    }
}

impl FromRequestParts<Service> for User {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, _: &Service) -> Result<Self, Response> {
        let token =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
        match TOKENS.iter().find(|(_, known)| token == Some(known.as_bytes())) {
            Some((user, _)) => Ok(*user),
            None => Err(respond(Err(Failure::Unauthorized)).await),
        }
    }
}

fn product(name: String) -> Result<Product, Failure> {
    serde_json::from_value(Value::String(name)).map_err(|_| Failure::NotFound("there is no such product"))
}

fn add_to_cart(body: &[u8]) -> Result<Command, Failure> {
    #[derive(Deserialize)]
    struct CartItem {
        product: String,
    }
    let known = object(body).and_then(|item: CartItem| product(item.product).ok());
    known.map(Command::AddToCart).ok_or(Failure::BadRequest("send an object whose `product` is tea or mug"))
}

fn checkout(body: &[u8]) -> Result<Command, Failure> {
    #[derive(Deserialize)]
    struct NewOrder {
        #[serde(default)]
        note: String,
    }
    let NewOrder { note } = object(body)
        .filter(|order: &NewOrder| order.note.chars().count() <= LONGEST_NOTE)
        .ok_or(Failure::BadRequest("send an object whose `note`, if any, is a short string"))?;
    Ok(Command::Checkout { id: format!("ord_{:016x}", rand::random::<u64>()), note })
}

/// Serde alone would also take an array for a struct.
fn object<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    let fields: Map<String, Value> = serde_json::from_slice(body).ok()?;
    serde_json::from_value(Value::Object(fields)).ok()
}

async fn respond(outcome: Outcome) -> Response {
    let (status, message) = match outcome {
        Ok(reply @ Reply::Created(_)) => return (StatusCode::CREATED, Json(reply)).into_response(),
        Ok(Reply::Refusal { error }) => (StatusCode::CONFLICT, error),
        Ok(reply) => return Json(reply).into_response(),
        Err(Failure::BadRequest(message)) => (StatusCode::BAD_REQUEST, message),
        Err(Failure::Unauthorized) => (StatusCode::UNAUTHORIZED, "the token is missing or unknown"),
        Err(Failure::Forbidden) => (StatusCode::FORBIDDEN, "you may not do this"),
        Err(Failure::NotFound(message)) => (StatusCode::NOT_FOUND, message),
        Err(Failure::Conflict(message)) => (StatusCode::CONFLICT, message),
        Err(Failure::Internal(message)) => (StatusCode::INTERNAL_SERVER_ERROR, message),
        Err(Failure::SeeOrder(id)) => return Redirect::to(&format!("/orders/{id}")).into_response(),
        Err(Failure::Hang) => return std::future::pending().await,
        Err(Failure::Crash(message)) => {
            eprintln!("shop: fatal: {message}");
            std::process::exit(CRASH_EXIT_CODE)
        }
    };
    (status, Json(json!({ "error": message }))).into_response()
}

pub const DOCUMENT: &str = include_str!("../../specs/shop/openapi.yaml");
