//! Carries the traffic between members, over TCP and UDP, and cuts their links.
//!
//! A cut TCP link holds its bytes until it is healed, as a real partition does. If it closed its connections, members
//! would redial in a tight loop, and a cluster with short timeouts would never settle.

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use base::error::{Error, Result};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::runtime::Runtime;
use tokio::sync::{OnceCell, watch};
use tokio::task::AbortHandle;

use super::caller::{Callers, Socket};
use crate::trace::cluster::Faults;

const LARGEST_DATAGRAM: usize = 65_536;
/// For members that send each datagram from a new socket.
const MOST_UDP_CALLERS: usize = 32;

/// One port of one member.
#[derive(Clone, Copy)]
pub struct Route {
    pub member: usize,
    pub advertised: SocketAddr,
    pub real: SocketAddr,
}

/// To drop it closes every connection, with the bytes that it holds.
pub struct Proxy {
    links: watch::Sender<Links>,
    was_used: Arc<AtomicBool>,
    _runtime: Runtime,
}

#[derive(Clone, Default)]
struct Links {
    faults: Faults,
    /// Each member's process group.
    groups: Vec<u32>,
    callers: Arc<Callers>,
}

/// What one socket of a caller exchanges with a member.
struct Flow {
    links: watch::Receiver<Links>,
    callee: usize,
    socket: Socket,
    /// It is looked up only once a link is cut, since that is slow.
    caller: OnceCell<Option<usize>>,
}

#[derive(Clone, Copy)]
enum Direction {
    ToCallee,
    ToCaller,
}

impl Proxy {
    pub fn start(routes: &[Route]) -> Result<Self> {
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        let runtime = builder.worker_threads(1).max_blocking_threads(2).thread_name("proxy").enable_all().build();
        let runtime = runtime.map_err(|cause| Error::unusable(format!("cannot start the proxy: {cause}")))?;
        let (links, was_used) = (watch::Sender::new(Links::default()), Arc::new(AtomicBool::new(false)));
        for &route in routes {
            let bound = runtime.block_on(async {
                io::Result::Ok((TcpListener::bind(route.advertised).await?, UdpSocket::bind(route.advertised).await?))
            });
            let (tcp, udp) = bound.map_err(|cause| {
                Error::unusable(format!("the proxy cannot listen at {}: {cause}", route.advertised))
            })?;
            runtime.spawn(serve_tcp(tcp, route, links.subscribe(), was_used.clone()));
            runtime.spawn(serve_udp(Arc::new(udp), route, links.subscribe(), was_used.clone()));
        }
        Ok(Self { links, was_used, _runtime: runtime })
    }

    pub fn set(&self, faults: Faults, groups: Vec<u32>) {
        self.links.send_modify(|links| (links.faults, links.groups) = (faults, groups));
    }

    pub fn was_used(&self) -> bool {
        self.was_used.load(Ordering::Relaxed)
    }
}

impl Flow {
    async fn is_open(&self, direction: Direction) -> bool {
        if !self.links.borrow().faults.has_cuts() {
            return true;
        }
        let look_up = async || {
            let (socket, Links { groups, callers, .. }) = (self.socket, self.links.borrow().clone());
            tokio::task::spawn_blocking(move || callers.owner(socket, &groups)).await.ok().flatten()
        };
        let caller = *self.caller.get_or_init(look_up).await;
        let links = self.links.borrow();
        let is_cut = |caller| match direction {
            Direction::ToCallee => links.faults.is_cut(caller, self.callee),
            Direction::ToCaller => links.faults.is_cut(self.callee, caller),
        };
        // A caller that has gone may have been any member.
        !caller.map_or_else(|| (0..links.groups.len()).any(is_cut), is_cut)
    }

    async fn wait_until_open(&self, direction: Direction) -> io::Result<()> {
        let mut changes = self.links.clone();
        changes.mark_unchanged();
        while !self.is_open(direction).await {
            changes.changed().await.map_err(io::Error::other)?;
        }
        Ok(())
    }

    /// The end of a stream, and its reset, are held as its bytes are.
    async fn pump(&self, direction: Direction, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut buffer = vec![0; 16_384];
        loop {
            let read = from.read(&mut buffer).await;
            self.wait_until_open(direction).await?;
            match read? {
                0 => return to.shutdown().await,
                length => to.write_all(&buffer[..length]).await?,
            }
        }
    }

    async fn carry(self, mut caller: TcpStream, real: SocketAddr) -> io::Result<()> {
        self.wait_until_open(Direction::ToCallee).await?;
        let mut callee = TcpStream::connect(real).await?;
        [&caller, &callee].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
        let ((from_caller, to_caller), (from_callee, to_callee)) = (caller.split(), callee.split());
        let there = self.pump(Direction::ToCallee, from_caller, to_callee);
        tokio::try_join!(there, self.pump(Direction::ToCaller, from_callee, to_caller)).map(drop)
    }
}

async fn serve_tcp(listener: TcpListener, route: Route, links: watch::Receiver<Links>, was_used: Arc<AtomicBool>) {
    loop {
        let Ok((stream, local)) = listener.accept().await else {
            // Held connections may have used up the file descriptors. Healing gives them back.
            tokio::time::sleep(Duration::from_millis(20)).await;
            continue;
        };
        was_used.store(true, Ordering::Relaxed);
        let socket = Socket::Tcp { local, remote: route.advertised };
        let flow = Flow { links: links.clone(), callee: route.member, socket, caller: OnceCell::new() };
        tokio::spawn(flow.carry(stream, route.real));
    }
}

/// A caller's own socket towards the member, so that the replies find their way back.
struct Relay {
    flow: Arc<Flow>,
    upstream: Arc<UdpSocket>,
    replies: AbortHandle,
}

impl Relay {
    async fn open(flow: Flow, real: SocketAddr, front: Arc<UdpSocket>, caller: SocketAddr) -> io::Result<Self> {
        let (flow, upstream) = (Arc::new(flow), Arc::new(UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).await?));
        upstream.connect(real).await?;
        let (own_flow, own_upstream) = (flow.clone(), upstream.clone());
        let replies = tokio::spawn(async move {
            let mut buffer = vec![0; LARGEST_DATAGRAM];
            loop {
                if let Ok(length) = own_upstream.recv(&mut buffer).await
                    && own_flow.is_open(Direction::ToCaller).await
                {
                    let _ = front.send_to(&buffer[..length], caller).await;
                }
            }
        });
        Ok(Self { flow, upstream, replies: replies.abort_handle() })
    }
}

/// A datagram on a cut link is dropped, and so is one that cannot be sent.
async fn serve_udp(front: Arc<UdpSocket>, route: Route, links: watch::Receiver<Links>, was_used: Arc<AtomicBool>) {
    let (mut relays, mut buffer) = (HashMap::<SocketAddr, Relay>::new(), vec![0; LARGEST_DATAGRAM]);
    loop {
        let Ok((length, caller)) = front.recv_from(&mut buffer).await else { continue };
        was_used.store(true, Ordering::Relaxed);
        if !relays.contains_key(&caller) {
            if relays.len() == MOST_UDP_CALLERS {
                relays.drain().for_each(|(_, relay)| relay.replies.abort());
            }
            let socket = Socket::Udp { port: caller.port() };
            let flow = Flow { links: links.clone(), callee: route.member, socket, caller: OnceCell::new() };
            relays.extend(Relay::open(flow, route.real, front.clone(), caller).await.map(|relay| (caller, relay)));
        }
        if let Some(relay) = relays.get(&caller)
            && relay.flow.is_open(Direction::ToCallee).await
        {
            let _ = relay.upstream.send(&buffer[..length]).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;
    use crate::drivers::process::ports::free_port_pair;
    use crate::trace::Fault;

    /// Long enough for bytes that are not held to arrive.
    const MOMENT: Option<Duration> = Some(Duration::from_millis(150));
    const PATIENCE: Option<Duration> = Some(Duration::from_secs(30));

    /// This process is member 0, and calls member 1 of three.
    fn proxy() -> (Proxy, Route) {
        let port = free_port_pair().unwrap();
        let [advertised, real] = [port, port + 1].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let route = Route { member: 1, advertised, real };
        (Proxy::start(&[route]).unwrap(), route)
    }

    fn inject(proxy: &Proxy, fault: Fault, named: &[usize]) {
        let own = rustix::process::getpgrp().as_raw_pid().cast_unsigned();
        proxy.set(Faults::none(3).after(fault, named).unwrap(), vec![own, u32::MAX, u32::MAX]);
    }

    fn next_byte(stream: &mut std::net::TcpStream, patience: Option<Duration>) -> Option<u8> {
        let mut byte = [0];
        stream.set_read_timeout(patience).unwrap();
        stream.read_exact(&mut byte).ok().map(|()| byte[0])
    }

    #[test]
    fn a_cut_holds_the_bytes_of_one_caller_in_one_direction_until_it_is_healed() {
        let (proxy, route) = proxy();
        let listener = std::net::TcpListener::bind(route.real).unwrap();
        assert!(!proxy.was_used());
        inject(&proxy, Fault::Isolate, &[2]);
        let mut caller = std::net::TcpStream::connect(route.advertised).unwrap();
        let mut callee = listener.accept().unwrap().0;
        caller.write_all(&[1]).unwrap();
        assert_eq!((next_byte(&mut callee, PATIENCE), proxy.was_used()), (Some(1), true));

        inject(&proxy, Fault::Cut, &[0, 1]);
        caller.write_all(&[2]).and(callee.write_all(&[3])).unwrap();
        assert_eq!([next_byte(&mut caller, PATIENCE), next_byte(&mut callee, MOMENT)], [Some(3), None]);

        inject(&proxy, Fault::Cut, &[1, 0]);
        callee.write_all(&[4]).unwrap();
        assert_eq!([next_byte(&mut callee, PATIENCE), next_byte(&mut caller, MOMENT)], [Some(2), None]);

        inject(&proxy, Fault::Heal, &[]);
        assert_eq!(next_byte(&mut caller, PATIENCE), Some(4));
    }

    #[test]
    fn a_cut_drops_datagrams_and_replies_come_from_the_advertised_address() {
        let (proxy, route) = proxy();
        let [caller, callee] =
            [SocketAddr::from((Ipv4Addr::LOCALHOST, 0)), route.real].map(|at| std::net::UdpSocket::bind(at).unwrap());
        let receive = |socket: &std::net::UdpSocket, patience| {
            let mut byte = [0];
            socket.set_read_timeout(patience).unwrap();
            socket.recv_from(&mut byte).ok().map(|(_, from)| (byte[0], from))
        };
        inject(&proxy, Fault::Isolate, &[2]);
        caller.send_to(&[1], route.advertised).unwrap();
        let (first, relay) = receive(&callee, PATIENCE).unwrap();
        callee.send_to(&[2], relay).unwrap();
        assert_eq!((first, receive(&caller, PATIENCE)), (1, Some((2, route.advertised))));

        inject(&proxy, Fault::Isolate, &[0]);
        caller.send_to(&[3], route.advertised).and(callee.send_to(&[4], relay)).unwrap();
        assert_eq!([receive(&callee, MOMENT), receive(&caller, MOMENT)], [None, None]);
    }
}
