//! What every part of tlafuzz needs: the error type, text, and the request to stop.

pub mod error;
pub mod stop;
pub mod stopwatch;
pub mod temp_folder;
pub mod text;
pub mod threads;
