//! Crude estimates: each term in a model of its own, on the same rows.

use clinfit_core::{
    Coefficient, Design, Fit, FitOptions, Ratio, Report, Style, Table, Warning, WarningKind,
    has_ratio_units, message,
    report::{Audience, Format, format_percent},
};

use crate::fit_formula::{Analysis, FitFormula};

/// The options of a regression model, as opposed to curves or a sampler.
pub trait Regressor: FitFormula<Fit: Fit> + Clone {
    /// The options that all regressions share.
    fn common_mut(&mut self) -> &mut FitOptions;

    /// Drops any options that name a term outside `terms`.
    fn retain_terms(&mut self, _terms: &[&str]) {}
}

/// Implements [`Regressor`] for options with a field `common`.
#[cfg(any(feature = "logit", feature = "survival"))]
macro_rules! impl_regressor {
    ($($model:ty),*) => {$(
        impl $crate::crude::Regressor for $model {
            fn common_mut(&mut self) -> &mut clinfit_core::FitOptions {
                &mut self.common
            }
        }
    )*};
}
#[cfg(any(feature = "logit", feature = "survival"))]
pub(crate) use impl_regressor;

/// The crude estimate of each term that has one, and a warning for each of the others.
#[derive(Default)]
pub(crate) struct CrudeEstimates {
    /// Each coefficient, with the degrees of freedom that pooling assumes for its model.
    pub(crate) coefficients: Vec<(Coefficient, Option<f64>)>,
    pub(crate) warnings: Vec<Warning>,
}

impl<F: Fit> Analysis<F> {
    /// Adds to this fit's report the table `crude`, and its ratios beside the adjusted ones.
    ///
    /// Each term is fitted with the terms that it contains, and any strata, offset and weights.
    pub fn add_crude<M: Regressor<Fit = F>>(&self, model: &M, report: &mut Report) {
        self.add_crude_estimates(self.fit_crude_models(model), report);
    }

    pub(crate) fn fit_crude_models<M: Regressor<Fit = F>>(&self, model: &M) -> CrudeEstimates {
        let regression = self.fit.regression();
        let design = &self.data.design;
        let style = Style::default();
        let mut estimates = CrudeEstimates::default();
        for &term_index in regression.terms().iter().filter(|&&index| index < design.terms().len())
        {
            let (term, term_columns) = &design.terms()[term_index];
            let is_contained =
                |&index: &usize| index == term_index || term.contains(&design.terms()[index].0);
            let contained_terms = Vec::from_iter((0..design.terms().len()).filter(is_contained));
            let mut data = self.data.clone();
            data.design = design.select_terms_unchecked(&contained_terms);
            data.time_terms = Vec::new();
            let crude_fit = match restrict_model(model, &data.design).fit_data(&mut data) {
                Ok(fit) => fit,
                Err(error) => {
                    let message =
                        message!("`{}` has no crude estimate: {}.", &term.name, error.problem());
                    estimates.warnings.push(Warning::new(WarningKind::Skipped, message));
                    continue;
                }
            };
            let crude_term_index = contained_terms.partition_point(|&index| index < term_index);
            let first_column = data.design.terms()[crude_term_index].1.start;
            for mut coefficient in crude_fit.regression().to_presentation(&style).coefficients {
                let is_in_term =
                    |&column: &usize| data.design.find_term_of_column(column) == crude_term_index;
                if let Some(column) = coefficient.column.filter(is_in_term) {
                    coefficient.column = Some(column - first_column + term_columns.start);
                    estimates
                        .coefficients
                        .push((coefficient, crude_fit.regression().compute_complete_df()));
                }
            }
        }
        estimates
    }

    pub(crate) fn add_crude_estimates(&self, estimates: CrudeEstimates, report: &mut Report) {
        let regression = self.fit.regression();
        let has_ratios = report
            .table("journal")
            .is_some_and(|table| table.fields.iter().any(|field| field.format == Format::Ratio));
        let style = Style { ratio: has_ratios.then_some(Ratio::Odds), ..Style::default() };
        let mut crude = regression.to_presentation(&style);
        crude.coefficients = estimates.coefficients.into_iter().map(|entry| entry.0).collect();
        report.warnings.extend(estimates.warnings);
        if let Some(journal) = report.table_mut("journal") {
            crude.append_effects(
                journal,
                &format!("Crude ({} CI)", format_percent(regression.options().confidence)),
            );
        }
        let table = Table {
            key: "crude".into(),
            title: "Crude estimates".into(),
            ..crude.tabulate_coefficients()
        };
        report.tables.push(table.with_audience(Audience::Program));
        report.add_note("Crude: each term in a model of its own, on the same rows.");
    }
}

/// `model` without selection, and without the options that name a term outside `design`.
pub(crate) fn restrict_model<M: Regressor>(model: &M, design: &Design) -> M {
    let mut model = model.clone();
    model.retain_terms(&Vec::from_iter(design.terms().iter().map(|(term, _)| term.name.as_str())));
    model.common_mut().selection = None;
    model
        .common_mut()
        .per
        .retain(|(column, _)| design.names().iter().any(|name| has_ratio_units(name, column)));
    model
}
