//! Version 2 tasks.
