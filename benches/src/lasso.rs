//! The library calls of the lasso workloads.

use clinfit_core::{
    Design, Groups, Result,
    penalised::{ElasticNet, Penalised, PenalisedModel, PenalisedPath},
};
use serde_json::{Value, json};

use crate::Cohort;

/// The lasso path of `model`, cross-validated if the cohort has the column `fold`.
pub(crate) fn fit_lasso<M>(model: M, outcome: &M::Outcome, cohort: &Cohort) -> Result<PenalisedPath>
where
    M: PenalisedModel<Outcome: Clone + Sync> + Sync,
{
    let design: Design = cohort.build_design()?;
    let model = Penalised::new(model, ElasticNet::lasso());
    if cohort.find_column("fold").is_none() {
        return model.fit_path(outcome, &design);
    }
    let folds: Groups = cohort.build_groups("fold")?;
    Ok(model.with_folds(folds).fit(outcome, &design)?.path().clone())
}

/// The table `path`, in the layout of the program's JSON. Its rows are matched by position.
pub(crate) fn format_path(path: &PenalisedPath) -> Value {
    let rows = path.points().iter().map(|point| {
        let mut row = json!({"lambda": point.lambda, "deviance_ratio": point.deviance_ratio});
        if path.cross_validation().is_some() {
            row["cv_deviance"] = point.cv_deviance.into();
        }
        row
    });
    json!({"path": Vec::from_iter(rows)})
}
