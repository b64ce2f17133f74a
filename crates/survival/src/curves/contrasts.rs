//! Comparisons of two curves at a time: rank tests, and differences and ratios of their estimates.

use clinfit_core::{
    Adjustment, Contrast, Error, ErrorKind, Like, Report, Result, Table, Test, Warning,
    WarningKind,
    effects::{Effect, EffectScale, append_holm_p_values, list_level_pairs, tabulate_effects},
    kernel::map_tasks,
    report::{Audience, format_number},
};

use super::{
    curve::Curve,
    difference::{InfluencedEstimate, subtract_estimates},
    fit::KaplanMeierFit,
    options::KaplanMeier,
    rank_test::{RankTest, RankWeight},
};

/// The maximum number of groups of which every pair is compared.
pub const MAX_PAIRWISE_GROUPS: usize = 50;

/// Two groups' estimates of one quantity, compared.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct CurveComparison {
    /// The first estimate minus the second.
    pub difference: Contrast,
    /// The logarithm of the first estimate over the second.
    pub log_ratio: Contrast,
}

/// Rejects more groups than [`MAX_PAIRWISE_GROUPS`].
pub(super) fn check_pair_count(name: &str, group_count: usize) -> Result<()> {
    match group_count {
        2..=MAX_PAIRWISE_GROUPS => Ok(()),
        ..2 => Err(Error::data(format!("pairwise comparisons need 2 groups, got {group_count}"))
            .in_column(name)
            .remedy("Check the formula and the row filter")),
        _ => Err(Error::new(
            ErrorKind::Limit,
            format!("{group_count} groups is over the limit of {MAX_PAIRWISE_GROUPS} for pairwise comparisons"),
        )
        .in_column(name)
        .remedy("Merge groups, or select some with a row filter")),
    }
}

/// The logarithm of an estimate, by the delta method.
fn take_logarithm((value, influences): &InfluencedEstimate) -> InfluencedEstimate {
    let Contrast { estimate, std_error, .. } = *value;
    let logarithm = if estimate > 0.0 { estimate.ln() } else { f64::NAN };
    let influences = influences.iter().map(|influence| influence / estimate).collect();
    (Contrast { estimate: logarithm, std_error: std_error / estimate, ..*value }, influences)
}

impl KaplanMeierFit {
    /// Compares the survival of `curve` at `time` with that of `reference`. Both must belong to this
    /// fit. The errors include the covariance from clusters that have rows in both.
    pub fn compare_survival(&self, curve: &Curve, reference: &Curve, time: f64) -> CurveComparison {
        self.compare_estimates(&curve.compute_survival(time), &reference.compute_survival(time))
    }

    /// The logarithm of the restricted mean of `curve` over that of `reference`, as in
    /// [`compare_restricted_means`](Self::compare_restricted_means).
    pub fn compute_log_mean_ratio(
        &self,
        curve: &Curve,
        reference: &Curve,
        horizon: f64,
    ) -> Contrast {
        self.compare_means(curve, reference, horizon).log_ratio
    }

    pub(super) fn compare_means(
        &self,
        curve: &Curve,
        reference: &Curve,
        horizon: f64,
    ) -> CurveComparison {
        let [mean, reference_mean] =
            [curve, reference].map(|curve| curve.compute_restricted_mean(horizon));
        self.compare_estimates(&mean, &reference_mean)
    }

    fn compare_estimates(
        &self,
        estimate: &InfluencedEstimate,
        reference: &InfluencedEstimate,
    ) -> CurveComparison {
        CurveComparison {
            difference: subtract_estimates(&self.sampling, estimate, reference),
            log_ratio: subtract_estimates(
                &self.sampling,
                &take_logarithm(estimate),
                &take_logarithm(reference),
            ),
        }
    }

    /// The rank tests of the options on the rows of only the groups `label` and `reference_label`,
    /// within any strata. Each test's `excess` is in the order of the curves.
    ///
    /// # Errors
    /// If either is not a group with rows.
    pub fn test_pair(&self, label: &str, reference_label: &str) -> Result<Vec<RankTest>> {
        let groups =
            self.groups.as_ref().ok_or_else(|| Error::option("there is only one curve"))?;
        let codes = [groups.find_label(label)? as u32, groups.find_label(reference_label)? as u32];
        let is_selected = |&row: &u32| codes.contains(&groups.codes()[row as usize]);
        let rows = Vec::from_iter((0..groups.codes().len() as u32).filter(is_selected));
        let pair = groups.select_rows_unchecked(&rows).remove_empty_groups().0;
        let options = KaplanMeier { pairwise: None, ..self.options.clone() };
        let outcome = self.outcome.select_rows(Some(&rows));
        Ok(options
            .fit_weighted(&outcome, Some(&pair), &self.design.select_rows_unchecked(&rows))?
            .tests)
    }

    /// The indices in `curves` of each comparison and of its reference: every pair on request, or else
    /// each group with the first.
    fn list_pairs(&self, curves: &[&Curve]) -> Vec<[usize; 2]> {
        let reference = (self.options.preset != Some(Like::Sas)).then_some(0);
        match self.options.pairwise {
            Some(_) => list_level_pairs(curves.len(), reference),
            None => (1..curves.len())
                .map(|k| if reference.is_some() { [k, 0] } else { [0, k] })
                .collect(),
        }
    }

    /// Adds the tables `survival_contrasts` and `restricted_mean_contrasts`. They are for readers only
    /// under the option `pairwise`, which also adds the table `contrasts`.
    pub(super) fn add_contrasts(&self, horizon: f64, report: &mut Report) {
        let curves = Vec::from_iter(self.iter_nonempty_curves());
        let pairs = self.list_pairs(&curves);
        if pairs.is_empty() {
            return;
        }
        let labels = Vec::from_iter(
            pairs.iter().map(|&[a, b]| format!("{} vs {}", curves[a].label(), curves[b].label())),
        );
        let compare_all = |estimate: &(dyn Fn(&Curve) -> InfluencedEstimate + Sync)| {
            let estimates =
                map_tasks(curves.len(), 16 * self.design.row_count(), |k| estimate(curves[k]));
            Vec::from_iter(
                pairs.iter().map(|&[a, b]| self.compare_estimates(&estimates[a], &estimates[b])),
            )
        };
        let mut tables = Vec::new();
        if let Some(adjustment) = self.options.pairwise {
            tables.push(self.build_pair_test_table(&curves, &pairs, &labels));
            report.warnings.extend(self.warn_of_zero_errors(&curves));
            report.methods.push(format!(
                "Each pair of groups was compared on its own rows, {}.",
                match adjustment {
                    Adjustment::None => "without adjustment for multiplicity",
                    Adjustment::Holm => "with Holm's adjustment over the pairs",
                }
            ));
        }
        let families = self.options.times.iter().map(|&time| {
            (
                format!(" at {}", format_number(time)),
                compare_all(&|curve| curve.compute_survival(time)),
            )
        });
        if !self.options.times.is_empty() {
            tables.push(self.build_effect_table(
                "survival",
                "Survival compared at chosen times",
                &labels,
                families,
            ));
        }
        let means = (String::new(), compare_all(&|curve| curve.compute_restricted_mean(horizon)));
        let title = format!("Restricted mean time up to {} compared", format_number(horizon));
        tables.push(self.build_effect_table(
            "restricted_mean",
            &title,
            &labels,
            [means].into_iter(),
        ));
        let audience =
            if self.options.pairwise.is_some() { Audience::Everyone } else { Audience::Program };
        report.tables.extend(tables.into_iter().map(|table| table.with_audience(audience)));
    }

    /// A warning for each of `curves` that is still 1 at a requested time when another is not. Its
    /// standard error is then 0, whatever its size.
    fn warn_of_zero_errors(&self, curves: &[&Curve]) -> Vec<Warning> {
        let has_events = |curve: &Curve, time: f64| curve.evaluate_at(time).survival < 1.0;
        let warn_of_curve = |curve: &&Curve| {
            let times = self.options.times.iter().copied().filter(|&time| {
                curve.evaluate_at(time).survival == 1.0
                    && curves.iter().any(|other| has_events(other, time))
            });
            let message = format!(
                "`{}` has no events up to time {}, so its standard error is 0 there, and the limits \
                 and p-values of its comparisons overstate their precision.",
                curve.label(),
                format_number(times.reduce(f64::max)?)
            );
            Some(Warning::new(WarningKind::Approximation, message))
        };
        curves.iter().filter_map(warn_of_curve).collect()
    }

    /// The table of `quantity`. Each family has the suffix of its labels and a comparison for each pair.
    fn build_effect_table(
        &self,
        quantity: &str,
        title: &str,
        labels: &[String],
        families: impl Iterator<Item = (String, Vec<CurveComparison>)>,
    ) -> Table {
        let mut differences = Vec::new();
        let mut ratios = Vec::new();
        for (suffix, comparisons) in families {
            for (label, CurveComparison { difference, log_ratio }) in labels.iter().zip(comparisons)
            {
                differences.push(Effect::new(
                    format!("{quantity}_difference: {label}{suffix}"),
                    difference,
                    EffectScale::Difference,
                ));
                ratios.push(Effect::new(
                    format!("{quantity}_ratio: {label}{suffix}"),
                    log_ratio,
                    EffectScale::LogRatio,
                ));
            }
        }
        let effects = [differences, ratios].concat();
        let key = format!("{quantity}_contrasts");
        let scope = if self.outcome.strata().is_some() { ", not stratified" } else { "" };
        let title = &format!("{title}{scope}");
        // The fit has validated the confidence level.
        let mut table = tabulate_effects(&key, title, &effects, None, self.options.confidence)
            .unwrap_or_else(|_| Table::new(&key, title));
        self.append_adjusted_p_values(&mut table, labels.len());
        table
    }

    /// The table `contrasts`: the log-rank test of each pair, then each other test.
    fn build_pair_test_table(
        &self,
        curves: &[&Curve],
        pairs: &[[usize; 2]],
        labels: &[String],
    ) -> Table {
        let tests = map_tasks(pairs.len(), 64 * curves.len() * self.design.row_count(), |index| {
            let [a, b] = pairs[index];
            self.test_pair(curves[a].label(), curves[b].label()).unwrap_or_default()
        });
        let mut table =
            Test::create_table("contrasts", "Pairwise rank tests: log-rank unless named", "label");
        for (index, &weight) in self.options.tests.iter().enumerate() {
            for (label, tests) in labels.iter().zip(&tests) {
                let test = tests.get(index).map_or(Test::new(f64::NAN, 1), |test| test.test);
                table.push(match weight {
                    RankWeight::LogRank => test.to_table_row(label),
                    _ => test.to_table_row(&format!("{}: {label}", weight.name())),
                });
            }
        }
        self.append_adjusted_p_values(&mut table, labels.len());
        table
    }

    /// On request, adds Holm's adjustment within each run of `pair_count` rows.
    fn append_adjusted_p_values(&self, table: &mut Table, pair_count: usize) {
        if self.options.pairwise == Some(Adjustment::Holm) {
            append_holm_p_values(table, pair_count);
        }
    }
}
