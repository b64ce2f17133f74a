#![doc = include_str!("../README.md")]

mod data;
mod distribution;
mod likelihood;
mod ordered_rows;
mod posterior;
mod truncation;
mod unimodal;

pub use clinfit_bayes::{
    Convergence, Draws, Marginal, Prior, PriorFamily, Progress, Run, Sampler, Sampling, Summary,
    Support,
};
pub use clinfit_core::prelude::*;
pub use clinfit_survival::{CoxFit, CoxPredictor, Surv, Ties};
pub use distribution::FrailtyDistribution;
pub use likelihood::{
    BaselineCurve, DistributionFit, Frailty, FrailtyBaseline, FrailtyBlock, FrailtyFit,
    FrailtyPrediction, FrailtyPredictor, GroupFrailty, HazardCurve, VarianceMethod,
};
pub use posterior::{
    BaselineModel, Bayes, BayesFit, BayesPrediction, BayesPredictor, PosteriorSurvival,
};
pub use truncation::Truncation;
