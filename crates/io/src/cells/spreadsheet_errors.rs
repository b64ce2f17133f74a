//! Replaces spreadsheet errors with missing values.

use clinfit_core::{Warning, WarningKind, report::format_count};
use clinfit_formula::is_spreadsheet_error;

/// Sets each spreadsheet error in `labels` to `None`, and returns a warning if there was one.
pub(super) fn mask_spreadsheet_errors(
    name: &str,
    labels: &mut [Option<&str>],
    codes: &[u32],
) -> Option<Warning> {
    let is_error = |label: &Option<&str>| label.is_some_and(is_spreadsheet_error);
    let example = (*labels.iter().find(|label| is_error(label))?)?;
    let error_count =
        codes.iter().filter(|&&code| labels.get(code as usize).is_some_and(is_error)).count();
    let message = format!(
        "`{name}` has {}, such as `{example}`, read as missing.",
        format_count(error_count as f64, "spreadsheet error", "spreadsheet errors")
    );
    for label in labels.iter_mut().filter(|label| is_error(label)) {
        *label = None;
    }
    Some(Warning::new(WarningKind::Data, message))
}
