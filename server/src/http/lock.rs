//! The one way in which a lock is taken.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// A panic in one request must not take its sandbox down with it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
