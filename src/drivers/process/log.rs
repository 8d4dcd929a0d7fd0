//! What a started target writes, kept within bounds.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeWriter, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use base::error::Error;
use base::threads::lock;

use crate::secrets::mask;

const TAIL_LINES: usize = 40;
const LONGEST_LINE: u64 = 4_096;
/// A log of this size becomes the `.old` one.
const FILE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct TargetLog(Arc<Mutex<Kept>>);

struct Kept {
    tail: VecDeque<String>,
    path: Option<PathBuf>,
    file: Option<(File, u64)>,
}

impl TargetLog {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self(Arc::new(Mutex::new(Kept { tail: VecDeque::new(), path, file: None })))
    }

    /// A pipe into this log, for a child's output, and the thread that reads it.
    pub fn pipe(&self) -> io::Result<(PipeWriter, JoinHandle<()>)> {
        let (reader, writer) = io::pipe()?;
        let log = self.clone();
        let thread = std::thread::Builder::new().name("target log".into()).spawn(move || {
            let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
            while reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
                log.add(&mask(String::from_utf8_lossy(&line).trim_end()));
                line.clear();
            }
        })?;
        Ok((writer, thread))
    }

    fn add(&self, line: &str) {
        let mut kept = lock(&self.0);
        // A log that cannot be written must not block the target. The campaign's own files report a full disk.
        let _ = kept.append(line);
        if kept.tail.len() == TAIL_LINES {
            kept.tail.pop_front();
        }
        kept.tail.push_back(line.to_owned());
    }

    pub fn clear_tail(&self) {
        lock(&self.0).tail.clear();
    }

    /// An error with the last lines after its message.
    pub fn explaining(&self, message: String) -> Error {
        match self.tail() {
            tail if tail.is_empty() => Error::unusable(message),
            tail => Error::unusable(format!("{message}\nIt last wrote:\n{tail}")),
        }
    }

    pub fn tail(&self) -> String {
        // The last lines may still be in the pipe.
        std::thread::sleep(Duration::from_millis(5));
        lock(&self.0).tail.make_contiguous().join("\n")
    }
}

impl Kept {
    fn append(&mut self, line: &str) -> io::Result<()> {
        let Some(path) = &self.path else { return Ok(()) };
        let (mut file, size) = match self.file.take() {
            Some(open) => open,
            None => {
                fs::create_dir_all(path.with_file_name(""))?;
                (File::options().create(true).append(true).open(path)?, fs::metadata(path)?.len())
            }
        };
        file.write_all(format!("{line}\n").as_bytes())?;
        match size + line.len() as u64 + 1 {
            size if size < FILE_BYTES => self.file = Some((file, size)),
            _ => fs::rename(path, path.with_extension("old.log"))?,
        }
        Ok(())
    }
}
