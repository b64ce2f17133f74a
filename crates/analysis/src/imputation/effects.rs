//! Pools marginal effects and subgroup effects, which need each imputation's rows. Contrasts need
//! only the pooled coefficients.

use clinfit_core::{
    Contrast, Error, Fit, Poolable, Report, Result, RubinAccumulator, Test, Warning, WarningKind,
    effects::{Effect, MarginalMeans, tabulate_effects},
};

use crate::{
    crude::Regressor,
    effects::{ArmSize, MarginalOptions, Refit, Subgroup, Subgroups, add_marginal_tables},
    fit_formula::Analysis,
    request::effects::EffectsRequest,
};

/// The effects in one imputation.
pub(crate) struct ImputationEffects {
    marginal: Option<MarginalMeans>,
    subgroups: Option<Subgroups>,
    complete_df: Option<f64>,
}

/// The options of a regression that can be pooled over imputations.
pub(crate) trait PoolableModel: Regressor<Fit: Poolable> + Sync {
    /// The marginal and subgroup effects of `request` in one imputation's `analysis`.
    fn compute_effects(
        &self,
        analysis: &Analysis<Self::Fit>,
        request: &EffectsRequest,
        options: &MarginalOptions,
    ) -> Result<ImputationEffects>;
}

fn compute_effects<M: Refit<Fit: Fit>>(
    model: &M,
    analysis: &Analysis<M::Fit>,
    request: &EffectsRequest,
    options: &MarginalOptions,
) -> Result<ImputationEffects> {
    let marginal =
        request.marginal.as_ref().map(|column| analysis.compute_marginal_means(column, options));
    let subgroups = (request.treatment.as_ref())
        .map(|treatment| analysis.compute_subgroups(model, treatment, &request.subgroups));
    Ok(ImputationEffects {
        marginal: marginal.transpose()?,
        subgroups: subgroups.transpose()?,
        complete_df: analysis.fit.regression().compute_complete_df(),
    })
}

macro_rules! impl_poolable_model {
    ($($feature:literal $model:ty,)*) => {$(
        #[cfg(feature = $feature)]
        impl PoolableModel for $model {
            fn compute_effects(
                &self,
                analysis: &Analysis<Self::Fit>,
                request: &EffectsRequest,
                options: &MarginalOptions,
            ) -> Result<ImputationEffects> {
                compute_effects(self, analysis, request, options)
            }
        }
    )*};
}

impl_poolable_model! {
    "logit" clinfit_logit::Logistic,
    "logit" clinfit_logit::Multinomial,
    "logit" clinfit_logit::Ordinal,
    "survival" clinfit_survival::ConditionalLogistic,
    "survival" clinfit_survival::Cox,
    "survival" clinfit_survival::FineGray,
    "survival" clinfit_survival::Parametric,
}

/// The effects are those of the event's model.
#[cfg(feature = "survival")]
impl PoolableModel for clinfit_survival::CauseSpecificCox {
    fn compute_effects(
        &self,
        analysis: &Analysis<Self::Fit>,
        request: &EffectsRequest,
        options: &MarginalOptions,
    ) -> Result<ImputationEffects> {
        let event = analysis.to_event_analysis();
        compute_effects(&self.0, &event, request, options)
    }
}

/// The running moments of each row of a table of effects.
#[derive(Default)]
struct RowAccumulator(Vec<(Effect, RubinAccumulator)>);

impl RowAccumulator {
    fn add_rows(&mut self, rows: &[Effect], complete_df: Option<f64>) -> Result<()> {
        if self.0.is_empty() {
            self.0 = rows.iter().map(|row| (row.clone(), RubinAccumulator::default())).collect();
        }
        let labels = self.0.iter().map(|(row, _)| &row.label);
        if !labels.eq(rows.iter().map(|row| &row.label)) {
            return Err(Error::data(
                "the levels of a compared column differ from the first imputation's",
            )
            .remedy("Merge rare levels"));
        }
        for ((_, moments), row) in self.0.iter_mut().zip(rows) {
            moments.add_contrast(row.value, complete_df)?;
        }
        Ok(())
    }

    /// The pooled rows. One that any imputation cannot estimate is NaN.
    fn to_rows(&self) -> Result<Vec<Effect>> {
        let pool_row = |(row, moments): &(Effect, RubinAccumulator)| {
            let value = Some(moments.to_estimate()?.at(0)).filter(|value| !value.estimate.is_nan());
            Ok(Effect::new(
                &row.label,
                value.unwrap_or(Contrast::new(f64::NAN, f64::NAN)),
                row.scale,
            ))
        };
        self.0.iter().map(pool_row).collect()
    }
}

/// Appends to `warnings` those of `others` that it lacks.
pub(super) fn merge_warnings(warnings: &mut Vec<Warning>, others: &[Warning]) {
    for warning in others {
        if !warnings.contains(warning) {
            warnings.push(warning.clone());
        }
    }
}

/// The first imputation's marginal means, with the moments of their two tables and their curves.
struct MarginalAccumulator {
    first: MarginalMeans,
    means: RowAccumulator,
    effects: RowAccumulator,
    points: Vec<RubinAccumulator>,
}

impl MarginalAccumulator {
    fn new(first: MarginalMeans) -> Self {
        let point_count = first.curves.as_ref().map_or(0, |curves| curves.points.len());
        let points = vec![RubinAccumulator::default(); point_count];
        Self { first, means: Default::default(), effects: Default::default(), points }
    }

    fn add_means(&mut self, means: &MarginalMeans, complete_df: Option<f64>) -> Result<()> {
        self.means.add_rows(&means.list_means(), complete_df)?;
        self.effects.add_rows(&means.list_effects(), complete_df)?;
        merge_warnings(&mut self.first.warnings, &means.warnings);
        let Some((first, curves)) = self.first.curves.as_ref().zip(means.curves.as_ref()) else {
            return Ok(());
        };
        if !first.points.iter().map(|point| &point.0).eq(curves.points.iter().map(|point| &point.0))
        {
            let message = "There are no marginal curves: the times differ among imputations.";
            self.first.warnings.push(Warning::new(WarningKind::Skipped, message));
            self.first.curves = None;
            return Ok(());
        }
        for (moments, (_, estimate)) in self.points.iter_mut().zip(&curves.points) {
            moments.add_estimate(estimate, complete_df)?;
        }
        Ok(())
    }

    fn add_to_report(mut self, column: &str, confidence: f64, report: &mut Report) -> Result<()> {
        let points = self.first.curves.iter_mut().flat_map(|curves| &mut curves.points);
        for ((_, estimate), moments) in points.zip(&self.points) {
            *estimate = moments.to_estimate()?;
        }
        add_marginal_tables(&self.first, column, confidence, report)?;
        for (key, rows) in [("marginal_means", self.means), ("marginal_effects", self.effects)] {
            if let Some(table) = report.table_mut(key) {
                *table = tabulate_effects(key, &table.title, &rows.to_rows()?, None, confidence)?;
            }
        }
        Ok(())
    }
}

/// The first imputation's subgroups with the sums of their sizes, and the moments of the estimates.
struct SubgroupAccumulator {
    sums: Subgroups,
    imputation_count: usize,
    effects: RowAccumulator,
    /// For each column, the moments of its interaction, if every imputation estimates the same one.
    interactions: Vec<Option<RubinAccumulator>>,
}

fn list_subgroups(subgroups: &mut Subgroups) -> Vec<&mut Subgroup> {
    let levels = subgroups.columns.iter_mut().flat_map(|column| &mut column.subgroups);
    [&mut subgroups.overall].into_iter().chain(levels).collect()
}

/// The counts of subjects and events in each arm of `subgroup`, and in both.
fn list_counts(subgroup: &mut Subgroup) -> Vec<&mut f64> {
    let mut counts = Vec::new();
    for ArmSize { subject_count, event_count } in
        subgroup.arms.iter_mut().chain([&mut subgroup.total])
    {
        counts.push(subject_count);
        counts.extend(event_count);
    }
    counts
}

impl SubgroupAccumulator {
    fn new(first: Subgroups) -> Self {
        let interactions = vec![Some(RubinAccumulator::default()); first.columns.len()];
        Self { sums: first, imputation_count: 0, effects: Default::default(), interactions }
    }

    fn add_subgroups(&mut self, mut subgroups: Subgroups, complete_df: Option<f64>) -> Result<()> {
        merge_warnings(&mut self.sums.warnings, &subgroups.warnings);
        for (state, column) in self.interactions.iter_mut().zip(&subgroups.columns) {
            let pair = state.as_mut().zip(column.interaction_estimate.as_ref());
            if pair.is_none_or(|(moments, estimate)| {
                moments.add_estimate(estimate, complete_df).is_err()
            }) {
                *state = None;
            }
        }
        let rows = list_subgroups(&mut subgroups);
        self.effects
            .add_rows(&Vec::from_iter(rows.iter().map(|row| row.effect.clone())), complete_df)?;
        if self.imputation_count > 0 {
            let sums = list_subgroups(&mut self.sums).into_iter().flat_map(list_counts);
            for (sum, count) in sums.zip(rows.into_iter().flat_map(list_counts)) {
                *sum += *count;
            }
        }
        self.imputation_count += 1;
        Ok(())
    }

    fn add_to_report(self, report: &mut Report) -> Result<()> {
        let mut pooled = self.sums;
        let mut has_varying_counts = false;
        for (subgroup, effect) in
            list_subgroups(&mut pooled).into_iter().zip(self.effects.to_rows()?)
        {
            subgroup.effect = effect;
            for count in list_counts(subgroup) {
                *count /= self.imputation_count as f64;
                has_varying_counts |= count.fract() != 0.0;
                *count = (10.0 * *count).round() / 10.0;
            }
        }
        for (column, moments) in pooled.columns.iter_mut().zip(self.interactions) {
            column.interaction = match moments.map(|moments| moments.to_estimate()).transpose()? {
                Some(estimate) => {
                    estimate.compute_wald_test(&Vec::from_iter(0..estimate.values.len()))?
                }
                None => Test::new(f64::NAN, 0),
            };
        }
        pooled.has_likelihood_tests = false;
        pooled.add_to_report(report)?;
        if has_varying_counts {
            report.add_note("The sizes of the subgroups are means over the imputations.");
        }
        Ok(())
    }
}

/// The running moments of the requested effects.
#[derive(Default)]
pub(super) struct EffectAccumulator {
    marginal: Option<MarginalAccumulator>,
    subgroups: Option<SubgroupAccumulator>,
}

impl EffectAccumulator {
    pub(super) fn add_effects(&mut self, effects: ImputationEffects) -> Result<()> {
        let ImputationEffects { marginal, subgroups, complete_df } = effects;
        if let Some(means) = marginal {
            let accumulator =
                self.marginal.get_or_insert_with(|| MarginalAccumulator::new(means.clone()));
            accumulator.add_means(&means, complete_df)?;
        }
        if let Some(subgroups) = subgroups {
            let accumulator =
                self.subgroups.get_or_insert_with(|| SubgroupAccumulator::new(subgroups.clone()));
            accumulator.add_subgroups(subgroups, complete_df)?;
        }
        Ok(())
    }

    pub(super) fn add_to_report(
        self,
        request: &EffectsRequest,
        confidence: f64,
        report: &mut Report,
    ) -> Result<()> {
        if let Some((marginal, column)) = self.marginal.zip(request.marginal.as_ref()) {
            marginal.add_to_report(column, confidence, report)?;
        }
        self.subgroups.map_or(Ok(()), |subgroups| subgroups.add_to_report(report))
    }
}
