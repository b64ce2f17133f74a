//! The report of an ordinal model.

use clinfit_core::{
    Fit, Ratio, Regression, Report, Style, Test, debug_by_estimate, display_by_report, kernel::join,
};

use super::ordinal::{Method, OrdinalFit, OrdinalModel, Sign};
use crate::link::Link;

impl OrdinalFit {
    fn format_equation(&self) -> &'static str {
        match (self.options.model, self.options.sign) {
            (OrdinalModel::Cumulative, Sign::Plus) => "P(Y <= j) = F(a_j + x'b)",
            (OrdinalModel::Cumulative, Sign::Minus) => "P(Y <= j) = F(a_j - x'b)",
            (OrdinalModel::Continuation, _) => "P(Y = j | Y >= j) = F(a_j + x'b)",
            (OrdinalModel::Adjacent, _) => "log(P(Y = j) / P(Y = j + 1)) = a_j + x'b",
        }
    }

    pub(super) fn build_style(&self) -> Style {
        let options = &self.options;
        let name = self.inner.outcome.name();
        let labels = self.inner.outcome.labels();
        let is_logit = options.link == Link::Logit;
        let model_name = match options.model {
            OrdinalModel::Cumulative => "Cumulative",
            OrdinalModel::Continuation => "Continuation-ratio",
            OrdinalModel::Adjacent => "Adjacent-category",
        };
        let first = &labels[0];
        let last = &labels[labels.len() - 1];
        let (favoured_label, opposite_label) =
            if options.sign == Sign::Plus { (first, last) } else { (last, first) };
        let subject = if is_logit { "An odds ratio above 1" } else { "A coefficient above 0" };
        let estimator = match options.method {
            Method::MaximumLikelihood => format!("{} information", options.information.name()),
            Method::LeastSquares => "weighted least squares".to_owned(),
        };
        let unequal_convention = (!self.unequal_terms.is_empty())
            .then(|| format!("unequal slopes for {}", self.unequal_terms.join(", ")));
        Style {
            title: format!(
                "{model_name} {} regression: {name}, from {first} to {last}",
                options.link.name()
            ),
            ratio: is_logit.then_some(Ratio::Odds),
            direction: format!(
                "{subject} means that {name} lies more towards {favoured_label}, and less towards \
                 {opposite_label}."
            ),
            conventions: [self.format_equation().to_owned(), estimator]
                .into_iter()
                .chain(unequal_convention)
                .collect(),
            equations: if self.unequal_terms.is_empty() {
                Vec::new()
            } else {
                self.structure.equations.iter().map(|cut| format!("at {cut}")).collect()
            },
            counts: None,
        }
    }
}

display_by_report!(OrdinalFit);
debug_by_estimate!(OrdinalFit);

impl Fit for OrdinalFit {
    fn regression(&self) -> &Regression {
        &self.inner.regression
    }

    fn report(&self) -> Report {
        let style = self.build_style();
        let options = &self.options;
        let regression = &self.inner.regression;
        let test_slopes = || {
            let is_tested = !regression.is_pooled() && options.method != Method::LeastSquares;
            is_tested.then(|| self.test_parallel_slopes())?
        };
        // The search for covariate patterns uses one thread. A partitioned design has no rows, so its
        // queries stay in order.
        let cost = regression.design().row_count() * regression.columns().len();
        let (mut report, slope_tests) = join(cost, || self.inner.build_report(&style), test_slopes);
        report
            .settings
            .set("model", format!("{:?}", options.model).to_lowercase())
            .set("equation", self.format_equation())
            .set("link", options.link.name())
            .set("information", options.information.name())
            .set("method", if options.method == Method::LeastSquares { "wls" } else { "ml" });
        if self.inner.regression.is_pooled() {
            return report;
        }
        if let Some(residual) = self.residual_chi_square() {
            let [.., wald] = self.inner.regression.compute_overall_tests();
            replace_likelihood_tests(&mut report, residual, wald);
        } else if let Some(tests) = slope_tests {
            tests.add_to_report(
                &mut report,
                options.model == OrdinalModel::Cumulative && options.link == Link::Logit,
            );
        }
        if self.inner.regression.design().is_partitioned() {
            report.summary.set("concordance", f64::NAN);
            crate::partition::withhold_association(&mut report, "the measures of rank association");
        } else if let Some(association) = self.compute_association() {
            report.summary.set("concordance", association.concordance());
            association.add_to_report(&mut report);
        }
        report
    }
}

/// Replaces the overall tests of `report` by `wald` and `residual`, because least squares has no
/// likelihood.
fn replace_likelihood_tests(report: &mut Report, residual: Test, wald: Test) {
    report.overall = vec![format!("Wald {wald}."), format!("Residual chi-square {residual}.")];
    if let Some(tests) = report.table_mut("tests") {
        tests.rows = Default::default();
        tests.push(wald.to_table_row("wald"));
        tests.push(residual.to_table_row("residual"));
    }
}
