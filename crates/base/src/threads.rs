//! Locks and threads that pass a panic on, and start no other.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic elsewhere ends the run anyway, so a poisoned lock need not start another.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits for a thread, and passes its panic on.
pub fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
