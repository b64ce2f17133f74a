//! The library call of each workload: from columns to estimates with their covariance.

use clap::ValueEnum;
use clinfit_core::{Estimate, Fit, Result, penalised::PenalisedPath};
use clinfit_frailty::{Bayes, BayesFit, Frailty, FrailtyFit};
use clinfit_logit::{Binary, Logistic, Multinomial, Ordinal};
use clinfit_survival::{
    CompetingRisks, Cox, CumulativeIncidence, FineGray, IncidenceFit, IntervalSurv, KaplanMeier,
    KaplanMeierFit, Parametric, Surv, Ties, TimeDistribution, TimeTerm, Turnbull, TurnbullFit,
};
use serde_json::{Value, json};

use crate::{
    Cohort,
    lasso::{fit_lasso, format_path},
};

/// A model with its default options.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Model {
    /// Binary logistic regression.
    Logistic,
    /// Multinomial logistic regression.
    Multinomial,
    /// The cumulative logit.
    Ordinal,
    /// Cox regression with Efron ties.
    Cox,
    /// Cox regression with discrete ties.
    Discrete,
    /// Cox regression with marginal ties.
    Marginal,
    /// Cox regression with `tt(x1, log(t))`.
    TimeTerm,
    /// Kaplan-Meier curves by `group`, with their rank tests.
    Km,
    /// Weibull regression.
    Weibull,
    /// Generalised gamma regression.
    Gengamma,
    /// The Royston-Parmar hazard model with three interior knots.
    Spline,
    /// Weibull regression of interval-censored times.
    Interval,
    /// Turnbull's estimate for all rows.
    Turnbull,
    /// Fine-Gray regression.
    FineGray,
    /// The cumulative incidence by `group`, with Gray's tests.
    Cuminc,
    /// Logistic regression, and the standardised risks of `group`.
    RiskDifference,
    /// Cox regression, and the standardised survival of `group`.
    StandardisedSurvival,
    /// Gamma frailty of `group`.
    Frailty,
    /// Log-normal frailty of `group`, by MCMC.
    Bayes,
    /// The logistic lasso path.
    LogisticLasso,
    /// The Cox lasso path with Breslow ties.
    CoxLasso,
}

/// The result of fitting a [`Model`].
pub enum FitResult {
    /// A regression.
    Regression(Box<dyn Fit>),
    /// Kaplan-Meier curves.
    Curves(Box<KaplanMeierFit>),
    /// Turnbull's estimate.
    Turnbull(Box<TurnbullFit>),
    /// Curves of cumulative incidence.
    Incidence(Box<IncidenceFit>),
    /// Standardised means.
    Marginal(clinfit_core::effects::MarginalMeans),
    /// A frailty model.
    Frailty(Box<FrailtyFit>),
    /// A lasso path.
    Path(Box<PenalisedPath>),
    /// Draws from a posterior.
    Posterior(Box<BayesFit>),
}

impl Model {
    /// Builds the design and the outcome, and fits them.
    pub fn fit(self, cohort: &Cohort) -> Result<FitResult> {
        fn box_regression(fit: Result<impl Fit + 'static>) -> Result<FitResult> {
            Ok(FitResult::Regression(Box::new(fit?)))
        }
        let fit_cox = |ties| {
            box_regression(
                Cox::new().ties(ties).fit(&cohort.build_surv()?, &cohort.build_design()?),
            )
        };
        let fit_parametric = |model: Parametric| {
            box_regression(model.fit(&cohort.build_surv()?, &cohort.build_design()?))
        };
        match self {
            Self::Logistic => box_regression(
                Logistic::new().fit(&Binary::new(cohort.column("y"))?, &cohort.build_design()?),
            ),
            Self::Multinomial => box_regression(
                Multinomial::new().fit(&cohort.build_groups("y")?, &cohort.build_design()?),
            ),
            Self::Ordinal => box_regression(
                Ordinal::new().fit(&cohort.build_groups("y")?, &cohort.build_design()?),
            ),
            Self::Cox => fit_cox(Ties::Efron),
            Self::Discrete => fit_cox(Ties::Discrete),
            Self::Marginal => fit_cox(Ties::Marginal),
            Self::TimeTerm => {
                let term = TimeTerm::new("x1", cohort.column("x1"), "log(t)", f64::ln);
                box_regression(Cox::new().fit_with_time_terms(
                    &cohort.build_surv()?,
                    &cohort.build_design()?,
                    &[term],
                ))
            }
            Self::Km => KaplanMeier::new()
                .fit(&cohort.build_surv()?, Some(&cohort.build_groups("group")?))
                .map(|curves| FitResult::Curves(Box::new(curves))),
            Self::FineGray => box_regression(
                FineGray::new().fit(&cohort.build_competing_risks()?, &cohort.build_design()?),
            ),
            Self::Cuminc => CumulativeIncidence::new()
                .fit(&cohort.build_competing_risks()?, Some(&cohort.build_groups("group")?))
                .map(|fit| FitResult::Incidence(Box::new(fit))),
            Self::RiskDifference => {
                let outcome = Binary::new(cohort.column("y"))?;
                cohort
                    .standardise_arms(&[], |design| Logistic::new().fit(&outcome, design))
                    .map(FitResult::Marginal)
            }
            Self::StandardisedSurvival => {
                let outcome = cohort.build_surv()?;
                cohort
                    .standardise_arms(&[crate::effects::LANDMARK_TIME], |design| {
                        Cox::new().fit(&outcome, design)
                    })
                    .map(FitResult::Marginal)
            }
            Self::Frailty => Frailty::new()
                .fit(&cohort.build_surv()?, &cohort.build_design()?, &cohort.build_groups("group")?)
                .map(|fit| FitResult::Frailty(Box::new(fit))),
            Self::Bayes => Bayes::new()
                .fit(
                    &cohort.build_surv()?,
                    &cohort.build_design()?,
                    Some(&cohort.build_groups("group")?),
                )
                .map(|fit| FitResult::Posterior(Box::new(fit))),
            Self::LogisticLasso => {
                fit_lasso(Logistic::new(), &Binary::new(cohort.column("y"))?, cohort)
                    .map(|path| FitResult::Path(Box::new(path)))
            }
            Self::CoxLasso => {
                fit_lasso(Cox::new().ties(Ties::Breslow), &cohort.build_surv()?, cohort)
                    .map(|path| FitResult::Path(Box::new(path)))
            }
            Self::Weibull => fit_parametric(Parametric::new()),
            Self::Gengamma => {
                fit_parametric(Parametric::new().distribution(TimeDistribution::GeneralisedGamma))
            }
            Self::Spline => {
                fit_parametric(Parametric::new().distribution(TimeDistribution::Spline).knots(3))
            }
            Self::Interval => box_regression(
                Parametric::new()
                    .fit_intervals(&cohort.build_intervals()?, &cohort.build_design()?),
            ),
            Self::Turnbull => Turnbull::new()
                .fit(&cohort.build_intervals()?, None)
                .map(|fit| FitResult::Turnbull(Box::new(fit))),
        }
    }
}

impl Cohort {
    /// The interval-censored outcome.
    pub fn build_intervals(&self) -> Result<IntervalSurv> {
        IntervalSurv::new(self.column("left"), self.column("right"))
    }

    /// The outcome whose event is `status` 1.
    fn build_competing_risks(&self) -> Result<CompetingRisks> {
        CompetingRisks::right(self.column("time"), &self.build_groups("status")?, "1", &["0"])
    }

    /// The survival outcome.
    pub fn build_surv(&self) -> Result<Surv> {
        let time = self.column("time");
        let status = self.column("status");
        match self.find_column("start") {
            Some(start) => Surv::start_stop(start, time, status),
            None => Surv::right(time, status),
        }
    }
}

impl FitResult {
    /// The values that are compared with the peers' results, in the layout of the program's JSON.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Regression(fit) => {
                let summary = json!({"iterations": fit.regression().iterations()});
                json!({"coefficients": format_coefficients(fit.estimate()), "summary": summary})
            }
            Self::Incidence(fit) => {
                let statistic = fit.find_gray_test("1").ok().map(|test| test.statistic);
                json!({"tests": [{"test": "gray", "statistic": statistic}]})
            }
            Self::Marginal(means) => crate::effects::format_marginal_effects(means),
            Self::Path(path) => format_path(path),
            Self::Frailty(fit) => json!({"coefficients": format_coefficients(fit.estimate())}),
            Self::Posterior(fit) => {
                let parameters = fit
                    .summary()
                    .parameters
                    .iter()
                    .filter(|parameter| !parameter.name.starts_with("log_frailty"));
                let rows = parameters.map(|parameter| {
                    let term = &parameter.name;
let ess = parameter.ess_bulk;
                    json!({"term": term, "estimate": parameter.mean, "std_error": parameter.sd, "ess_bulk": ess})
                });
                json!({"coefficients": Vec::from_iter(rows)})
            }
            Self::Turnbull(fit) => {
                let groups = fit.curves().iter().map(|curve| {
                    json!({"group": curve.label(), "log_likelihood": curve.log_likelihood()})
                });
                json!({"groups": Vec::from_iter(groups)})
            }
            Self::Curves(fit) => {
                let tests = fit.tests().iter().map(
                    |rank_test| json!({"test": rank_test.weight.name(), "statistic": rank_test.test.statistic}),
                );
                let groups = fit.curves().iter().map(|curve| {
                    let median = curve.quantile(0.5);
                    let time = median.time;
                    let low = median.limits.low;
                    json!({"group": curve.label(), "median": time, "median_low": low})
                });
                json!({"tests": Vec::from_iter(tests), "groups": Vec::from_iter(groups)})
            }
        }
    }
}

fn format_coefficients(estimate: &Estimate) -> Value {
    let build_row = |(j, term)| {
        let coefficient = estimate.at(j);
        json!({"term": term, "estimate": coefficient.estimate, "std_error": coefficient.std_error})
    };
    estimate.names.iter().enumerate().map(build_row).collect()
}
