//! One HTTP/1.1 connection, which only works while a request waits on it.

use std::error::Error as StdError;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::join;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue, USER_AGENT};
use hyper_util::rt::TokioIo;

use rustls::ClientConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;
use url::{Position, Url};

use super::exchange::{Outgoing, TransportError};
use super::reply::Reply;
use crate::net::{AGENT, LONGEST_IDLE, root_cause};
use crate::tls::is_tls_error;

const HANDOVERS: usize = 3;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    /// Moves the bytes. `None` once the connection has ended.
    driver: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
    /// The same socket, to see what the server has done between requests.
    socket: std::net::TcpStream,
    origin: String,
    idle_since: Instant,
}

fn unreachable(error: impl StdError + 'static) -> TransportError {
    if is_tls_error(&error) {
        TransportError::Tls(root_cause(&error))
    } else {
        TransportError::Unreachable(root_cause(&error))
    }
}

fn lost(error: impl Into<tower::BoxError>) -> TransportError {
    TransportError::Lost(root_cause(&*error.into()))
}

fn is_quiet(socket: &std::net::TcpStream) -> bool {
    socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

impl Connection {
    pub async fn open(url: &Url, tls: &Arc<ClientConfig>) -> Result<Self, TransportError> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, url.port_or_known_default().unwrap_or(0))).await.map_err(unreachable)?;
        let socket = stream.set_nodelay(true).and_then(|()| stream.into_std()).map_err(unreachable)?;
        let stream = socket.try_clone().and_then(TcpStream::from_std).map_err(unreachable)?;
        let stream: Box<dyn Stream> = if url.scheme() == "https" {
            let name = host.to_owned().try_into().map_err(unreachable)?;
            Box::new(tokio_rustls::TlsConnector::from(tls.clone()).connect(name, stream).await.map_err(unreachable)?)
        } else {
            Box::new(stream)
        };
        let (sender, driver) = handshake(TokioIo::new(stream)).await.map_err(unreachable)?;
        let origin = url[..Position::BeforePath].to_owned();
        Ok(Self { sender, driver: Some(Box::pin(driver)), socket, origin, idle_since: Instant::now() })
    }

    pub fn leads_to(&self, url: &Url) -> bool {
        self.origin == url[..Position::BeforePath]
    }

    /// A server that has closed it, or has sent what nobody asked for, has left something to read.
    pub fn is_usable(&self) -> bool {
        self.driver.is_some()
            && self.sender.is_ready()
            && self.idle_since.elapsed() < LONGEST_IDLE
            && is_quiet(&self.socket)
    }

    /// It stays awake for the response as long as `spin`.
    pub async fn send(
        &mut self,
        outgoing: &Outgoing,
        most_bytes: usize,
        spin: Duration,
    ) -> Result<Reply, TransportError> {
        let Self { sender, driver, idle_since, socket, .. } = self;
        let mut reply = pin!(exchange(sender, outgoing, most_bytes));
        if let Some(running) = driver {
            // The second part has its turn when the request is on its way.
            let awake = async {
                let start = Instant::now();
                while start.elapsed() < spin && is_quiet(socket) {
                    std::thread::yield_now();
                }
            };
            // The head and the body each pass from one to the other. A turn of the runtime between them would cost a system call.
            let both = poll_fn(|context| {
                for _ in 0..HANDOVERS {
                    if let Poll::Ready(reply) = reply.as_mut().poll(context) {
                        return Poll::Ready(Some(reply));
                    }
                    if running.as_mut().poll(context).is_ready() {
                        return Poll::Ready(None);
                    }
                }
                Poll::Pending
            });
            match join(both, awake).await.0 {
                // One more turn readies it for the next request, or ends it if the server has said too much.
                Some(reply) => {
                    let has_ended = running.now_or_never().is_some();
                    driver.take_if(|_| has_ended);
                    *idle_since = Instant::now();
                    return reply;
                }
                // What it has read, or its error, is still to be handed over.
                None => *driver = None,
            }
        }
        reply.await
    }
}

async fn exchange(
    sender: &mut SendRequest<Full<Bytes>>,
    outgoing: &Outgoing,
    most_bytes: usize,
) -> Result<Reply, TransportError> {
    let (Outgoing { method, url, headers, body, timeout, listens_for, .. }, start) = (outgoing, Instant::now());
    let mut request = hyper::Request::new(Full::new(body.clone()));
    *request.uri_mut() = url[Position::BeforePath..Position::AfterQuery].parse().map_err(lost)?;
    (*request.method_mut(), *request.headers_mut()) = (method.clone(), headers.clone());
    let host = url[Position::BeforeHost..Position::AfterPort].parse().map_err(lost)?;
    for (name, value) in
        [(ACCEPT, HeaderValue::from_static("*/*")), (USER_AGENT, HeaderValue::from_static(AGENT)), (HOST, host)]
    {
        request.headers_mut().entry(name).or_insert(value);
    }
    // Some servers answer 411 without it.
    if body.is_empty() && matches!(method.as_str(), "POST" | "PUT" | "PATCH") {
        request.headers_mut().insert(CONTENT_LENGTH, 0.into());
    }
    let response = Decompression::new(service_fn(|request| sender.send_request(request))).oneshot(request).await;
    let (head, body) = response.map_err(lost)?.into_parts();
    let (mut body, mut bytes) = (pin!(body), Vec::new());
    let is_stream = head.headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/event-stream"));
    let end =
        is_stream.then(|| listens_for.map_or(start + timeout.mul_f64(0.9), |it| Instant::now() + it.min(*timeout / 4)));
    while let Some(frame) = match end {
        Some(end) => {
            tokio::time::timeout_at(end.into(), body.frame()).await.ok().flatten().filter(|_| Instant::now() < end)
        }
        None => body.frame().await,
    } {
        let chunk = frame.map_err(lost)?.into_data().unwrap_or_default();
        if bytes.len() + chunk.len() > most_bytes {
            return Err(TransportError::TooLarge(most_bytes));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Reply::received(head.status.as_u16(), head.headers, bytes.into()))
}
