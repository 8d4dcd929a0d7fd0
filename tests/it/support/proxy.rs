//! A TCP proxy that breaks connections, as networks and servers do.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;

use super::Server;

/// What becomes of one request.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Pass,
    /// The connection closes a moment after the response, without a word.
    CloseAfter,
    /// The server handles it, and the response is lost.
    Drop,
}

pub struct Proxy {
    pub url: String,
    _runtime: Runtime,
}

impl Proxy {
    /// `fate` sees the start of each request. Requests and responses must each fit one packet.
    pub fn before(server: &Server, fate: impl FnMut(&str) -> Fate + Send + 'static) -> Self {
        let behind: SocketAddr = server.url.trim_start_matches("http://").parse().unwrap();
        let fate = Arc::new(Mutex::new(fate));
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        runtime.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, behind, fate.clone()));
            }
        });
        Self { url, _runtime: runtime }
    }
}

async fn relay(mut client: TcpStream, behind: SocketAddr, fate: Arc<Mutex<impl FnMut(&str) -> Fate>>) -> Option<()> {
    let (mut server, mut packet) = (TcpStream::connect(behind).await.ok()?, vec![0; 16_384]);
    loop {
        let length = client.read(&mut packet).await.ok().filter(|length| *length > 0)?;
        let fate = fate.lock().unwrap()(&String::from_utf8_lossy(&packet[..length]));
        server.write_all(&packet[..length]).await.ok()?;
        let length = server.read(&mut packet).await.ok()?;
        if fate != Fate::Drop {
            client.write_all(&packet[..length]).await.ok()?;
        }
        if fate != Fate::Pass {
            tokio::time::sleep(Duration::from_millis(3)).await;
            return None;
        }
    }
}
