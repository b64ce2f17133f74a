//! Data drawn from a model's parameters, and their likelihood.

use clinfit::{
    Design, Groups,
    bayes::{ChainRng, PriorFamily},
    frailty::Surv,
};

use super::model::{
    Baseline, GROUP_COUNT, Model, PIECE_STARTS, PROCESS_RATE, PROCESS_WEIGHT, Parameters,
    ROW_COUNT, compute_covariates, draw_exponential, draw_from,
};
use crate::Result;

/// The gamma process has jumps at the times from 1 to this.
const JUMP_COUNT: usize = 3;
const JUMP_SHAPE: f64 = PROCESS_WEIGHT * PROCESS_RATE;
/// The offset of a row that must have no effect on the likelihood.
const NEGLIGIBLE_OFFSET: f64 = -50.0;

/// One interval of a subject's follow-up.
#[derive(Clone, Copy)]
struct Record {
    subject: usize,
    start: f64,
    stop: f64,
    event_count: f64,
}

/// One simulated study.
///
/// A parametric one is censored at time 1. For the partial likelihood the times are uncensored
/// ranks, of which it is the exact likelihood. The likelihood of a gamma process is exact for
/// Poisson counts at fixed times.
pub(super) struct Study {
    model: Model,
    records: Vec<Record>,
}

fn simulate_times(model: Model, truth: &Parameters, rng: &mut ChainRng) -> Result<Vec<Record>> {
    let draw_time = |row| {
        let hazard = draw_exponential(rng)? / truth.compute_log_risk(row).exp();
        Ok(truth.invert_hazard(truth.integrate_hazard(model.compute_entry_time(row)) + hazard))
    };
    let times: Vec<f64> = (0..ROW_COUNT).map(draw_time).collect::<Result<_>>()?;
    let create_record = |(subject, &time): (usize, &f64)| {
        let (stop, event_count) = match model.baseline.is_parametric() {
            true => (time.min(1.0), f64::from(time < 1.0)),
            false => (times.iter().filter(|&&other| other <= time).count() as f64, 1.0),
        };
        Record { subject, start: model.compute_entry_time(subject), stop, event_count }
    };
    Ok(times.iter().enumerate().map(create_record).collect())
}

fn simulate_counts(truth: &Parameters, rng: &mut ChainRng) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for time_index in 0..JUMP_COUNT {
        let jump = draw_from(PriorFamily::Gamma(JUMP_SHAPE, PROCESS_WEIGHT), rng)?;
        // The risk set shrinks with time.
        for subject in (0..ROW_COUNT).filter(|subject| subject % 7 >= time_index) {
            let mut remaining_hazard = jump * truth.compute_log_risk(subject).exp();
            let mut event_count = -1.0;
            while remaining_hazard >= 0.0 {
                remaining_hazard -= draw_exponential(rng)?;
                event_count += 1.0;
            }
            let start = time_index as f64;
            records.push(Record { subject, start, stop: start + 1.0, event_count });
        }
    }
    Ok(records)
}

impl Study {
    pub(super) fn simulate(model: Model, truth: &Parameters, rng: &mut ChainRng) -> Result<Self> {
        let records = match model.baseline {
            Baseline::Partial | Baseline::Weibull | Baseline::Piecewise => {
                simulate_times(model, truth, rng)?
            }
            Baseline::GammaProcess => simulate_counts(truth, rng)?,
        };
        Ok(Self { model, records })
    }

    /// The records that end at the jump with this `time_index`.
    fn iter_risk_set(&self, time_index: usize) -> impl Iterator<Item = &Record> {
        self.records.iter().filter(move |record| record.start == time_index as f64)
    }

    /// Whether the study has the events and the follow-up that the fit requires. Selection on the
    /// data alone keeps the ranks uniform.
    pub(super) fn can_be_fitted(&self) -> bool {
        let has_event = |record: &Record| record.event_count > 0.0;
        let last_start = PIECE_STARTS[PIECE_STARTS.len() - 1];
        self.records.iter().any(has_event)
            && match self.model.baseline {
                Baseline::Partial | Baseline::Weibull => true,
                Baseline::Piecewise => self.records.iter().any(|record| record.stop > last_start),
                Baseline::GammaProcess => {
                    (0..JUMP_COUNT).all(|index| self.iter_risk_set(index).any(has_event))
                }
            }
    }

    /// The stop time of an extra row with no hazard, which keeps the prior independent of the data.
    fn find_extra_time(&self) -> Option<f64> {
        match self.model.baseline {
            Baseline::Partial | Baseline::Piecewise => None,
            // The library defines `log_rate` at the mean stop time, which this fixes at 1.
            Baseline::Weibull => Some(
                (ROW_COUNT + 1) as f64 - self.records.iter().map(|record| record.stop).sum::<f64>(),
            ),
            // The shape of the last jump is proportional to the follow-up after it.
            Baseline::GammaProcess => Some((JUMP_COUNT + 1) as f64),
        }
    }

    /// The outcome, design and groups for `Bayes::fit`.
    pub(super) fn build_inputs(&self) -> Result<(Surv, Design, Option<Groups>)> {
        let mut records = self.records.clone();
        let mut covariates =
            Vec::from_iter(records.iter().map(|record| compute_covariates(record.subject)));
        // A count of `n` is `n` events, each with `1 / n` of the risk.
        let mut offsets =
            Vec::from_iter(records.iter().map(|record| -record.event_count.max(1.0).ln()));
        if let Some(stop) = self.find_extra_time() {
            records.push(Record { subject: 0, start: 0.0, stop, event_count: 0.0 });
            covariates.push([0.0; 2]);
            offsets.push(NEGLIGIBLE_OFFSET);
        }
        let collect_field = |get: fn(&Record) -> f64| Vec::from_iter(records.iter().map(get));
        let stop = collect_field(|record| record.stop);
        let status = collect_field(|record| record.event_count.min(1.0));
        let outcome = match records.iter().any(|record| record.start > 0.0) {
            true => Surv::start_stop(collect_field(|record| record.start), stop, status)?,
            false => Surv::right(stop, status)?,
        };
        let collect_column = |j: usize| Vec::from_iter(covariates.iter().map(|row| row[j]));
        let design =
            Design::from_columns([("arm", collect_column(0)), ("dose", collect_column(1))])?
                .with_frequencies(collect_field(|record| record.event_count.max(1.0)))?
                .with_offset(offsets)?;
        let groups =
            Groups::new("group", records.iter().map(|record| record.subject % GROUP_COUNT));
        Ok((outcome, design, self.model.frailty.map(|_| groups)))
    }

    /// The log-likelihood given the frailties, written from its definition.
    pub(super) fn log_likelihood(&self, parameters: &Parameters) -> f64 {
        let compute_risk = |record: &Record| parameters.compute_log_risk(record.subject).exp();
        let compute_event_term =
            |record: &Record| record.event_count * parameters.compute_log_risk(record.subject);
        let baseline_terms: f64 = match self.model.baseline {
            Baseline::Weibull | Baseline::Piecewise => (self.records.iter())
                .map(|record| {
                    let hazard = parameters.integrate_hazard(record.stop)
                        - parameters.integrate_hazard(record.start);
                    record.event_count * parameters.compute_log_hazard(record.stop)
                        - compute_risk(record) * hazard
                })
                .sum(),
            Baseline::Partial => (self.records.iter())
                .map(|record| {
                    let at_risk = self.records.iter().filter(|other| other.stop >= record.stop);
                    -at_risk.map(compute_risk).sum::<f64>().ln()
                })
                .sum(),
            Baseline::GammaProcess => (0..JUMP_COUNT)
                .map(|index| {
                    let risk_sum: f64 = self.iter_risk_set(index).map(compute_risk).sum();
                    let count: f64 =
                        self.iter_risk_set(index).map(|record| record.event_count).sum();
                    -(JUMP_SHAPE + count) * (PROCESS_WEIGHT + risk_sum).ln()
                })
                .sum(),
        };
        self.records.iter().map(compute_event_term).sum::<f64>() + baseline_terms
    }
}
