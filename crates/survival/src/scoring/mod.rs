//! The performance of given predictions of a time to an event, as in an external validation.

mod follow_up;
mod horizon;
mod scorer;
mod uno;

pub use horizon::HorizonScorer;
pub use scorer::SurvivalScorer;
pub(crate) use scorer::differentiate_harrell_c;
