//! The test of proportional hazards in a report.

use clinfit_core::{
    Design, Report, Result, Warning, WarningKind, message,
    report::{Audience, Field, Format, Note, Value},
};

use super::{ph_test::PhTest, time_scale::TimeScale};

/// A term is flagged if its test of proportional hazards has a p-value below this.
pub(crate) const PH_SIGNIFICANCE_LEVEL: f64 = 0.05;

/// Adds `test` to the journal table and the notes of `report`, or a warning if it failed. A flagged
/// term's note suggests `tt()` if the model `accepts_time_terms`.
pub(crate) fn add_ph_test(
    test: Result<PhTest>,
    time_scale: TimeScale,
    design: &Design,
    accepts_time_terms: bool,
    report: &mut Report,
) {
    let test = match test {
        Ok(test) => test,
        Err(error) => {
            let message =
                message!("There is no test of proportional hazards: {}", error.to_message());
            return report.warnings.push(Warning::new(WarningKind::Skipped, message));
        }
    };
    let scale = time_scale.display_name();
    report.settings.set("ph_scale", scale);
    let iter_p_values = || test.terms.iter().map(|(term, test)| (term, test.p_value));
    let find_p_value = |cell: &Value| {
        iter_p_values().find(|(term, _)| *cell == (*term).into()).map(|(_, p_value)| p_value)
    };
    if let Some(table) = report.table_mut("journal") {
        let field = Field::visible("ph_p_value", "PH p", Format::P);
        table.append_derived(field, "term", |term| find_p_value(term).into());
        table.append_derived(Field::visible("flag", "", Format::Label), "term", |term| {
            find_p_value(term)
                .filter(|&p_value| p_value < PH_SIGNIFICANCE_LEVEL)
                .map(|_| "!")
                .into()
        });
    }
    report.tables.push(test.table().with_audience(if test.terms.len() > 1 {
        Audience::Everyone
    } else {
        Audience::Program
    }));

    let flagged_terms: Vec<&str> = iter_p_values()
        .filter(|(_, p)| *p < PH_SIGNIFICANCE_LEVEL)
        .map(|(term, _)| term.as_str())
        .collect();
    if let [first, ..] = flagged_terms[..] {
        let subject = match &flagged_terms[..] {
            [rest @ .., last] if !rest.is_empty() => {
                format!("effects of {} and {last} seem", rest.join(", "))
            }
            _ => format!("effect of {first} seems"),
        };
        let is_indicator = |column: usize| design.is_indicator(column);
        let is_factor = design
            .find_term(first)
            .is_ok_and(|term| design.terms()[term].1.clone().all(is_indicator));
        let strata = if is_factor {
            format!("strata({first})")
        } else {
            "strata() of its ranges".to_owned()
        };
        let time_term =
            if accepts_time_terms { format!(" or tt({first}, log(t))") } else { String::new() };
        report.add_note(Note::alert(format!(
            "The {subject} to change over time. Try {strata}{time_term}."
        )));
    }
    let kind = if test.is_robust { "robust " } else { "" };
    report.add_note(format!(
        "PH p: {kind}Schoenfeld score test of proportional hazards, {scale} time scale."
    ));
    if test.global.p_value.is_nan() || iter_p_values().any(|(_, p)| p.is_nan()) {
        let note = "NE for a test of proportional hazards: the term is aliased, or there are \
                        too few event times or clusters.";
        report.add_note(note);
    }
    report.methods.push(format!(
        "Proportional hazards were checked by the {kind}Schoenfeld score test on the {scale} time scale."
    ));
}
