//! The fit and the report of a factor with many levels must not store its indicator columns.

use clinfit::{Coding, Column, Fit, FitFormula, Frame, logit::Logistic, survival::Cox};
use clinfit_testing::{create_rng, draw_uniforms};

const ROW_COUNT: usize = 2000;
const LEVEL_COUNT: usize = 40;

fn count_expanded_columns<M: FitFormula<Fit: Fit>>(model: M, formula: &str) -> usize {
    let rng = &mut create_rng(1);
    let [x, time, outcome] = [(); 3].map(|()| draw_uniforms(rng, ROW_COUNT));
    let frame = Frame::new([
        ("x", Column::numbers(x)),
        ("time", Column::numbers(time)),
        ("y", Column::numbers(Vec::from_iter(outcome.iter().map(|value| value.round())))),
        ("site", Column::numbers(Vec::from_iter((0..ROW_COUNT).map(|i| (i % LEVEL_COUNT) as f64)))),
    ]);
    let analysis = model.analyse(&formula.parse().unwrap(), &frame.unwrap(), &Coding::default());
    let fit = analysis.unwrap().fit;
    assert!(fit.report().table("journal").is_some());
    let columns = fit.regression().design().columns();
    assert_eq!(columns.len(), LEVEL_COUNT);
    columns.iter().filter(|column| column.is_expanded()).count()
}

#[test]
fn only_the_numeric_column_has_a_value_for_each_row() {
    assert_eq!(count_expanded_columns(Logistic::new(), "y ~ x + factor(site)"), 1);
    assert_eq!(count_expanded_columns(Cox::new(), "Surv(time, y) ~ x + factor(site)"), 1);
}
