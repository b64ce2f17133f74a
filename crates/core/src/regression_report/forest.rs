//! The forest plot of a fit's ratios, and the condition under which each ratio holds.

use super::{
    coefficient_tables::Presentation,
    journal_table::{JournalRow, RowContent},
};
use crate::{
    estimate::Interval,
    report::{CONDITION_QUALIFIER, Figure, Forest, ForestRow, Plot},
};

impl Presentation<'_> {
    /// The first column of an interaction that varies, but was left out as aliased. It acts as a
    /// reference cell, and so changes the meaning of the other coefficients.
    pub(super) fn find_aliased_cell(&self, term_index: usize) -> Option<&String> {
        let (term, columns) = &self.design.terms()[term_index];
        let is_aliased_cell = |&column: &usize| {
            let statistics = self.design.column_statistics()[column];
            statistics.max > statistics.min
                && self.coefficients.iter().all(|c| c.column != Some(column))
        };
        let is_interaction = term.variables.len() > 1 && !term.is_time_dependent();
        let column = columns.clone().filter(|_| is_interaction).find(is_aliased_cell)?;
        Some(&self.design.names()[column])
    }

    /// `label`, followed by the conditions under which the effect of the term at `term_index`
    /// holds, as in `arm, where sex = f and age = 0`. The list includes time-dependent terms unless
    /// `includes_time` says that the effect already has them.
    pub fn append_condition(&self, label: &str, term_index: usize, includes_time: bool) -> String {
        let terms = self.design.terms();
        let term = &terms[term_index].0;
        let outer_indices = (self.terms.iter().map(|&(index, _)| index))
            .filter(|&index| index == term_index || terms[index].0.contains(term));
        if let Some(cell) = outer_indices.clone().find_map(|index| self.find_aliased_cell(index)) {
            return format!("{label}, with {cell} fixed at 0");
        }
        let interactions =
            outer_indices.map(|index| &terms[index].0).filter(|outer| !outer.is_time_dependent());
        let mut conditions: Vec<String> = Vec::new();
        for variable in interactions.flat_map(|outer| &outer.variables) {
            let main_term = terms.iter().map(|(term, _)| term).find(|term| term.name == *variable);
            let reference = main_term
                .and_then(|term| term.levels.as_ref())
                .and_then(|levels| levels.labels.get(levels.reference.unwrap_or(0)));
            let condition = match (main_term, reference) {
                (_, Some(label)) => format!("{variable} = {label}"),
                (Some(_), None) => format!("{variable} = 0"),
                (None, None) => format!("{variable} is 0 or at its reference level"),
            };
            if !term.variables.contains(variable) && !conditions.contains(&condition) {
                conditions.push(condition);
            }
        }
        if !includes_time && !term.is_time_dependent() {
            let fitted_terms = self.terms.iter().map(|&(index, _)| &terms[index].0);
            let time_terms =
                fitted_terms.filter(|other| other.is_time_dependent() && other.shares_source(term));
            conditions.extend(time_terms.map(|other| format!("{} = 0", other.name)));
        }
        match conditions.is_empty() {
            true => label.to_owned(),
            false => format!("{label}{CONDITION_QUALIFIER}{}", conditions.join(" and ")),
        }
    }

    /// The forest plot, if there are ratios to draw. A spline has none.
    pub fn create_forest_plot(&self) -> Option<Figure> {
        let name = self.ratio?.full_name();
        let to_forest_row = |journal_row: JournalRow| {
            let term = journal_row.term.map(|(index, _)| index);
            if term.is_some_and(|index| self.design.terms()[index].0.knots.is_some()) {
                return None;
            }
            let label = match term {
                Some(index) => self.append_condition(&journal_row.label, index, false),
                None => journal_row.label,
            };
            match journal_row.content {
                RowContent::Heading => Some(ForestRow::Heading(label)),
                RowContent::Reference => Some(ForestRow::Reference(label)),
                RowContent::Aliased => None,
                RowContent::Slope(slope) => {
                    let (ratio, Interval { low, high }) = self.compute_effect(slope);
                    Some(ForestRow::Ratio {
                        label,
                        nested: journal_row.depth > 0,
                        ratio,
                        low,
                        high,
                    })
                }
            }
        };
        let rows: Vec<ForestRow> =
            self.list_journal_rows().into_iter().filter_map(to_forest_row).collect();
        let label = format!("{name} ({})", self.interval);
        (!rows.is_empty()).then(|| Figure {
            key: "forest".into(),
            title: format!("{name}s"),
            plot: Plot::Forest(Forest::new(label, rows)),
        })
    }
}
