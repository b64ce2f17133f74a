//! Applies a request's figure options to a finished report.

use clinfit_core::{
    Error, Message, OptionName, Report, Result, format_name_list, message,
    report::{Figure, Plot},
};

use crate::request::{figure::FigureRequest, output::OutputRequest};

/// The figures that exist only on request, in the order in which they are the default for limits
/// and ticks. Without them, the default is the first figure.
const REQUESTED_FIGURE_KEYS: [&str; 2] = ["subgroups", "marginal"];

/// Sets the axes and curves of the figures. Returns a warning for each option that had no effect.
pub(super) fn apply_figure_options(
    report: &mut Report,
    request: &OutputRequest,
) -> Result<Vec<Message>> {
    let FigureRequest { key, x, y, cumulative, annotate } = &request.figure;
    let x_options =
        [(OptionName::XLimits, x.limits.is_some()), (OptionName::XTicks, !x.ticks.is_empty())];
    let y_options =
        [(OptionName::YLimits, y.limits.is_some()), (OptionName::YTicks, !y.ticks.is_empty())];
    let mut warnings = Vec::new();
    let mut warn = |options: &[(OptionName, bool)], condition: Message| {
        let given_options = options.iter().filter(|(_, is_given)| *is_given);
        warnings.extend(
            given_options.map(|&(option, _)| message!("{} has no effect {}.", option, &condition)),
        );
    };
    if !request.requests_figures() || report.figures.is_empty() {
        let others = [
            (OptionName::Figure, key.is_some()),
            (OptionName::Cumulative, *cumulative),
            (OptionName::Annotate, *annotate),
        ];
        let condition = match request.requests_figures() {
            true => message!("on a result without figures"),
            false => message!("without {} or {}", OptionName::Plots, OptionName::Page),
        };
        warn(&[&x_options[..], &y_options, &others].concat(), condition);
        return Ok(warnings);
    }

    if *cumulative {
        let converted_count = report
            .figures
            .iter_mut()
            .map(|figure| usize::from(figure.convert_to_incidence()))
            .sum::<usize>();
        warn(
            &[(OptionName::Cumulative, converted_count == 0)],
            message!("without a figure of survival"),
        );
    }
    if !report.figures.iter().any(has_annotation) {
        let condition = message!("except on Kaplan-Meier or incidence curves of several groups");
        warn(&[(OptionName::Annotate, *annotate)], condition);
    }
    if !x_options.iter().chain(&y_options).any(|(_, is_given)| *is_given) {
        warn(&[(OptionName::Figure, key.is_some())], message!("without limits or ticks"));
        return Ok(warnings);
    }
    let find_figure = |key: &str| report.figures.iter().position(|figure| figure.key == key);
    let default_index = REQUESTED_FIGURE_KEYS.into_iter().find_map(find_figure).unwrap_or(0);
    let index = key.as_ref().map_or(Ok(default_index), |key| {
        find_figure(key).ok_or_else(|| {
            let keys = format_name_list(report.figures.iter().map(|figure| &figure.key));
            Error::option(format!("this result has no figure `{key}`"))
                .remedy(format!("It has {keys}"))
        })
    })?;
    let figure = &mut report.figures[index];
    figure.set_axes(x, y)?;
    if !matches!(figure.plot, Plot::Panels(_)) {
        warn(
            &y_options,
            message!("on a forest plot; choose another figure with {}", OptionName::Figure),
        );
    }
    Ok(warnings)
}

pub(super) fn has_annotation(figure: &Figure) -> bool {
    matches!(&figure.plot, Plot::Panels(panels) if panels.iter().any(|panel| !panel.annotation.is_empty()))
}
