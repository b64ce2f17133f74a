//! Multiple imputation by chained equations.

use std::fmt;

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use super::{
    categories::draw_categories,
    matching::{MissingPattern, match_donors},
};
use crate::{
    data::MAX_ROWS,
    error::{Error, ErrorKind, Result, check_length},
    kernel::{Values, compute_min_max},
};

/// The default number of passes over the incomplete variables.
pub const DEFAULT_IMPUTATION_ITERATIONS: usize = 5;
/// The maximum number of passes over the incomplete variables.
pub const MAX_IMPUTATION_ITERATIONS: usize = 1000;
/// The maximum number of levels of an incomplete factor.
pub const MAX_IMPUTED_LEVELS: usize = 50;
/// The maximum number of coefficients in one imputation model.
const MAX_COEFFICIENT_COUNT: usize = 2000;

/// The model from which a variable's missing values are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImputationMethod {
    /// Predictive mean matching, for numbers.
    Matching,
    /// Logistic regression, for a variable with two values.
    Logistic,
    /// Multinomial logistic regression, for a factor with more levels.
    Multinomial,
}

impl ImputationMethod {
    /// The name in a report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Matching => "predictive mean matching",
            Self::Logistic => "logistic regression",
            Self::Multinomial => "multinomial regression",
        }
    }
}

/// A variable with missing values.
#[derive(Clone)]
pub struct IncompleteVariable {
    name: String,
    pattern: MissingPattern,
    /// Its standardised columns as a predictor, which are 0 in the missing rows.
    columns: Vec<Values>,
    /// One observed row of each category. It is empty for numbers.
    category_rows: Vec<u32>,
    /// For each category after the first, 1 where it is observed and otherwise 0.
    indicators: Vec<Vec<f64>>,
}

// The values are patient data, so they are not printed.
impl fmt::Debug for IncompleteVariable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("IncompleteVariable")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl IncompleteVariable {
    /// Numbers, in which NaN is missing. With exactly two distinct values, they are categories.
    ///
    /// # Errors
    /// If no value is observed, or one is infinite.
    pub fn from_numbers(name: &str, values: &[f64]) -> Result<Self> {
        Self::new(name, values, false)
    }

    /// Unordered categories, each coded by a number. NaN is missing.
    ///
    /// # Errors
    /// As [`from_numbers`](Self::from_numbers), or with more than [`MAX_IMPUTED_LEVELS`] categories.
    pub fn from_categories(name: &str, codes: &[f64]) -> Result<Self> {
        Self::new(name, codes, true)
    }

    fn new(name: &str, values: &[f64], is_factor: bool) -> Result<Self> {
        if values.len() > MAX_ROWS {
            let problem = format!("{} rows is over the limit of {MAX_ROWS}", values.len());
            return Err(Error::new(ErrorKind::Limit, problem));
        }
        if let Some(row) = values.iter().position(|value| value.is_infinite()) {
            return Err(Error::data("the value is infinite").in_column(name).at_row(row));
        }
        let (missing_rows, observed_rows): (Vec<u32>, Vec<u32>) =
            (0..values.len() as u32).partition(|&row| values[row as usize].is_nan());
        if observed_rows.is_empty() {
            return Err(Error::data("no value is observed, so none can be imputed")
                .in_column(name)
                .remedy("Leave out the column"));
        }
        let max_category_count = if is_factor { MAX_IMPUTED_LEVELS } else { 2 };
        let mut category_rows: Vec<u32> = Vec::new();
        for &row in &observed_rows {
            let is_new =
                category_rows.iter().all(|&other| values[other as usize] != values[row as usize]);
            if is_new && category_rows.len() <= max_category_count {
                category_rows.push(row);
            }
        }
        if is_factor && category_rows.len() > max_category_count {
            let problem =
                format!("a factor to impute can have at most {MAX_IMPUTED_LEVELS} levels");
            return Err(Error::new(ErrorKind::Limit, problem)
                .in_column(name)
                .remedy("Merge levels"));
        }
        if !(2..=max_category_count).contains(&category_rows.len()) {
            category_rows.clear();
        }
        category_rows.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));
        let create_indicator = |&row: &u32| {
            Vec::from_iter(values.iter().map(|&value| f64::from(value == values[row as usize])))
        };
        let indicators = Vec::from_iter(category_rows.iter().skip(1).map(create_indicator));
        let columns = match &indicators[..] {
            [] => vec![standardise_rows(values, &observed_rows)],
            _ => indicators.iter().map(|x| standardise_rows(x, &observed_rows)).collect(),
        };
        let observed_indicator = values.iter().map(|value| f64::from(!value.is_nan())).collect();
        let pattern = MissingPattern { observed_rows, missing_rows, observed_indicator };
        Ok(Self { name: name.to_owned(), pattern, columns, category_rows, indicators })
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The rows in which it is missing, ascending.
    pub fn missing_rows(&self) -> &[u32] {
        &self.pattern.missing_rows
    }

    /// The model that imputes it.
    pub fn method(&self) -> ImputationMethod {
        match self.indicators.len() {
            0 => ImputationMethod::Matching,
            1 => ImputationMethod::Logistic,
            _ => ImputationMethod::Multinomial,
        }
    }

    /// Its columns, with each missing row copied from its entry in `donors`.
    fn complete_columns(&self, donors: &[u32]) -> Vec<Values> {
        let complete_column = |column: &Values| {
            let mut values = column.to_vec();
            for (&row, &donor) in self.pattern.missing_rows.iter().zip(donors) {
                values[row as usize] = column[donor as usize];
            }
            values.into()
        };
        self.columns.iter().map(complete_column).collect()
    }

    /// A donor for each missing row, given `predictors`. `theta` carries a warm start.
    fn draw_donors(
        &self,
        predictors: Vec<Values>,
        theta: &mut Vec<f64>,
        rng: &mut ChaCha8Rng,
    ) -> Result<Vec<u32>> {
        match self.method() {
            ImputationMethod::Matching => {
                match_donors(predictors, &self.columns[0], &self.pattern, rng)
            }
            ImputationMethod::Logistic | ImputationMethod::Multinomial => {
                let categories =
                    draw_categories(predictors, &self.indicators, &self.pattern, theta, rng)?;
                Ok(categories.into_iter().map(|category| self.category_rows[category]).collect())
            }
        }
    }
}

/// `values` with mean 0 and variance 1 in `rows`, and 0 in the others or if they are constant.
fn standardise_rows(values: &[f64], rows: &[u32]) -> Values {
    let mut selected = Vec::from_iter(rows.iter().map(|&row| values[row as usize]));
    let mut standardised = vec![0.0; values.len()];
    if let Some((min, max)) = compute_min_max(&selected).filter(|(min, max)| min < max) {
        // Scaling to the unit interval first prevents overflow of the squares.
        for value in &mut selected {
            *value = (*value - min) / (max - min);
        }
        let count = rows.len() as f64;
        let mean = selected.iter().sum::<f64>() / count;
        let variance = selected.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        for (&row, value) in rows.iter().zip(selected) {
            standardised[row as usize] = (value - mean) / variance.sqrt();
        }
    }
    standardised.into()
}

/// Imputes each incomplete variable in turn from all the others, and from complete predictors.
///
/// An imputation is a donor for each missing value: a row whose observed value it copies.
///
/// ```
/// use clinfit_core::{ChainedEquations, IncompleteVariable};
///
/// let age = [50.0, 61.0, f64::NAN, 44.0, 58.0, 70.0, 66.0];
/// let outcome = vec![0.0, 1.0, 1.0, 0.0, 0.0, 1.0, 1.0];
/// let variable = IncompleteVariable::from_numbers("age", &age)?;
/// let equations = ChainedEquations::new(vec![variable], &[outcome.into()])?;
/// let donors = equations.draw_donors(1, 0)?;
/// assert!(age[donors[0][0] as usize] >= 44.0);
/// # Ok::<(), clinfit_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct ChainedEquations {
    variables: Vec<IncompleteVariable>,
    /// The intercept, then the standardised complete predictors that vary.
    complete_columns: Vec<Values>,
    iteration_count: usize,
}

impl ChainedEquations {
    /// The equations of `variables`. The complete `predictors` must include the outcome of the
    /// analysis, or its estimates are biased towards 0.
    ///
    /// # Errors
    /// If the lengths differ, a predictor is not finite, or an imputation model is too large.
    pub fn new(variables: Vec<IncompleteVariable>, predictors: &[Values]) -> Result<Self> {
        let row_count = variables.first().map_or(0, |variable| variable.columns[0].len());
        let all_rows = Vec::from_iter(0..row_count as u32);
        let mut complete_columns = vec![Values::from(vec![1.0; row_count])];
        for predictor in predictors.iter().filter(|_| !variables.is_empty()) {
            check_length("predictors", predictor.len(), row_count)?;
            if let Some(row) = predictor.iter().position(|value| !value.is_finite()) {
                return Err(Error::data("a complete predictor is not finite").at_row(row));
            }
            if predictor.iter().any(|&value| value != predictor[0]) {
                complete_columns.push(standardise_rows(predictor, &all_rows));
            }
        }
        let column_count = complete_columns.len()
            + variables.iter().map(|variable| variable.columns.len()).sum::<usize>();
        for variable in &variables {
            check_length(&variable.name, variable.columns[0].len(), row_count)?;
            let count = variable.columns.len() * (column_count - variable.columns.len());
            if count > MAX_COEFFICIENT_COUNT {
                let problem = format!(
                    "its imputation model has {count} coefficients, over the limit of \
                     {MAX_COEFFICIENT_COUNT}"
                );
                return Err(Error::new(ErrorKind::Limit, problem)
                    .in_column(&variable.name)
                    .remedy("Merge levels, or use fewer covariates"));
            }
        }
        Ok(Self { variables, complete_columns, iteration_count: DEFAULT_IMPUTATION_ITERATIONS })
    }

    /// Sets the number of passes over the variables.
    ///
    /// # Errors
    /// If `iteration_count` is 0 or over [`MAX_IMPUTATION_ITERATIONS`].
    pub fn with_iterations(self, iteration_count: usize) -> Result<Self> {
        Self::check_iteration_count(iteration_count)?;
        Ok(Self { iteration_count, ..self })
    }

    /// Checks the argument of [`with_iterations`](Self::with_iterations).
    ///
    /// # Errors
    /// As that method.
    pub fn check_iteration_count(iteration_count: usize) -> Result<()> {
        if (1..=MAX_IMPUTATION_ITERATIONS).contains(&iteration_count) {
            return Ok(());
        }
        Err(Error::option(format!(
            "the number of iterations must be from 1 to {MAX_IMPUTATION_ITERATIONS}, got \
             {iteration_count}"
        )))
    }

    /// The incomplete variables.
    pub fn variables(&self) -> &[IncompleteVariable] {
        &self.variables
    }

    /// The number of passes over the variables. A single variable has one, because its predictors
    /// never change.
    pub fn iteration_count(&self) -> usize {
        if self.variables.len() == 1 { 1 } else { self.iteration_count }
    }

    /// For each variable, the donor of each of its missing rows. The result depends only on `seed`
    /// and `imputation_index`.
    ///
    /// # Errors
    /// If a variable has too few observed values for its model.
    pub fn draw_donors(&self, seed: u64, imputation_index: usize) -> Result<Vec<Vec<u32>>> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(imputation_index as u64);
        let mut donors = Vec::new();
        let mut completed = Vec::new();
        for variable in &self.variables {
            let MissingPattern { observed_rows, missing_rows, .. } = &variable.pattern;
            let draw_row = |_| observed_rows[rng.random_range(0..observed_rows.len())];
            let initial_donors = Vec::from_iter(missing_rows.iter().map(draw_row));
            completed.push(variable.complete_columns(&initial_donors));
            donors.push(initial_donors);
        }
        let mut warm_starts = vec![Vec::new(); self.variables.len()];
        for _ in 0..self.iteration_count() {
            for (index, variable) in self.variables.iter().enumerate() {
                let others = completed[..index].iter().chain(&completed[index + 1..]).flatten();
                let predictors = self.complete_columns.iter().chain(others).cloned().collect();
                donors[index] = variable
                    .draw_donors(predictors, &mut warm_starts[index], &mut rng)
                    .map_err(|error| error.in_column(&variable.name))?;
                completed[index] = variable.complete_columns(&donors[index]);
            }
        }
        Ok(donors)
    }
}
