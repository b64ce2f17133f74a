//! Bayesian Cox and frailty models.

mod baseline;
mod build;
mod credible_interval;
mod estimation;
mod figures;
mod fit;
mod frailty_updates;
mod integrated;
mod jumps;
mod metropolis;
mod model;
mod normal_approximation;
mod options;
mod predict;
mod priors;
mod reparameterisation;
mod report;
#[cfg(test)]
mod tests;
mod traits;
mod validation;
mod worker;

pub use fit::BayesFit;
pub use options::{BaselineModel, Bayes};
pub use predict::{BayesPrediction, BayesPredictor, PosteriorSurvival};
