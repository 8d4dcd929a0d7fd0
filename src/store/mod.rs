//! What is kept on disk: corpora and campaign folders.

mod atomic_files;
mod campaign_folder;
pub mod corpus;
mod graph_journal;
mod merge;
mod migration;
mod recording_reader;
mod run_settings;

pub use atomic_files::{check_version, read_json, write_atomically, write_with};
pub use campaign_folder::Folder;
pub use graph_journal::{Journal, Journaled};
pub use merge::{Stored, merge};
pub use recording_reader::read_recording;
pub use run_settings::RunSettings;
