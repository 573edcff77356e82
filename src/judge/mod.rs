//! The judge: a model that answers prose checks.
