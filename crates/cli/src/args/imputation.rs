//! The options of multiple imputation.

use clap::Args;
use clinfit::analysis::ImputationRequest;

const HEADING: &str = "Missing data";

#[derive(Debug, Args)]
pub(super) struct ImputationArgs {
    /// Impute the missing covariates this many times by chained equations, and pool the fits
    #[arg(long, value_name = "M", help_heading = HEADING)]
    impute: Option<usize>,
    /// Columns outside the formula that also predict the missing values
    #[arg(long, value_name = "COL,...", value_delimiter = ',', requires = "impute", help_heading = HEADING)]
    auxiliary: Vec<String>,
    /// The passes of the chained equations over the incomplete columns [default: 5]
    #[arg(long, value_name = "N", requires = "impute", help_heading = HEADING)]
    impute_iterations: Option<usize>,
    /// Pool the fits to completed data sets that are stacked in the file, and numbered by this column
    #[arg(long, value_name = "COL", help_heading = HEADING)]
    imputation_column: Option<String>,
}

impl ImputationArgs {
    pub(super) fn to_request(&self) -> ImputationRequest {
        ImputationRequest {
            count: self.impute,
            auxiliary: self.auxiliary.clone(),
            iteration_count: self.impute_iterations,
            column: self.imputation_column.clone(),
        }
    }
}
