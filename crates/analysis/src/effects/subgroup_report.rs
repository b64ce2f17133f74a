//! The tables and the forest plot of subgroup effects.

use clinfit_core::{
    Ratio, Report, Result, Table, Test,
    effects::tabulate_effects,
    report::{
        Audience, Field, Figure, Forest, ForestColumn, ForestLayout, ForestRow, Format, Plot,
        Value, format_number, format_percent,
    },
    row,
};

use super::subgroups::{ArmSize, Subgroup, SubgroupColumn, Subgroups};

/// One line of the table for readers, and of the forest plot.
enum Line<'a> {
    Overall(&'a Subgroup),
    Heading(&'a SubgroupColumn),
    Level(&'a Subgroup),
}

impl Line<'_> {
    fn get_subgroup(&self) -> Option<&Subgroup> {
        match self {
            Self::Overall(subgroup) | Self::Level(subgroup) => Some(subgroup),
            Self::Heading(_) => None,
        }
    }

    fn format_arm(&self, arm: usize) -> Value {
        let format_size = |ArmSize { subject_count, event_count }| match event_count {
            Some(count) => format!("{}/{}", format_number(count), format_number(subject_count)),
            None => format_number(subject_count),
        };
        self.get_subgroup().map(|subgroup| format_size(subgroup.arms[arm])).into()
    }

    fn get_p_value(&self) -> Value {
        match self {
            Self::Heading(column) => column.interaction.p_value.into(),
            Self::Overall(_) | Self::Level(_) => Value::Empty,
        }
    }
}

impl Subgroups {
    fn list_lines(&self) -> Vec<Line<'_>> {
        let mut lines = vec![Line::Overall(&self.overall)];
        for column in &self.columns {
            lines.push(Line::Heading(column));
            lines.extend(column.subgroups.iter().map(Line::Level));
        }
        lines
    }

    fn format_title(&self) -> String {
        let [treated, reference] = &self.arm_labels;
        format!("Subgroups: {} {treated} vs {reference}", self.treatment)
    }

    fn get_count_heading(&self) -> &'static str {
        if self.overall.total.event_count.is_some() { "events/n" } else { "n" }
    }

    /// The table `subgroups`, for programs: the row `overall`, then a row for each subgroup.
    ///
    /// # Errors
    /// If the fit's confidence level is invalid.
    pub fn build_table(&self) -> Result<Table> {
        let mut rows: Vec<(&Subgroup, Option<Test>)> = vec![(&self.overall, None)];
        for column in &self.columns {
            rows.extend(
                column.subgroups.iter().map(|subgroup| (subgroup, Some(column.interaction))),
            );
        }
        let effects = Vec::from_iter(rows.iter().map(|(subgroup, _)| subgroup.effect.clone()));
        let mut table = tabulate_effects(
            "subgroups",
            &self.format_title(),
            &effects,
            self.ratio,
            self.confidence,
        )?;
        let mut append_field =
            |field: Field, get_value: &dyn Fn(&Subgroup, Option<Test>) -> Value| {
                let mut values = rows.iter().map(|&(subgroup, test)| get_value(subgroup, test));
                table.append_field(field, |_| values.next().into());
            };
        for (suffix, arm) in [("", None), ("_treated", Some(0)), ("_reference", Some(1))] {
            let get_size =
                |subgroup: &Subgroup| arm.map_or(subgroup.total, |arm: usize| subgroup.arms[arm]);
            append_field(Field::hidden(&format!("n{suffix}")), &|subgroup, _| {
                Value::from_count(get_size(subgroup).subject_count)
            });
            append_field(Field::hidden(&format!("events{suffix}")), &|subgroup, _| {
                get_size(subgroup).event_count.map(Value::from_count).into()
            });
        }
        append_field(Field::hidden("interaction_statistic"), &|_, test| {
            test.map(|t| t.statistic).into()
        });
        append_field(Field::hidden("interaction_df"), &|_, test| test.map(|t| t.df).into());
        append_field(
            Field::visible("interaction_p_value", "Interaction p", Format::P),
            &|_, test| test.map(|test| test.p_value).into(),
        );
        Ok(table.with_audience(Audience::Program))
    }

    /// The table `subgroup_summary`, for readers, with the lines of the forest plot.
    fn build_summary_table(&self) -> Table {
        let format = if self.ratio.is_some() { Format::Ratio } else { Format::Decimals(3) };
        let [treated, reference] = self
            .arm_labels
            .each_ref()
            .map(|label| format!("{label}, {}", self.get_count_heading()));
        let mut table = Table::new("subgroup_summary", self.format_title())
            .with_audience(Audience::Reader)
            .field("subgroup", "", Format::Label)
            .field("treated", &treated, Format::Plain)
            .field("reference", &reference, Format::Plain)
            .field("effect", self.ratio.map_or("Estimate", Ratio::abbreviation), format)
            .field("effect_low", "Lower", format)
            .field("effect_high", "Upper", format)
            .field("interaction_p_value", "Interaction p", Format::P);
        for line in self.list_lines() {
            let label = match line {
                Line::Overall(subgroup) => subgroup.level.clone(),
                Line::Heading(column) => column.name.clone(),
                Line::Level(subgroup) => format!("  {}", subgroup.level),
            };
            let values =
                line.get_subgroup().map(|s| s.effect.compute_displayed_values(self.confidence));
            let mut cells = row![label, line.format_arm(0), line.format_arm(1)];
            cells.extend([0, 1, 2].map(|index| Value::from(values.map(|values| values[index]))));
            cells.push(line.get_p_value());
            table.push(cells);
        }
        table
    }

    /// The forest plot `subgroups`, with each arm's size and each interaction's p-value.
    pub fn build_figure(&self) -> Figure {
        let lines = self.list_lines();
        let to_forest_row = |line: &Line| match *line {
            Line::Heading(column) => ForestRow::Heading(column.name.clone()),
            Line::Overall(subgroup) | Line::Level(subgroup) => {
                let [ratio, low, high] = subgroup.effect.compute_displayed_values(self.confidence);
                let nested = matches!(line, Line::Level(_));
                ForestRow::Ratio { label: subgroup.level.clone(), nested, ratio, low, high }
            }
        };
        let build_arm_column = |arm: usize| ForestColumn {
            heading: vec![self.arm_labels[arm].clone(), self.get_count_heading().to_owned()],
            format: Format::Plain,
            cells: lines.iter().map(|line| line.format_arm(arm)).collect(),
        };
        let layout = ForestLayout {
            is_linear: self.ratio.is_none(),
            summary_row: Some(0),
            leading_columns: vec![build_arm_column(0), build_arm_column(1)],
            trailing_columns: vec![ForestColumn {
                heading: vec!["p for".to_owned(), "interaction".to_owned()],
                format: Format::P,
                cells: lines.iter().map(Line::get_p_value).collect(),
            }],
        };
        let name = self.ratio.map_or("Coefficient", Ratio::full_name);
        let label = format!("{name} ({} CI)", format_percent(self.confidence));
        let forest =
            Forest { layout, ..Forest::new(label, lines.iter().map(to_forest_row).collect()) };
        Figure {
            key: "subgroups".to_owned(),
            title: self.format_title(),
            plot: Plot::Forest(forest),
        }
    }

    /// Adds the tables, the forest plot, a note and the warnings.
    ///
    /// # Errors
    /// As [`build_table`](Self::build_table).
    pub fn add_to_report(&self, report: &mut Report) -> Result<()> {
        let table = self.build_table()?;
        let summary =
            Table { interval_method: table.interval_method, ..self.build_summary_table() };
        report.tables.extend([summary, table]);
        report.figures.push(self.build_figure());
        let tests = match self.has_likelihood_tests {
            true => "likelihood-ratio tests",
            false => "Wald tests among the estimable subgroups",
        };
        report.add_note(format!(
            "The subgroups of each column come from one model that adds it and its interaction \
             with {}. The interaction p-values are from {tests}, with no adjustment for multiplicity.",
            self.treatment
        ));
        report.warnings.extend(self.warnings.iter().cloned());
        Ok(())
    }
}
