//! Contrasts and marginal effects of any regression, and their tables.

mod contrast;
mod level_pairs;
mod marginal_means;
mod model;
mod standardisation;
mod table;

pub use contrast::ContrastEvaluator;
pub use level_pairs::list_level_pairs;
pub use marginal_means::{MarginalCurves, MarginalMeans, MarginalVariance, Measure};
pub use model::{Effects, OutcomeBound};
pub use standardisation::{MeanEstimator, MeanInfluence, Standardisation};
pub use table::{Effect, EffectScale, append_holm_p_values, tabulate_effects};
