//! Robust covariances and score tests, from the score of each independent unit.

use super::{fit_problem::MIN_DIVERGING_FRACTION, objective::Objective};
use crate::{
    data::{Design, MIN_PREDICTION_CLUSTER_COUNT, SamplingDesign, Variance, VarianceKind},
    error::{Error, ErrorKind, Result, format_name_list},
    estimate::Test,
    kernel::{Values, axpy, dot, map_tasks, zeros},
    matrix::Matrix,
    message,
    model::Model,
    number_format::format_count,
    optimise::{Newton, Solution, TerminationReason},
    option_hint::OptionName,
    options::{FitOptions, Penalty},
    vector::max_norm,
    vectorised,
    warning::{Warning, WarningKind},
};

/// The maximum number of values, units times parameters squared, that the correction stores.
const MAX_LEVERAGE_VALUES: usize = 100_000_000;
/// The step of a central difference, in the solver's units.
const DIFFERENCE_STEP: f64 = 1e-5;
/// The smallest fraction of the information, or of the expected events, that removing a unit
/// leaves.
const MIN_REMAINING_FRACTION: f64 = 1e-7;

/// For each parameter, the total score of each unit.
pub(super) fn sum_scores(
    model: &dyn Model,
    sampling: &SamplingDesign,
    theta: &[f64],
) -> Result<Vec<Values>> {
    let mut totals = Vec::with_capacity(theta.len());
    model.visit_row_scores(theta, &mut |scores| totals.push(sampling.sum_by_unit(scores)))?;
    Ok(totals)
}

/// The cross products of the units' scores, with no correction.
///
/// # Errors
/// If the likelihood is not a sum of row contributions.
#[doc(hidden)]
pub fn sum_score_products(
    model: &dyn Model,
    sampling: &SamplingDesign,
    theta: &[f64],
) -> Result<Matrix> {
    match (!theta.is_empty()).then(|| model.compute_score_products(theta)).flatten() {
        Some(products) => Ok(products),
        None => Ok(sampling.compute_cross_products(sum_scores(model, sampling, theta)?)),
    }
}

/// Rejects an indicator column that marks rows of a single cluster, or all rows but some of one.
/// That cluster's residuals sum to 0 along it, so its robust error would be far too small. The
/// plain sandwich, when it is asked for, is computed as other programs do.
pub(super) fn check_cluster_support(
    design: &Design,
    sampling: &SamplingDesign,
    columns: &[usize],
    options: &FitOptions,
) -> Result<()> {
    let is_checked = matches!(options.variance, Variance::Automatic | Variance::Corrected);
    let Some(clusters) = design.clusters().and(sampling.units()).filter(|_| is_checked) else {
        return Ok(());
    };
    let is_in_one_cluster = |is_marked: &dyn Fn(usize) -> bool| {
        let mut units =
            (0..design.row_count()).filter(|&row| is_marked(row)).map(|r| clusters.codes()[r]);
        units.next().is_some_and(|first| {
            sampling.multiplicity(first as usize) == 1.0 && units.all(|unit| unit == first)
        })
    };
    for (term, term_columns) in design.terms() {
        let iter_indicators = || design.columns()[term_columns.clone()].iter();
        let is_fitted = |column: &usize| columns.binary_search(column).is_ok();
        if !term_columns.clone().any(|column| is_fitted(&column))
            || !term_columns.clone().all(|column| design.is_indicator(column))
        {
            continue;
        }
        let mut fitted_columns =
            term_columns.clone().filter(is_fitted).map(|j| &design.columns()[j]);
        if fitted_columns.any(|x| is_in_one_cluster(&|row| x.get_value(row) == 1.0))
            || is_in_one_cluster(&|row| iter_indicators().all(|x| x.get_value(row) == 0.0))
        {
            let problem = format!(
                "one of its levels occurs in a single cluster of `{}`, so it has no robust error",
                clusters.name()
            );
            return Err(Error::data(problem).in_column(&term.name).remedy(message!(
                "Merge that level or remove the term. If that error is of no interest, use {}",
                OptionName::Variance.with_value("robust")
            )));
        }
    }
    Ok(())
}

/// A warning if there are too few clusters for the intervals of this kind of variance.
pub(super) fn warn_of_few_clusters(design: &Design, sampling: &SamplingDesign) -> Option<Warning> {
    let clusters = design.clusters().and(sampling.units())?;
    let consequence = match (sampling.kind(), clusters.group_count()) {
        (VarianceKind::Robust, ..20) => {
            message!(
                "robust errors tend to be too small. Use {}",
                OptionName::Variance.with_value("corrected")
            )
        }
        (VarianceKind::Corrected, ..MIN_PREDICTION_CLUSTER_COUNT) => {
            "too few for the limits of predictions and of measures of performance, which are NE"
                .into()
        }
        _ => return None,
    };
    let message = message!(
        "`{}` has only {} clusters: {}.",
        clusters.name(),
        clusters.group_count().to_string(),
        consequence
    );
    Some(Warning::new(WarningKind::Approximation, message))
}

/// The sandwich covariance, where `inverse_information` is the inverse information, both in the
/// solver's units.
pub(super) fn compute_robust_covariance(
    model: &dyn Model,
    sampling: &SamplingDesign,
    theta: &[f64],
    inverse_information: &Matrix,
) -> Result<Matrix> {
    let unit_count = sampling.independent_count();
    if let Some(units) = sampling.units().filter(|_| unit_count <= theta.len() as f64) {
        let problem = format!(
            "{} cannot give robust errors for {}",
            format_count(unit_count, "cluster", "clusters"),
            format_count(theta.len() as f64, "parameter", "parameters")
        );
        return Err(Error::data(problem)
            .in_column(units.name())
            .remedy("Use the column as a term or in strata() instead"));
    }
    let products = match sampling.kind() {
        VarianceKind::Corrected => {
            sampling.compute_cross_products(compute_adjusted_scores(model, sampling, theta)?)
        }
        VarianceKind::Model | VarianceKind::Robust => sum_score_products(model, sampling, theta)?,
    };
    Ok(inverse_information.compute_sandwich(&products))
}

/// Adds to `sandwich` the model-based covariance of the parameters that are infinite without the
/// penalty of `solution`, and then returns a warning. Their rows have scores near 0, from which the
/// sandwich alone would give errors that are many times too small.
pub(super) fn add_separated_variance(
    model: &dyn Model,
    solution: &Solution,
    sandwich: &mut Matrix,
) -> Option<Warning> {
    let unpenalised = Objective { model, penalty: Penalty::None };
    let evaluation = model.evaluate(&solution.theta);
    let information = evaluation.information.clone();
    let limit = unpenalised.maximise(Newton::default(), None, solution.theta.clone(), evaluation);
    let TerminationReason::Diverged(direction) = limit.termination_reason else { return None };
    let threshold = MIN_DIVERGING_FRACTION * max_norm(&direction);
    let indices = Vec::from_iter((0..direction.len()).filter(|&j| direction[j].abs() > threshold));
    let covariance = information.select_submatrix_unchecked(&indices).invert();
    for (row, &i) in indices.iter().enumerate() {
        for (column, &j) in indices.iter().enumerate() {
            sandwich[(i, j)] += covariance[(row, column)];
        }
    }
    let names = format_name_list(indices.iter().map(|&j| &model.parameters()[j].name));
    let message = format!(
        "The data are separated, so the robust variance of {names} also includes the model-based one. It is conservative."
    );
    Some(Warning::new(WarningKind::Approximation, message))
}

/// The units' scores, whose cross products are the middle matrix of the sandwich estimator.
///
/// The corrected form is the one-step jackknife. A unit with score `u` and information `A_u`, out
/// of a total `A`, moves the estimate by `(A - A_u)⁻¹ u` (Mancl and DeRouen, 2001). The jackknife's
/// factor for `G` units is `(G - 1) / G`.
pub(super) fn compute_adjusted_scores(
    model: &dyn Model,
    sampling: &SamplingDesign,
    theta: &[f64],
) -> Result<Vec<Values>> {
    let scores = sum_scores(model, sampling, theta)?;
    if sampling.kind() != VarianceKind::Corrected {
        return Ok(scores);
    }
    let parameter_count = theta.len();
    let informations = compute_unit_informations(model, sampling, theta)?;
    let mut total = Matrix::zeros(parameter_count, parameter_count);
    for information in &informations {
        total.add_scaled(1.0, information);
    }
    let baseline = BaselineLeverage::new(model, sampling, theta);
    let factor = (1.0 - 1.0 / sampling.independent_count()).sqrt();
    let mut adjusted = vec![Vec::with_capacity(informations.len()); parameter_count];
    for (unit, information) in informations.iter().enumerate() {
        // The margin keeps the matrix invertible if this unit alone determines a parameter.
        const MAX_LEVERAGE: f64 = 1.0 - MIN_REMAINING_FRACTION;
        let mut remaining_information = total.clone();
        remaining_information.add_scaled(-MAX_LEVERAGE / sampling.multiplicity(unit), information);
        let mut score = Vec::from_iter(scores.iter().map(|totals| totals[unit]));
        if let Some(baseline) = &baseline {
            baseline.eliminate_intercept(
                unit,
                sampling.multiplicity(unit),
                &mut remaining_information,
                &mut score,
            );
        }
        let shift = remaining_information.invert().multiply_vector(&score);
        for (j, column) in adjusted.iter_mut().enumerate() {
            column.push(factor * dot(total.row(j), &shift));
        }
    }
    Ok(adjusted.into_iter().map(Values::from).collect())
}

/// Each unit's leverage through the level of a baseline hazard, which acts as an intercept. Without
/// it, the error of a covariate that is constant within few clusters is too small.
struct BaselineLeverage {
    /// Each unit's observed and expected events.
    observed: Values,
    expected: Values,
    expected_total: f64,
    /// For each parameter, the derivative of each unit's expected events.
    slopes: Vec<Vec<f64>>,
}

impl BaselineLeverage {
    fn new(model: &dyn Model, sampling: &SamplingDesign, theta: &[f64]) -> Option<Self> {
        let count_events = |theta: &[f64]| {
            Some(model.count_row_events(theta)?.map(|events| sampling.sum_by_unit(&events)))
        };
        let [observed, expected] = count_events(theta)?;
        let differentiate = |column: usize| {
            let [below, above] = [-DIFFERENCE_STEP, DIFFERENCE_STEP].map(|step| {
                let mut shifted_theta = theta.to_vec();
                shifted_theta[column] += step;
                count_events(&shifted_theta).map(|[_, expected]| expected)
            });
            Some(
                below?
                    .iter()
                    .zip(above?.iter())
                    .map(|(a, b)| (b - a) / (2.0 * DIFFERENCE_STEP))
                    .collect(),
            )
        };
        let slopes = (0..theta.len()).map(differentiate).collect::<Option<_>>()?;
        Some(Self { observed, expected_total: expected.iter().sum(), expected, slopes })
    }

    /// Eliminates the intercept from the Newton step without one of the `copy_count` copies of
    /// `unit`, by a Schur complement.
    fn eliminate_intercept(
        &self,
        unit: usize,
        copy_count: f64,
        information: &mut Matrix,
        score: &mut [f64],
    ) {
        let other_events = self.expected_total - self.expected[unit] / copy_count;
        if other_events > MIN_REMAINING_FRACTION * self.expected_total {
            let slopes = Vec::from_iter(self.slopes.iter().map(|slopes| slopes[unit] / copy_count));
            information.add_outer_product(-1.0 / other_events, &slopes);
            axpy((self.observed[unit] - self.expected[unit]) / other_events, &slopes, score);
        }
    }
}

/// Minus the derivative of each unit's score, by central differences. This serves every model,
/// including Cox's, in which a unit's score depends on the other units.
fn compute_unit_informations(
    model: &dyn Model,
    sampling: &SamplingDesign,
    theta: &[f64],
) -> Result<Vec<Matrix>> {
    let parameter_count = theta.len();
    if sampling.unit_count().saturating_mul(parameter_count * parameter_count) > MAX_LEVERAGE_VALUES
    {
        let problem = format!(
            "{} units and {parameter_count} parameters are too many for the corrected variance",
            sampling.unit_count()
        );
        return Err(Error::new(ErrorKind::Limit, problem).remedy(message!(
            "Use {}, which needs no correction with so many units",
            OptionName::Variance.with_value("robust")
        )));
    }
    let mut informations =
        vec![Matrix::zeros(parameter_count, parameter_count); sampling.unit_count()];
    let mut shifted_theta = theta.to_vec();
    for column in 0..parameter_count {
        for step in [-DIFFERENCE_STEP, DIFFERENCE_STEP] {
            shifted_theta[column] = theta[column] + step;
            for (row, totals) in sum_scores(model, sampling, &shifted_theta)?.iter().enumerate() {
                for (information, total) in informations.iter_mut().zip(totals.iter()) {
                    information[(row, column)] -= total / (2.0 * step);
                }
            }
        }
        shifted_theta[column] = theta[column];
    }
    Ok(informations)
}

/// For each row of `matrix`, that linear combination of `columns`.
#[doc(hidden)]
pub fn combine_columns(matrix: &Matrix, columns: &[Values]) -> Vec<Values> {
    let length = columns.first().map_or(0, |column| column.len());
    map_tasks(matrix.row_count(), matrix.row_count() * columns.len() * length, |row| {
        let mut total = zeros(length);
        vectorised!(for (column, &factor) in columns.iter().zip(matrix.row(row)) {
            axpy(factor, column, &mut total);
        });
        total.into()
    })
}

/// The robust score test of the parameters at `tested`, where the others are at their maximum.
/// `cross_products` are those of the units' scores.
#[doc(hidden)]
pub fn test_robust_score(
    sampling: &SamplingDesign,
    gradient: &[f64],
    information: &Matrix,
    cross_products: &Matrix,
    tested: &[usize],
) -> Test {
    let nuisance = Vec::from_iter((0..gradient.len()).filter(|j| !tested.contains(j)));
    let Some(factor) = information.select_submatrix_unchecked(&nuisance).cholesky() else {
        return Test::new(f64::NAN, tested.len());
    };
    // Each row of `projection` subtracts from one tested score its regression on the nuisance
    // scores.
    let mut projection = Matrix::zeros(tested.len(), gradient.len());
    for (row, &index) in tested.iter().enumerate() {
        let slopes =
            factor.solve(&Vec::from_iter(nuisance.iter().map(|&j| information[(j, index)])));
        for (&j, slope) in nuisance.iter().zip(slopes) {
            projection[(row, j)] = -slope;
        }
        projection[(row, index)] = 1.0;
    }
    sampling.test_scores(
        &projection.multiply_vector(gradient),
        &projection.compute_sandwich(cross_products),
    )
}

impl SamplingDesign {
    /// The test that `scores` have mean 0, where `cross_products` are those of the units' scores.
    /// It is not estimable with too few units for its degrees of freedom.
    #[doc(hidden)]
    pub fn test_scores(&self, scores: &[f64], cross_products: &Matrix) -> Test {
        let test = Test::from_quadratic_form(scores, cross_products);
        let unit_count = self.independent_count();
        // One degree of freedom is for the parameters that were estimated under the null.
        let denominator_df = unit_count - test.df as f64 - 1.0;
        if denominator_df < 1.0 {
            return Test::new(f64::NAN, test.df);
        }
        if self.kind() != VarianceKind::Corrected {
            return test;
        }
        // Uncentred products bound the statistic by `unit_count`. This is Hotelling's
        // transformation.
        let ratio = test.statistic / (unit_count - test.statistic).max(0.0);
        test.with_f_reference(ratio * denominator_df / test.df as f64, denominator_df)
    }
}
