//! The report of a penalised fit.

use std::fmt;

use super::path::{PathPoint, PenalisedPath};
use crate::{
    error::format_name_list,
    kernel::weighted_sum,
    number_format::{Format, format_count, format_number},
    options::get_ratio_units,
    regression_report::create_report_header,
    report::{Audience, Report, Table, UNITS_QUALIFIER, Value},
    row,
};

/// The number of coefficients at 0 that a note lists by name.
const MAX_LISTED_ZERO_COUNT: usize = 20;

impl fmt::Display for PenalisedPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.report().fmt(formatter)
    }
}

impl PenalisedPath {
    /// The table `path` and the figures, without a chosen `lambda`.
    pub fn report(&self) -> Report {
        self.build_report(None)
    }

    /// The table `path_coefficients`: each non-zero coefficient at each `lambda`.
    pub fn build_coefficient_table(&self) -> Table {
        let names = self.list_names();
        let mut table = Table::new("path_coefficients", "Non-zero coefficients along the path")
            .with_hidden_fields(&["key"])
            .field("lambda", "Lambda", Format::Plain)
            .field("term", "Term", Format::Label)
            .field("estimate", "Estimate", Format::Decimals(5));
        for point in &self.points {
            let lambda = format_number(point.lambda);
            for &(index, value) in &point.coefficients {
                let name = &names[index];
                table.push(row![format!("{name} at {lambda}"), point.lambda, name, value]);
            }
        }
        table
    }

    /// The report, with the coefficients of any `chosen` point.
    pub(super) fn build_report(&self, chosen: Option<&PathPoint>) -> Report {
        let style = &self.description.style;
        let frequencies = self.design.frequencies().map(|counts| &counts[..]);
        let events = style.counts.as_ref().map(|counts| weighted_sum(&counts.events, frequencies));
        let title = format!("{}, with the {} penalty", style.title, self.penalty.name());
        let mut report = create_report_header(title, &self.design, events);
        report.settings.set("penalty", self.penalty.name()).set("alpha", self.penalty.alpha);
        for (key, value) in &self.description.settings {
            report.settings.set(key, value);
        }
        if let Some(point) = chosen {
            self.add_coefficients(point, &mut report);
        }
        let audience = if chosen.is_some() { Audience::Program } else { Audience::Everyone };
        report.tables.push(self.build_path_table().with_audience(audience));
        self.add_conventions(&mut report);
        report.figures = self.build_figures();
        report.warnings = self.warnings.clone();
        report
    }

    fn build_path_table(&self) -> Table {
        let mut table = Table::new("path", "Path")
            .field("lambda", "Lambda", Format::Plain)
            .field("nonzero", "Non-zero", Format::Plain)
            .field("deviance_ratio", "Deviance ratio", Format::Fixed(4));
        table = match self.cross_validation {
            Some(_) => table.field("cv_deviance", "CV deviance", Format::Fixed(4)).field(
                "cv_std_error",
                "Std. error",
                Format::Fixed(4),
            ),
            None => table.with_hidden_fields(&["cv_deviance", "cv_std_error"]),
        };
        for point in &self.points {
            table.push(row![
                point.lambda,
                point.nonzero_count,
                point.deviance_ratio,
                point.cv_deviance,
                point.cv_std_error
            ]);
        }
        table
    }

    /// Adds the main table, of the non-zero coefficients, and the table of all coefficients.
    fn add_coefficients(&self, point: &PathPoint, report: &mut Report) {
        let style = &self.description.style;
        let create_table = |key: &str, title: &str, label_key: &str| {
            let table = Table::new(key, title).field(label_key, "", Format::Label).field(
                "estimate",
                "Estimate",
                Format::Decimals(5),
            );
            match style.ratio {
                Some(ratio) => table.field("ratio", ratio.abbreviation(), Format::Ratio),
                None => table.with_hidden_fields(&["ratio"]),
            }
        };
        // Labelling would take each cell of a journal's field `term` for the name of a variable.
        let mut main_table =
            create_table("journal", "Estimates", "label").with_audience(Audience::Reader);
        let mut all =
            create_table("coefficients", "Coefficients", "term").with_audience(Audience::Program);
        let names = self.list_names();
        let mut zero_names = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let value = point.get_coefficient(index);
            // The ratio of one column of a spline basis has no interpretation.
            let has_ratio = |&column: &usize| {
                let (term, _) = &self.design.terms()[self.design.find_term_of_column(column)];
                style.ratio.is_some() && term.knots.is_none()
            };
            let column = self.find_column(index);
            let units = column
                .map(|column| get_ratio_units(&self.ratio_units, &self.design.names()[column]));
            let ratio = column.filter(has_ratio).and(units).map(|units| (units * value).exp());
            all.push(row![name, value, ratio.unwrap_or(f64::NAN)]);
            if value == 0.0 && column.is_some() {
                zero_names.push(name);
                continue;
            }
            let scaled_units = units.filter(|&units| units != 1.0);
            let label = scaled_units.map_or_else(
                || name.clone(),
                |units| format!("{name}{UNITS_QUALIFIER}{}", format_number(units)),
            );
            main_table.push(row![label, scaled_units.unwrap_or(1.0) * value, Value::from(ratio)]);
        }
        report.tables.extend([main_table, all]);
        (report.summary.set("lambda", point.lambda))
            .set("nonzero", point.nonzero_count)
            .set("deviance_ratio", point.deviance_ratio);
        report.overall.push(format!(
            "Lambda {}, with {} of {} coefficients not 0. Deviance ratio {}.",
            format_number(point.lambda),
            point.nonzero_count,
            point.nonzero_count + zero_names.len(),
            Format::Fixed(3).format_number(point.deviance_ratio)
        ));
        if let Some(validation) = &self.cross_validation {
            (report.summary.set("lambda_min", validation.lambda_min))
                .set("lambda_1se", validation.lambda_1se)
                .set("cv_deviance", point.cv_deviance)
                .set("cv_std_error", point.cv_std_error);
            report.overall.push(format!(
                "Cross-validated deviance {} (SE {}); within one SE up to lambda {}.",
                Format::Fixed(3).format_number(point.cv_deviance),
                Format::Fixed(3).format_number(point.cv_std_error),
                format_number(validation.lambda_1se)
            ));
        }
        if (1..=MAX_LISTED_ZERO_COUNT).contains(&zero_names.len()) {
            report.add_note(format!("Exactly 0: {}.", format_name_list(zero_names)));
        }
        report.settings.set("direction", &style.direction);
        report.add_note(style.direction.clone());
        report.add_note("Penalised estimates are biased, so they have no intervals or p-values.");
    }

    fn add_conventions(&self, report: &mut Report) {
        let mut conventions = self.description.style.conventions.clone();
        let alpha = format_number(self.penalty.alpha);
        conventions.push(format!("alpha {alpha} on standardised columns"));
        if !self.penalty.keep.is_empty() {
            report.settings.set("keep", self.penalty.keep.join(", "));
            conventions.push(format!("no penalty on {}", format_name_list(&self.penalty.keep)));
        }
        conventions.extend(self.design.weights().map(|_| "case weights".to_owned()));
        if let Some(validation) = &self.cross_validation {
            let fold_count = validation.folds.group_count();
            report.settings.set("folds", fold_count);
            let source = match validation.seed {
                Some(seed) => {
                    report.settings.set("seed", seed.to_string());
                    let units = self.design.clusters().or(self.design.subjects());
                    let grouping = units.map(|units| format!(" of whole `{}`", units.name()));
                    format!("random folds{} (seed {seed})", grouping.unwrap_or_default())
                }
                None => {
                    report.settings.set("fold_column", validation.folds.name());
                    format!("folds from `{}`", validation.folds.name())
                }
            };
            conventions.push(format!("least deviance in {fold_count} {source}"));
        } else if self.points.len() > 1 {
            conventions.push(format_count(self.points.len() as f64, "lambda", "values of lambda"));
        }
        let sentence = format!("Conventions: {}.", conventions.join(", "));
        report.methods.push(format!("{}; {}.", report.title, report.lead[0]));
        report.methods.push(sentence.clone());
        report.add_note(sentence);
    }
}
