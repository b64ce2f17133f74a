//! The hazard ratios that summarise the difference between curves.

use clinfit_core::{Contrast, Design, Groups, Regression, Result};

/// The hazard of one group against that of the first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct GroupRatio {
    /// The group's label.
    pub group: String,
    /// The first group's label.
    pub reference: String,
    /// The logarithm of the ratio, with its standard error. It is NaN if it is not estimable.
    pub log_ratio: Contrast,
}

/// Each group's ratio, from the regression that `fit_design` gives for `design` with the factor
/// `groups`. There are none without two groups.
pub(crate) fn estimate_group_ratios(
    groups: Option<&Groups>,
    design: &Design,
    fit_design: impl FnOnce(&Design) -> Result<Regression>,
) -> Result<Vec<GroupRatio>> {
    let Some(groups) = groups.filter(|groups| groups.group_count() > 1) else {
        return Ok(Vec::new());
    };
    let design = design.clone().with_factor(groups, 0)?;
    let regression = fit_design(&design)?;
    let estimate = regression.estimate();
    // An aliased indicator makes its group a second reference, which changes the other ratios.
    let is_complete = estimate.names == design.names();
    let create_ratio = |(index, group): (usize, &String)| GroupRatio {
        group: group.clone(),
        reference: groups.labels()[0].clone(),
        log_ratio: if is_complete { estimate.at(index) } else { Contrast::new(f64::NAN, f64::NAN) },
    };
    Ok(groups.labels()[1..].iter().enumerate().map(create_ratio).collect())
}
