//! The score test of proportional hazards (Grambsch and Therneau, 1994), in its exact form.

use clinfit_core::{
    Evaluation, Matrix, Regression, Result, Table, Test,
    kernel::map_tasks,
    report::{Field, Format},
};
use serde::Serialize;

use super::{fit::CoxFit, time_scale::TimeScale};

/// Score tests of the null hypothesis that the coefficients are constant over time.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PhTest {
    /// The test of each term.
    pub terms: Vec<(String, Test)>,
    /// The joint test of all terms.
    pub global: Test,
    /// Under robust errors with a preset, the tests that assume independent, unweighted rows, as
    /// that program prints them: each term's, then the global one.
    pub naive_tests: Option<Vec<Test>>,
    /// Whether [`terms`](Self::terms) and [`global`](Self::global) are robust score tests.
    pub is_robust: bool,
}

impl PhTest {
    /// The table `ph_test`. Under robust errors, `p_value_adjusted` is the robust test's.
    pub fn table(&self) -> Table {
        let mut table =
            Test::create_table("ph_test", "Proportional hazards: Schoenfeld score test", "term");
        let named_tests = self.terms.iter().map(|(term, test)| (term.as_str(), *test));
        let tests = Vec::from_iter(named_tests.chain([("global", self.global)]));
        for (index, (name, test)) in tests.iter().enumerate() {
            table.push(
                self.naive_tests.as_ref().map_or(test, |naive| &naive[index]).to_table_row(name),
            );
        }
        if self.is_robust {
            let field = match self.naive_tests {
                Some(_) => Field::visible("p_value_adjusted", "Robust p", Format::P),
                None => Field::hidden("p_value_adjusted"),
            };
            let mut p_values = tests.iter().map(|(_, test)| test.p_value);
            table.append_field(field, |_| p_values.next().into());
        }
        table
    }
}

impl CoxFit {
    /// The score test for adding each term times a function of time, as in R's `cox.zph`.
    /// Under robust errors its variance is that of the units' efficient scores.
    ///
    /// # Errors
    /// If the model already has time-dependent terms, or `scale` is not finite at an event time.
    pub fn ph_test(&self, scale: TimeScale) -> Result<PhTest> {
        self.require_no_time_terms("Schoenfeld test")?;
        let risk_sets = &self.model.data.risk_sets;
        let theta = self.regression.theta();
        let time_weights = scale.compute_centred_weights(
            &self.outcome,
            self.regression.design(),
            &self.outcome.sort_by_time(),
            risk_sets.times(),
            &risk_sets.event_weights,
        )?;
        let squares: Vec<f64> = time_weights.iter().map(|value| value * value).collect();
        let evaluations =
            self.model.evaluate_time_weighted(theta, [Some(&time_weights), Some(&squares)]);
        self.model.release_buffers();

        Ok(run_ph_tests(&self.regression, evaluations, || {
            let sampling = self.regression.sampling();
            let x = &self.model.x;
            let sweep = self.model.build_approximate_sweep(theta);
            let hessian = sweep.compute_hessian();
            let totals =
                map_tasks(2 * x.column_count(), 64 * x.column_count() * x.row_count(), |index| {
                    let column = x.create_column_accessor(index % x.column_count());
                    let scores = match index < x.column_count() {
                        true => hessian.compute_time_scores(column, &time_weights),
                        false => hessian.compute_scores(column),
                    };
                    sampling.collect_unit_totals(
                        risk_sets.sum_by_row(self.outcome.row_count(), &scores),
                    )
                });
            sampling.compute_cross_products(totals)
        }))
    }
}

/// The tests of `regression`, from its derivatives with each event time weighted by a function of
/// time (`linear`) and by that function's square (`quadratic`).
///
/// Under robust errors, `compute_products` gives the cross products of the units' scores: each
/// column's time-weighted ones, then each column's plain ones.
pub(crate) fn run_ph_tests(
    regression: &Regression,
    [linear, quadratic]: [Evaluation; 2],
    compute_products: impl FnOnce() -> Matrix,
) -> PhTest {
    let mut variance: Matrix = quadratic.information;
    variance
        .add_scaled(-1.0, &linear.information.compute_sandwich(regression.inverse_information()));
    let robust_variance = regression.is_robust().then(|| {
        let slopes = linear.information.multiply_transposed(regression.inverse_information());
        compute_efficient_products(&slopes, &compute_products())
    });
    let run_test = |slopes: &[usize], robust_variance: Option<&Matrix>| {
        // With too few event times, the residual variance is only rounding error.
        let independent_indices = if variance.is_finite() {
            variance.find_independent_columns(slopes, &quadratic.magnitude)
        } else {
            Vec::new()
        };
        let scores = Vec::from_iter(independent_indices.iter().map(|&j| linear.gradient[j]));
        match robust_variance {
            Some(robust) => regression
                .sampling()
                .test_scores(&scores, &robust.select_submatrix_unchecked(&independent_indices)),
            None => Test::from_quadratic_form(
                &scores,
                &variance.select_submatrix_unchecked(&independent_indices),
            ),
        }
    };
    let terms = regression.terms();
    let run_tests = |robust_variance: Option<&Matrix>| {
        let slope_sets = terms.iter().map(|&term| regression.find_term_slopes_unchecked(term));
        let slope_sets = slope_sets.chain([regression.list_slopes()]);
        Vec::from_iter(slope_sets.map(|slopes| run_test(&slopes, robust_variance)))
    };
    let tests = run_tests(robust_variance.as_ref());
    let is_robust = robust_variance.is_some();
    let names = terms.iter().map(|&term| regression.design().terms()[term].0.name.clone());
    PhTest {
        terms: names.zip(tests.iter().copied()).collect(),
        global: tests[terms.len()],
        naive_tests: (is_robust && !regression.withholds_naive_statistics())
            .then(|| run_tests(None)),
        is_robust,
    }
}

/// The cross products of the units' efficient scores: their time-weighted scores, minus the
/// regression of those on the model's scores with coefficients `slopes`. `products` are those of the
/// time-weighted and the plain scores.
fn compute_efficient_products(slopes: &Matrix, products: &Matrix) -> Matrix {
    let column_count = slopes.row_count();
    let projection = Matrix::from_fn(column_count, 2 * column_count, |i, j| {
        j.checked_sub(column_count).map_or(f64::from(i == j), |column| -slopes[(i, column)])
    });
    projection.compute_sandwich(products)
}
