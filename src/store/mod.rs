//! What is kept on disk: corpora and campaign folders.

mod atomic_files;
mod campaign_folder;
pub mod corpus;
mod event_log;
mod graph_journal;
mod merge;
mod run_settings;

pub use atomic_files::{check_version, read_json, write_atomically, write_with};
pub use campaign_folder::Folder;
pub use event_log::read_recording;
pub use graph_journal::{Journal, Journaled};
pub use merge::merge;
pub use run_settings::RunSettings;
