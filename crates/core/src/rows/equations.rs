//! A fitted model's linear predictors as plain data, to apply to new rows.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::family::Structure;
use crate::{
    data::{Design, DesignSchema},
    error::{Error, Result},
    estimate::Estimate,
    kernel::{BLOCK_SIZE, Block, Covariates, Values, axpy, split_into_blocks},
    matrix::Matrix,
    model::{Parameter, Role},
    vectorised,
};

/// One summand of a linear predictor: a coefficient times a column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct PredictorTerm {
    pub(super) coefficient: usize,
    /// The index of its column; `None` for an intercept.
    pub(super) column: Option<usize>,
}

/// The linear predictors of a fit, in the user's units. It holds no rows of data.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Equations {
    estimate: Estimate,
    columns: Vec<String>,
    pub(super) predictors: Vec<Vec<PredictorTerm>>,
    /// The number of leading predictors that the offset enters.
    #[serde(rename = "regressed")]
    equation_count: usize,
    /// The multiplier, 1 or -1, of the columns and the offset.
    pub(super) sign: f64,
    #[serde(default)]
    schema: DesignSchema,
}

impl Equations {
    /// The coefficients and their covariance.
    pub fn estimate(&self) -> &Estimate {
        &self.estimate
    }

    /// Replaces the estimate with a pooled one of the same coefficients.
    #[doc(hidden)]
    pub fn set_pooled_estimate(&mut self, estimate: &Estimate) {
        self.estimate = estimate.to_predictor_estimate();
    }

    /// The equations of the `parameters` that were fitted on `fitted_columns` of `design`.
    pub(crate) fn from_parts(
        estimate: Estimate,
        parameters: &[Parameter],
        design: &Design,
        fitted_columns: &[usize],
        schema: DesignSchema,
        structure: &Structure,
    ) -> Self {
        let equation_count = structure.equations.len();
        let mut predictors = vec![Vec::new(); structure.intercepts.len()];
        for (coefficient, parameter) in parameters.iter().enumerate() {
            let column = parameter
                .column()
                .map(|column| fitted_columns.partition_point(|&other| other < column));
            let predictor_range = match parameter.role {
                Role::Intercept(k)
                | Role::Ancillary(k)
                | Role::Slope { predictor: Some(k), .. } => k..k + 1,
                Role::Slope { predictor: None, .. } => 0..equation_count,
            };
            for terms in &mut predictors[predictor_range] {
                terms.push(PredictorTerm { coefficient, column });
            }
        }
        let columns = fitted_columns.iter().map(|&column| design.names()[column].clone()).collect();
        Self { estimate, columns, predictors, equation_count, sign: structure.sign, schema }
    }

    /// The multiple of a standard error that gives a two-sided interval.
    pub fn critical_value(&self, confidence: f64) -> f64 {
        self.estimate.prediction_critical_value(confidence)
    }

    /// The number of predictors.
    pub fn predictor_count(&self) -> usize {
        self.predictors.len()
    }

    /// The factors, splines and offset of the fitted design.
    pub fn schema(&self) -> &DesignSchema {
        &self.schema
    }

    /// The names of the columns that have a slope.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// The value of each predictor after the first, for a model in which those are constants. A
    /// coefficient that is absent, as in a damaged file, gives NaN.
    pub fn compute_ancillary_predictors(&self) -> Vec<f64> {
        let get_value = |term: &PredictorTerm| {
            self.estimate.values.get(term.coefficient).copied().unwrap_or(f64::NAN)
        };
        self.predictors.iter().skip(1).map(|terms| terms.iter().map(get_value).sum()).collect()
    }

    /// The summands of the predictor at `index`: the name of a column, or `None` for a constant,
    /// with its multiplier. A part that is absent, as in a damaged file, gives NaN or no summand.
    pub fn list_summands(&self, index: usize) -> Vec<(Option<&str>, f64)> {
        let describe_term = |term: &PredictorTerm| {
            let value = self.estimate.values.get(term.coefficient).copied().unwrap_or(f64::NAN);
            match term.column.map(|column| self.columns.get(column)) {
                None => (None, value),
                Some(None) => (None, f64::NAN),
                Some(Some(name)) => (Some(name.as_str()), self.sign * value),
            }
        };
        self.predictors.get(index).into_iter().flatten().map(describe_term).collect()
    }

    /// The later predictor at `index` minus the first, if they differ only in their intercepts.
    fn find_shift(&self, index: usize) -> Option<f64> {
        let (first_intercept, first_slopes) = self.predictors[0].split_first()?;
        let (intercept, slopes) = self.predictors[index].split_first()?;
        let get_value = |term: &PredictorTerm| {
            term.column.is_none().then(|| self.estimate.values[term.coefficient])
        };
        let shift = get_value(intercept)? - get_value(first_intercept)?;
        ((1..self.equation_count).contains(&index) && slopes == first_slopes).then_some(shift)
    }

    /// The multiplier of the offset in the predictor at `index`: 1, -1 or 0.
    pub fn get_offset_multiplier(&self, index: usize) -> f64 {
        if index < self.equation_count { self.sign } else { 0.0 }
    }

    /// The weighted sum of the columns in the first predictor of each row of `design`, before any
    /// change of sign, and without the intercept and the offset.
    ///
    /// # Errors
    /// If a column is absent.
    #[doc(hidden)]
    pub fn sum_slope_terms(&self, design: &Design) -> Result<Vec<f64>> {
        let mut sums = vec![0.0; design.row_count()];
        for (name, multiplier) in self.list_summands(0) {
            for column in design.find_columns(&Vec::from_iter(name.map(str::to_owned)))? {
                axpy(self.sign * multiplier, column, &mut sums);
            }
        }
        Ok(sums)
    }

    /// These equations with each slope multiplied by `factor`, and each other coefficient replaced
    /// by the one of that name in `constants`. They give no limits.
    ///
    /// # Errors
    /// If `constants` lacks one.
    #[doc(hidden)]
    pub fn shrink_slopes(&self, factor: f64, constants: &Estimate) -> Result<Self> {
        let mut values = self.estimate.values.clone();
        for term in self.predictors.iter().flatten() {
            let name = &self.estimate.names[term.coefficient];
            values[term.coefficient] = match term.column {
                Some(_) => factor * self.estimate.values[term.coefficient],
                None => constants.values[constants.find_coefficient(name)?],
            };
        }
        let estimate = Estimate::without_covariance(self.estimate.names.clone(), values);
        Ok(Self { estimate, ..self.clone() })
    }

    /// Finds the columns in `design` by name, for a model with `predictor_count` predictors.
    ///
    /// # Errors
    /// If a column or the offset is absent, a level is not in the fit, or the equations were loaded
    /// from a damaged file.
    pub fn bind<'a>(
        &'a self,
        design: &'a Design,
        predictor_count: usize,
    ) -> Result<BoundEquations<'a>> {
        let is_valid = |term: &PredictorTerm| {
            term.coefficient < self.estimate.values.len()
                && term.column.is_none_or(|c| c < self.columns.len())
        };
        if self.predictor_count() != predictor_count
            || !self.estimate.is_consistent()
            || !self.predictors.iter().flatten().all(is_valid)
        {
            return Err(Error::damaged_model());
        }
        self.schema.check_design(design)?;
        Ok(BoundEquations {
            equations: self,
            columns: design.find_columns(&self.columns)?,
            offset: design.offset().map(|o| &o[..]),
            origin: None,
        })
    }
}

/// [`Equations`] with their columns found in a design.
#[derive(Debug)]
pub struct BoundEquations<'a> {
    pub(super) equations: &'a Equations,
    pub(super) columns: Vec<&'a Values>,
    offset: Option<&'a [f64]>,
    /// Other columns with the same offset, and the only predictor's value at them.
    origin: Option<(Vec<&'a Values>, &'a [f64])>,
}

impl<'a> BoundEquations<'a> {
    /// Equations of one predictor, which is `eta` in `design`. A block then reads only the columns
    /// that are not shared with `design`, whose offset must be the same.
    ///
    /// # Errors
    /// If `design` lacks a column.
    #[doc(hidden)]
    pub fn with_origin(self, design: &'a Design, eta: &'a [f64]) -> Result<Self> {
        Ok(Self { origin: Some((design.find_columns(&self.equations.columns)?, eta)), ..self })
    }
}

impl BoundEquations<'_> {
    /// The value that the coefficient of `term` multiplies in `row`.
    fn get_multiplier(&self, term: &PredictorTerm, row: usize) -> f64 {
        term.column.map_or(1.0, |column| self.equations.sign * self.columns[column].get_value(row))
    }

    /// The predictors of a row.
    pub fn compute_predictors(&self, row: usize) -> Vec<f64> {
        let Equations { estimate, predictors, equation_count, sign, .. } = self.equations;
        let compute_predictor = |(k, terms): (usize, &Vec<PredictorTerm>)| {
            let offset = self
                .offset
                .filter(|_| k < *equation_count)
                .map_or(0.0, |offset| sign * offset[row]);
            offset
                + terms
                    .iter()
                    .map(|term| estimate.values[term.coefficient] * self.get_multiplier(term, row))
                    .sum::<f64>()
        };
        predictors.iter().enumerate().map(compute_predictor).collect()
    }

    /// Adds `factor` times the derivative of a predictor of `row` by each coefficient to `gradient`.
    ///
    /// # Panics
    /// If an index is out of range, or `gradient` is shorter than the coefficients.
    pub fn add_gradient(
        &self,
        row: usize,
        predictor_index: usize,
        factor: f64,
        gradient: &mut [f64],
    ) {
        for term in &self.equations.predictors[predictor_index] {
            gradient[term.coefficient] += factor * self.get_multiplier(term, row);
        }
    }

    /// Adds to `out` `factor` times the part of a predictor that `terms` give in `rows` of `columns`.
    /// They are one slope, or those of indicators that share their codes.
    #[inline(always)]
    fn add_terms(
        &self,
        terms: &[PredictorTerm],
        columns: &[&Values],
        factor: f64,
        rows: Range<usize>,
        out: &mut [f64],
    ) {
        let mut coded_slopes: Option<(&[u32], Vec<f64>)> = None;
        for term in terms {
            let Some(column) = term.column.map(|j| columns[j]) else { continue };
            let slope = factor * self.equations.estimate.values[term.coefficient];
            match column.as_level() {
                Some((coded, level)) => {
                    let create_slopes = || (coded.codes(), vec![0.0; coded.level_count()]);
                    coded_slopes.get_or_insert_with(create_slopes).1[level as usize] += slope;
                }
                None => axpy(slope, &column[rows.clone()], out),
            }
        }
        if let Some((codes, slopes)) = coded_slopes {
            for (out, &code) in out.iter_mut().zip(&codes[rows]) {
                *out += slopes[code as usize];
            }
        }
    }

    /// Fills `block` with the predictors of `rows`.
    pub fn fill_block(&self, rows: Range<usize>, block: &mut Block) {
        let Equations { estimate, predictors, equation_count, sign, .. } = self.equations;
        block.resize(rows.len());
        vectorised!(for (k, terms) in predictors.iter().enumerate() {
            if let Some(shift) = self.equations.find_shift(k) {
                let [first, eta] = block.get_columns_mut([0, k]);
                for (eta, first) in eta.iter_mut().zip(first) {
                    *eta = *first + shift;
                }
                continue;
            }
            let eta = &mut block[k];
            match &self.origin {
                Some((_, origin_eta)) => eta.copy_from_slice(&origin_eta[rows.clone()]),
                None => eta.fill(0.0),
            }
            let shares_codes = |a: &PredictorTerm, b: &PredictorTerm| {
                a.column.zip(b.column).is_some_and(|(i, j)| {
                    self.columns[i].shares_codes(self.columns[j])
                        && self
                            .origin
                            .as_ref()
                            .is_none_or(|(origin, _)| origin[i].shares_codes(origin[j]))
                })
            };
            for terms in terms.chunk_by(shares_codes) {
                let Some(j) = terms[0].column else {
                    if self.origin.is_none() {
                        let intercept = estimate.values[terms[0].coefficient];
                        eta.iter_mut().for_each(|eta| *eta += intercept);
                    }
                    continue;
                };
                match &self.origin {
                    None => self.add_terms(terms, &self.columns, *sign, rows.clone(), eta),
                    Some((origin, _))
                        if origin[j].is_same_column(self.columns[j]) && terms.len() == 1 => {}
                    Some((origin, _)) => {
                        let mut changes = [0.0; BLOCK_SIZE];
                        self.add_terms(terms, &self.columns, 1.0, rows.clone(), &mut changes);
                        self.add_terms(terms, origin, -1.0, rows.clone(), &mut changes);
                        axpy(*sign, &changes, eta);
                    }
                }
            }
            if let Some(offset) =
                self.offset.filter(|_| k < *equation_count && self.origin.is_none())
            {
                axpy(*sign, &offset[rows.clone()], eta);
            }
        });
    }

    /// The first predictor of each of `row_count` rows.
    pub fn compute_first_predictor(&self, row_count: usize) -> Vec<f64> {
        let mut block = Block::new(self.equations.predictor_count());
        let mut eta = Vec::with_capacity(row_count);
        for rows in split_into_blocks(0..row_count) {
            self.fill_block(rows, &mut block);
            eta.extend_from_slice(&block[0]);
        }
        eta
    }

    /// The variance of the first predictor of each of `row_count` rows.
    pub fn compute_first_variances(&self, row_count: usize) -> Vec<f64> {
        let Equations { estimate, predictors, sign, .. } = self.equations;
        if !estimate.has_covariance() {
            return vec![f64::NAN; row_count];
        }
        let terms = &predictors[0];
        let create_ones = || Values::from(vec![1.0; row_count]);
        let get_sign = |term: &PredictorTerm| term.column.map_or(1.0, |_| *sign);
        let form = Matrix::from_fn(terms.len(), terms.len(), |i, j| {
            get_sign(&terms[i])
                * get_sign(&terms[j])
                * estimate.covariance[(terms[i].coefficient, terms[j].coefficient)]
        });
        let columns = terms
            .iter()
            .map(|term| term.column.map_or_else(create_ones, |j| self.columns[j].clone()));
        Covariates::unscaled(row_count, columns.collect()).compute_quadratic_forms(&form)
    }

    /// The covariance of a row's predictors.
    pub fn compute_covariance(&self, row: usize) -> Matrix {
        let Equations { estimate, predictors, .. } = self.equations;
        if !estimate.has_covariance() {
            return Matrix::from_fn(predictors.len(), predictors.len(), |_, _| f64::NAN);
        }
        let mut covariance = Matrix::zeros(predictors.len(), predictors.len());
        let mut coefficient_covariances = vec![0.0; estimate.values.len()];
        for (k, terms) in predictors.iter().enumerate() {
            coefficient_covariances.fill(0.0);
            for term in terms.iter().filter(|term| self.get_multiplier(term, row) != 0.0) {
                axpy(
                    self.get_multiplier(term, row),
                    estimate.covariance.row(term.coefficient),
                    &mut coefficient_covariances,
                );
            }
            for l in 0..=k {
                covariance[(k, l)] = predictors[l]
                    .iter()
                    .map(|term| {
                        coefficient_covariances[term.coefficient] * self.get_multiplier(term, row)
                    })
                    .sum();
            }
        }
        covariance.copy_lower_to_upper();
        covariance
    }
}
