//! Applies the options that change how a result is shown, and none of its numbers.

mod figures;
#[cfg(feature = "report")]
mod labels;
mod rounding;

use clinfit_core::{
    Message, OptionName, Report, Result, message,
    report::{Format, Precision, Provenance},
};
use clinfit_formula::Frame;

use crate::request::output::OutputRequest;

/// The result for readers, and the warnings about the options that it did not use.
pub(crate) struct Presentation {
    /// The labelled and rounded report, if it differs from the original.
    pub(crate) reader_report: Option<Report>,
    pub(crate) warnings: Vec<Message>,
}

/// Sets the figure options and the provenance of `report`, and builds its copy for readers.
pub(crate) fn present_report(
    report: &mut Report,
    request: &OutputRequest,
    frame: &Frame,
) -> Result<Presentation> {
    let mut warnings = figures::apply_figure_options(report, request)?;
    warnings.extend(rounding::list_rounding_warnings(report, request));
    let get_setting = |key| report.settings.get(key).map(|value| Format::Plain.format_value(value));
    report.provenance = Some(Provenance {
        weights: get_setting("weights"),
        frequencies: get_setting("freq"),
        filter: get_setting("where"),
        ..Provenance::default()
    });
    if !request.shows_labels() {
        if !request.labels.is_empty() {
            let reason = "JSON and CSV keep the names of the data";
            warnings
                .push(message!("{} has no effect on this output: {reason}.", OptionName::Labels));
        }
        return Ok(Presentation { reader_report: None, warnings });
    }
    let has_labels = !request.labels.is_empty()
        || frame.names().iter().any(|name| frame.get_variable_label(name).is_some());
    let reader_report = (has_labels || request.precision != Precision::default()).then(|| {
        let mut reader_report = report.to_reader_report();
        reader_report.set_precision(request.precision);
        #[cfg(feature = "report")]
        if has_labels {
            let shows_tables =
                request.format.is_rounded() || request.page || request.requests_table("journal");
            let original_figures = (!shows_tables && !request.labels.is_empty())
                .then(|| reader_report.figures.clone());
            let label_warnings = labels::label_report(&mut reader_report, &request.labels, frame);
            if label_warnings.is_empty()
                && original_figures.is_some_and(|figures| figures == reader_report.figures)
            {
                warnings.push(message!(
                    "{} has no effect on this output: no figure shows its names.",
                    OptionName::Labels
                ));
            }
            warnings.extend(label_warnings);
        }
        reader_report
    });
    Ok(Presentation { reader_report, warnings })
}
