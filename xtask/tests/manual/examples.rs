//! The Rust examples of the manual, as doctests. Each crate's README is tested by that crate.

#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
mod readme {}

#[doc = include_str!("../../../CONTRIBUTING.md")]
mod contributing {}

#[doc = include_str!("../../../docs/library.md")]
mod library {}

#[doc = include_str!("../../../docs/reports.md")]
mod reports {}

#[doc = include_str!("../../../docs/effects.md")]
mod effects {}

#[doc = include_str!("../../../docs/penalised.md")]
mod penalised {}
