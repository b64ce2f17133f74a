//! The library calls of the marginal effects of the two-level column `group`.

use clinfit_core::{
    Design, Result,
    effects::{Effects, MarginalMeans, Standardisation},
};
use serde_json::{Value, json};

use crate::Cohort;

/// The time of standardised survival.
pub(crate) const LANDMARK_TIME: f64 = 1000.0;

impl Cohort {
    /// Fits the covariates and `group` by `fit_design`, and standardises over `group` at `times`.
    pub(crate) fn standardise_arms<F: Effects>(
        &self,
        times: &[f64],
        fit_design: impl FnOnce(&Design) -> Result<F>,
    ) -> Result<MarginalMeans> {
        let arms = self.build_groups("group")?;
        let design = self.build_design()?.with_factor(&arms, 0)?;
        let fit = fit_design(&design)?;
        let set_arm = |value: f64| {
            let index = design.columns().len() - 1;
            design.clone().with_replaced_column(index, vec![value; design.row_count()])
        };
        let designs = [set_arm(0.0)?, set_arm(1.0)?];
        let mut standardisation = Standardisation::new(&arms, &designs);
        standardisation.times = times;
        fit.standardise(&standardisation)
    }
}

/// The table `marginal_effects`, in the layout of the program's JSON.
pub(crate) fn format_marginal_effects(means: &MarginalMeans) -> Value {
    let rows = means.list_effects().into_iter().map(|effect| {
        let value = effect.value;
        json!({"label": effect.label, "estimate": value.estimate, "std_error": value.std_error})
    });
    json!({"marginal_effects": Vec::from_iter(rows)})
}
