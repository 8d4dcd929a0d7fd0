//! What people and other programs read.

mod check;
mod data;
mod dot;
pub mod files;
mod gaps;
pub mod graph_reader;
mod graph_writer;
mod html;
mod itf;
mod junit;
mod laws;
pub mod markdown;
mod mermaid;
pub mod paths_to_state;
mod plain_state;
mod progress;
mod replay;
mod sarif;
mod sequence_diagram;
mod subgraph;
pub mod terminal;
mod timeline;

pub use check::{CheckReport, coverage, headline, last_line};
pub use data::ReportData;
pub use files::Format;
pub use graph_reader::Loaded;
pub use itf::Exporter;
pub use junit::{CaseResult, Suite};
pub use progress::ProgressLine;
pub use replay::{ReplayCounts, announce, conclude_replay, narrate, tell_failures};
pub use terminal::{GREEN, RED, YELLOW, say, show_error, states_reached, warn};
