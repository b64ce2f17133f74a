//! Models whose likelihood is a sum over rows, each seen through a few linear predictors.
//!
//! Binary, multinomial, ordinal and parametric survival models differ only in their [`Family`],
//! which is independent of the covariates, and their [`Structure`], which assigns slopes to
//! predictors.

mod accumulator;
mod average;
mod equations;
mod family;
mod layout;
mod likelihood;
mod model;
mod partitioned;

pub use average::{AveragedRows, RowAverage};
pub use equations::{BoundEquations, Equations};
#[doc(hidden)]
pub use family::RowQuery;
pub use family::{Family, RowTerms, Separate, Structure, list_all_pairs};
pub use likelihood::RowModel;
