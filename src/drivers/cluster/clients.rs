//! The clients of a cluster. Each request has a thread, so that one which waits does not stop the others.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use base::error::{Error, Result};
use crossbeam_channel::{Receiver, Sender};
use url::Url;

use crate::api::Inventory;
use crate::drivers::driver::{Driver, Group, Performed};
use crate::drivers::http::exchange::TransportError;
use crate::drivers::http::{ApiUsage, AsHttp, Handle, HttpDriver, Scope, TraceState};
use crate::drivers::record::Record;
use crate::trace::Step;

/// A client comes back with what came of its request.
type Return = (HttpDriver, Returned);

pub struct Clients {
    usage: Arc<ApiUsage>,
    idle: Vec<HttpDriver>,
    threads: Vec<JoinHandle<()>>,
    channel: (Sender<Return>, Receiver<Return>),
    tickets: u64,
    /// A request counts when it leaves, and those that came with it count when it returns.
    pub sent: u64,
}

pub struct Request {
    pub step: Step,
    pub seed: u64,
    pub state: TraceState,
    /// The members to ask, each with its address, until one does not decline.
    pub members: Vec<(usize, Url)>,
    /// A failed login then says nothing of the credentials.
    pub is_under_fault: bool,
}

pub struct Returned {
    pub ticket: u64,
    pub at: Instant,
    pub member: usize,
    pub result: Result<Sent>,
    /// With what the step has saved.
    pub state: TraceState,
    requests: u64,
}

pub enum Sent {
    Taken(Box<Record>),
    /// Every member that was asked did nothing, or took no connection. This is the last attempt.
    Declined(Box<Record>),
    Not(Performed),
}

impl Clients {
    pub fn new(usage: Arc<ApiUsage>) -> Self {
        Self {
            usage,
            idle: Vec::new(),
            threads: Vec::new(),
            channel: crossbeam_channel::unbounded(),
            tickets: 0,
            sent: 0,
        }
    }

    /// Gives the ticket that its answer will have. A new client is made like the handle `model`.
    pub fn send(&mut self, request: Request, model: &Handle) -> Result<u64> {
        let fresh =
            || Handle::unstarted(model.config.clone(), model.shared.clone(), String::new(), model.fixed.clone());
        let mut client =
            self.idle.pop().map_or_else(|| fresh().map(|it| HttpDriver::new(it, self.usage.clone())), Ok)?;
        (self.tickets, self.sent) = (self.tickets + 1, self.sent + 1);
        let (ticket, returns) = (self.tickets, self.channel.0.clone());
        let thread = std::thread::Builder::new().name("client".into()).spawn(move || {
            let before = client.sent();
            let (member, result) = ask(&mut client, &request);
            let (at, state, requests) = (Instant::now(), client.handle.client.trace_state(), client.sent() - before);
            let _ = returns.send((client, Returned { ticket, at, member, result, state, requests }));
        });
        self.threads.retain(|it| !it.is_finished());
        self.threads.push(thread.map_err(|cause| Error::unusable(format!("cannot start a client: {cause}")))?);
        Ok(ticket)
    }

    /// The next request to return, if one does in time.
    pub fn receive(&mut self, deadline: Instant) -> Option<Returned> {
        let (client, returned) = self.channel.1.recv_deadline(deadline).ok()?;
        self.sent += returned.requests.saturating_sub(1);
        self.idle.push(client);
        Some(returned)
    }
}

impl Drop for Clients {
    /// The members have been killed by now, so no request waits for long.
    fn drop(&mut self) {
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }
}

fn ask(client: &mut HttpDriver, request: &Request) -> (usize, Result<Sent>) {
    let mut last = (0, Err(Error::unusable("a request has no member to go to")));
    client.handle.client.is_probing = request.is_under_fault;
    for (member, address) in &request.members {
        client.handle.client.base = address.clone();
        client.handle.client.go_on_from(request.state.clone());
        last = (*member, ask_one(client, request));
        if !matches!(last.1, Ok(Sent::Declined(_))) {
            break;
        }
    }
    last
}

fn ask_one(client: &mut HttpDriver, request: &Request) -> Result<Sent> {
    let group = Group { steps: std::slice::from_ref(&request.step), seed: request.seed, in_turn: None };
    Ok(match client.perform(group, &mut Inventory::default())?.pop() {
        Some(Performed::Done(record)) if was_declined(&client.handle, &record)? => Sent::Declined(record),
        Some(Performed::Done(record)) => Sent::Taken(record),
        Some(unsent) => Sent::Not(unsent),
        None => return Err(Error::unusable(format!("no request was sent for {}", request.step))),
    })
}

fn was_declined(handle: &Handle, record: &Record) -> Result<bool> {
    let (Some(call), Some(exchange)) = (record.http(), record.exchange()) else { return Ok(false) };
    // Of several requests, the first may have done its work.
    if handle.config.actions[&record.step.action].has_sequel() && call.attempt.exchanges.len() > 1 {
        return Ok(false);
    }
    match (&exchange.reply, handle.config.cluster.as_ref().and_then(|it| it.declined.as_ref())) {
        (Err(TransportError::Unreachable(_)), _) => Ok(true),
        (Ok(reply), Some(declined)) => {
            handle.client.holds(declined, &Scope { reply: Some(reply.clone()), ..handle.client.plain_scope() }.value())
        }
        _ => Ok(false),
    }
}
