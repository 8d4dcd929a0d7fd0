//! Discovery on services in memory.
