//! Repository layouts, and the choice of arms.
