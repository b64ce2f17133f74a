//! The parts of a regression's report that differ if its estimate is pooled over imputations.

use crate::{
    estimate::Estimate,
    inference::Regression,
    model::Role,
    number_format::{Format, format_p_clause},
    options::Penalty,
    pooled_estimate::PooledTest,
    report::{Audience, Field, Report, Table, Value},
    row,
    warning::{Warning, WarningKind},
};

/// The recommended number of imputations for each unit of missing information (White, Royston and
/// Wood, 2011).
const IMPUTATIONS_PER_MISSING_INFORMATION: f64 = 100.0;

impl PooledTest {
    /// The table `key` of the named `tests`, whose first column is called `label_key`.
    fn tabulate<'a>(
        key: &str,
        title: &str,
        label_key: &str,
        tests: impl IntoIterator<Item = (&'a str, Self)>,
    ) -> Table {
        let mut table = Table::new(key, title)
            .field(label_key, "", Format::Label)
            .field("df", "df", Format::Plain)
            .field("f_statistic", "F", Format::Fixed(4))
            .field("df_denominator", "Denominator df", Format::Fixed(1))
            .field("p_value", "p", Format::P);
        for (name, test) in tests {
            let Self { f_statistic, df, denominator_df } = test;
            table.push(row![name, df, f_statistic, denominator_df, test.to_test().p_value]);
        }
        table
    }
}

impl Regression {
    /// If the estimate is pooled, gives `report` its degrees of freedom and D1 tests.
    pub(super) fn adapt_pooled_report(&self, report: &mut Report) {
        let estimate = self.estimate();
        let Some(imputation) = &estimate.imputation else { return };
        let imputation_count = imputation.imputation_count;
        report.summary.set("iterations", Value::Empty).set("imputations", imputation_count);
        report.settings.set("complete_df", imputation.complete_df.map(Value::from_count));
        if let Some(table) = report.table_mut("coefficients") {
            append_missing_information(table, estimate, imputation_count);
        }
        if let Some(table) = report.table_mut("terms") {
            *table = self.tabulate_pooled_terms().with_audience(table.audience);
        }
        let overall = estimate.compute_pooled_test(&self.list_slopes()).filter(|test| test.df > 0);
        if let Some(table) = report.table_mut("tests") {
            let tests = overall.map(|test| ("wald", test));
            *table = PooledTest::tabulate("tests", "Tests", "test", tests)
                .with_audience(Audience::Program);
        }
        report.overall = Vec::from_iter(overall.map(|test| {
            format!(
                "Pooled Wald F {} on {} and {} df, {}.",
                Format::Fixed(2).format_number(test.f_statistic),
                test.df,
                Format::Fixed(1).format_number(test.denominator_df),
                format_p_clause(test.to_test().p_value)
            )
        }));
        let df_rule = match imputation.complete_df {
            Some(_) => "Barnard and Rubin's",
            None => "large-sample",
        };
        let method = format!(
            "{imputation_count} imputations were pooled by Rubin's rules, with {df_rule} degrees \
             of freedom and D1 tests."
        );
        report.methods.push(method.clone());
        report.add_note(method);
        add_replication_note(estimate, imputation_count, report);
        if self.options().penalty == Penalty::Firth {
            let message = "Rubin's rules assume that each imputation's estimates are nearly normal. \
                           With separation or few events they are not, even under Firth's penalty.";
            report.warnings.push(Warning::new(WarningKind::Approximation, message));
        }
    }

    fn tabulate_pooled_terms(&self) -> Table {
        let parameters = self.parameters();
        let intercepts = Vec::from_iter(
            (0..parameters.len()).filter(|&j| matches!(parameters[j].role, Role::Intercept(_))),
        );
        let terms = self.terms().iter().map(|&term| {
            (self.design().terms()[term].0.name.as_str(), self.find_term_slopes_unchecked(term))
        });
        let tests = ((intercepts.len() > 1).then_some(("(Intercept)", intercepts)).into_iter())
            .chain(terms)
            .filter_map(|(name, indices)| {
                Some((name, self.estimate().compute_pooled_test(&indices)?))
            });
        PooledTest::tabulate("terms", "Pooled Wald test of each term", "term", tests)
    }
}

/// Adds to the table `coefficients` each one's degrees of freedom, fraction of missing information
/// and Monte Carlo error.
fn append_missing_information(table: &mut Table, estimate: &Estimate, imputation_count: usize) {
    let mut append_field = |field: Field, compute_value: &dyn Fn(usize) -> Option<f64>| {
        // The aliased coefficients are the last rows.
        let mut values = (0..estimate.values.len()).map(compute_value);
        table.append_field(field, |_| values.next().flatten().unwrap_or(f64::NAN).into());
    };
    append_field(Field::visible("df", "df", Format::Fixed(1)), &|index| {
        Some(estimate.at(index).reference_df.unwrap_or(f64::INFINITY))
    });
    let field = Field::visible("fraction_missing_information", "FMI", Format::Fixed(3));
    append_field(field, &|index| estimate.compute_missing_information(index));
    append_field(Field::hidden("monte_carlo_error"), &|index| {
        let added_variance = estimate.imputation.as_ref()?.covariance[(index, index)];
        Some((added_variance / (imputation_count + 1) as f64).sqrt())
    });
}

/// Notes the largest fraction of missing information, and the imputations that it calls for.
fn add_replication_note(estimate: &Estimate, imputation_count: usize, report: &mut Report) {
    let fractions = (0..estimate.values.len())
        .filter_map(|index| Some((index, estimate.compute_missing_information(index)?)));
    let Some((index, fraction)) = fractions.max_by(|a, b| a.1.total_cmp(&b.1)) else { return };
    let mut note = format!(
        "FMI: the fraction of missing information, at most {} ({}).",
        Format::Fixed(2).format_number(fraction),
        estimate.names[index]
    );
    let recommended_count = (IMPUTATIONS_PER_MISSING_INFORMATION * fraction).round();
    if recommended_count > imputation_count as f64 {
        note += &format!(
            " For a small Monte Carlo error, use {recommended_count} imputations or more."
        );
    }
    report.add_note(note);
}
