//! The report of baseline characteristics.

use clinfit_core::{
    Like, Report, Table,
    report::{Audience, Format, Value, format_count, format_number},
    row,
};

use super::{Characteristic, CharacteristicTable, NumericSummary, Summary, SummaryKind};
use crate::column::Column;

/// The label of the summary of every group.
const OVERALL: &str = "Overall";
const MAX_DEFAULT_DECIMALS: f64 = 8.0;
const DEFAULT_DIFFERENCE_DECIMALS: usize = 3;
/// A standardised difference is compared with 0.1, which fewer decimals cannot show.
const MIN_DIFFERENCE_DECIMALS: usize = 2;

/// `value` with `decimal_count` decimals. Under SAS's preset a tie is rounded away from zero, and
/// otherwise to even, as in R.
fn format_rounded(value: f64, decimal_count: usize, preset: Option<Like>) -> String {
    /// The relative error by which a decimal tie can be stored below its exact value.
    const TIE_TOLERANCE: f64 = 4.0 * f64::EPSILON;
    let scale = 10_f64.powi(decimal_count as i32);
    let rounded = match preset {
        Some(Like::Sas) => (value * scale * (1.0 + TIE_TOLERANCE)).round() / scale,
        Some(Like::R) | None => value,
    };
    Format::Fixed(decimal_count).format_number(rounded)
}

impl Characteristic {
    /// One decimal, or more if that shows under two significant digits of the overall spread.
    fn count_default_decimals(&self) -> usize {
        let overall = self.summaries.last().and_then(|summary| summary.numeric);
        let spread =
            overall.map_or(f64::NAN, |NumericSummary { sd, quartiles, .. }| match self.kind {
                SummaryKind::Median if quartiles[2] > quartiles[0] => quartiles[2] - quartiles[0],
                _ => sd,
            });
        if spread > 0.0 {
            (1.0 - spread.log10().floor()).clamp(1.0, MAX_DEFAULT_DECIMALS) as usize
        } else {
            1
        }
    }

    /// The cell `mean (SD)` or `median (Q1 to Q3)`.
    fn format_numeric(
        &self,
        summary: NumericSummary,
        format_value: impl Fn(f64) -> String,
    ) -> String {
        let format_location = |value: f64| match self.is_date && value.is_finite() {
            true => Column::Dates(Default::default()).format_value(value.round()),
            false => format_value(value),
        };
        let [lower, median, upper] = summary.quartiles.map(format_location);
        match self.kind {
            _ if summary.mean.is_nan() => format_value(f64::NAN),
            SummaryKind::Median => format!("{median} ({lower} to {upper})"),
            _ => {
                let unit = if self.is_date { " days" } else { "" };
                format!("{} ({}{unit})", format_location(summary.mean), format_value(summary.sd))
            }
        }
    }
}

impl CharacteristicTable {
    /// The table `baseline_table` for readers, and `characteristics` and `standardised_differences`
    /// for programs. `digits` sets the decimals of means and medians, and of standardised
    /// differences, which have at least 2.
    pub fn report(&self, digits: Option<usize>) -> Report {
        let coding = &self.options.coding;
        let by_clause = self.options.by.as_ref().map(|name| format!(", by {name}"));
        let mut report =
            Report::new(format!("Baseline characteristics{}", by_clause.unwrap_or_default()));
        let observation_count = self.sizes[self.groups.len()][0];
        let mut lead = format!("{} used", format_count(self.row_count as f64, "row", "rows"));
        if observation_count != self.row_count as f64 {
            let unit = if coding.id.is_some() { "subjects" } else { "observations" };
            lead += &format!(" ({} {unit})", format_number(observation_count));
        }
        report.lead.push(match self.dropped_count {
            0 => format!("{lead}, none dropped"),
            count => format!("{lead}, {count} dropped for {}", self.describe_drop_reasons()),
        });
        coding.add_weight_settings(&mut report);
        if let Some(filter) = &coding.filter {
            report.settings.set("where", filter.to_string());
            let count = format_count(self.filtered_count as f64, "row", "rows");
            report.lead.push(format!("Where {filter}, which leaves out {count}"));
        }
        report
            .summary
            .set("n", self.row_count)
            .set("observations", Value::from_count(observation_count))
            .set("n_dropped", self.dropped_count)
            .set("n_filtered", self.filtered_count);
        report.tables.extend([
            self.build_reader_table(digits),
            // CSV has the first table for programs.
            self.build_statistic_table(),
            self.build_size_table(),
        ]);
        if self.groups.len() > 1 {
            report.tables.push(self.build_difference_table());
        }
        let methods = self.describe_methods();
        report.add_note(methods.clone());
        report.methods.push(methods);
        report.warnings = self.warnings.clone();
        report
    }

    /// The reasons for which these options can drop a row.
    fn describe_drop_reasons(&self) -> String {
        let coding = &self.options.coding;
        let mut names = coding.variables();
        names.extend(self.options.by.clone());
        let weight_clause = if coding.weights.is_some() { ", or a weight of 0" } else { "" };
        format!("a missing value of {}{weight_clause}", Vec::from_iter(names).join(" or "))
    }

    fn describe_methods(&self) -> String {
        let mut text = "Percentages are of the values that are not missing.".to_owned();
        if self.columns.iter().any(|column| column.kind == SummaryKind::Median) {
            text += match (&self.options.coding.weights, self.options.preset) {
                (None, None | Some(Like::R)) => " Quartiles are interpolated, as in R.",
                _ => " Quartiles invert the distribution function, as in SAS.",
            };
        }
        text += match self.groups.len() {
            ..2 => "",
            2 => " SMD: absolute standardised mean difference.",
            _ => " SMD: absolute standardised mean difference, averaged over the pairs of groups.",
        };
        if let Some(name) = &self.options.coding.weights {
            text += &format!(" All but N and the missing counts are weighted by {name}.");
        }
        text
    }

    /// The label of the summary of every group, which must differ from that of each group.
    fn choose_overall_label(&self) -> &'static str {
        if self.groups.iter().any(|label| label == OVERALL) { "All groups" } else { OVERALL }
    }

    fn iter_group_labels(&self) -> impl Iterator<Item = &str> {
        self.groups.iter().map(String::as_str).chain([self.choose_overall_label()])
    }

    fn build_reader_table(&self, digits: Option<usize>) -> Table {
        let mut table = Table::new("baseline_table", "Characteristics")
            .with_audience(Audience::Reader)
            .field("characteristic", "", Format::Label)
            .field("statistic", "", Format::Label);
        for (index, label) in self.groups.iter().enumerate() {
            table = table.field(&format!("group_{}", index + 1), label, Format::Plain);
        }
        table = table.field("overall", self.choose_overall_label(), Format::Plain);
        let has_differences = self.groups.len() > 1;
        if has_differences {
            table = table.field("smd", "SMD", Format::Plain);
        }
        let is_weighted = self.options.coding.weights.is_some();
        let preset = self.options.preset;
        let format_weight = |weight: f64| match is_weighted {
            true => format_rounded(weight, 1, preset),
            false => format_number(weight),
        };
        let difference_decimals =
            digits.unwrap_or(DEFAULT_DIFFERENCE_DECIMALS).max(MIN_DIFFERENCE_DECIMALS);
        let mut push_row = |labels: [&str; 2], cells: Vec<String>, difference: Option<f64>| {
            let cells = labels.map(str::to_owned).into_iter().chain(cells).map(Value::from);
            let difference =
                difference.map(|value| format_rounded(value, difference_decimals, preset));
            table.push(cells.chain(has_differences.then(|| difference.into())).collect());
        };
        push_row(["N", ""], self.sizes.iter().map(|size| format_number(size[0])).collect(), None);
        if is_weighted {
            push_row(
                ["Sum of weights", ""],
                self.sizes.iter().map(|size| format_weight(size[1])).collect(),
                None,
            );
        }
        for column in &self.columns {
            let format_cells = |format_cell: &dyn Fn(&Summary) -> String| {
                Vec::from_iter(column.summaries.iter().map(format_cell))
            };
            let decimal_count = digits.unwrap_or_else(|| column.count_default_decimals());
            let format_value = |value| format_rounded(value, decimal_count, preset);
            let statistic = match column.kind {
                SummaryKind::Counts => "n (%)",
                SummaryKind::Mean => "mean (SD)",
                SummaryKind::Median => "median (Q1 to Q3)",
            };
            let cells = format_cells(&|summary| {
                summary.numeric.map_or_else(String::new, |numeric| {
                    column.format_numeric(numeric, format_value)
                })
            });
            push_row([&column.name, statistic], cells, Some(column.standardised_difference));
            for (index, level) in column.levels.iter().enumerate() {
                let cells = format_cells(&|summary| {
                    let fraction = summary.compute_fractions()[index];
                    let percentage = format_rounded(100.0 * fraction, 1, preset);
                    let unit = if fraction.is_nan() { "" } else { "%" };
                    format!("{} ({percentage}{unit})", format_weight(summary.level_counts[index]))
                });
                push_row([&format!("  {level}"), ""], cells, None);
            }
            if column.summaries.iter().any(|summary| summary.missing_count > 0.0) {
                push_row(
                    ["  missing", "n"],
                    format_cells(&|summary| format_number(summary.missing_count)),
                    None,
                );
            }
        }
        table
    }

    /// The table `groups`.
    fn build_size_table(&self) -> Table {
        let mut table = Table::new("groups", "Groups")
            .with_audience(Audience::Program)
            .with_hidden_fields(&["group", "n", "weight"]);
        for (label, &[count, weight]) in self.iter_group_labels().zip(&self.sizes) {
            table.push(row![label, Value::from_count(count), weight]);
        }
        table
    }

    /// The table `characteristics`, with a row `COLUMN in GROUP` or `COLUMN=LEVEL in GROUP`.
    fn build_statistic_table(&self) -> Table {
        let mut table = Table::new("characteristics", "Statistics by group")
            .with_audience(Audience::Program)
            .with_hidden_fields(&[
                "key", "column", "summary", "level", "group", "n", "missing", "count", "percent",
            ])
            .with_hidden_fields(&["mean", "sd", "q1", "median", "q3", "minimum", "maximum"]);
        for Characteristic { name, kind, levels, summaries, .. } in &self.columns {
            let kind = match kind {
                SummaryKind::Counts => "counts",
                SummaryKind::Mean => "mean",
                SummaryKind::Median => "median",
            };
            for (group, summary) in self.iter_group_labels().zip(summaries) {
                let create_row = |level: Option<&String>, statistics: Vec<Option<f64>>| {
                    let level_clause = level.map(|level| format!("={level}")).unwrap_or_default();
                    let mut cells =
                        row![format!("{name}{level_clause} in {group}"), name, kind, level, group];
                    cells.extend([summary.count, summary.missing_count].map(Value::from_count));
                    cells.extend(statistics.into_iter().map(Value::from));
                    cells
                };
                for ((level, &count), fraction) in
                    levels.iter().zip(&summary.level_counts).zip(summary.compute_fractions())
                {
                    table.push(create_row(Some(level), vec![Some(count), Some(100.0 * fraction)]));
                }
                if levels.is_empty() {
                    let statistics = summary.numeric.iter().flat_map(|numeric| {
                        [numeric.mean, numeric.sd]
                            .into_iter()
                            .chain(numeric.quartiles)
                            .chain(numeric.range)
                    });
                    table.push(create_row(
                        None,
                        [None; 2].into_iter().chain(statistics.map(Some)).collect(),
                    ));
                }
            }
        }
        table
    }

    /// The table `standardised_differences`.
    fn build_difference_table(&self) -> Table {
        let mut table = Table::new("standardised_differences", "Standardised differences")
            .with_audience(Audience::Program)
            .with_hidden_fields(&["column", "smd", "smd_max"]);
        for column in &self.columns {
            table.push(row![
                &column.name,
                column.standardised_difference,
                column.max_standardised_difference
            ]);
        }
        table
    }
}
