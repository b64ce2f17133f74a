//! Completes a frame by chained equations that suit a formula.

use std::collections::BTreeSet;

use clinfit_core::{
    ChainedEquations, DEFAULT_IMPUTATION_ITERATIONS, Error, IncompleteVariable, MAX_IMPUTED_LEVELS,
    OptionName, Report, Result, Warning, WarningKind, format_name_list, message,
    report::format_count,
};
use clinfit_formula::{
    Coding, Expr, Formula, Frame, IncompleteColumn, Intercept, ModelData, ResponseKind,
};

use super::{
    comparison::{ImputedTerm, plot_imputed_values, tabulate_imputed_values},
    predictors::list_predictors,
    source::ImputationSource,
    units::ImputationUnits,
};
use crate::request::{imputation::ImputationRequest, regression::RegressionRequest};

/// The chained equations of a frame, with the means to write their draws into it.
pub(super) struct ChainedImputations<'a> {
    request: &'a ImputationRequest,
    seed: u64,
    equations: ChainedEquations,
    /// The formula with its auxiliary columns, bound with placeholders for the missing values.
    data: ModelData,
    /// The frame row of each used row.
    source_rows: Vec<usize>,
    units: ImputationUnits,
    /// One entry for each variable of `equations`.
    columns: Vec<IncompleteColumn>,
    terms: Vec<ImputedTerm>,
}

impl<'a> ChainedImputations<'a> {
    /// The equations for `formula`, or `None` if none of its covariates is incomplete.
    pub(super) fn new(
        regression: &'a RegressionRequest,
        formula: &Formula,
        frame: &Frame,
        coding: &Coding,
    ) -> Result<Option<Self>> {
        let request = &regression.imputation;
        let seed = regression.resolve_seed();
        let mut source = formula.to_string();
        for name in &request.auxiliary {
            source += &format!(" + {}", Expr::column(name));
        }
        let extended_formula = Formula::parse(&source)
            .map_err(|error| error.with_context(message!("with {}", OptionName::Auxiliary)))?;
        let coding = Coding { intercept: Intercept::Implicit, ..coding.clone() };
        let (data, columns) = extended_formula.bind_incomplete(frame, &coding)?;
        check_auxiliary_columns(request, formula, &data)?;
        if columns.iter().all(|column| request.auxiliary.contains(&column.name)) {
            return Ok(None);
        }
        check_row_structure(&data)?;
        let units = ImputationUnits::new(&data);
        let mut variables = Vec::new();
        let mut terms = Vec::new();
        for column in &columns {
            let (term, _) = &data.design.terms()[column.term_index];
            let values = units.extract_values(column, decode_term(column, &data), &data)?;
            let variable = match term.levels {
                Some(_) => IncompleteVariable::from_categories(&term.name, &values)?,
                None => IncompleteVariable::from_numbers(&term.name, &values)?,
            };
            terms.push(ImputedTerm::new(term, variable.method(), values));
            variables.push(variable);
        }
        let iteration_count = request.iteration_count.unwrap_or(DEFAULT_IMPUTATION_ITERATIONS);
        let equations = ChainedEquations::new(
            variables,
            &list_predictors(&data, &columns, &regression.effects, &units)?,
        )?
        .with_iterations(iteration_count)?;
        let source_rows = data.source_rows().collect();
        Ok(Some(Self { request, seed, equations, data, source_rows, units, columns, terms }))
    }

    /// Whether the equations depend on each other, so that they need several passes.
    pub(super) fn is_iterative(&self) -> bool {
        self.columns.len() > 1
    }

    /// The warnings on the assumptions of the equations, and on the rows that they leave out.
    fn list_warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let data = &self.data;
        let has_intervals =
            data.survival_with_causes().is_ok_and(|outcome| outcome.start.is_some());
        if has_intervals && data.id.is_none() && data.design.clusters().is_none() {
            let message = message!(
                "The imputation takes each start-stop row to be another subject. Name the subjects \
                 with {}.",
                OptionName::Id
            );
            warnings.push(Warning::new(WarningKind::Assumption, message));
        }
        // A row of weight 0 is dropped too, and its missing covariates are counted.
        let is_covariate = |name: &String| {
            let mut terms = data.design.terms().iter();
            terms.any(|(term, _)| term.name == *name || term.source_columns.contains(name))
        };
        if !data.missing_counts().iter().all(|(name, _)| is_covariate(name)) {
            let message = "Rows with a missing outcome, stratum, cluster, subject, offset or weight \
                           were dropped: only covariates are imputed.";
            warnings.push(Warning::new(WarningKind::Data, message));
        }
        warnings
    }

    fn format_method(&self) -> String {
        let methods = BTreeSet::from_iter(self.terms.iter().map(|term| term.method.name()));
        let mut sentence = format!(
            "Covariates were assumed to be missing at random, and imputed by chained equations ({}; \
             {}; seed {}) from the outcome and the other covariates",
            Vec::from_iter(methods).join(", "),
            format_count(self.equations.iteration_count() as f64, "iteration", "iterations"),
            self.seed
        );
        if !self.request.auxiliary.is_empty() {
            sentence += &format!(", with {}", format_name_list(&self.request.auxiliary));
        }
        if let Some(name) = self.units.name() {
            sentence += &format!(", once for each `{name}`");
        }
        sentence + "."
    }
}

/// Rejects an auxiliary column that is also in `formula`. `data` has a complete frame.
fn check_auxiliary_columns(
    request: &ImputationRequest,
    formula: &Formula,
    data: &ModelData,
) -> Result<()> {
    if request.auxiliary.is_empty() {
        return Ok(());
    }
    let names = match formula.variables() {
        Some(names) => names,
        None => formula.bind(data.frame(), data.coding())?.recipe.variables(),
    };
    match request.auxiliary.iter().find(|name| names.contains(*name)) {
        Some(name) => Err(Error::option(message!(
            "{} names a column of the model, which the imputation already uses",
            OptionName::Auxiliary
        ))
        .in_column(name)
        .remedy("Remove it from one of them")),
        None => Ok(()),
    }
}

/// Rejects the designs in which the rows are not exchangeable given the predictors.
fn check_row_structure(data: &ModelData) -> Result<()> {
    let remedy = || message!("impute in another program and use {}", OptionName::ImputationColumn);
    if let Some(name) = &data.coding().freq {
        return Err(Error::option(message!(
            "{} cannot be used with {}, because each patient needs a draw of their own",
            OptionName::ImputationCount,
            OptionName::Frequencies
        ))
        .in_column(name)
        .remedy(message!("Give each patient a row, or {}", remedy())));
    }
    let Some(strata) = &data.strata else { return Ok(()) };
    let problem = match data.response_kind() {
        ResponseKind::Single | ResponseKind::Counts => "matched sets".to_owned(),
        _ if strata.group_count() > MAX_IMPUTED_LEVELS => {
            format!("more than {MAX_IMPUTED_LEVELS} strata")
        }
        ResponseKind::Survival | ResponseKind::Interval => return Ok(()),
    };
    Err(Error::option(message!("{} cannot allow for {problem}", OptionName::ImputationCount))
        .in_column(strata.name())
        .remedy(message!("Use the complete rows, or {}", remedy())))
}

/// Each used row's value of the term of `column`: its number or the index of its level, or NaN.
fn decode_term(column: &IncompleteColumn, data: &ModelData) -> Vec<f64> {
    let (term, range) = &data.design.terms()[column.term_index];
    let design_columns = &data.design.columns()[range.clone()];
    let decode_row = |row: usize| match term.levels.as_ref().and_then(|levels| levels.reference) {
        _ if column.is_missing[row] => f64::NAN,
        Some(reference) => {
            let position = design_columns.iter().position(|indicator| indicator[row] == 1.0);
            position.map_or(reference, |index| index + usize::from(index >= reference)) as f64
        }
        None => design_columns[0][row],
    };
    (0..column.is_missing.len()).map(decode_row).collect()
}

impl ImputationSource for ChainedImputations<'_> {
    /// For each variable, the donor of each unit in which it is missing.
    type Draw = Vec<Vec<u32>>;
    /// For each variable, the number of times that each unit was a donor.
    type Summary = Vec<Vec<f64>>;

    fn count_imputations(&self) -> usize {
        self.request.count.unwrap_or_default()
    }

    fn format_label(&self, index: usize) -> String {
        (index + 1).to_string()
    }

    fn get_coding_frame(&self) -> Result<Frame> {
        Ok(self.data.frame().clone())
    }

    fn complete_frame(&self, index: usize) -> Result<(Frame, Self::Draw)> {
        let donors = self.equations.draw_donors(self.seed, index)?;
        let mut frame = self.data.frame().clone();
        for (variable_index, column) in self.columns.iter().enumerate() {
            let missing_units = self.equations.variables()[variable_index].missing_rows();
            let mut donor_by_unit = vec![0; self.terms[variable_index].values.len()];
            for (&unit, &donor) in missing_units.iter().zip(&donors[variable_index]) {
                donor_by_unit[unit as usize] = donor;
            }
            let pair_with_donor = |row: usize| {
                let donor = donor_by_unit[self.units.find_unit(row)] as usize;
                (self.source_rows[row], self.source_rows[self.units.get_first_row(donor)])
            };
            let missing_rows = (0..column.is_missing.len()).filter(|&row| column.is_missing[row]);
            frame = frame.with_copied_values(&column.name, missing_rows.map(pair_with_donor))?;
        }
        Ok((frame, donors))
    }

    fn find_original_row(&self, _: usize, row: usize) -> usize {
        row
    }

    fn create_summary(&self) -> Self::Summary {
        self.terms.iter().map(|term| vec![0.0; term.values.len()]).collect()
    }

    fn record_imputation(
        &self,
        _: usize,
        draw: Self::Draw,
        _: &ModelData,
        _: &ModelData,
        summary: &mut Self::Summary,
    ) -> Result<()> {
        for (counts, donors) in summary.iter_mut().zip(draw) {
            for donor in donors {
                counts[donor as usize] += 1.0;
            }
        }
        Ok(())
    }

    fn list_used_rows(&self, _: &Self::Summary) -> Vec<u32> {
        self.source_rows.iter().map(|&row| row as u32).collect()
    }

    fn describe(&self, summary: &Self::Summary, requests_figures: bool, report: &mut Report) {
        let is_incomplete = |&row: &usize| {
            let is_covariate =
                |column: &&IncompleteColumn| !self.request.auxiliary.contains(&column.name);
            self.columns.iter().filter(is_covariate).any(|column| column.is_missing[row])
        };
        let incomplete_count = (0..self.source_rows.len()).filter(is_incomplete).count();
        report.lead.push(format!(
            "{} imputations of {}",
            self.count_imputations(),
            format_count(incomplete_count as f64, "incomplete row", "incomplete rows")
        ));
        report.summary.set("n_imputed", incomplete_count);
        report
            .settings
            .set("seed", self.seed.to_string())
            .set("impute_iterations", self.equations.iteration_count());
        if !self.request.auxiliary.is_empty() {
            report.settings.set("auxiliary", self.request.auxiliary.join(", "));
        }
        report.tables.push(tabulate_imputed_values(&self.terms, summary));
        report.methods.push(self.format_method());
        report.add_note(self.format_method());
        report.warnings.extend(self.list_warnings());
        if requests_figures {
            report.figures.push(plot_imputed_values(&self.terms, summary));
        }
    }
}
