//! Reads events that something else recorded, one at a time, from JSON Lines or JSON arrays.

use std::cell::Cell;
use std::fmt;
use std::io::{self, Cursor, Read};
use std::time::Duration;

use base::error::{Error, Result};
use base::stop::Stop;
use base::text::clip;
use crossbeam_channel::{Receiver, RecvTimeoutError};
use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::error::Category;

use crate::model::Mapping;
use crate::trace::{Event, Recorded};

const MOST_EVENT_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;

/// Hands each event to `take`, and a reset at the end of each array and of the input. Errors name the line.
pub fn read_recording(
    name: &str,
    input: impl Read + Send + 'static,
    stop: &Stop,
    mapping: Option<&Mapping>,
    take: &mut dyn FnMut(Recorded) -> Result<()>,
) -> Result<()> {
    let unreadable = |cause: &dyn fmt::Display| Error::input(format!("cannot read {name}: {cause}"));
    let progress = Progress { line: Cell::new(1), bytes: Cell::new(0) };
    let chunks = chunks_of(input).map_err(|cause| unreadable(&cause))?;
    let mut source = Source { chunks, chunk: Cursor::default(), is_line_over: false, stop, progress: &progress };
    let mut head = Vec::new();
    source.read_head(&mut head).map_err(|cause| unreadable(&cause))?;
    if matches!(head.as_slice(), [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
        return Err(unreadable(&"it is UTF-16").fix("save the file as UTF-8"));
    }
    source.chunk = Cursor::new(head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&head).to_vec());
    let mut json = serde_json::Deserializer::from_reader(source);
    let mut reader = Reader { progress: &progress, mapping, take, begun_at: None, events: 0, refusal: None };
    let cause = loop {
        let read = match json.end() {
            Ok(()) => return reader.part(),
            Err(cause) if cause.is_io() => Err(cause),
            Err(_) => (&mut reader).deserialize(&mut json),
        };
        if let Err(cause) = read {
            break cause;
        }
    };
    let line = reader.begun_at.unwrap_or(progress.line.get());
    let error = reader.refusal.unwrap_or_else(|| complaint(&cause));
    Err(error.reworded(|message| format!("{name}:{line}: {message}")))
}

fn complaint(cause: &serde_json::Error) -> Error {
    let words = clip(&cause.to_string(), 300);
    match cause.classify() {
        Category::Io => Error::input(words),
        Category::Syntax if words.starts_with("recursion limit") => {
            Error::input("arrays and objects are nested deeper than the limit of 127")
        }
        Category::Syntax | Category::Eof => Error::input(format!("this line is torn, or is not JSON: {words}"))
            .fix("fix it, or remove it with the rest of its trace"),
        Category::Data => Error::input(format!("this is not an event: {words}"))
            .fix(r#"an event reads {"Name": "Submit", "Params": {"j": "j1"}, "Outcome": "ok"}"#),
    }
}

/// Reads on a thread of its own, so that a silent pipe cannot hold up a stop.
fn chunks_of(mut input: impl Read + Send + 'static) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, chunks) = crossbeam_channel::bounded(4);
    let pump = move || {
        let mut buffer = vec![0; CHUNK_BYTES];
        loop {
            let chunk = match input.read(&mut buffer) {
                Ok(0) => return,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                read => read.map(|length| buffer[..length].to_vec()),
            };
            if sender.send(chunk).is_err() {
                return;
            }
        }
    };
    std::thread::Builder::new().name("reader".into()).spawn(pump).map(|_| chunks)
}

struct Progress {
    /// That of the last byte read.
    line: Cell<u64>,
    /// Since an event last began or ended.
    bytes: Cell<usize>,
}

/// The input, counted as the parser takes it.
struct Source<'a> {
    chunks: Receiver<io::Result<Vec<u8>>>,
    chunk: Cursor<Vec<u8>>,
    is_line_over: bool,
    stop: &'a Stop,
    progress: &'a Progress,
}

impl Source<'_> {
    fn next_chunk(&self) -> io::Result<Option<Vec<u8>>> {
        while !self.stop.is_requested() {
            match self.chunks.recv_timeout(Duration::from_millis(50)) {
                Ok(chunk) => return chunk.map(Some),
                Err(RecvTimeoutError::Disconnected) => return Ok(None),
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
        Err(io::Error::other("interrupted"))
    }

    /// Enough of the start to hold a byte-order mark.
    fn read_head(&self, head: &mut Vec<u8>) -> io::Result<()> {
        while head.len() < 3
            && let Some(chunk) = self.next_chunk()?
        {
            head.extend(chunk);
        }
        Ok(())
    }
}

impl Read for Source<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut length = self.chunk.read(out)?;
        if length == 0 {
            self.chunk = Cursor::new(self.next_chunk()?.unwrap_or_default());
            length = self.chunk.read(out)?;
        }
        let Progress { line, bytes } = self.progress;
        for byte in &out[..length] {
            line.set(line.get() + u64::from(self.is_line_over));
            self.is_line_over = *byte == b'\n';
            bytes.set(bytes.get() + usize::from(!matches!(byte, b'\n' | b'\r')));
        }
        if bytes.get() > MOST_EVENT_BYTES {
            return Err(io::Error::other(format!(
                "an event is larger than the limit of {} MiB",
                MOST_EVENT_BYTES >> 20
            )));
        }
        Ok(length)
    }
}

struct Reader<'a> {
    progress: &'a Progress,
    mapping: Option<&'a Mapping>,
    take: &'a mut dyn FnMut(Recorded) -> Result<()>,
    /// The first line of the event in hand.
    begun_at: Option<u64>,
    events: u64,
    /// An error from `take`, which the parser cannot carry.
    refusal: Option<Error>,
}

impl Reader<'_> {
    fn part(&mut self) -> Result<()> {
        (self.take)(Recorded { event: Event::reset(), line: self.progress.line.get(), number: self.events, bytes: 0 })
    }

    fn halt<E: de::Error>(&mut self, error: Error) -> E {
        self.refusal = Some(error);
        E::custom("halted")
    }
}

impl<'de> DeserializeSeed<'de> for &mut Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        input.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Reader<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object, or an array of them")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<(), A::Error> {
        let line = self.progress.line.get();
        self.progress.bytes.set(0);
        (self.begun_at, self.events) = (Some(line), self.events + 1);
        let fields = MapAccessDeserializer::new(fields);
        let event = match self.mapping {
            Some(mapping) => mapping.event(Deserialize::deserialize(fields)?),
            None => Event::deserialize(fields)?,
        };
        let recorded = Recorded { event, line, number: self.events, bytes: self.progress.bytes.take() };
        (self.take)(recorded).map_err(|error| self.halt(error))?;
        self.begun_at = None;
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(&mut *self)?.is_some() {}
        self.part().map_err(|error| self.halt(error))
    }
}
