//! One HTTP connection, which only works while a request waits on it. It carries one at a time, over HTTP/2 too.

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
use hyper::client::conn::{http1, http2};
use hyper::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderValue, USER_AGENT};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tower::{ServiceExt, service_fn};
use tower_http::decompression::Decompression;
use url::{Position, Url};

use super::client_tls::Identity;
use super::exchange::{Outgoing, TransportError};
use super::reply::Reply;
use crate::net::{AGENT, LONGEST_IDLE, root_cause};
use crate::tls::is_tls_error;

const HANDOVERS: usize = 3;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Where a connection leads, and whose certificate it shows.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    origin: String,
    owner: Option<Arc<str>>,
}

impl Endpoint {
    pub fn new(url: &Url, identity: &Identity) -> Self {
        Self { origin: url[..Position::BeforePath].to_owned(), owner: identity.owner.clone() }
    }

    pub fn is(&self, url: &Url, identity: &Identity) -> bool {
        self.origin == url[..Position::BeforePath] && self.owner == identity.owner
    }
}

enum Sender {
    One(http1::SendRequest<Full<Bytes>>),
    Two(http2::SendRequest<Full<Bytes>>),
}

pub enum Unanswered {
    /// The server says that it has not looked at the request.
    Unprocessed(String),
    Failed(TransportError),
}

impl From<Unanswered> for TransportError {
    fn from(unanswered: Unanswered) -> Self {
        match unanswered {
            Unanswered::Unprocessed(cause) => Self::Rejected(cause),
            Unanswered::Failed(error) => error,
        }
    }
}

pub struct Connection {
    sender: Sender,
    /// Moves the bytes. `None` once the connection has ended.
    driver: Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>,
    /// The same socket, to see what the server has done between requests.
    socket: std::net::TcpStream,
    pub endpoint: Endpoint,
    idle_since: Instant,
}

fn unreachable(error: impl StdError + 'static) -> TransportError {
    if is_tls_error(&error) {
        TransportError::Tls(root_cause(&error))
    } else {
        TransportError::Unreachable(root_cause(&error))
    }
}

fn lost(error: impl Into<tower::BoxError>) -> Unanswered {
    use h2::Reason;
    let error: &(dyn StdError + 'static) = &*error.into();
    let (mut causes, cause) = (std::iter::successors(Some(error), |it| (*it).source()), root_cause(error));
    let said = causes.find_map(|it| it.downcast_ref::<h2::Error>()).filter(|it| it.is_remote());
    Unanswered::Failed(match said.and_then(|it| Some((it.reason()?, it.is_go_away()))) {
        Some((Reason::REFUSED_STREAM, _) | (Reason::NO_ERROR, true)) => return Unanswered::Unprocessed(cause),
        // A handler has failed, which over HTTP/1.1 drops the connection.
        Some((Reason::INTERNAL_ERROR | Reason::CANCEL | Reason::NO_ERROR, _)) => TransportError::Lost(cause),
        Some(_) => TransportError::Rejected(cause),
        // With TLS 1.3, a server refuses a client's certificate after the handshake.
        None if is_tls_error(error) => TransportError::Tls(cause),
        None => TransportError::Lost(cause),
    })
}

fn host_of(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}

async fn connect(url: &Url) -> std::io::Result<TcpStream> {
    TcpStream::connect((host_of(url), url.port_or_known_default().unwrap_or(0))).await
}

/// Whether a server without TLS answers the preface of HTTP/2 with its settings.
pub async fn greets_in_http2(url: &Url) -> bool {
    const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
    let (Ok(mut stream), mut frame) = (connect(url).await, [0; 9]) else { return false };
    stream.write_all(PREFACE).await.is_ok()
        && stream.read_exact(&mut frame).await.is_ok()
        && frame[3..] == [4, 0, 0, 0, 0, 0]
}

fn is_quiet(socket: &std::net::TcpStream) -> bool {
    socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

impl Connection {
    /// Over TLS, the server may choose HTTP/2 though it is not known to speak it.
    pub async fn open(url: &Url, identity: &Identity, mut is_http2: bool) -> Result<Self, TransportError> {
        let stream = connect(url).await.map_err(unreachable)?;
        let socket = stream.set_nodelay(true).and_then(|()| stream.into_std()).map_err(unreachable)?;
        let stream = socket.try_clone().and_then(TcpStream::from_std).map_err(unreachable)?;
        let stream: Box<dyn Stream> = if url.scheme() == "https" {
            let name = host_of(url).to_owned().try_into().map_err(unreachable)?;
            let stream = tokio_rustls::TlsConnector::from(identity.tls.clone()).connect(name, stream).await;
            // A server that hangs up here has been reached, and may not speak TLS at all.
            let stream = stream.map_err(|error| TransportError::from(lost(error)))?;
            is_http2 |= stream.get_ref().1.alpn_protocol() == Some(b"h2");
            Box::new(stream)
        } else {
            Box::new(stream)
        };
        let (sender, driver) = if is_http2 {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.map_err(lost)?;
            (Sender::Two(sender), driver.boxed())
        } else {
            let (sender, driver) = http1::handshake(TokioIo::new(stream)).await.map_err(unreachable)?;
            (Sender::One(sender), driver.boxed())
        };
        let endpoint = Endpoint::new(url, identity);
        Ok(Self { sender, driver: Some(driver), socket, endpoint, idle_since: Instant::now() })
    }

    /// A server that has closed it, or has sent what nobody asked for, has left something to read.
    pub fn is_usable(&self) -> bool {
        let is_ready = match &self.sender {
            Sender::One(sender) => sender.is_ready(),
            Sender::Two(sender) => sender.is_ready(),
        };
        self.driver.is_some() && is_ready && self.idle_since.elapsed() < LONGEST_IDLE && is_quiet(&self.socket)
    }

    /// It stays awake for the response as long as `spin`.
    pub async fn send(&mut self, outgoing: &Outgoing, most_bytes: usize, spin: Duration) -> Result<Reply, Unanswered> {
        let Self { sender, driver, idle_since, socket, .. } = self;
        // Over HTTP/2 another task writes the request, and to spin would hold that up.
        let spin = if let Sender::Two(_) = sender { Duration::ZERO } else { spin };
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

async fn exchange(sender: &mut Sender, outgoing: &Outgoing, most_bytes: usize) -> Result<Reply, Unanswered> {
    let (Outgoing { method, url, headers, body, timeout, listens_for, xml, .. }, start) = (outgoing, Instant::now());
    let mut request = hyper::Request::new(Full::new(body.clone()));
    (*request.method_mut(), *request.headers_mut()) = (method.clone(), headers.clone());
    let (host, target) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
    if let Sender::Two(_) = sender {
        let own = request.headers_mut().remove(HOST);
        let host = own.as_ref().and_then(|it| it.to_str().ok()).unwrap_or(host);
        *request.uri_mut() = format!("{}://{host}{target}", url.scheme()).parse().map_err(lost)?;
        // HTTP/1.1 ignores spaces around a value, and HTTP/2 forbids them.
        for value in request.headers_mut().values_mut() {
            *value = HeaderValue::from_bytes(value.as_bytes().trim_ascii()).map_err(lost)?;
        }
    } else {
        *request.uri_mut() = target.parse().map_err(lost)?;
        request.headers_mut().entry(HOST).or_insert(host.parse().map_err(lost)?);
    }
    for (name, value) in [(ACCEPT, "*/*"), (USER_AGENT, AGENT)] {
        request.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    // Some servers answer 411 without it.
    if body.is_empty() && matches!(method.as_str(), "POST" | "PUT" | "PATCH") {
        request.headers_mut().insert(CONTENT_LENGTH, 0.into());
    }
    let send = |request| match sender {
        Sender::One(sender) => sender.send_request(request).left_future(),
        Sender::Two(sender) => sender.send_request(request).right_future(),
    };
    let response = Decompression::new(service_fn(send)).oneshot(request).await;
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
        // A response has begun, so the request was processed.
        let broken = |error: tower::BoxError| Unanswered::Failed(TransportError::Lost(root_cause(&*error)));
        let chunk = frame.map_err(broken)?.into_data().unwrap_or_default();
        if bytes.len() + chunk.len() > most_bytes {
            return Err(Unanswered::Failed(TransportError::TooLarge(most_bytes)));
        }
        bytes.extend_from_slice(&chunk);
    }
    let mut reply = Reply::received(head.status.as_u16(), head.headers, bytes.into());
    (reply.version, reply.xml) = (head.version, xml.clone());
    Ok(reply)
}
