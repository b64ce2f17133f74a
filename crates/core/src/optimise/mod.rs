//! Newton's method for any log-likelihood, with its termination returned as data.

mod conjugate_gradient;
mod evaluation;
mod newton;

pub use conjugate_gradient::solve_by_conjugate_gradients;
pub(crate) use evaluation::factorise_with_ridge;
pub use evaluation::{Curvature, Evaluation};
pub use newton::{ConvergenceCriterion, Newton, Solution, TerminationReason};
