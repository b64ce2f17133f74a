//! The passes over the rows that regress aliased columns on the fitted ones, within strata.

use clinfit_core::{
    Design, Groups, Result, Values,
    kernel::{Covariates, axpy},
    partition::Totals,
};
use serde::{Deserialize, Serialize};

/// A statistic of some columns of a design.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AliasQuery {
    pub(super) statistic: AliasStatistic,
    pub(super) columns: Vec<String>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(super) enum AliasStatistic {
    /// By stratum, the row count and then each column's sum; and each column's largest magnitude.
    Sums,
    /// The cross products and the largest magnitudes of the centred columns. The arguments are each
    /// column's means by stratum.
    CentredProducts,
    /// The largest magnitude of linear combinations of the centred columns. The arguments are the
    /// means, and then the weights of each combination.
    Residuals,
}

fn find_max_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |max: f64, x| max.max(x.abs()))
}

impl AliasQuery {
    /// The totals of the rows of `design`.
    pub(crate) fn evaluate(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        arguments: &[f64],
    ) -> Result<Totals> {
        let single_stratum = || Groups::from_codes("", ["all"], vec![0; design.row_count()]);
        let strata = strata.cloned().map_or_else(single_stratum, Ok)?;
        let columns = design.find_columns(&self.columns)?;
        let centre_columns = || {
            let centre_column = |(values, means): (&&Values, &[f64])| {
                let pairs = values.iter().zip(strata.codes());
                pairs.map(|(value, &stratum)| value - means[stratum as usize]).collect::<Values>()
            };
            Vec::from_iter(
                columns.iter().zip(arguments.chunks(strata.group_count())).map(centre_column),
            )
        };
        Ok(match self.statistic {
            AliasStatistic::Sums => {
                let summands =
                    [None].into_iter().chain(columns.iter().map(|values| Some(&values[..])));
                Totals {
                    sums: summands
                        .flat_map(|values| strata.compute_totals_unchecked(values))
                        .collect(),
                    maxima: columns.iter().map(|values| find_max_magnitude(values)).collect(),
                    ..Totals::default()
                }
            }
            AliasStatistic::CentredProducts => {
                let centred = centre_columns();
                let magnitudes = centred.iter().map(|values| find_max_magnitude(values)).collect();
                let products = Covariates::unscaled(design.row_count(), centred)
                    .compute_gram(&vec![1.0; design.row_count()]);
                Totals::from_maxima(magnitudes).with_symmetric_matrix(&products)
            }
            AliasStatistic::Residuals => {
                let centred = centre_columns();
                let find_max_residual = |weights: &[f64]| {
                    let mut residuals = vec![0.0; design.row_count()];
                    for (&weight, values) in
                        weights.iter().zip(&centred).filter(|(weight, _)| **weight != 0.0)
                    {
                        axpy(weight, values, &mut residuals);
                    }
                    find_max_magnitude(&residuals)
                };
                let combinations =
                    arguments[columns.len() * strata.group_count()..].chunks(columns.len());
                Totals::from_maxima(combinations.map(find_max_residual).collect())
            }
        })
    }
}
