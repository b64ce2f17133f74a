//! The table and the figure that compare imputed with observed values.

use std::cmp::Reverse;

use clinfit_core::{
    ImputationMethod, Table, Term,
    kernel::{argsort, dot, sum},
    report::{Axis, Figure, Format, Layer, Mark, Panel},
    row,
};

/// The maximum number of panels, which show the terms with the most missing values.
const MAX_PANEL_COUNT: usize = 12;
/// The maximum length of an axis label that lists the levels of a factor.
const MAX_LEVEL_LIST_LENGTH: usize = 60;

/// An incomplete term with its observed values.
pub(super) struct ImputedTerm {
    name: String,
    /// The labels of a factor's levels. It is empty for a number.
    labels: Vec<String>,
    pub(super) method: ImputationMethod,
    /// Each unit's number or index among `labels`, or NaN.
    pub(super) values: Vec<f64>,
}

impl ImputedTerm {
    pub(super) fn new(term: &Term, method: ImputationMethod, values: Vec<f64>) -> Self {
        let labels = term.levels.as_ref().map(|levels| levels.labels.clone()).unwrap_or_default();
        Self { name: term.name.clone(), labels, method, values }
    }

    fn count_missing(&self) -> usize {
        self.values.iter().filter(|value| value.is_nan()).count()
    }

    /// The distinct observed values in ascending order, with the proportion of each among the
    /// observed values and among the imputed ones.
    fn compute_distributions(&self, donor_counts: &[f64]) -> (Vec<f64>, [Vec<f64>; 2]) {
        let pairs = self.values.iter().zip(donor_counts).filter(|(value, _)| !value.is_nan());
        let (values, counts): (Vec<f64>, Vec<f64>) = pairs.unzip();
        let totals = [values.len() as f64, sum(&counts)];
        let order = argsort(&values);
        let mut distinct_values = Vec::new();
        let mut proportions = [Vec::new(), Vec::new()];
        for units in order.chunk_by(|&a, &b| values[a as usize] == values[b as usize]) {
            let donor_count: f64 = units.iter().map(|&unit| counts[unit as usize]).sum();
            distinct_values.push(values[units[0] as usize]);
            proportions[0].push(units.len() as f64 / totals[0]);
            proportions[1].push(donor_count / totals[1]);
        }
        (distinct_values, proportions)
    }

    /// The label of the axis of a factor, and the position of each level. Levels that are numbers
    /// are their own positions, and others are numbered from 1.
    fn locate_levels(&self) -> (String, Vec<f64>) {
        let parse_label = |label: &String| label.parse().ok().filter(|x: &f64| x.is_finite());
        if let Some(positions) = self.labels.iter().map(parse_label).collect() {
            return (self.name.clone(), positions);
        }
        let entries = (1..).zip(&self.labels).map(|(number, label)| format!("{number} = {label}"));
        let label = Some(Vec::from_iter(entries).join(", "))
            .filter(|list| list.chars().count() <= MAX_LEVEL_LIST_LENGTH)
            .unwrap_or_else(|| "Level, in the order of the table".to_owned());
        (label, (1..=self.labels.len()).map(|number| number as f64).collect())
    }

    fn build_panel(&self, donor_counts: &[f64]) -> Panel {
        let (mut values, mut proportions) = self.compute_distributions(donor_counts);
        let mut x_axis = Axis::new(&self.name);
        if !self.labels.is_empty() {
            let (label, positions) = self.locate_levels();
            values = values.iter().map(|&index| positions[index as usize]).collect();
            x_axis = Axis::new(label);
        }
        let (mark, y_label) = match self.method {
            ImputationMethod::Matching => {
                for series in &mut proportions {
                    for index in 1..series.len() {
                        series[index] = (series[index] + series[index - 1]).min(1.0);
                    }
                    series.insert(0, 0.0);
                }
                values.insert(0, values[0]);
                (Mark::Step, "Cumulative proportion")
            }
            ImputationMethod::Logistic | ImputationMethod::Multinomial => {
                (Mark::Points, "Proportion")
            }
        };
        let layers = ["Observed", "Imputed"].into_iter().zip(proportions).enumerate().map(
            |(group, (label, y))| Layer::new(mark, values.clone(), y).group(group).label(label),
        );
        Panel {
            title: format!("{} ({} missing)", self.name, self.count_missing()),
            ..Panel::new(x_axis, Axis::probability(y_label), layers.collect())
        }
    }
}

/// The table `imputed`: each number's mean and each level's proportion, among the observed and the
/// imputed values. `donor_counts` has, for each term, how often each unit was a donor.
pub(super) fn tabulate_imputed_values(terms: &[ImputedTerm], donor_counts: &[Vec<f64>]) -> Table {
    let mut table = Table::new("imputed", "Imputed values: means, or proportions of levels")
        .field("term", "", Format::Label)
        .field("missing", "Missing", Format::Plain)
        .field("observed", "Observed", Format::Decimals(3))
        .field("imputed", "Imputed", Format::Decimals(3))
        .with_hidden_fields(&["method"]);
    for (term, counts) in terms.iter().zip(donor_counts) {
        let (values, proportions) = term.compute_distributions(counts);
        let mut push_row = |label: String, [observed, imputed]: [f64; 2]| {
            table.push(row![label, term.count_missing(), observed, imputed, term.method.name()]);
        };
        if term.labels.is_empty() {
            let compute_mean = |weights: &Vec<f64>| dot(weights, &values);
            push_row(term.name.clone(), proportions.each_ref().map(compute_mean));
            continue;
        }
        for (index, &level) in values.iter().enumerate() {
            let label = format!("{}[{}]", term.name, term.labels[level as usize]);
            push_row(label, proportions.each_ref().map(|series| series[index]));
        }
    }
    table
}

/// The figure `imputed`: the distributions of each term's observed and imputed values.
pub(super) fn plot_imputed_values(terms: &[ImputedTerm], donor_counts: &[Vec<f64>]) -> Figure {
    let mut indices = Vec::from_iter(0..terms.len());
    indices.sort_by_cached_key(|&index| Reverse(terms[index].count_missing()));
    indices.truncate(MAX_PANEL_COUNT);
    let panels = indices.iter().map(|&index| terms[index].build_panel(&donor_counts[index]));
    Figure::from_panels("imputed", "Observed and imputed values", panels.collect())
}
