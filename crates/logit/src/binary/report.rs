//! The report of a binary model.

use clinfit_core::{
    Counts, Fit, Interval, Penalty, Ratio, Regression, Report, Style, debug_by_estimate,
    display_by_report,
    kernel::join,
    report::{Audience, Format, format_percent},
};

use super::{
    calibration::Calibration,
    classification::{Classification, Estimation},
    model::LogisticFit,
    ranking::Auc,
};
use crate::{goodness_of_fit::GoodnessOfFit, link::Link, patterns::Patterns};

impl Fit for LogisticFit {
    fn regression(&self) -> &Regression {
        &self.regression
    }

    fn report(&self) -> Report {
        self.build_report()
    }
}

display_by_report!(LogisticFit);
debug_by_estimate!(LogisticFit);

impl LogisticFit {
    /// The deviance and Pearson tests over covariate patterns. Returns `None` with case weights, or
    /// with a mean of fewer than five observations in a pattern.
    pub fn test_goodness_of_fit(&self) -> Option<GoodnessOfFit> {
        let patterns = Patterns::from_replicated_fit(&self.regression)?;
        let eta = self.get_eta();
        let observed = patterns
            .sum_counts(self.regression.design(), 2, |row, k| self.outcome.get_counts(row)[k]);
        let distributions = patterns
            .first_rows
            .iter()
            .map(|&row| self.options.link.evaluate_distribution(eta[row as usize]));
        let probabilities: (Vec<f64>, Vec<f64>) =
            distributions.map(|values| (values.cdf, values.sf)).unzip();
        let labels = ["event", "no event"].map(String::from);
        Some(GoodnessOfFit::new(
            &self.regression,
            &patterns,
            &labels,
            &observed,
            &<[_; 2]>::from(probabilities),
        ))
    }

    pub(super) fn build_style(&self) -> Style {
        let event = &self.outcome.event_name;
        let link = self.options.link;
        let link_title =
            format!("Binary regression with the {} link: probability of {event}", link.name());
        let (title, ratio, subject) = match link {
            Link::Logit => (
                format!("Logistic regression: odds of {event}"),
                Some(Ratio::Odds),
                "An odds ratio above 1",
            ),
            Link::Log => (link_title, Some(Ratio::Risk), "A risk ratio above 1"),
            Link::Identity => (link_title, None, "A coefficient is a risk difference; one above 0"),
            Link::Probit | Link::Cloglog => (link_title, None, "A coefficient above 0"),
        };
        let information = (link != Link::Logit)
            .then(|| format!("{} information", self.options.information.name()));
        Style {
            title,
            ratio,
            direction: format!("{subject} means that {event} is more likely."),
            conventions: information.into_iter().collect(),
            equations: Vec::new(),
            counts: Some(Counts {
                events: self.outcome.events.clone(),
                trials: self.outcome.trials.clone(),
            }),
        }
    }

    fn build_report(&self) -> Report {
        let options = &self.options;
        let design = self.regression.design();
        let mut report = self.regression.report(&self.build_style(), Some(self.event_count));
        report
            .settings
            .set("link", options.link.name())
            .set("information", options.information.name())
            .set("event", &self.outcome.event_name);
        if self.regression.is_pooled() {
            return report;
        }
        if design.is_partitioned() {
            let has_slopes = !self.regression.list_slopes().is_empty();
            crate::partition::add_binary_statistics(
                &mut report,
                &self.predictor,
                design,
                has_slopes,
            );
            self.add_r_squared(&mut report);
            return report;
        }

        // Both tasks need it, so it is computed before they start.
        self.get_eta();
        let has_slopes = !self.regression.list_slopes().is_empty();
        let estimations = [Estimation::Apparent, Estimation::LeaveOneOut];
        let classify = || self.classify_by_each(&options.cutoffs, &estimations);
        let (ranking, classifications) =
            join(100 * design.row_count(), || self.compute_ranking(), || has_slopes.then(classify));
        let auc = ranking.compute_auc();
        let brier_score = ranking.compute_brier_score();
        let auc_limits = self.compute_auc_limits(auc);
        report
            .summary
            .set("auc", auc.estimate)
            .set("auc_std_error", auc.std_error)
            .set("auc_low", auc_limits.low)
            .set("auc_high", auc_limits.high)
            .set("brier_score", brier_score);
        ranking.compute_association().add_to_report(&mut report);
        self.add_r_squared(&mut report);
        let Some(classifications) = classifications else { return report };
        let number_format = Format::Fixed(3);
        report.overall.push(format!(
            "AUC {} ({} CI {}). Brier score {}.",
            number_format.format_number(auc.estimate),
            format_percent(options.common.confidence),
            auc_limits.format_limits(number_format),
            number_format.format_number(brier_score)
        ));
        report.methods.push("The interval of the area under the ROC curve is DeLong's.".to_owned());
        // There are at least as many patterns as linear predictors, which can save searching for them.
        if ranking.count_tie_groups() <= Patterns::compute_max_replicated_count(&self.regression)
            && let Some(goodness_of_fit) = self.test_goodness_of_fit()
        {
            goodness_of_fit.add_to_report(&mut report, false);
        }
        self.add_calibration(&mut report, &ranking.compute_calibration());
        report.tables.extend(Classification::build_tables(&classifications, &options.common));
        report
    }

    /// The Wald interval of `auc`, clamped to `[0, 1]`, or NaN if prediction limits are withheld.
    fn compute_auc_limits(&self, auc: Auc) -> Interval {
        auc.interval(self.options.common.confidence)
            .ok()
            .filter(|_| self.regression.estimate().has_prediction_limits())
            .unwrap_or(Interval::UNKNOWN)
            .map(|limit| limit.clamp(0.0, 1.0))
    }

    /// Adds the table `calibration`, and the Hosmer-Lemeshow test if it is valid for the design.
    fn add_calibration(&self, report: &mut Report, calibration: &Calibration) {
        let is_valid =
            self.regression.design().weights().is_none() && !calibration.test.statistic.is_nan();
        if is_valid && let Some(tests) = report.table_mut("tests") {
            tests.push(calibration.test.to_table_row("hosmer_lemeshow"));
        }
        if !is_valid && calibration.test.df > 0 {
            let note =
                "The Hosmer-Lemeshow test is withheld: it assumes independent, unweighted rows.";
            report.add_note(note);
        }
        report.tables.push(calibration.build_table().with_audience(Audience::Program));
    }

    /// Adds Cox and Snell's and Nagelkerke's R², and the log-likelihood with its binomial
    /// coefficients.
    fn add_r_squared(&self, report: &mut Report) {
        let criteria = self.regression.criteria();
        let design = self.regression.design();
        if design.weights().is_some() {
            return;
        }
        let constant = self.outcome.sum_log_binomial_coefficients(design);
        let compute_cox_snell = |log_likelihood_increase: f64| {
            -(-2.0 * log_likelihood_increase / criteria.sample_size).exp_m1()
        };
        let r_squared = compute_cox_snell(criteria.log_likelihood - criteria.null_log_likelihood);
        // Firth's penalty depends on the column scales, so the penalised likelihood has no fixed
        // upper bound.
        let max_r_squared = match self.options.common.penalty {
            Penalty::None => compute_cox_snell(-criteria.null_log_likelihood - constant),
            Penalty::Firth => f64::NAN,
        };
        report
            .summary
            .set("r_squared", r_squared)
            .set("r_squared_rescaled", r_squared / max_r_squared);
        report.summary.set("log_likelihood_full", criteria.log_likelihood + constant);
    }
}
