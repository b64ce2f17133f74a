//! Forward, backward and stepwise selection of terms, for every model.

use serde::Serialize;

use super::{
    fit_problem::{FitProblem, FittedSubmodel, ParameterPoint},
    objective::Objective,
    profile::{ProfileLikelihood, compute_score_test},
    sandwich::compute_robust_covariance,
};
use crate::{
    data::SamplingDesign,
    distribution::ln_gamma,
    error::{Error, ErrorKind, Result},
    estimate::Test,
    kernel::map_items,
    message,
    number_format::format_number,
    optimise::ConvergenceCriterion,
    option_hint::OptionName,
    options::{Criterion, Direction, Penalty, Selection},
    warning::{Warning, WarningKind},
};

/// The action of a selection [`SelectionStep`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SelectionAction {
    /// The term entered.
    Enter,
    /// The term was removed.
    Remove,
    /// The most significant remaining term did not meet the entry threshold, which ended the
    /// selection.
    Stop,
}

/// One step of a selection.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SelectionStep {
    /// The action.
    pub action: SelectionAction,
    /// The term.
    pub term: String,
    /// Its test.
    pub test: Test,
    /// The test of every term that was considered.
    pub candidates: Vec<(String, Test)>,
}

/// The outcome of a selection.
pub(super) struct SelectionResult {
    pub(super) terms: Vec<usize>,
    pub(super) steps: Vec<SelectionStep>,
    pub(super) warnings: Vec<Warning>,
}

struct TermSelector<'a> {
    problem: FitProblem<'a>,
    rule: &'a Selection,
    null: ParameterPoint<'a>,
    forced: Vec<usize>,
    skipped: Vec<usize>,
    current: FittedSubmodel,
    selected: SelectionResult,
}

pub(super) fn select_terms(
    problem: FitProblem,
    rule: &Selection,
    null: ParameterPoint,
) -> Result<SelectionResult> {
    for (option, threshold) in
        [(OptionName::EntryLevel, rule.enter), (OptionName::StayLevel, rule.stay)]
    {
        if !(0.0..=1.0).contains(&threshold) {
            return Err(Error::option(message!(
                "{} must be a p-value between 0 and 1, got {}",
                option,
                format_number(threshold)
            )));
        }
    }
    let all_terms = problem.design.terms();
    let kept_terms =
        rule.keep.iter().map(|name| problem.design.find_term(name)).collect::<Result<Vec<_>>>()?;
    let is_forced = |term: &usize| {
        kept_terms.iter().any(|&k| k == *term || all_terms[k].0.contains(&all_terms[*term].0))
    };
    let forced: Vec<usize> = (0..all_terms.len()).filter(is_forced).collect();
    let current = problem.fit_submodel(
        problem.create_initial_point(&problem.list_term_columns(&forced), null),
        problem.options.newton.convergence_criterion,
    )?;
    let selected =
        SelectionResult { terms: forced.clone(), steps: Vec::new(), warnings: Vec::new() };
    let mut selector =
        TermSelector { problem, rule, null, forced, skipped: Vec::new(), current, selected };

    if rule.direction == Direction::Backward {
        selector.enter_all_terms()?;
        while selector.remove_worst_term()? {}
        return Ok(selector.selected);
    }
    let mut visited_models = vec![selector.selected.terms.clone()];
    while selector.enter_best_term()? {
        while rule.direction == Direction::Stepwise && selector.remove_worst_term()? {}
        if visited_models.contains(&selector.selected.terms) {
            break;
        }
        visited_models.push(selector.selected.terms.clone());
    }
    Ok(selector.selected)
}

impl TermSelector<'_> {
    fn get_term_name(&self, term: usize) -> String {
        self.problem.design.terms()[term].0.name.clone()
    }

    fn contains_term(&self, outer: usize, inner: usize) -> bool {
        let terms = self.problem.design.terms();
        terms[outer].0.contains(&terms[inner].0)
    }

    /// The current terms, with `term` added or removed.
    fn toggle_term(&self, term: usize) -> Vec<usize> {
        let all_terms = 0..self.problem.design.terms().len();
        all_terms.filter(|other| self.selected.terms.contains(other) != (*other == term)).collect()
    }

    fn may_enter(&self, term: usize) -> bool {
        let is_selected = |term: usize| self.selected.terms.contains(&term);
        let has_all_subterms = (0..self.problem.design.terms().len())
            .all(|subterm| !self.contains_term(term, subterm) || is_selected(subterm));
        !is_selected(term) && !self.skipped.contains(&term) && has_all_subterms
    }

    fn fit_terms(&self, terms: &[usize], stopping: ConvergenceCriterion) -> Result<FittedSubmodel> {
        let columns = self.problem.list_term_columns(terms);
        let fit_from = |point| {
            self.problem.fit_submodel(self.problem.create_initial_point(&columns, point), stopping)
        };
        // SAS restarts every fit from the null model. A warm start can also be infeasible, as when
        // ordinal thresholds are out of order.
        if stopping == ConvergenceCriterion::Sas {
            fit_from(self.null)
        } else {
            fit_from(self.current.as_point()).or_else(|_| fit_from(self.null))
        }
    }

    fn set_terms(&mut self, terms: Vec<usize>) -> Result<()> {
        self.current = self.fit_terms(&terms, self.problem.options.newton.convergence_criterion)?;
        self.selected.terms = terms;
        Ok(())
    }

    /// Skips a candidate that has no finite estimate. Any other `error` ends the selection.
    fn skip_term(&mut self, term: usize, error: Error) -> Result<()> {
        if !matches!(error.kind(), ErrorKind::Separation | ErrorKind::Convergence) {
            return Err(error);
        }
        let message =
            message!("Selection skipped `{}`: {}.", self.get_term_name(term), error.problem());
        self.selected.warnings.push(Warning::new(WarningKind::Skipped, message));
        self.skipped.push(term);
        Ok(())
    }

    /// Enters every term. If that model has no maximum, enters terms one at a time and skips those
    /// that fail.
    fn enter_all_terms(&mut self) -> Result<()> {
        let all_terms: Vec<usize> = (0..self.problem.design.terms().len()).collect();
        if self.set_terms(all_terms.clone()).is_ok() {
            return Ok(());
        }
        while let Some(&term) = all_terms.iter().find(|&&term| self.may_enter(term)) {
            self.set_terms(self.toggle_term(term)).or_else(|error| self.skip_term(term, error))?;
        }
        Ok(())
    }

    /// Tests the removal of `term` from the `larger` model.
    fn test_removal(&self, larger: &FittedSubmodel, term: usize) -> Result<Test> {
        let FitProblem { design, options, .. } = self.problem;
        let ParameterPoint { parameters, theta } = larger.as_point();
        let is_in_term = |j: &usize| {
            parameters[*j].column().is_some_and(|column| design.find_term_of_column(column) == term)
        };
        let slopes: Vec<usize> = (0..theta.len()).filter(is_in_term).collect();
        let mut covariance = larger.compute_covariance()?;
        if self.rule.criterion == Criterion::LikelihoodRatio {
            let objective = Objective { model: &*larger.model, penalty: options.penalty };
            let value = larger.solution.evaluation.value;
            return ProfileLikelihood { objective, theta, value, covariance: &covariance }
                .test_likelihood_ratio(&slopes);
        }
        let sampling = SamplingDesign::new(design, options.variance);
        if sampling.is_robust() {
            covariance = compute_robust_covariance(&*larger.model, &sampling, theta, &covariance)?;
        }
        Ok(Test::from_estimates(
            &slopes.iter().map(|&j| theta[j]).collect::<Vec<_>>(),
            &covariance.select_submatrix_unchecked(&slopes),
            sampling.reference_df(sampling.independent_count()),
        ))
    }

    fn test_entry(&self, term: usize) -> Result<Test> {
        let terms = self.toggle_term(term);
        let smaller = &self.current.solution;
        let penalty = self.problem.options.penalty;
        match self.rule.criterion {
            Criterion::ScoreAndWald => {
                let start = self.problem.create_initial_point(
                    &self.problem.list_term_columns(&terms),
                    self.current.as_point(),
                );
                let evaluation = Objective { model: &*start.model, penalty }
                    .add_penalty(&start.theta, start.evaluation);
                Ok(compute_score_test(
                    &evaluation,
                    start.theta.len().saturating_sub(smaller.theta.len()),
                ))
            }
            // Without a penalty the smaller model's maximum is already known.
            Criterion::LikelihoodRatio if penalty == Penalty::None => {
                let larger = self.fit_terms(&terms, ConvergenceCriterion::Value)?.solution;
                let df = larger.theta.len().saturating_sub(smaller.theta.len());
                Ok(Test::new(2.0 * (larger.evaluation.value - smaller.evaluation.value), df))
            }
            _ => self.test_removal(&self.fit_terms(&terms, ConvergenceCriterion::Full)?, term),
        }
    }

    fn record_step(
        &mut self,
        action: SelectionAction,
        (term, test): (usize, Test),
        tests: &[(usize, Test)],
    ) {
        let candidates =
            tests.iter().map(|&(term, test)| (self.get_term_name(term), test)).collect();
        self.selected.steps.push(SelectionStep {
            action,
            term: self.get_term_name(term),
            test,
            candidates,
        });
    }

    /// Adds the most significant candidate if it meets `rule.enter`, and returns whether it did.
    fn enter_best_term(&mut self) -> Result<bool> {
        let candidates: Vec<usize> =
            (0..self.problem.design.terms().len()).filter(|&term| self.may_enter(term)).collect();
        let results: Vec<Result<Test>> =
            map_items(&candidates, usize::MAX, |&term| self.test_entry(term));
        let mut tests = Vec::new();
        for (term, result) in candidates.into_iter().zip(results) {
            match result {
                Ok(test) if test.p_value.is_nan() => {}
                Ok(test) => tests.push((term, test)),
                Err(error) => self.skip_term(term, error)?,
            }
        }
        let mut ranked = tests.clone();
        ranked.sort_by(|a, b| compute_significance(&b.1).total_cmp(&compute_significance(&a.1)));
        for (term, test) in ranked {
            if test.p_value > self.rule.enter {
                self.record_step(SelectionAction::Stop, (term, test), &tests);
                break;
            }
            match self.set_terms(self.toggle_term(term)) {
                Ok(()) => {
                    self.record_step(SelectionAction::Enter, (term, test), &tests);
                    return Ok(true);
                }
                Err(error) => self.skip_term(term, error)?,
            }
        }
        Ok(false)
    }

    /// Removes the least significant term if it exceeds `rule.stay`, and returns whether it did.
    fn remove_worst_term(&mut self) -> Result<bool> {
        let selected_terms = &self.selected.terms;
        let may_leave = |&term: &usize| {
            !self.forced.contains(&term)
                && !selected_terms.iter().any(|&outer| self.contains_term(outer, term))
        };
        let candidates: Vec<usize> = selected_terms.iter().copied().filter(may_leave).collect();
        let tests = map_items(&candidates, usize::MAX, |&term| {
            Ok((term, self.test_removal(&self.current, term)?))
        });
        let tests = tests.into_iter().collect::<Result<Vec<_>>>()?;
        let least_significant = tests
            .iter()
            .min_by(|a, b| compute_significance(&a.1).total_cmp(&compute_significance(&b.1)));
        let Some(&(term, test)) =
            least_significant.filter(|(_, test)| test.df == 0 || test.p_value > self.rule.stay)
        else {
            return Ok(false);
        };
        self.set_terms(self.toggle_term(term))?;
        self.record_step(SelectionAction::Remove, (term, test), &tests);
        Ok(true)
    }
}

/// Minus the log p-value, which still ranks tests whose p-values underflow.
fn compute_significance(test: &Test) -> f64 {
    let half_statistic = 0.5 * test.statistic;
    let shape = 0.5 * test.df as f64;
    match test.p_value {
        p if p.is_nan() => f64::NEG_INFINITY,
        p if p > 1e-280 => -p.ln(),
        _ => half_statistic - (shape - 1.0) * half_statistic.ln() + ln_gamma(shape),
    }
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;
    use crate::{
        data::{Design, Term},
        inference::Regression,
        kernel::Block,
        options::FitOptions,
        rows::{Family, RowModel, RowTerms, Structure},
    };

    /// Normal outcomes of variance 1. With orthogonal columns of ±1, every test statistic of a term
    /// is the row count times its squared slope.
    struct UnitNormal(Vec<f64>);

    impl Family for UnitNormal {
        fn pairs(&self) -> Vec<(usize, usize)> {
            vec![(0, 0)]
        }

        fn evaluate(&self, rows: Range<usize>, eta: &Block, out: &mut RowTerms) {
            for (i, outcome) in self.0[rows].iter().enumerate() {
                let residual = outcome - eta[0][i];
                out.value[0][i] = -0.5 * residual * residual;
                out.score[0][i] = residual;
                out.information[0][i] = 1.0;
            }
        }
    }

    /// Selects among `a`, `b` and `a:b` in a 2 by 2 factorial design with these true `slopes`.
    fn run_selection(slopes: [f64; 3], selection: Selection) -> Result<Regression> {
        let a = [-1.0, -1.0, 1.0, 1.0];
        let b = [-1.0, 1.0, -1.0, 1.0];
        let product = [1.0, -1.0, -1.0, 1.0];
        let interaction = Term { variables: vec!["a".into(), "b".into()], ..Term::new("a:b") };
        let design = Design::from_columns([("a", a), ("b", b)])?
            .with_terms([(interaction, vec![("a:b".to_owned(), product.into())])])?;
        let outcome = (0..4).map(|i| slopes[0] * a[i] + slopes[1] * b[i] + slopes[2] * product[i]);
        let model = RowModel::new(UnitNormal(outcome.collect()), Structure::single(0.0), &design)?;
        let options = FitOptions { selection: Some(selection), ..FitOptions::default() };
        Regression::fit(&model, design, &options, 4.0, "")
    }

    #[test]
    fn forward_selection_enters_terms_in_order_of_significance() {
        for criterion in [Criterion::LikelihoodRatio, Criterion::ScoreAndWald, Criterion::Wald] {
            let selection = Selection { criterion, ..Selection::new(Direction::Forward) };
            let fit = run_selection([2.0, 3.0, 0.5], selection).unwrap();
            let expected = [
                (SelectionAction::Enter, "b", 36.0),
                (SelectionAction::Enter, "a", 16.0),
                (SelectionAction::Stop, "a:b", 1.0),
            ];
            assert_eq!(fit.steps().len(), expected.len());
            for (step, (action, term, statistic)) in fit.steps().iter().zip(expected) {
                assert_eq!((step.action, step.term.as_str()), (action, term));
                assert!((step.test.statistic - statistic).abs() < 1e-9);
            }
        }
    }

    #[test]
    fn interaction_enters_after_and_leaves_before_its_main_effects() {
        let select = |direction| run_selection([2.0, 0.5, 3.0], Selection::new(direction)).unwrap();
        assert_eq!(select(Direction::Stepwise).terms(), [0]);
        assert_eq!(select(Direction::Backward).terms(), [0, 1, 2]);
    }

    #[test]
    fn backward_selection_retains_forced_terms() {
        let selection = Selection { keep: vec!["b".into()], ..Selection::new(Direction::Backward) };
        assert_eq!(run_selection([0.5; 3], selection).unwrap().terms(), [1]);
    }

    #[test]
    fn rejects_threshold_outside_unit_interval() {
        let selection = Selection { stay: 5.0, ..Selection::new(Direction::Backward) };
        let error = run_selection([0.5; 3], selection).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Option);
        assert!(error.iter_hints().map(|hint| hint.name).eq([OptionName::StayLevel]));
    }

    #[test]
    fn ranks_tests_whose_p_values_underflow() {
        let significances = [f64::NAN, 1.0, 1200.0, 2000.0, 3000.0]
            .map(|statistic| compute_significance(&Test::new(statistic, 2)));
        assert!(significances.is_sorted_by(|a, b| a < b));
    }
}
