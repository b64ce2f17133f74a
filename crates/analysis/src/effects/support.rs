//! Whether the rows of one arm or level can support an estimate and its robust error.

use clinfit_core::{SamplingDesign, effects::OutcomeBound};

/// With fewer independent units than this in an arm, an error from their residuals is far too small.
pub(super) const MIN_UNIT_COUNT: f64 = 5.0;

/// The number of independent units that have one of `rows`, counted up to [`MIN_UNIT_COUNT`].
pub(super) fn count_units(sampling: &SamplingDesign, rows: impl Iterator<Item = usize>) -> f64 {
    let mut units = Vec::new();
    let mut unit_count = 0.0;
    for unit in rows.map(|row| sampling.unit_index(row)) {
        if !units.contains(&unit) {
            units.push(unit);
            unit_count += sampling.multiplicity(unit);
        }
        if unit_count >= MIN_UNIT_COUNT {
            return MIN_UNIT_COUNT;
        }
    }
    unit_count
}

/// The bound that the outcomes of all `rows` are at, or `None` if there are no rows. `bounds` is
/// empty if the outcomes have no order.
pub(super) fn find_common_bound(
    bounds: &[OutcomeBound],
    rows: impl Iterator<Item = usize>,
) -> Option<OutcomeBound> {
    let mut row_bounds = rows.map(|row| bounds.get(row).copied().unwrap_or(OutcomeBound::Interior));
    let first = row_bounds.next()?;
    Some(if row_bounds.all(|bound| bound == first) { first } else { OutcomeBound::Interior })
}
