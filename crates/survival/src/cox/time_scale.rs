//! The transformations of time for the test of proportional hazards.

use clinfit_core::{
    Design, Error, OptionName, Result,
    kernel::{SortedRow, dot, sort_rows, sum, to_indicator, zeros},
    message,
};
use serde::{Deserialize, Serialize};

use crate::outcome::{Surv, are_tied};

/// The function of time against which a coefficient is tested for a trend.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum TimeScale {
    /// One minus the left-continuous pooled Kaplan-Meier curve, which is robust to outlying times.
    #[default]
    KaplanMeier,
    /// The rank of the time.
    Rank,
    /// The logarithm of the time.
    Log,
    /// The untransformed time.
    Identity,
}

impl TimeScale {
    /// The name for a report.
    pub fn display_name(self) -> &'static str {
        match self {
            Self::KaplanMeier => "Kaplan-Meier",
            Self::Rank => "rank",
            Self::Log => "log",
            Self::Identity => "identity",
        }
    }

    /// The transformation of each of `times`, minus its mean with `event_weights`. `exits` are the
    /// rows of `outcome` in ascending order of stop time, with a tag of 1 for an event.
    pub(crate) fn compute_centred_weights(
        self,
        outcome: &Surv,
        design: &Design,
        exits: &[SortedRow],
        times: &[f64],
        event_weights: &[f64],
    ) -> Result<Vec<f64>> {
        let time_weights = match self {
            Self::Identity => times.to_vec(),
            Self::Log => times.iter().map(|time| time.ln()).collect(),
            Self::KaplanMeier | Self::Rank => {
                self.tabulate_event_times(outcome, design, exits).look_up(times)
            }
        };
        Self::centre_weights(time_weights, event_weights)
    }

    /// `time_weights` minus their mean with `event_weights`.
    pub(crate) fn centre_weights(
        mut time_weights: Vec<f64>,
        event_weights: &[f64],
    ) -> Result<Vec<f64>> {
        if time_weights.iter().any(|value| !value.is_finite()) {
            return Err(Error::data("the log of time is not finite for an event at time 0")
                .remedy(message!("Use {} or rank", OptionName::PhScale.with_value("km"))));
        }
        let mean = dot(&time_weights, event_weights) / sum(event_weights);
        for value in &mut time_weights {
            *value -= mean;
        }
        Ok(time_weights)
    }

    /// The Kaplan-Meier or rank transformation of each event time of `outcome`.
    fn tabulate_event_times(
        self,
        outcome: &Surv,
        design: &Design,
        exits: &[SortedRow],
    ) -> TimeTable {
        let frequencies = design.frequencies().map(|counts| &counts[..]);
        // A time that only splits a subject's follow-up has no rank.
        let is_continued = design.subjects().map(|s| outcome.find_continued_rows(s, None));
        let entries = outcome.start().map(|start| sort_rows(start, |_| 0));
        let get_frequency =
            |item: &SortedRow| frequencies.map_or(1.0, |counts| counts[item.row as usize]);
        let total_count = frequencies.map_or(outcome.row_count() as f64, sum);

        let mut entered_count = if entries.is_some() { 0.0 } else { total_count };
        let mut entries = entries.as_deref().unwrap_or_default();
        let mut exited_count = 0.0;
        let mut ranked_count = 0.0;
        let mut survival = 1.0;
        let mut table = TimeTable { times: zeros(exits.len()), values: zeros(exits.len()) };
        let mut length = 0;
        let mut exits = exits;
        while let Some(time) = exits.first().map(|exit| exit.value) {
            let mut exit_count = 0.0;
            let mut event_count = 0.0;
            let earlier_count = ranked_count;
            while let [exit, later_exits @ ..] = exits
                && are_tied(time, exit.value)
            {
                if is_continued.as_ref().is_none_or(|flags| !flags[exit.row as usize]) {
                    ranked_count += get_frequency(exit);
                }
                exit_count += get_frequency(exit);
                event_count += get_frequency(exit) * to_indicator(exit.tag == 1);
                exits = later_exits;
            }
            while let [entry, later_entries @ ..] = entries
                && !are_tied(entry.value, time)
            {
                entered_count += get_frequency(entry);
                entries = later_entries;
            }
            // The next time overwrites one without events, which avoids a branch.
            table.times[length] = time;
            table.values[length] = match self {
                Self::Rank => 0.5 * (earlier_count + ranked_count + 1.0),
                _ => 1.0 - survival,
            };
            length += usize::from(event_count > 0.0);
            survival *= 1.0 - event_count / f64::max(entered_count - exited_count, exit_count);
            exited_count += exit_count;
        }
        table.times.truncate(length);
        table.values.truncate(length);
        table
    }
}

/// A function of the event times, which ascend.
struct TimeTable {
    times: Vec<f64>,
    values: Vec<f64>,
}

impl TimeTable {
    /// For each of `queries`, the value of the first time that does not precede it, or 0 if all do.
    fn look_up(&self, queries: &[f64]) -> Vec<f64> {
        let mut index = 0_usize;
        let find_value = |&query: &f64| {
            let is_earlier = |time: &f64| !are_tied(*time, query);
            let is_first_match = |&candidate: &usize| {
                self.times.get(candidate).is_some_and(|time| !is_earlier(time))
                    && self.times[..candidate].last().is_none_or(is_earlier)
            };
            // Without strata, consecutive queries are neighbours in the table.
            let neighbour = [index + 1, index.wrapping_sub(1)].into_iter().find(is_first_match);
            index = neighbour.unwrap_or_else(|| self.times.partition_point(is_earlier));
            self.values.get(index).copied().unwrap_or(0.0)
        };
        queries.iter().map(find_value).collect()
    }
}
