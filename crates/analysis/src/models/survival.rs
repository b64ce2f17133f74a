//! Formulas for curves, and for Cox, conditional logistic and parametric models.

use clinfit_core::{
    Error, ErrorKind, Fit, Groups, OptionName, Result, Warning, WarningKind, format_name_list,
    message,
    report::{Axis, Figure, Layer, Mark, Panel, format_number},
};
use clinfit_formula::{Coding, Formula, Frame, Intercept, ModelData, Recipe, Survival};
use clinfit_survival::{
    ConditionalFit, ConditionalLogistic, Cox, CoxFit, KaplanMeier, KaplanMeierFit, LogMinusLog,
    Parametric, Surv, TimeTerm,
};

use super::{
    special_terms::{SpecialTerm, check_special_terms},
    subjects::{VarianceOptions, add_assumption_warning},
};
use crate::{
    crude::impl_regressor,
    fit_formula::{Analysis, FitFormula},
};

/// The response with its strata, once each subject's intervals are known not to overlap.
pub(super) fn build_outcome(data: &mut ModelData) -> Result<Surv> {
    assemble_outcome(data.survival()?, data)
}

/// As [`build_outcome`], from the `response` of `data`. Any competing causes are censored.
pub(crate) fn assemble_outcome(response: Survival, data: &mut ModelData) -> Result<Surv> {
    data.add_warnings(response.warnings);
    let build_surv = || {
        let mut outcome = match response.start {
            Some(start) => Surv::start_stop(start, response.stop, response.status)?,
            None => Surv::right(response.stop, response.status)?,
        };
        if let Some(strata) = &data.strata {
            outcome = outcome.with_strata(strata.clone())?;
        }
        data.id.as_ref().map_or(Ok(()), |subjects| outcome.check_subjects(subjects))?;
        Ok(outcome.with_event_name(response.description).with_time_name(response.time_name))
    };
    let outcome = build_surv().map_err(|error| data.locate_error(error))?;
    if let Some(subjects) = data.id.clone() {
        data.design = data
            .design
            .clone()
            .with_subjects(subjects)
            .map_err(|error| data.locate_error(error))?;
    }
    Ok(outcome)
}

/// As [`build_outcome`], with standard errors that account for a subject's several rows.
pub(super) fn build_clustered_outcome(
    data: &mut ModelData,
    variance_options: VarianceOptions,
) -> Result<Surv> {
    let outcome = build_outcome(data)?;
    resolve_clusters(&outcome, data, variance_options)?;
    Ok(outcome)
}

/// Clusters the design of `data` by subject, if the errors of a model of `outcome` need that.
pub(super) fn resolve_clusters(
    outcome: &Surv,
    data: &mut ModelData,
    variance_options: VarianceOptions,
) -> Result<()> {
    variance_options.resolve_subject_clusters(data, Some(outcome.status()))?;
    let has_subject_ids = data.id.is_some() || data.design.clusters().is_some();
    if outcome.start().is_some()
        && !has_subject_ids
        && variance_options.variance.is_robust(&data.design)
    {
        let message = message!(
            "The robust errors take each start-stop row to be another subject. Name \
                       the subjects with {}.",
            OptionName::Id
        );
        add_assumption_warning(data, message);
    }
    Ok(())
}

/// The cross-classification of `groups`, or `None` if there are none.
pub(super) fn cross_groups(groups: &[Groups]) -> Result<Option<Groups>> {
    groups.iter().try_fold(None, |crossed: Option<Groups>, next| {
        crossed.map_or_else(|| Ok(next.clone()), |crossed| crossed.cross_with(next)).map(Some)
    })
}

impl FitFormula for KaplanMeier {
    type Fit = KaplanMeierFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn bind(&self, formula: &Formula, frame: &Frame, coding: &Coding) -> Result<ModelData> {
        formula.bind_groups(frame, coding)
    }

    /// With `strata()` alone on the right, as SAS users write it, those are the groups.
    fn fit_data(&self, data: &mut ModelData) -> Result<KaplanMeierFit> {
        check_special_terms(data, "a Kaplan-Meier analysis", &[SpecialTerm::Strata])?;
        let groups = cross_groups(&data.groups)?.or_else(|| data.strata.take());
        let response = data.survival_with_causes()?;
        data.add_warnings(Vec::from_iter(warn_of_competing_causes(&response, data.coding())));
        let outcome = assemble_outcome(response, data)?;
        resolve_clusters(
            &outcome,
            data,
            VarianceOptions { variance: self.variance, can_cluster: true },
        )?;
        self.fit_weighted(&outcome, groups.as_ref(), &data.design)
            .map_err(|error| data.locate_error(error))
    }
}

/// The `tt()` terms of `data`, as the survival crate takes them.
pub(crate) fn convert_time_terms(data: &ModelData) -> Vec<TimeTerm> {
    let convert_time_term = |coded: clinfit_formula::TimeTerm| {
        TimeTerm::from_columns(coded.term, coded.columns, coded.covariates, move |times| {
            coded.function.evaluate_at_times(times)
        })
    };
    data.time_terms.iter().cloned().map(convert_time_term).collect()
}

/// A warning if the Kaplan-Meier curve of `response` censors failures of other causes, or may do so.
fn warn_of_competing_causes(response: &Survival, coding: &Coding) -> Option<Warning> {
    let premise = match &response.causes {
        Some(causes) => format!(
            "The competing causes ({}) are censored, so",
            format_name_list(&causes.competing)
        ),
        None if coding.censor.len() > 1 => {
            format!(
                "If one of {} is a competing cause such as death,",
                format_name_list(&coding.censor)
            )
        }
        None => return None,
    };
    let message = format!(
        "{premise} one minus the curve overstates the risk of {}. For that risk, use cuminc.",
        response.description
    );
    Some(Warning::new(WarningKind::Assumption, message))
}

impl FitFormula for Cox {
    type Fit = CoxFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn fit_data(&self, data: &mut ModelData) -> Result<CoxFit> {
        check_special_terms(data, "a plain Cox model", &[SpecialTerm::Strata, SpecialTerm::Time])?;
        let outcome = build_clustered_outcome(
            data,
            VarianceOptions::new(&self.common, !self.ties.is_exact()),
        )?;
        self.fit_with_time_terms(&outcome, &data.design, &convert_time_terms(data))
            .map_err(|error| data.locate_error(error))
    }
}

impl FitFormula for ConditionalLogistic {
    type Fit = ConditionalFit;
    const INTERCEPT: Intercept = Intercept::Implicit;

    fn fit_data(&self, data: &mut ModelData) -> Result<ConditionalFit> {
        check_special_terms(data, "a conditional logistic model", &[SpecialTerm::Strata])?;
        if data.design.weights().is_some() || self.common.variance.is_robust(&data.design) {
            return Err(Error::option(
                "a conditional logistic model takes no case weights, cluster() or robust errors",
            )
            .remedy(message!(
                "Leave them out; for repeated rows use {}",
                OptionName::Frequencies
            )));
        }
        let cases = data.binary()?;
        data.add_warnings(cases.warnings);
        let sets = data.strata.as_ref().ok_or_else(|| {
            Error::new(ErrorKind::Formula, "a conditional logistic model needs its matched sets")
                .remedy("Add strata(SET) to the formula")
        })?;
        Ok(self
            .fit(cases.values, sets, &data.design)
            .map_err(|error| data.locate_error(error))?
            .with_event_name(cases.description))
    }
}

impl_regressor!(Cox, ConditionalLogistic, Parametric);

impl<F: Fit> Analysis<F> {
    /// The ratio called `ratio_name` along each variable that has a spline, against that variable's
    /// median, in a model with no intercept.
    pub(crate) fn plot_spline_ratios(&self, ratio_name: &str) -> Option<Figure> {
        let estimate = self.fit.estimate();
        self.plot_along_variables(
            "splines",
            &format!("{ratio_name}s"),
            Recipe::spline_variables,
            |design, name, values, confidence| {
                let median = self.data.compute_median(name).unwrap_or(f64::NAN);
                let Some(median_index) = values.iter().position(|&value| value == median) else {
                    return Ok(Vec::new());
                };
                let columns = design.find_columns(&estimate.names)?;
                let mut ratios = Vec::new();
                let mut lower_limits = Vec::new();
                let mut upper_limits = Vec::new();
                for row in 0..values.len() {
                    let contrast = estimate.compute_contrast_unchecked(&Vec::from_iter(
                        columns.iter().map(|column| column[row] - column[median_index]),
                    ));
                    let limits = contrast.interval(confidence)?.map(f64::exp);
                    ratios.push(contrast.ratio());
                    lower_limits.push(limits.low);
                    upper_limits.push(limits.high);
                }
                let y_axis = Axis::log(format!("{ratio_name} against {}", format_number(median)))
                    .with_reference_line(1.0, "");
                let curve = Layer::new(Mark::Line, values.to_vec(), ratios)
                    .band(lower_limits, upper_limits);
                Ok(vec![Panel::new(Axis::new(name), y_axis, vec![curve])])
            },
        )
    }
}

impl Analysis<CoxFit> {
    /// The hazard ratio along each variable that has a spline, against that variable's median.
    pub fn plot_splines(&self) -> Option<Figure> {
        self.plot_spline_ratios("Hazard ratio")
    }

    /// Log-minus-log curves by these columns, crossed, and adjusted for the model's other terms.
    ///
    /// # Errors
    /// If a column is unknown or incomplete, or the stratified model cannot be fitted.
    pub fn compute_log_minus_log(&self, model: &Cox, columns: &[String]) -> Result<LogMinusLog> {
        let data = &self.data;
        let groups =
            columns.iter().map(|column| data.resolve_groups(column)).collect::<Result<Vec<_>>>()?;
        let groups = cross_groups(&groups)?
            .ok_or_else(|| Error::option("log-minus-log curves need a column to group by"))?;
        // The strata absorb the grouping columns' own terms, which the fit then drops as aliased.
        let fitted_terms: Vec<usize> = self
            .fit
            .regression()
            .terms()
            .iter()
            .copied()
            .filter(|&term| term < data.design.terms().len())
            .collect();
        model
            .fit_log_minus_log(
                self.fit.outcome(),
                &data.design.select_terms_unchecked(&fitted_terms),
                &groups,
            )
            .map_err(|error| data.locate_error(error))
    }
}
