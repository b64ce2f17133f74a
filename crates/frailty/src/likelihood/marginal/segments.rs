//! The intervals of time over which the marginal likelihood accumulates hazard.

use clinfit_core::kernel::{Covariates, argsort};

use crate::{data::FitData, ordered_rows::OrderedRows};

/// One row's hazard over `(start, stop]`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Segment {
    pub(super) row: usize,
    /// The index among the strata that have rows.
    pub(super) stratum: usize,
    /// `None` if the segment starts at the origin of time, which it includes.
    pub(super) start: Option<f64>,
    pub(super) stop: f64,
    pub(super) frequency: f64,
    /// The number of events at `stop`.
    pub(super) event_count: f64,
}

/// The summary of a stratum that has rows.
#[derive(Debug, Clone)]
pub(super) struct Stratum {
    /// Its code in the outcome's strata.
    pub(super) code: usize,
    pub(super) label: String,
    pub(super) last_time: f64,
    pub(super) event_count: f64,
}

/// One segment for each row, then one for each entry under group truncation. Each part is in order of
/// `stop`, so that sums by event time access memory sequentially.
///
/// A *unit* is a set of segments that share one frailty integral. The first `group_count` units are
/// the groups. Under group truncation, the next `group_count` are the groups up to entry, whose
/// integrals divide the likelihood.
#[derive(Debug)]
pub(super) struct Segments {
    pub(super) items: Vec<Segment>,
    /// The covariates of each segment, with its unit as the group.
    pub(super) rows: OrderedRows,
    pub(super) strata: Vec<Stratum>,
    pub(super) group_count: usize,
}

impl Segments {
    pub(super) fn new(data: &FitData, x: &Covariates) -> Self {
        let outcome = &data.outcome;
        let row_count = outcome.row_count();
        let (mut strata, stratum_indices) = list_strata(data);
        let create_segment = |row: usize| {
            let frequency = data.design.frequencies().map_or(1.0, |frequencies| frequencies[row]);
            Segment {
                row,
                stratum: stratum_indices[row],
                start: outcome.start().map(|start| start[row]),
                stop: outcome.stop()[row],
                frequency,
                event_count: frequency * outcome.status()[row],
            }
        };
        let mut items = Vec::from_iter((0..row_count).map(create_segment));
        for segment in &items {
            let stratum = &mut strata[segment.stratum];
            stratum.last_time = stratum.last_time.max(segment.stop);
            stratum.event_count += segment.event_count;
        }
        for &row in &data.entry_rows {
            let segment = &mut items[row as usize];
            let entry_time = segment.start.take().unwrap_or(0.0);
            let entry = Segment { stop: entry_time, event_count: 0.0, ..*segment };
            items.push(entry);
        }
        let sort_segments = |items: &[Segment]| {
            let order = argsort(&Vec::from_iter(items.iter().map(|segment| segment.stop)));
            Vec::from_iter(order.into_iter().map(|index| items[index as usize]))
        };
        let items = [&items[..row_count], &items[row_count..]].map(sort_segments).concat();
        let order = Vec::from_iter(items.iter().map(|segment| segment.row as u32));
        let mut rows = OrderedRows::new(data, x, &order);
        let group_count = rows.group_count;
        if !data.entry_rows.is_empty() {
            rows.group_count *= 2;
            for unit in &mut rows.group_indices[row_count..] {
                *unit += group_count as u32;
            }
        }
        Self { items, rows, strata, group_count }
    }

    pub(super) fn is_truncated(&self) -> bool {
        self.rows.group_count > self.group_count
    }

    /// For each stratum, the constant hazard at which the expected and observed events are equal.
    pub(super) fn estimate_rates(&self, risks: &[f64]) -> Vec<f64> {
        let mut exposures = vec![0.0; self.strata.len()];
        for ((segment, risk), &unit) in self.items.iter().zip(risks).zip(&self.rows.group_indices) {
            let sign = if (unit as usize) < self.group_count { 1.0 } else { -1.0 };
            exposures[segment.stratum] +=
                sign * risk * (segment.stop - segment.start.unwrap_or(0.0));
        }
        let totals = self.strata.iter().zip(exposures);
        totals.map(|(stratum, exposure)| stratum.event_count / exposure).collect()
    }
}

/// The strata that have rows, with zero totals, and each row's index among them.
fn list_strata(data: &FitData) -> (Vec<Stratum>, Vec<usize>) {
    let create_stratum = |code: usize, label: &str| Stratum {
        code,
        label: label.to_owned(),
        last_time: 0.0,
        event_count: 0.0,
    };
    let Some(strata) = data.outcome.strata() else {
        return (vec![create_stratum(0, "all")], vec![0; data.outcome.row_count()]);
    };
    let mut codes = strata.codes().to_vec();
    codes.sort_unstable();
    codes.dedup();
    let find_index = |code: &u32| codes.partition_point(|other| other < code);
    let summaries =
        codes.iter().map(|&code| create_stratum(code as usize, &strata.labels()[code as usize]));
    (summaries.collect(), strata.codes().iter().map(find_index).collect())
}
