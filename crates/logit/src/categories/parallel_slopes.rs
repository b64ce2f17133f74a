//! The score test that slopes are the same at every cut: proportional odds, under the logit link.

use clinfit_core::{
    Evaluation, Matrix, Model, OptionName, Regression, Report, Role, Test, message,
    report::{Audience, Field, Format, Note, Value},
    rows::{RowModel, Separate, Structure},
    sum_score_products, test_robust_score,
};
use serde::Serialize;

use super::scheme::Categorical;
use crate::link::Information;

/// A term fails the test if its p-value is below this level.
const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// Score tests against the model with a slope for each cut. A small p-value is evidence of unequal
/// slopes.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ParallelSlopes {
    /// The test of each term that has one slope for all cuts.
    pub terms: Vec<(String, Test)>,
    /// The joint test of all `terms`.
    pub global: Test,
}

impl ParallelSlopes {
    /// The terms whose p-value is below 0.05.
    pub fn list_failing_terms(&self) -> Vec<&str> {
        self.terms
            .iter()
            .filter(|(_, test)| test.p_value < SIGNIFICANCE_LEVEL)
            .map(|(term, _)| term.as_str())
            .collect()
    }

    pub(super) fn add_to_report(&self, report: &mut Report, is_proportional_odds: bool) {
        let name = if is_proportional_odds { "proportional odds" } else { "equal slopes" };
        if let Some(tests) = report.table_mut("tests") {
            tests.push(self.global.to_table_row("proportional_odds"));
        }
        let mut table = Test::create_table("po_test", "", "term").with_audience(Audience::Program);
        table.title = format!("Score test of {name}");
        for (term, test) in self.terms.iter() {
            table.push(test.to_table_row(term));
        }
        table.push(self.global.to_table_row("global"));
        report.tables.push(table);

        let find_p_value = |term_cell: &Value| {
            let entry = self.terms.iter().find(|(term, _)| *term_cell == term.into());
            entry.map(|(_, test)| test.p_value).into()
        };
        if let Some(journal) = report.table_mut("journal") {
            let field = Field::visible("po_p_value", "PO p", Format::P);
            journal.append_derived(field, "term", find_p_value);
        }
        report.add_note(format!("PO p: score test of {name}. Over all terms: {}.", self.global));
        if self.global.p_value.is_nan() {
            let note = "NE: a test of equal slopes with too few clusters, or with an information \
                        matrix that is not positive definite.";
            report.add_note(note);
        }
        if let [first_term, ..] = self.list_failing_terms()[..] {
            report.add_note(Note::alert(message!(
                "The effect of {} seems to differ between cuts. Try {}.",
                self.list_failing_terms().join(", "),
                OptionName::Partial.with_value(first_term)
            )));
        }
    }
}

/// The derivatives of the model with a slope for each column and cut, at the fit's estimate.
struct UnconstrainedModel<'a> {
    fit: &'a Regression,
    model: RowModel,
    cut_count: usize,
    /// For each parameter of `model`, the index of the parameter of `fit` that supplies its value.
    fit_indices: Vec<usize>,
    evaluation: Evaluation,
    /// Under robust errors, the cross products of the scores summed by independent unit.
    cross_products: Option<Matrix>,
}

fn find_parameter(fit: &Regression, role: Role) -> Option<usize> {
    fit.parameters().iter().position(|parameter| parameter.role == role)
}

fn find_shared_slope(fit: &Regression, column: usize) -> Option<usize> {
    find_parameter(fit, Role::Slope { column, predictor: None })
}

impl<'a> UnconstrainedModel<'a> {
    /// Returns `None` if the model exceeds the parameter limit.
    fn new(fit: &'a Regression, structure: &Structure, family: &Categorical) -> Option<Self> {
        let cut_count = structure.equations.len();
        let family = Categorical { information: Information::Observed, ..family.clone() };
        let structure =
            Structure { separate: Separate::Columns(fit.columns().to_vec()), ..structure.clone() };
        let model =
            RowModel::new(family, structure, fit.design()).ok()?.select_columns(fit.columns());
        let fit_indices = model.parameters().iter().map(|parameter| {
            find_parameter(fit, parameter.role)
                .or_else(|| find_shared_slope(fit, parameter.column()?))
        });
        let fit_indices: Vec<usize> = fit_indices.collect::<Option<_>>()?;
        let theta = Vec::from_iter(fit_indices.iter().map(|&j| fit.theta()[j]));
        let evaluation = model.evaluate(&theta);
        let cross_products =
            fit.is_robust().then(|| sum_score_products(&model, fit.sampling(), &theta));
        let cross_products = cross_products.transpose().ok()?;
        Some(Self { fit, model, cut_count, fit_indices, evaluation, cross_products })
    }

    /// The score test of equal slopes for `tested_columns`. The derivatives of the slopes of any
    /// other column are summed into that column's shared parameter.
    fn test_columns(&self, tested_columns: &[usize]) -> Test {
        let fitted_count = self.fit.theta().len();
        let mut parameter_count = fitted_count;
        let mut merged_indices = self.fit_indices.clone();
        for (index, parameter) in merged_indices.iter_mut().zip(self.model.parameters()) {
            if let Role::Slope { column, predictor: Some(1..) } = parameter.role
                && tested_columns.contains(&column)
            {
                *index = parameter_count;
                parameter_count += 1;
            }
        }
        let mut gradient = vec![0.0; parameter_count];
        for (&index, value) in merged_indices.iter().zip(&self.evaluation.gradient) {
            gradient[index] += value;
        }
        let merge_matrix = |matrix: &Matrix| {
            let mut sums = Matrix::zeros(parameter_count, parameter_count);
            for (i, &row) in merged_indices.iter().enumerate() {
                for (&column, value) in merged_indices.iter().zip(matrix.row(i)) {
                    sums[(row, column)] += value;
                }
            }
            sums
        };
        let information = merge_matrix(&self.evaluation.information);
        let Some(cross_products) = self.cross_products.as_ref().map(merge_matrix) else {
            let df = tested_columns.len() * (self.cut_count - 1);
            return Test::new(information.compute_inverse_quadratic_form(&gradient).0, df);
        };
        // The robust test requires nuisance scores of 0, which the shared slopes have. `jacobian`
        // reparameterises each tested slope as the shared slope plus a difference.
        let mut jacobian =
            Matrix::from_fn(parameter_count, parameter_count, |i, j| f64::from(i == j));
        for (&shared_index, &index) in self.fit_indices.iter().zip(&merged_indices) {
            jacobian[(shared_index, index)] = 1.0;
        }
        test_robust_score(
            self.fit.sampling(),
            &jacobian.multiply_vector(&gradient),
            &jacobian.compute_sandwich(&information),
            &jacobian.compute_sandwich(&cross_products),
            &Vec::from_iter(fitted_count..parameter_count),
        )
    }
}

/// Computes [`OrdinalFit::test_parallel_slopes`](crate::OrdinalFit::test_parallel_slopes).
pub(super) fn test_parallel_slopes(
    fit: &Regression,
    structure: &Structure,
    family: &Categorical,
) -> Option<ParallelSlopes> {
    let design = fit.design();
    let has_shared_slope = |&column: &usize| find_shared_slope(fit, column).is_some();
    let shared_columns = Vec::from_iter(fit.columns().iter().copied().filter(has_shared_slope));
    if structure.equations.len() < 2 || shared_columns.is_empty() {
        return None;
    }
    let model = UnconstrainedModel::new(fit, structure, family)?;
    let terms = fit.terms().iter().filter_map(|&term| {
        let columns = shared_columns
            .iter()
            .copied()
            .filter(|&column| design.find_term_of_column(column) == term);
        let columns = Vec::from_iter(columns);
        (!columns.is_empty())
            .then(|| (design.terms()[term].0.name.clone(), model.test_columns(&columns)))
    });
    Some(ParallelSlopes { terms: terms.collect(), global: model.test_columns(&shared_columns) })
}
