//! The input of a model: columns in terms, groups of rows, and the independent sampling units.

mod constructors;
mod design;
mod groups;
mod partitioned;
mod replacement;
mod running_variance;
mod sampling;
mod schema;
mod standardisation;
mod subset;
mod term;

pub use design::{
    Design, DesignSummary, MAX_COLUMNS, MAX_PENALISED_COLUMNS, MAX_ROWS, Reducer,
    check_column_count, check_column_limit,
};
pub use groups::Groups;
pub use partitioned::DesignQuery;
pub use running_variance::{RunningMoments, RunningVariance};
pub use sampling::{
    MIN_PLAIN_CLUSTER_COUNT, MIN_PREDICTION_CLUSTER_COUNT, SamplingDesign, Variance, VarianceKind,
};
pub use schema::DesignSchema;
pub use term::{Levels, Term};
