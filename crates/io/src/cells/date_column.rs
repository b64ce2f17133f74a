//! Parses the labels of a column as dates. An ambiguous date order or century is an error.

use clinfit_core::{Message, OptionName, message};
use clinfit_formula::parse_iso_date;

use super::{
    conventions::Conventions,
    dates::{DATE_ORDERS, UnresolvedDate},
    inference_error::{InferenceResult, ParsedLabels, TypeInferenceError},
    numbers::is_number,
};
use crate::options::DateOrder;

/// Parses `labels` as days since 1970-01-01.
pub(super) fn parse_date_labels(labels: &[String], conventions: &Conventions) -> InferenceResult {
    let dates = DateLabels::new(labels);
    let is_invalid =
        |&index: &usize| dates.iso_days[index].is_none() && dates.unresolved_dates[index].is_none();
    let invalid_count = (0..labels.len()).filter(is_invalid).count();
    // An identifier such as `01-12-34` can parse as a date, but not with a four-digit year.
    let has_full_year =
        dates.has_iso_date() || dates.find_index(|date| !date.has_short_year()).is_some();
    let has_numbers = || labels.iter().any(|label| is_number(label));
    if 2 * invalid_count > labels.len() && !has_full_year && !has_numbers() {
        return None;
    }
    if let Some(index) = (0..labels.len()).find(is_invalid) {
        let hint = OptionName::Missing.with_value(&labels[index]);
        let remedy = message!("Correct it, or use {} if it means missing", hint);
        return dates.reject_label(index, "is not a date, though other values are", remedy);
    }
    let year_cutoff = conventions.options.year_cutoff;
    if let (Some(index), None) = (dates.find_index(UnresolvedDate::has_short_year), year_cutoff) {
        let remedy = message!(
            "Write four-digit years, or give the earliest year that it can mean, as in {}",
            OptionName::YearCutoff.with_value("1950")
        );
        return dates.reject_label(
            index,
            "has a two-digit year, so its century is ambiguous",
            remedy,
        );
    }
    let year_cutoff = year_cutoff.unwrap_or_default();
    let Some(order) = conventions.options.date_order else {
        let unknown_index = dates.find_index(UnresolvedDate::has_unknown_order);
        if let Some(index) = unknown_index.filter(|_| conventions.options.is_partition) {
            let hint = OptionName::DateOrder.with_value("dmy");
            let remedy = message!("Give the order with {}, mdy or ymd", hint);
            return dates.reject_label(
                index,
                "has a day and month whose order can differ between partitions",
                remedy,
            );
        }
        return dates.resolve_with_inferred_order(conventions.date_order, year_cutoff);
    };
    match dates.resolve_days(order, year_cutoff) {
        Ok(days) => Some(Ok(days)),
        Err(index) => {
            let remedy = message!("Check {}", OptionName::DateOrder);
            dates.reject_label(index, "is not a date in the order given", remedy)
        }
    }
}

/// The labels of a column, each parsed as an ISO 8601 date or else as an unresolved date.
struct DateLabels<'a> {
    labels: &'a [String],
    iso_days: Vec<Option<f64>>,
    unresolved_dates: Vec<Option<UnresolvedDate>>,
}

impl<'a> DateLabels<'a> {
    fn new(labels: &'a [String]) -> Self {
        let iso_days: Vec<_> = labels.iter().map(|label| parse_iso_date(label)).collect();
        let parse_non_iso = |(label, days): (&String, &Option<f64>)| {
            days.is_none().then(|| UnresolvedDate::parse(label).filter(UnresolvedDate::is_valid))?
        };
        let unresolved_dates = labels.iter().zip(&iso_days).map(parse_non_iso).collect();
        Self { labels, iso_days, unresolved_dates }
    }

    fn has_iso_date(&self) -> bool {
        self.iso_days.iter().any(Option::is_some)
    }

    /// The index of the first unresolved date that satisfies `predicate`.
    fn find_index(&self, predicate: fn(&UnresolvedDate) -> bool) -> Option<usize> {
        self.unresolved_dates.iter().position(|date| date.as_ref().is_some_and(predicate))
    }

    fn reject_label(&self, index: usize, description: &str, remedy: Message) -> InferenceResult {
        Some(Err(TypeInferenceError::new(self.labels, index, description, remedy)))
    }

    fn resolve_days(&self, order: DateOrder, year_cutoff: i16) -> ParsedLabels {
        let resolve_label = |index: usize| {
            self.iso_days[index]
                .or_else(|| self.unresolved_dates[index]?.to_epoch_days(order, year_cutoff))
        };
        (0..self.labels.len()).map(|index| resolve_label(index).ok_or(index)).collect()
    }

    /// Tries every date order. If the valid ones disagree, `file_order` selects among them.
    fn resolve_with_inferred_order(
        &self,
        file_order: Option<DateOrder>,
        year_cutoff: i16,
    ) -> InferenceResult {
        if let (Some(index), true) =
            (self.find_index(UnresolvedDate::has_unknown_order), self.has_iso_date())
        {
            // A spreadsheet produces mixed formats when it converts only the dates that are valid
            // in its locale's order.
            let remedy = message!(
                "Check that day and month were not swapped in those, then give {}",
                OptionName::DateOrder
            );
            return self.reject_label(
                index,
                "has a different format from other dates in the column",
                remedy,
            );
        }
        let resolve_days = |order| self.resolve_days(order, year_cutoff);
        let results = DATE_ORDERS.map(resolve_days);
        let candidates: Vec<_> = results.iter().flatten().collect();
        let Some(&first_candidate) = candidates.first() else {
            let index = *results.iter().filter_map(|result| result.as_ref().err()).max()?;
            let description = "has day and month in another order than other dates";
            return self.reject_label(index, description, "Correct it".into());
        };
        let is_ambiguous =
            |&index: &usize| candidates.iter().any(|days| days[index] != first_candidate[index]);
        match ((0..self.labels.len()).find(is_ambiguous), file_order.map(resolve_days)) {
            (None, _) => Some(Ok(first_candidate.clone())),
            (_, Some(Ok(days))) => Some(Ok(days)),
            (Some(index), _) => {
                let remedy = message!(
                    "Give the order with {}, mdy or ymd",
                    OptionName::DateOrder.with_value("dmy")
                );
                self.reject_label(index, "can be read as more than one date", remedy)
            }
        }
    }
}
