//! Aalen-Johansen curves of cumulative incidence, and Gray's test.

mod curve;
mod figure;
mod fit;
mod gray_test;
mod options;
mod report;
mod steps;

pub use curve::{IncidenceCurve, IncidencePoint};
pub use fit::IncidenceFit;
pub use options::CumulativeIncidence;
