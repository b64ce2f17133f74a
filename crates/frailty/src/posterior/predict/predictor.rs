//! Predictions from the draws of a Bayesian model.

use std::collections::HashMap;

use clinfit_core::{
    Design, DesignSchema, Error, Groups, Interval, OptionName, Result, Table, check_confidence,
    check_length,
    kernel::{axpy, exp, map_rows, sum},
    message,
    report::{Format, IntervalMethod, Rows},
    row, vectorised,
};
use clinfit_survival::check_query_times;
use serde::{Deserialize, Serialize};

use super::{
    hazard::HazardDraws,
    marginal::{FrailtyDraws, MarginalSurvival},
};
use crate::{data::check_group_indices, posterior::credible_interval::compute_credible_limits};

/// The bound on an exponent that keeps `exp` finite and positive.
const MAX_EXPONENT: f64 = 700.0;

/// The serialisable predictor of a Bayesian model: draws of its coefficients, baseline and frailty.
///
/// Hazard ratios use every draw. Survival uses up to 4000, evenly spaced.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BayesPredictor {
    /// The names of the coefficients.
    pub names: Vec<String>,
    /// The value of each column at which the baselines are defined.
    pub(super) centres: Vec<f64>,
    pub(super) schema: DesignSchema,
    pub(super) draw_count: usize,
    /// The draws of each coefficient.
    pub(super) coefficients: Vec<Vec<f64>>,
    /// The baselines and the frailty hold only the draws whose index is a multiple of this.
    pub(super) thinning: usize,
    pub(super) baselines: Vec<StratumDraws>,
    pub(super) frailty: Option<FrailtyDraws>,
    pub(super) survival_error: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct StratumDraws {
    pub(super) stratum: String,
    pub(super) hazard: HazardDraws,
}

/// The posterior of a survival probability. It is NaN past the end of follow-up.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PosteriorSurvival {
    /// The posterior mean.
    pub mean: f64,
    /// The equal-tailed credible interval.
    pub limits: Interval,
}

/// Predicted survival at one time.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct BayesPrediction {
    /// The time.
    pub time: f64,
    /// For a row of a new group: averaged over any frailty.
    pub marginal: PosteriorSurvival,
    /// For a row of its own group, if that is known.
    pub in_group: Option<PosteriorSurvival>,
}

impl PosteriorSurvival {
    const UNKNOWN: Self = Self { mean: f64::NAN, limits: Interval::UNKNOWN };

    fn from_draws(mut draws: Vec<f64>, confidence: f64) -> Self {
        let mean = sum(&draws) / draws.len() as f64;
        Self { mean, limits: compute_credible_limits(&mut draws, confidence) }
    }
}

impl BayesPredictor {
    /// The posterior mean of each coefficient.
    pub fn compute_mean_coefficients(&self) -> Vec<f64> {
        let compute_mean = |draws: &Vec<f64>| draws.iter().sum::<f64>() / draws.len() as f64;
        self.coefficients.iter().map(compute_mean).collect()
    }

    /// The labels of the strata that have a baseline.
    pub fn list_strata(&self) -> Vec<&str> {
        self.baselines.iter().map(|baseline| baseline.stratum.as_str()).collect()
    }

    /// Whether predicted survival is continuous in time, as it is under a parametric baseline.
    pub fn is_continuous(&self) -> bool {
        self.baselines.iter().all(|baseline| !matches!(baseline.hazard, HazardDraws::Steps { .. }))
    }

    /// The maximum difference in survival that pooling the baselines causes, if it was measured.
    pub fn survival_error(&self) -> Option<f64> {
        self.survival_error
    }

    /// The labels of the frailty groups. There are none in a pooled predictor.
    pub fn groups(&self) -> &[String] {
        self.frailty.as_ref().map_or(&[], |frailty| &frailty.groups)
    }

    fn count_thinned_draws(&self) -> usize {
        self.draw_count.div_ceil(self.thinning)
    }

    fn check_consistency(&self) -> Result<()> {
        if self.draw_count == 0 || self.thinning == 0 {
            return Err(Error::damaged_model());
        }
        let thinned_count = self.count_thinned_draws();
        let is_consistent = [self.centres.len(), self.coefficients.len()] == [self.names.len(); 2]
            && self.coefficients.iter().all(|draws| draws.len() == self.draw_count)
            && self.baselines.iter().all(|baseline| baseline.hazard.is_consistent(thinned_count))
            && self.frailty.as_ref().is_none_or(|frailty| {
                let mut series = frailty.log_frailties.iter().chain([&frailty.dispersions]);
                frailty.groups.len() == frailty.log_frailties.len()
                    && series.all(|draws| draws.len() == thinned_count)
            });
        if is_consistent { Ok(()) } else { Err(Error::damaged_model()) }
    }

    /// The table `predictions`: each row's hazard ratio against every covariate at 0, as `exp` of
    /// the posterior mean of its linear predictor, with equal-tailed credible limits.
    ///
    /// # Errors
    /// If a column is missing, or `confidence` is not in `(0, 1)`.
    pub fn tabulate_ratios(&self, design: &Design, confidence: f64) -> Result<Table> {
        self.check_consistency()?;
        self.schema.check_design(design)?;
        check_confidence(confidence)?;
        let columns = design.find_columns(&self.names)?;
        let values = map_rows(design.row_count(), self.draw_count * (10 + columns.len()), |row| {
            let mut draws =
                vec![design.offset().map_or(0.0, |offset| offset[row]); self.draw_count];
            vectorised!(for (column, coefficient) in columns.iter().zip(&self.coefficients) {
                axpy(column[row], coefficient, &mut draws);
            });
            let mean = sum(&draws) / draws.len() as f64;
            let squared_deviations: f64 = draws.iter().map(|eta| (eta - mean).powi(2)).sum();
            let sd = (squared_deviations / (draws.len() - 1) as f64).sqrt();
            let limits = compute_credible_limits(&mut draws, confidence);
            [mean, sd, mean.exp(), limits.low.exp(), limits.high.exp()]
        });
        let mut table = Table::new("predictions", "Predicted ratios")
            .field("row", "Row", Format::Plain)
            .field("linear_predictor", "Linear predictor", Format::Fixed(4))
            .field("std_error", "SD", Format::Fixed(4))
            .with_ratio_fields("Ratio", IntervalMethod::Credible);
        table.rows = Rows::from_numbered_values(values.len(), 5, |row, index| values[row][index]);
        Ok(table)
    }

    /// The baseline of each of `row_count` rows.
    fn find_baselines(
        &self,
        strata: Option<&Groups>,
        row_count: usize,
    ) -> Result<Vec<&HazardDraws>> {
        let Some(strata) = strata else {
            return match &self.baselines[..] {
                [] => Err(Error::option("the model was saved without a baseline hazard").remedy(
                    message!(
                        "Leave out {}, or save the model with {}",
                        OptionName::Times,
                        OptionName::SaveExact
                    ),
                )),
                [baseline] => Ok(vec![&baseline.hazard; row_count]),
                _ => Err(Error::option("the model has strata, so each row needs one")
                    .remedy("Give the column in strata()")),
            };
        };
        check_length(strata.name(), strata.codes().len(), row_count)?;
        let by_label: HashMap<&str, &HazardDraws> = self
            .baselines
            .iter()
            .map(|baseline| (baseline.stratum.as_str(), &baseline.hazard))
            .collect();
        let find_baseline = |(row, &code): (usize, &u32)| {
            let label = &strata.labels()[code as usize];
            by_label.get(label.as_str()).copied().ok_or_else(|| {
                Error::data(format!("the model has no stratum `{label}`"))
                    .in_column(strata.name())
                    .at_row(row)
                    .remedy("Correct it, or leave the row out")
            })
        };
        strata.codes().iter().enumerate().map(find_baseline).collect()
    }

    /// For each row of `design`, its survival at `times`. `groups` gives each row's index among
    /// this model's [`groups`](Self::groups), if it has one.
    ///
    /// # Errors
    /// If a column or stratum is missing or unknown, a group index is out of range, or a time is
    /// negative.
    pub fn predict(
        &self,
        design: &Design,
        strata: Option<&Groups>,
        groups: &[Option<usize>],
        times: &[f64],
        confidence: f64,
    ) -> Result<Vec<Vec<BayesPrediction>>> {
        self.check_consistency()?;
        self.schema.check_design(design)?;
        check_confidence(confidence)?;
        check_query_times(times)?;
        check_group_indices(groups, design.row_count(), self.groups().len())?;
        let columns = design.find_columns(&self.names)?;
        let baselines = self.find_baselines(strata, design.row_count())?;
        let draw_count = self.count_thinned_draws();
        let marginal = MarginalSurvival::new(self.frailty.as_ref());
        let coefficients = self.thin_coefficients();
        Ok(map_rows(design.row_count(), draw_count * (columns.len() + 50 * times.len()), |row| {
            let offset = design.offset().map_or(0.0, |offset| offset[row]);
            let risks = self.compute_risks(&coefficients, columns.iter().map(|x| x[row]), offset);
            let mut frailties = (groups[row].zip(self.frailty.as_ref()))
                .map(|(group, frailty)| frailty.log_frailties[group].clone());
            if let Some(frailties) = &mut frailties {
                exponentiate_values(frailties);
            }
            let row_draws = RowDraws { baseline: baselines[row], risks, frailties };
            times
                .iter()
                .map(|&time| row_draws.predict_survival(time, &marginal, confidence))
                .collect()
        }))
    }

    /// The marginal survival at `times` of a row with these `covariates` and `offset`.
    pub(in crate::posterior) fn predict_curve(
        &self,
        stratum_index: usize,
        covariates: &[f64],
        offset: f64,
        times: &[f64],
        confidence: f64,
    ) -> Vec<PosteriorSurvival> {
        let marginal = MarginalSurvival::new(self.frailty.as_ref());
        let row_draws = RowDraws {
            baseline: &self.baselines[stratum_index].hazard,
            risks: self.compute_risks(
                &self.thin_coefficients(),
                covariates.iter().copied(),
                offset,
            ),
            frailties: None,
        };
        let predict_time = |&time: &f64| row_draws.predict_survival(time, &marginal, confidence);
        times.iter().map(predict_time).map(|prediction| prediction.marginal).collect()
    }

    fn thin_coefficients(&self) -> Vec<Vec<f64>> {
        (self.coefficients.iter())
            .map(|draws| draws.iter().copied().step_by(self.thinning).collect())
            .collect()
    }

    /// `exp` of one row's linear predictor in each draw of the thinned `coefficients`.
    fn compute_risks(
        &self,
        coefficients: &[Vec<f64>],
        covariates: impl Iterator<Item = f64>,
        offset: f64,
    ) -> Vec<f64> {
        let mut risks = vec![offset; self.count_thinned_draws()];
        for ((value, centre), draws) in covariates.zip(&self.centres).zip(coefficients) {
            axpy(value - centre, draws, &mut risks);
        }
        exponentiate_values(&mut risks);
        risks
    }

    /// The table `predictions`, whose `survival` is in the row's group if known, and else marginal.
    pub fn tabulate_survival(&self, curves: &[Vec<BayesPrediction>]) -> Table {
        let add_fields = |table: Table, [mean, low, high]: [&str; 3], heading: &str| {
            table
                .field(mean, heading, Format::Fixed(4))
                .field(low, "Lower", Format::Fixed(4))
                .field(high, "Upper", Format::Fixed(4))
        };
        let main_keys = ["survival", "conf_low", "conf_high"];
        let mut table = Table::new("predictions", "Predicted survival")
            .with_interval_method(IntervalMethod::Credible)
            .field("row", "Row", Format::Plain)
            .field("time", "Time", Format::Plain);
        if self.frailty.is_some() {
            table = table.with_hidden_fields(&main_keys);
            table =
                add_fields(table, ["marginal", "marginal_low", "marginal_high"], "In a new group");
            table = add_fields(
                table,
                ["in_group", "in_group_low", "in_group_high"],
                "In its own group",
            );
        } else {
            table = add_fields(table, main_keys, "Survival");
        }
        let to_cells = |survival: Option<PosteriorSurvival>| {
            let limits = survival.map(|survival| survival.limits);
            row![
                survival.map(|survival| survival.mean),
                limits.map(|limits| limits.low),
                limits.map(|limits| limits.high)
            ]
        };
        for (row, curve) in (1usize..).zip(curves) {
            for prediction in curve {
                let mut cells = row![row, prediction.time];
                cells.extend(to_cells(prediction.in_group.or(Some(prediction.marginal))));
                if self.frailty.is_some() {
                    cells.extend(to_cells(Some(prediction.marginal)));
                    cells.extend(to_cells(prediction.in_group));
                }
                table.push(cells);
            }
        }
        table
    }
}

/// The thinned draws that determine the survival of one row.
struct RowDraws<'a> {
    baseline: &'a HazardDraws,
    /// `exp` of the linear predictor, without the frailty.
    risks: Vec<f64>,
    /// The frailty of the row's group, if that is known.
    frailties: Option<Vec<f64>>,
}

impl RowDraws<'_> {
    fn predict_survival(
        &self,
        time: f64,
        marginal: &MarginalSurvival,
        confidence: f64,
    ) -> BayesPrediction {
        let Some(mut hazards) = self.baseline.compute_hazards(time, self.risks.len()) else {
            let in_group = self.frailties.as_ref().map(|_| PosteriorSurvival::UNKNOWN);
            return BayesPrediction { time, marginal: PosteriorSurvival::UNKNOWN, in_group };
        };
        for (hazard, risk) in hazards.iter_mut().zip(&self.risks) {
            *hazard *= risk;
        }
        let in_group = self.frailties.as_ref().map(|frailties| {
            let draws = hazards.iter().zip(frailties);
            let draws = draws.map(|(hazard, frailty)| (-hazard * frailty).exp());
            PosteriorSurvival::from_draws(draws.collect(), confidence)
        });
        let marginal = PosteriorSurvival::from_draws(marginal.compute_draws(&hazards), confidence);
        BayesPrediction { time, marginal, in_group }
    }
}

fn exponentiate_values(values: &mut [f64]) {
    vectorised!(for value in values.iter_mut() {
        *value = exp(value.clamp(-MAX_EXPONENT, MAX_EXPONENT));
    });
}
