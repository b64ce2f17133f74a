//! The figures of posterior survival and of the groups' frailties.

use clinfit_bayes::Marginal;
use clinfit_core::{
    Result,
    report::{Axis, Figure, Forest, ForestRow, Layer, Mark, Panel, Plot, format_percent},
};

use super::{build::compute_mean_offset, fit::BayesFit};

/// The maximum number of times on a curve, and of groups in a caterpillar plot.
const MAX_POINT_COUNT: usize = 200;
/// The maximum number of strata in the figure of survival.
const MAX_PANEL_COUNT: usize = 12;
/// With more groups than this, a caterpillar plot shows ranks in place of labels.
const MAX_LABELLED_GROUP_COUNT: usize = 40;

impl BayesFit {
    /// The figure `survival`: posterior mean survival at the covariates' means, averaged over any
    /// frailty, with its pointwise credible band. Each of the first twelve strata has a panel.
    ///
    /// # Errors
    /// If the chains failed to converge.
    pub fn plot_survival(&self) -> Result<Figure> {
        let predictor = self.predictor()?;
        let confidence = self.options.confidence;
        let strata = predictor.list_strata();
        let mut panels = Vec::new();
        for (index, &stratum) in strata.iter().enumerate().take(MAX_PANEL_COUNT) {
            let (times, mark) = self.select_curve_times(stratum, predictor.is_continuous());
            let offset = compute_mean_offset(&self.data.design);
            let curve = predictor.predict_curve(index, &self.means, offset, &times, confidence);
            let means = curve.iter().map(|point| point.mean).collect();
            let (low, high) =
                curve.iter().map(|point| (point.limits.low, point.limits.high)).unzip();
            let layer = Layer::new(mark, times, means).band(low, high);
            let x_axis = Axis::new(self.data.outcome.time_name());
            let panel = Panel::new(x_axis, Axis::survival("Survival"), vec![layer]);
            let title = if strata.len() > 1 { stratum } else { "" };
            panels.push(Panel { title: title.to_owned(), ..panel });
        }
        let mut title = "Posterior survival".to_owned();
        if !self.means.is_empty() {
            title += " at the covariates' means";
        }
        if self.data.groups.is_some() {
            title += " in a new group";
        }
        title += &format!(", with {} credible band", format_percent(confidence));
        if strata.len() > MAX_PANEL_COUNT {
            title += &format!(": {MAX_PANEL_COUNT} of {} strata", strata.len());
        }
        Ok(Figure::from_panels("survival", title, panels))
    }

    /// The event times of `stratum` between 0 and the end of its follow-up, or an even grid if they
    /// are too many or the curve `is_continuous`, with the mark that joins them.
    fn select_curve_times(&self, stratum: &str, is_continuous: bool) -> (Vec<f64>, Mark) {
        let outcome = &self.data.outcome;
        let rows = (0..outcome.row_count()).filter(|&row| {
            (outcome.strata())
                .is_none_or(|strata| strata.labels()[strata.codes()[row] as usize] == stratum)
        });
        let last_time = rows.clone().map(|row| outcome.stop()[row]).fold(0.0, f64::max);
        let event_times =
            rows.filter(|&row| outcome.status()[row] > 0.0).map(|row| outcome.stop()[row]);
        let mut times = Vec::from_iter(event_times.chain([0.0, last_time]));
        times.sort_by(f64::total_cmp);
        times.dedup();
        if is_continuous || times.len() > MAX_POINT_COUNT {
            let fractions = (0..=MAX_POINT_COUNT).map(|step| step as f64 / MAX_POINT_COUNT as f64);
            return (fractions.map(|fraction| fraction * last_time).collect(), Mark::Line);
        }
        (times, Mark::Step)
    }

    /// The figure `frailties`, a caterpillar plot: each group's frailty with its credible interval,
    /// in ascending order. Above 200 groups it shows 200 of evenly spaced rank. It is `None` without
    /// a frailty.
    pub fn plot_frailties(&self) -> Option<Figure> {
        let groups = self.data.groups.as_ref()?;
        let marginals = &self.summary.parameters[self.priors.len()..];
        let mut ranked = Vec::from_iter(groups.labels().iter().zip(marginals));
        ranked.sort_by(|(_, a), (_, b)| a.mean.total_cmp(&b.mean));
        let level = format_percent(self.options.confidence);
        let mut title = format!("Frailty of each group of {}", groups.name());
        if ranked.len() <= MAX_LABELLED_GROUP_COUNT {
            let create_row = |(label, marginal): (&String, &Marginal)| ForestRow::Ratio {
                label: label.clone(),
                nested: false,
                ratio: marginal.mean.exp(),
                low: marginal.low.exp(),
                high: marginal.high.exp(),
            };
            let rows = ranked.into_iter().map(create_row).collect();
            let forest = Forest::new(format!("Frailty ({level} CrI)"), rows);
            return Some(Figure { key: "frailties".to_owned(), title, plot: Plot::Forest(forest) });
        }
        let point_count = ranked.len().min(MAX_POINT_COUNT);
        if point_count < ranked.len() {
            title += &format!(": {point_count} of {}, evenly spaced in rank", ranked.len());
        }
        let indices = (0..point_count).map(|point| point * (ranked.len() - 1) / (point_count - 1));
        let collect_values = |get_value: fn(&Marginal) -> f64| {
            Vec::from_iter(indices.clone().map(|index| get_value(ranked[index].1)))
        };
        let ranks = indices.clone().map(|index| (index + 1) as f64).collect();
        let layer = Layer::new(Mark::Points, ranks, collect_values(|marginal| marginal.mean)).band(
            collect_values(|marginal| marginal.low),
            collect_values(|marginal| marginal.high),
        );
        let y_axis = Axis::new(format!("Log frailty ({level} CrI)")).with_reference_line(0.0, "");
        let panel = Panel::new(Axis::new("Rank of group"), y_axis, vec![layer]);
        Some(Figure::from_panels("frailties", title, vec![panel]))
    }
}
