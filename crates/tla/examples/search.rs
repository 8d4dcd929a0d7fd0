//! Searches a model breadth first on the embedded engine, as TLC does, for `benches/successors.py`.
//!
//! `search SPEC CFG STATES` expands so many states, and prints how many it expanded and found, and the seconds.

use std::collections::VecDeque;
use std::time::Instant;

use base::error::{Error, Result};
use foldhash::HashSet;
use tlafuzz_tla::{Call, EngineKind, ModelSource, Value, fingerprint, open};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<()> {
    let words = Vec::from_iter(std::env::args().skip(1));
    let [spec, cfg, most] = &words[..] else { return Err(Error::input("usage: search SPEC CFG STATES")) };
    let most: usize = most.parse().map_err(Error::input)?;
    let (spec, cfg, libraries, stop) = (spec.into(), cfg.into(), Vec::new(), Default::default());
    let mut engine = open(&ModelSource { spec, cfg, libraries, engine: EngineKind::Embedded, stop })?;
    let outline = engine.outline().clone();
    let next = [Call::plain(&outline.next.ok_or_else(|| Error::input("the next-state relation has no name"))?)];
    let constraints = Vec::from_iter(outline.constraints.iter().map(|name| Call::plain(name)));

    let mut found = engine.initial()?;
    let started = Instant::now();
    let (mut seen, mut queue, mut expanded) = (HashSet::default(), VecDeque::new(), 0);
    loop {
        found.retain(|state| seen.insert(fingerprint(state)));
        let verdicts = engine.evaluate(&found, &constraints)?;
        let inside = found.into_iter().zip(verdicts).filter(|(_, verdict)| !verdict.contains(&Value::Bool(false)));
        queue.extend(inside.map(|(state, _)| state));
        let Some(state) = queue.pop_front_if(|_| expanded < most) else { break };
        found = engine.successors(&state, &next)?.swap_remove(0);
        expanded += 1;
    }
    println!("{expanded} {} {}", expanded + queue.len(), started.elapsed().as_secs_f64());
    // Freeing the queue would only take time.
    std::process::exit(0)
}
