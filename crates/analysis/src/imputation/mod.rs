//! Fits a regression to several completed data sets, and pools the fits.

mod chained;
mod comparison;
mod crude;
mod effects;
mod pooling;
mod predictors;
mod source;
mod stacked;
mod units;

pub(crate) use effects::PoolableModel;
pub(crate) use pooling::{fit_pooled_regression, withhold_unpooled_figures};
