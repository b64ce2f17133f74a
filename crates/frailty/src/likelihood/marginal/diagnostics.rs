//! The data that a marginal likelihood rejects, and the warnings about its estimates.

use std::collections::BTreeMap;

use clinfit_core::{
    Error, ErrorKind, Matrix, OptionName, Result, Warning, WarningKind, message,
    report::format_number,
};

use super::{baseline::SPLINE_ORDER, segments::Segments, solver::MarginalMode};
use crate::{
    data::FitData, distribution::FrailtyDistribution, likelihood::options::FrailtyBaseline,
};

/// The most parameters of a Weibull or spline baseline, over all strata.
const MAX_BASELINE_PARAMETER_COUNT: usize = 400;
/// The largest bias that has no warning, in standard errors.
const MAX_STANDARDISED_BIAS: f64 = 0.5;
/// The largest factor between a given smoothing and its weight at the means that has no warning.
const MAX_WEIGHT_RATIO: f64 = 100.0;
/// The latest first entry that has no warning, as a fraction of the mean event time.
const MAX_FIRST_ENTRY_FRACTION: f64 = 0.1;
/// The largest factor by which an error may be understated without a warning.
const MAX_STD_ERROR_RATIO: f64 = 1.1;
/// A mean frailty at entry below this in every group means that the baseline's level is unbounded.
const MIN_ENTRY_FRAILTY: f64 = 1e-4;

/// Rejects a group whose number of events exceeds the limit of `distribution`.
pub(super) fn check_event_counts(
    data: &FitData,
    distribution: FrailtyDistribution,
    event_counts: &[f64],
) -> Result<()> {
    let limit = distribution.max_event_count();
    let index = event_counts.iter().position(|&count| count > limit);
    let Some((index, groups)) = index.zip(data.groups.as_ref()) else { return Ok(()) };
    let problem = format!(
        "group {} has {} events, but this model with {} takes at most {limit} in a group",
        groups.labels()[index],
        event_counts[index],
        distribution.describe_frailty()
    );
    Err(Error::data(problem)
        .in_column(groups.name())
        .remedy("Use a gamma frailty with the partial likelihood, or use the column as a term"))
}

/// Rejects a truncated fit whose likelihood is highest where no group would survive to entry.
pub(super) fn check_entry_survival(mode: &MarginalMode, column: &str) -> Result<()> {
    let entries = &mode.information.integrals[mode.information.model.segments.group_count..];
    if entries.is_empty()
        || entries.iter().any(|entry| entry.frailty_mean.abs() > MIN_ENTRY_FRAILTY)
    {
        return Ok(());
    }
    let problem = "under group truncation, the level of the baseline hazard has no finite estimate";
    Err(Error::new(ErrorKind::Convergence, problem).in_column(column).remedy(
        "Add groups that are followed from time 0, or fit a Cox model with cluster() in place of \
         frailty()",
    ))
}

/// Rejects data for which a Weibull or spline `baseline` has no finite estimate, or too many.
pub(super) fn check_baseline(
    data: &FitData,
    segments: &Segments,
    baseline: FrailtyBaseline,
) -> Result<()> {
    let width = match baseline {
        FrailtyBaseline::Partial => return Ok(()),
        FrailtyBaseline::Weibull => 2,
        FrailtyBaseline::Spline { knot_count, .. } => knot_count + SPLINE_ORDER,
    };
    let name = baseline.describe_baseline();
    let use_partial = || message!("or use {}", OptionName::Baseline.with_value("partial"));
    if let Some(row) = data.zero_time_event_row {
        return Err(Error::data(format!("a {name} needs event times above 0"))
            .in_column(data.outcome.time_name())
            .at_row(row)
            .remedy(message!("Give such events a small positive time, {}", use_partial())));
    }
    let column = data.outcome.strata().map_or("", |strata| strata.name());
    let stratum_count = segments.strata.len();
    if stratum_count * width > MAX_BASELINE_PARAMETER_COUNT {
        let problem = format!(
            "a {name} in {stratum_count} strata has {} parameters, but the limit is \
             {MAX_BASELINE_PARAMETER_COUNT}",
            stratum_count * width
        );
        let remedy = message!("Merge strata, {}", use_partial());
        return Err(Error::data(problem).in_column(column).remedy(remedy));
    }
    match segments.strata.iter().find(|stratum| stratum.event_count == 0.0) {
        None => Ok(()),
        Some(stratum) => {
            let problem = format!("stratum `{}` has no events to fit a {name}", stratum.label);
            let remedy = message!("Merge it with another, {}", use_partial());
            Err(Error::data(problem).in_column(column).remedy(remedy))
        }
    }
}

/// A warning if estimating the baselines biases the dependence towards 0.
///
/// An event that compares `m` groups loses about `1 / m` of their variance to the baseline, and the
/// relative standard error of the variance of `G` groups is at least `√(2 / G)`.
pub(super) fn warn_of_small_risk_sets(
    data: &FitData,
    segments: &Segments,
    baseline: FrailtyBaseline,
) -> Option<Warning> {
    if data.outcome.strata().is_none() && data.outcome.start().is_none() {
        return None;
    }
    let rows = &segments.items[..data.outcome.row_count()];
    let mut spans = BTreeMap::new();
    for (segment, &group) in rows.iter().zip(&segments.rows.group_indices) {
        let [start, stop] = match baseline {
            FrailtyBaseline::Partial => {
                [data.outcome.start().map_or(-1.0, |start| start[segment.row]), segment.stop]
            }
            // A smooth baseline compares the groups of its stratum across times.
            FrailtyBaseline::Weibull | FrailtyBaseline::Spline { .. } => [-1.0, f64::INFINITY],
        };
        let span = spans.entry((segment.stratum, group)).or_insert([start, stop]);
        *span = [span[0].min(start), span[1].max(stop)];
    }
    let [starts, stops] = [0, 1].map(|end| {
        let mut times = Vec::from_iter(spans.iter().map(|(key, span)| (key.0, span[end])));
        times.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        times
    });
    let mut lost_fraction = 0.0;
    for segment in rows.iter().filter(|segment| segment.event_count > 0.0) {
        let is_earlier = |&time: &(usize, f64)| time < (segment.stratum, segment.stop);
        let group_count = starts.partition_point(is_earlier) - stops.partition_point(is_earlier);
        lost_fraction += segment.event_count / (data.event_count * group_count.max(1) as f64);
    }
    let group_count = segments.group_count as f64;
    let bias = (lost_fraction - group_count.recip()) * (0.5 * group_count).sqrt();
    (bias > MAX_STANDARDISED_BIAS).then(|| {
        let message = "The risk sets hold so few groups that this likelihood understates the \
                       frailty, and its interval and test are not valid. The default gamma model \
                       adjusts for that.";
        Warning::new(WarningKind::Approximation, message)
    })
}

/// A warning if group truncation depends on a part of a flexible baseline that has no data.
pub(super) fn warn_of_unobserved_hazard(
    data: &FitData,
    segments: &Segments,
    baseline: FrailtyBaseline,
) -> Option<Warning> {
    let treatment = match baseline {
        FrailtyBaseline::Partial => "taken to be 0",
        FrailtyBaseline::Spline { .. } => "extrapolated",
        FrailtyBaseline::Weibull => return None,
    };
    let start = data.outcome.start().filter(|_| segments.is_truncated())?;
    let mut first_entries = vec![f64::INFINITY; segments.strata.len()];
    let mut mean_event_time = 0.0;
    for segment in &segments.items {
        first_entries[segment.stratum] = first_entries[segment.stratum].min(start[segment.row]);
        mean_event_time += segment.event_count * segment.stop / data.event_count;
    }
    let first_entry = first_entries.into_iter().fold(0.0, f64::max);
    (first_entry > MAX_FIRST_ENTRY_FRACTION * mean_event_time).then(|| {
        let message = message!(
            "A baseline has nobody at risk before time {}. The selection of groups depends on the \
             hazard before then, which is {treatment}. Compare with {}.",
            format_number(first_entry),
            OptionName::Baseline.with_value("weibull")
        );
        Warning::new(WarningKind::Assumption, message)
    })
}

/// A warning if a penalty on the hazard at covariates of 0 has a very different weight at their
/// means, or biases the coefficients, whose scaled `covariance` is given.
pub(super) fn warn_of_remote_origin(mode: &MarginalMode, covariance: &Matrix) -> Option<Warning> {
    let penalty = mode.information.penalty.as_ref()?;
    let bias = covariance.quadratic_form(&penalty.gradient[..covariance.row_count()]).sqrt();
    let weight_ratio = penalty.compute_weight_ratio();
    let consequence = if bias > MAX_STANDARDISED_BIAS {
        "it biases the coefficients".to_owned()
    } else if weight_ratio < MAX_WEIGHT_RATIO.recip() {
        format!("it has under 1/{MAX_WEIGHT_RATIO} of that weight at their means")
    } else if weight_ratio > MAX_WEIGHT_RATIO {
        format!("it has over {MAX_WEIGHT_RATIO} times that weight at their means")
    } else {
        return None;
    };
    let message = message!(
        "{} penalises the hazard where every covariate is 0, which is so far from the data that \
         {consequence}. Centre the covariates, or leave it out.",
        OptionName::Smoothing
    );
    Some(Warning::new(WarningKind::Approximation, message))
}

/// A warning if errors that treat the dependence as `known` are much below the `adjusted` ones.
pub(super) fn warn_of_understated_errors(known: &Matrix, adjusted: &Matrix) -> Option<Warning> {
    let ratios = (0..known.row_count()).map(|j| (adjusted[(j, j)] / known[(j, j)]).sqrt());
    let ratio = ratios.fold(1.0, f64::max);
    (ratio > MAX_STD_ERROR_RATIO).then(|| {
        let message = message!(
            "The errors treat the frailty parameter as known. Allowing for its estimation makes \
             them up to {}% larger: use {}.",
            format_number((100.0 * (ratio - 1.0)).round()),
            OptionName::Variance.with_value("corrected")
        );
        Warning::new(WarningKind::Approximation, message)
    })
}
