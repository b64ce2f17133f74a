//! Predicted category probabilities, computed by the likelihood kernels.

use std::ops::Range;

use clinfit_core::{
    Design, Error, Estimate, Interval, Matrix, Result, Table, check_confidence, check_length,
    kernel::{
        BLOCK_SIZE, Block, axpy, exp, exp_in_place, map_items, map_tasks, split_into_blocks,
        split_into_chunks,
    },
    report::{Axis, Format, IntervalMethod, Layer, Mark, Panel},
    row,
    rows::{AveragedRows, BoundEquations, Equations, RowAverage, RowTerms},
};
use serde::{Deserialize, Serialize};

use super::{cumulative::add_upper_tails, data::MAX_CATEGORIES, scheme::Scheme};
use crate::{
    link::{Information, Link},
    probability::Probability,
};

/// The serialisable parameters that a multinomial or ordinal model needs for prediction. It
/// contains no input rows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CategoryPredictor {
    pub(super) categories: Vec<String>,
    pub(super) scheme: Scheme,
    pub(super) equations: Equations,
}

/// One row's prediction for one category. If unequal slopes imply a negative probability for any
/// category, all of the row's predictions are NaN.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CategoryPrediction {
    /// The probability of the category.
    pub probability: Probability,
    /// The probability of the category or any earlier one.
    pub cumulative: Probability,
}

/// One row's running sums over the categories, for the delta method.
struct CumulativeState {
    /// The covariance of the row's linear predictors.
    covariance: Matrix,
    probability: f64,
    /// The gradient of `probability` with respect to the linear predictors.
    gradient: Vec<f64>,
}

impl CategoryPredictor {
    /// The coefficients and their covariance.
    pub fn estimate(&self) -> &Estimate {
        self.equations.estimate()
    }

    /// The labels of the categories, in order.
    pub fn categories(&self) -> &[String] {
        &self.categories
    }

    /// Whether the categories are ordered, so that cumulative probabilities are defined.
    pub fn is_ordered(&self) -> bool {
        !matches!(self.scheme, Scheme::Baseline(_))
    }

    pub(super) fn bind_design<'a>(&'a self, design: &'a Design) -> Result<BoundEquations<'a>> {
        let category_count = self.categories.len();
        if !(2..=MAX_CATEGORIES).contains(&category_count)
            || matches!(self.scheme, Scheme::Baseline(baseline) if baseline >= category_count)
        {
            return Err(Error::damaged_model());
        }
        self.equations.bind(design, category_count - 1)
    }

    fn create_row_terms(&self) -> RowTerms {
        let predictor_count = self.categories.len() - 1;
        RowTerms::new(
            predictor_count,
            self.scheme.list_information_pairs(predictor_count).len(),
            self.scheme.count_scratch_columns(predictor_count),
        )
    }

    /// The probability of `category`, averaged over `rows` of `design`. It is NaN if negative.
    pub(super) fn average_probability(
        &self,
        design: &Design,
        category: usize,
        rows: AveragedRows,
    ) -> Result<RowAverage> {
        self.bind_design(design)?.average_prediction(rows, || {
            let mut terms = self.create_row_terms();
            move |eta: &Block, probabilities: &mut [f64], derivatives: &mut Block| {
                terms.resize(eta.row_count());
                let outcomes = &[category as f64; BLOCK_SIZE][..eta.row_count()];
                self.scheme.evaluate(outcomes, Information::Observed, eta, &mut terms);
                for (probability, &log_probability) in probabilities.iter_mut().zip(&terms.value[0])
                {
                    *probability = exp(log_probability);
                }
                for k in 0..derivatives.column_count() {
                    let inputs = probabilities.iter().zip(&terms.score[k]);
                    for (derivative, (&probability, score)) in derivatives[k].iter_mut().zip(inputs)
                    {
                        *derivative = if probability > 0.0 { probability * score } else { 0.0 };
                    }
                }
            }
        })
    }

    /// Calls `visit` for each block of `rows` and each category, with the log probabilities and
    /// scores.
    pub(super) fn visit_blocks(
        &self,
        equations: &BoundEquations,
        rows: Range<usize>,
        mut visit: impl FnMut(Range<usize>, usize, &RowTerms),
    ) {
        let predictor_count = self.categories.len() - 1;
        let mut terms = self.create_row_terms();
        let mut eta = Block::new(predictor_count);
        for block in split_into_blocks(rows) {
            equations.fill_block(block.clone(), &mut eta);
            terms.resize(block.len());
            for category in 0..=predictor_count {
                self.scheme.evaluate(
                    &[category as f64; BLOCK_SIZE][..block.len()],
                    Information::Observed,
                    &eta,
                    &mut terms,
                );
                visit(block.clone(), category, &terms);
            }
        }
    }

    /// For each category, the probability of each row of `design`.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn predict_probabilities(&self, design: &Design) -> Result<Vec<Vec<f64>>> {
        let mut probabilities = vec![Vec::with_capacity(design.row_count()); self.categories.len()];
        self.visit_blocks(
            &self.bind_design(design)?,
            0..design.row_count(),
            |_, category, terms| {
                probabilities[category]
                    .extend(terms.value[0].iter().map(|&log_probability| exp(log_probability)));
            },
        );
        Ok(probabilities)
    }

    /// For each row of `design`, the mean index of its category.
    pub(super) fn predict_mean_categories(&self, design: &Design) -> Result<Vec<f64>> {
        let equations = self.bind_design(design)?;
        let row_chunks = split_into_chunks(design.row_count(), 0);
        let means = map_items(row_chunks, 100 * design.row_count(), |chunk| {
            let mut means = vec![0.0; chunk.len()];
            if let Scheme::Cumulative(link) = self.scheme {
                let mut eta = Block::new(self.categories.len() - 1);
                for (rows, means) in split_into_blocks(chunk).zip(means.chunks_mut(BLOCK_SIZE)) {
                    equations.fill_block(rows, &mut eta);
                    add_upper_tails(link, &eta, means);
                }
                return means;
            }
            self.visit_blocks(&equations, chunk.clone(), |rows, category, terms| {
                let mut probabilities = terms.value[0].to_vec();
                exp_in_place(&mut probabilities);
                axpy(category as f64, &probabilities, &mut means[rows.start - chunk.start..]);
            });
            means
        });
        Ok(means.concat())
    }

    /// For each row of `design`, each category's probabilities, with limits from the logit scale.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn predict(
        &self,
        design: &Design,
        confidence: f64,
    ) -> Result<Vec<Vec<CategoryPrediction>>> {
        check_confidence(confidence)?;
        let equations = self.bind_design(design)?;
        let z = self.equations.critical_value(confidence);
        let row_chunks = split_into_chunks(design.row_count(), 0);
        let chunk_predictions = map_tasks(row_chunks.len(), 1000 * design.row_count(), |index| {
            self.predict_rows(&equations, row_chunks[index].clone(), z)
        });
        let mut rows: Vec<Vec<CategoryPrediction>> =
            chunk_predictions.into_iter().flatten().collect();
        // A negative probability is NaN here, and the other probabilities of its row sum to more
        // than 1.
        let unknown = build_probability(f64::NAN, f64::NAN, z);
        for row in rows
            .iter_mut()
            .filter(|row| row.iter().any(|prediction| prediction.probability.estimate.is_nan()))
        {
            row.fill(CategoryPrediction { probability: unknown, cumulative: unknown });
        }
        Ok(rows)
    }

    /// The predictions for `rows`, with delta-method limits at the critical value `z`.
    fn predict_rows(
        &self,
        equations: &BoundEquations,
        rows: Range<usize>,
        z: f64,
    ) -> Vec<Vec<CategoryPrediction>> {
        let predictor_count = self.categories.len() - 1;
        let mut predictions: Vec<Vec<CategoryPrediction>> = Vec::new();
        let mut states = Vec::new();
        self.visit_blocks(equations, rows.clone(), |block, category, terms| {
            if category == 0 {
                states = Vec::from_iter(block.clone().map(|row| CumulativeState {
                    covariance: equations.compute_covariance(row),
                    probability: 0.0,
                    gradient: vec![0.0; predictor_count],
                }));
                predictions.extend(block.clone().map(|_| Vec::with_capacity(predictor_count + 1)));
            }
            for (i, state) in states.iter_mut().enumerate() {
                let estimate = exp(terms.value[0][i]);
                let gradient: Vec<f64> = (0..predictor_count)
                    .map(|k| if estimate == 0.0 { 0.0 } else { estimate * terms.score[k][i] })
                    .collect();
                state.probability += estimate;
                axpy(1.0, &gradient, &mut state.gradient);
                let probability =
                    build_probability(estimate, state.covariance.quadratic_form(&gradient), z);
                let cumulative = if category == predictor_count {
                    build_probability(1.0, 0.0, z)
                } else {
                    build_probability(
                        state.probability,
                        state.covariance.quadratic_form(&state.gradient),
                        z,
                    )
                };
                predictions[block.start - rows.start + i]
                    .push(CategoryPrediction { probability, cumulative });
            }
        });
        predictions
    }

    /// Plots each category's probability against `values`, which holds the value of `variable` in
    /// each row of `design`. Ordered categories have a second panel of cumulative probabilities.
    ///
    /// # Errors
    /// If a column is missing, or `values` and `design` differ in length.
    pub fn build_panels(
        &self,
        design: &Design,
        variable: &str,
        values: &[f64],
    ) -> Result<Vec<Panel>> {
        check_length(variable, values.len(), design.row_count())?;
        let build_panel = |axis: &str, prefix: &str, curves: &[Vec<f64>]| {
            let build_layer = |(group, curve): (usize, &Vec<f64>)| {
                Layer::new(Mark::Line, values.to_vec(), curve.clone())
                    .group(group)
                    .label(format!("{prefix}{}", self.categories[group]))
            };
            Panel::new(
                Axis::new(variable),
                Axis::probability(axis),
                curves.iter().enumerate().map(build_layer).collect(),
            )
        };
        let mut curves = self.predict_probabilities(design)?;
        let mut panels = vec![build_panel("Probability", "", &curves)];
        if self.is_ordered() {
            curves.pop();
            for k in 1..curves.len() {
                let (preceding, remaining) = curves.split_at_mut(k);
                axpy(1.0, &preceding[k - 1], &mut remaining[0]);
            }
            panels.push(build_panel("Cumulative probability", "up to ", &curves));
        }
        Ok(panels)
    }

    /// The table `predictions`, with one row for each row of `design` and each category.
    ///
    /// # Errors
    /// If a column is missing.
    pub fn build_table(&self, design: &Design, confidence: f64) -> Result<Table> {
        let mut table = Table::new("predictions", "Predicted probabilities")
            .field("row", "Row", Format::Plain)
            .field("category", "Category", Format::Label);
        table = table
            .field("probability", "Probability", Format::Fixed(4))
            .with_error_fields(Format::Fixed(4), IntervalMethod::Wald);
        if self.is_ordered() {
            table = table
                .field("cumulative", "Cumulative", Format::Fixed(4))
                .with_hidden_fields(&["cumulative_low", "cumulative_high"]);
        }
        for (row, predictions) in (1usize..).zip(self.predict(design, confidence)?) {
            for (label, CategoryPrediction { probability, cumulative }) in
                self.categories.iter().zip(predictions)
            {
                table.push(row![
                    row,
                    label,
                    probability.estimate,
                    probability.std_error,
                    probability.limits.low,
                    probability.limits.high,
                    cumulative.estimate,
                    cumulative.limits.low,
                    cumulative.limits.high
                ]);
            }
        }
        Ok(table)
    }
}

/// Adds Wald limits on the logit scale, at the critical value `z`, to `estimate`.
fn build_probability(estimate: f64, variance: f64, z: f64) -> Probability {
    let estimate = estimate.clamp(0.0, 1.0);
    let std_error = variance.abs().sqrt();
    let limits = if variance.is_nan() && z.is_nan() {
        Interval::UNKNOWN
    } else if estimate == 0.0 || estimate == 1.0 {
        Interval::from_margin(estimate, 0.0)
    } else {
        Interval::from_margin(
            Link::Logit.quantile(estimate),
            z * std_error / (estimate * (1.0 - estimate)),
        )
        .map(|logit| Link::Logit.cdf(logit))
    };
    Probability { estimate, std_error, limits }
}
