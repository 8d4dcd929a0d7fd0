//! Finds which member has a socket. A member has one address for all its peers, so only the kernel knows who calls.

use std::net::SocketAddr;
use std::sync::Mutex;

#[derive(Clone, Copy)]
pub enum Socket {
    Tcp { local: SocketAddr, remote: SocketAddr },
    Udp { port: u16 },
}

pub const IS_SUPPORTED: bool = cfg!(target_os = "linux");

/// The processes that have called lately. To look at these first saves a walk over all of /proc.
#[derive(Default)]
pub struct Callers(Mutex<Vec<i32>>);

#[cfg(not(target_os = "linux"))]
impl Callers {
    pub fn owner(&self, _: Socket, _: &[u32]) -> Option<usize> {
        None
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::net::SocketAddr;

    use base::threads::lock;
    use netlink_packet_core::{NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
    use netlink_packet_sock_diag::inet::{ExtensionFlags, InetRequest, SocketId, StateFlags};
    use netlink_packet_sock_diag::{AF_INET, IPPROTO_TCP, SockDiagMessage};
    use procfs::net::{tcp, tcp6, udp, udp6};
    use procfs::process::{FDTarget, Process, all_processes};

    use super::{Callers, Socket};
    use crate::trace::cluster::MOST_MEMBERS;

    impl Callers {
        /// The place of the process group that has the socket. `None` once that is closed.
        pub fn owner(&self, socket: Socket, groups: &[u32]) -> Option<usize> {
            let inode = inode_of(socket).filter(|inode| *inode != 0)?;
            let has_it = |process: Process| {
                let group = process.stat().ok()?.pgrp.cast_unsigned();
                let place = groups.iter().position(|it| *it == group)?;
                let mut files = process.fd().ok()?.flatten();
                files.any(|file| file.target == FDTarget::Socket(inode)).then_some((process.pid, place))
            };
            let known = lock(&self.0).clone();
            if let Some((_, place)) = known.into_iter().flat_map(Process::new).find_map(has_it) {
                return Some(place);
            }
            let (process, place) = all_processes().ok()?.flatten().find_map(has_it)?;
            let known = &mut lock(&self.0);
            known.insert(0, process);
            known.truncate(2 * MOST_MEMBERS);
            Some(place)
        }
    }

    fn inode_of(socket: Socket) -> Option<u64> {
        let plain = |it: SocketAddr| SocketAddr::new(it.ip().to_canonical(), it.port());
        match socket {
            Socket::Tcp { local, remote } => ask_kernel(local, remote).or_else(|| {
                let mut all = [tcp, tcp6].into_iter().flat_map(|table| table().unwrap_or_default());
                all.find(|it| (plain(it.local_address), plain(it.remote_address)) == (local, remote)).map(|it| it.inode)
            }),
            Socket::Udp { port } => {
                let mut all = [udp, udp6].into_iter().flat_map(|table| table().unwrap_or_default());
                all.find(|it| it.local_address.port() == port).map(|it| it.inode)
            }
        }
    }

    /// Not every kernel has sock_diag. But /proc's table has every connection of the last minute, and where members
    /// make one for each message, it takes longer to read than their heartbeats can wait.
    fn ask_kernel(local: SocketAddr, remote: SocketAddr) -> Option<u64> {
        let socket_id = SocketId {
            source_port: local.port(),
            destination_port: remote.port(),
            source_address: local.ip(),
            destination_address: remote.ip(),
            interface_id: 0,
            cookie: [0xff; 8],
        };
        let (extensions, states) = (ExtensionFlags::empty(), StateFlags::all());
        let request = InetRequest { family: AF_INET, protocol: IPPROTO_TCP, extensions, states, socket_id };
        let mut message = NetlinkMessage::from(SockDiagMessage::InetRequest(request));
        message.header.flags = NLM_F_REQUEST;
        message.finalize();
        let mut bytes = vec![0; message.buffer_len()];
        message.serialize(&mut bytes);
        let kernel = netlink_sys::Socket::new(netlink_sys::protocols::NETLINK_SOCK_DIAG).ok()?;
        kernel.send_to(&bytes, &netlink_sys::SocketAddr::new(0, 0), 0).ok()?;
        match NetlinkMessage::deserialize(&kernel.recv_from_full().ok()?.0).ok()?.payload {
            NetlinkPayload::InnerMessage(SockDiagMessage::InetResponse(found)) => Some(found.header.inode.into()),
            _ => None,
        }
    }
}
