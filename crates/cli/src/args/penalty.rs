//! The options of ridge, lasso and elastic-net fits.

use clap::Args;
use clinfit::analysis::{PenaltyKind, PenaltyRequest, RegressionRequest};

use super::{parsers::create_choice_parser, regression::RegressionArgs};

// clap waives `requires` for an argument that conflicts with a given one, as `penalty` and `select`
// do. Each one's options must therefore conflict with the other.
#[derive(Debug, Args)]
#[command(next_help_heading = "Penalty")]
pub(crate) struct PenaltyArgs {
    /// Shrink the coefficients; the lasso and the elastic net also set some to 0
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<PenaltyKind>(), group = "term_choice", conflicts_with_all = ["enter", "stay", "criterion"])]
    penalty: Option<PenaltyKind>,
    /// The lasso's share of an elastic net, from 0 to 1 [default: 0.5]
    #[arg(
        long,
        value_name = "A",
        requires = "penalty",
        conflicts_with = "select",
        allow_negative_numbers = true
    )]
    alpha: Option<f64>,
    /// The strength of the penalty, on glmnet's scale [default: by cross-validation]
    #[arg(
        long,
        value_name = "L",
        requires = "penalty",
        conflicts_with = "select",
        allow_negative_numbers = true
    )]
    lambda: Option<f64>,
    /// The number of random folds that choose lambda; 0 gives the path alone [default: 10]
    #[arg(long, value_name = "K", requires = "penalty", conflicts_with = "select")]
    folds: Option<usize>,
    /// The column that gives each row's fold
    #[arg(long, value_name = "COL", requires = "penalty", conflicts_with = "select")]
    fold_column: Option<String>,
}

impl PenaltyArgs {
    /// The request of `regression`, with any penalty.
    pub(super) fn to_request(&self, regression: &RegressionArgs) -> RegressionRequest {
        let penalty = self.penalty.map(|kind| PenaltyRequest {
            kind,
            alpha: self.alpha,
            lambda: self.lambda,
            fold_count: self.folds,
            fold_column: self.fold_column.clone(),
            keep: regression.keep.clone(),
        });
        RegressionRequest { penalty, ..regression.to_request() }
    }
}
