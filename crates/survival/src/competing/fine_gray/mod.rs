//! Fine and Gray's (1999) regression on the subdistribution hazard.

mod baseline;
mod censoring;
mod derivatives;
mod fit;
mod index;
mod model;
mod report;
mod scores;
mod segments;
mod sweep;
mod tile;

pub use fit::{FineGray, FineGrayFit};
