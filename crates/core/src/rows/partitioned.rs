//! A row model over partitions: each evaluates the model on its own rows, and the results add up.

use super::{
    family::{Family, RowQuery, RowStatistic, Structure},
    likelihood::RowModel,
};
use crate::{
    data::{Design, SamplingDesign, Variance},
    error::Result,
    kernel::compute_min_max,
    matrix::Matrix,
    model::{Model, Parameter},
    optimise::Evaluation,
    partition::Totals,
};

impl RowQuery {
    /// The totals of one partition, whose outcome is that of `family`.
    ///
    /// # Errors
    /// If the model has more parameters than the limit.
    pub fn evaluate(
        &self,
        family: impl Family + 'static,
        design: &Design,
        values: &[f64],
    ) -> Result<Totals> {
        let model =
            RowModel::new(family, self.structure.clone(), design)?.select_columns(&self.columns);
        let parameter_count = model.parameters().len();
        let (theta, inverse) = values.split_at(parameter_count);
        Ok(match self.statistic {
            RowStatistic::Evaluation => model.evaluate(theta).to_totals(),
            RowStatistic::ScoreProducts => {
                let mut scores = Vec::new();
                model.visit_row_scores(theta, &mut |column| scores.push(column.into()))?;
                let sampling = SamplingDesign::new(design, Variance::Robust);
                Totals::default().with_symmetric_matrix(&sampling.compute_cross_products(scores))
            }
            RowStatistic::LnDeterminantGradient => {
                let inverse = Matrix::from_fn(parameter_count, parameter_count, |i, j| {
                    inverse[i * parameter_count + j]
                });
                Totals::from_sums(model.compute_ln_determinant_gradient(theta, &inverse))
            }
            RowStatistic::PredictorExtremes => {
                let [min, max, decrease] = model.find_predictor_extremes(theta);
                Totals::from_maxima(vec![-min, max, decrease])
            }
        })
    }
}

impl RowModel {
    pub(super) fn is_partitioned(&self) -> bool {
        self.data.design.is_partitioned()
    }

    fn reduce(&self, statistic: RowStatistic, values: &[f64]) -> Option<Totals> {
        let mut columns = Vec::from_iter(self.parameters().iter().filter_map(Parameter::column));
        columns.sort_unstable();
        columns.dedup();
        // A partition needs no starting values, which may not be finite.
        let structure = Structure { start: Vec::new(), ..self.structure().clone() };
        let query = self.data.family.wrap_query(RowQuery { structure, columns, statistic })?;
        self.data.design.reduce(&*query, values).ok()
    }

    pub(super) fn reduce_evaluation(&self, theta: &[f64]) -> Evaluation {
        Evaluation::from_totals(self.reduce(RowStatistic::Evaluation, theta), theta.len())
    }

    pub(super) fn reduce_score_products(&self, theta: &[f64]) -> Option<Matrix> {
        Some(self.reduce(RowStatistic::ScoreProducts, theta)?.get_symmetric_matrix(theta.len()))
    }

    pub(super) fn reduce_ln_determinant_gradient(
        &self,
        theta: &[f64],
        inverse: &Matrix,
    ) -> Vec<f64> {
        let mut values = theta.to_vec();
        values.extend((0..theta.len()).flat_map(|i| inverse.row(i)));
        let totals = self.reduce(RowStatistic::LnDeterminantGradient, &values);
        totals.map_or_else(|| vec![f64::NAN; theta.len()], |totals| totals.sums)
    }

    /// Over all rows: the minimum and the maximum of the first predictor, and the largest decrease
    /// from one predictor to the next.
    #[doc(hidden)]
    pub fn find_predictor_extremes(&self, theta: &[f64]) -> [f64; 3] {
        if self.is_partitioned() {
            let totals = self.reduce(RowStatistic::PredictorExtremes, theta);
            return totals
                .map_or([f64::NAN; 3], |Totals { maxima, .. }| [-maxima[0], maxima[1], maxima[2]]);
        }
        let predictors = self.compute_predictors(theta);
        let (min, max) =
            compute_min_max(&predictors[0]).unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let pairs = predictors.windows(2).flat_map(|pair| pair[0].iter().zip(&pair[1]));
        [min, max, pairs.map(|(lower, upper)| lower - upper).fold(f64::NEG_INFINITY, f64::max)]
    }
}

impl Evaluation {
    /// The value, the gradient and the information, as sums.
    #[doc(hidden)]
    pub fn to_totals(&self) -> Totals {
        Totals::from_sums([&[self.value], &self.gradient[..]].concat())
            .with_symmetric_matrix(&self.information)
    }

    /// The inverse of [`to_totals`](Self::to_totals). Without `totals`, the value is NaN.
    #[doc(hidden)]
    pub fn from_totals(totals: Option<Totals>, parameter_count: usize) -> Self {
        match totals {
            Some(totals) => Self::new(
                totals.sums[0],
                totals.sums[1..=parameter_count].to_vec(),
                totals.get_symmetric_matrix(parameter_count),
            ),
            None => Self::new(
                f64::NAN,
                vec![0.0; parameter_count],
                Matrix::zeros(parameter_count, parameter_count),
            ),
        }
    }
}
