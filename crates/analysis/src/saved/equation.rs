//! The full equation of a model, from which a reader can reproduce its predictions.

use std::collections::HashMap;

use clinfit_core::{Error, Estimate, Result, Table, report::Format, row, rows::Equations};
#[cfg(feature = "survival")]
use clinfit_core::{kernel::dot, report::format_number};
use clinfit_formula::{DesignExpressions, format_constant};
#[cfg(feature = "survival")]
use clinfit_survival::{
    CoxPredictor, IncidencePredictor, ParametricPredictor, SplineScale, TimeDistribution,
};

use super::{model::SavedModel, predictor::Predictor};

/// The table `equation` while its definitions are added.
struct EquationBuilder {
    table: Table,
    expressions: DesignExpressions,
}

impl SavedModel {
    /// The table `equation`: definitions in R's notation, in the order of their evaluation. A line
    /// without a name continues the previous one. A Cox or Fine-Gray model gives its baseline at
    /// each of `times`; the survival of a parametric model is a function of the time `t`.
    ///
    /// # Errors
    /// If the predictions have no closed form, as in a frailty, Bayesian or cause-specific model;
    /// or if `times` does not suit the model.
    #[cfg_attr(not(feature = "survival"), expect(unused_variables))]
    pub fn build_equation_table(&self, times: &[f64]) -> Result<Table> {
        let mut builder = EquationBuilder::new(self.recipe.format_expressions());
        match &self.predictor {
            #[cfg(feature = "logit")]
            Predictor::Binary(model) => {
                builder.define_predictor("eta", model.equations(), 0)?;
                builder.define("probability", model.link().format_inverse("eta"), &self.outcome);
            }
            #[cfg(feature = "logit")]
            Predictor::Categories(model) => {
                for index in 0..model.equations().predictor_count() {
                    let name = format!("eta_{}", index + 1);
                    builder.define_predictor(&name, model.equations(), index)?;
                }
                let definitions = model.format_probabilities();
                let step_count = definitions.len() - model.categories().len();
                for (index, (name, expression)) in definitions.into_iter().enumerate() {
                    let category = index.checked_sub(step_count).map(|k| &model.categories()[k]);
                    let meaning = category.map(|label| format!("{} = {label}", self.outcome));
                    builder.define(&name, expression, &meaning.unwrap_or_default());
                }
            }
            #[cfg(feature = "survival")]
            Predictor::Conditional(estimate) => {
                builder.define_log_ratio(estimate, 0.0, "odds_ratio")?
            }
            #[cfg(feature = "survival")]
            Predictor::Cox(model) => builder.define_cox(model, times, false)?,
            #[cfg(feature = "survival")]
            Predictor::Incidence(IncidencePredictor::Subdistribution(model)) => {
                builder.define_cox(model, times, true)?;
            }
            #[cfg(feature = "survival")]
            Predictor::Incidence(_) => return Err(create_closed_form_error("a cause-specific")),
            #[cfg(feature = "survival")]
            Predictor::Parametric(model) => builder.define_parametric(model)?,
            #[cfg(feature = "frailty")]
            Predictor::Frailty(_) => return Err(create_closed_form_error("a frailty")),
            #[cfg(feature = "frailty")]
            Predictor::Bayes(_) | Predictor::Posterior(_) => {
                return Err(create_closed_form_error("a Bayesian"));
            }
        }
        Ok(builder.table)
    }
}

#[cfg(feature = "survival")]
fn create_closed_form_error(model_kind: &str) -> Error {
    Error::option(format!("{model_kind} model has no printed equation"))
        .remedy("Its predictions are sums or integrals. Share the saved model instead")
}

/// `constant` and the multiples of expressions in `terms`, as the summands of a sum.
fn format_summands(constant: f64, terms: &[(f64, &str)]) -> Vec<String> {
    let format_term = |&(multiplier, expression): &(f64, &str)| {
        let operator = if multiplier < 0.0 { '-' } else { '+' };
        format!("{operator} {} * {expression}", format_constant(multiplier.abs()))
    };
    let terms = terms.iter().filter(|(multiplier, _)| *multiplier != 0.0).map(format_term);
    [format_constant(constant)].into_iter().chain(terms).collect()
}

impl EquationBuilder {
    fn new(expressions: DesignExpressions) -> Self {
        let table = Table::new("equation", "Model equation")
            .field("name", "Name", Format::Label)
            .field("expression", "Expression", Format::Label)
            .field("meaning", "Meaning", Format::Label);
        let mut builder = Self { table, expressions };
        for (name, expression) in builder.expressions.splines.clone() {
            builder.define(&name, expression, "");
        }
        builder
    }

    fn define(&mut self, name: &str, expression: String, meaning: &str) {
        self.table.push(row![name, expression, meaning]);
    }

    fn define_sum(&mut self, name: &str, summands: Vec<String>) {
        for (index, summand) in summands.into_iter().enumerate() {
            self.define(if index == 0 { name } else { "" }, summand, "");
        }
    }

    /// Defines `name` from `summands`, each a column or a constant with its multiplier.
    fn define_linear(
        &mut self,
        name: &str,
        summands: &[(Option<&str>, f64)],
        offset_multiplier: f64,
    ) -> Result<()> {
        let DesignExpressions { columns, offsets, .. } = &self.expressions;
        let columns: HashMap<&str, &str> =
            columns.iter().map(|(name, expression)| (&**name, &**expression)).collect();
        let mut constant = 0.0;
        let mut terms = Vec::new();
        for &(column, multiplier) in summands {
            match column {
                Some(column) => {
                    terms
                        .push((multiplier, *columns.get(column).ok_or_else(Error::damaged_model)?));
                }
                None => constant += multiplier,
            }
        }
        terms.extend(offsets.iter().map(|offset| (offset_multiplier, offset.as_str())));
        let summands = format_summands(constant, &terms);
        self.define_sum(name, summands);
        Ok(())
    }

    fn define_predictor(&mut self, name: &str, equations: &Equations, index: usize) -> Result<()> {
        let offset_multiplier = equations.get_offset_multiplier(index);
        self.define_linear(name, &equations.list_summands(index), offset_multiplier)
    }
}

#[cfg(feature = "survival")]
impl EquationBuilder {
    /// Defines `eta` as the slopes of `estimate` minus `centre`, and the ratio that `predict` gives.
    fn define_log_ratio(&mut self, estimate: &Estimate, centre: f64, ratio: &str) -> Result<()> {
        let slopes = estimate.names.iter().zip(&estimate.values);
        let mut summands = Vec::from_iter(slopes.map(|(name, &value)| (Some(&**name), value)));
        summands.push((None, -centre));
        self.define_linear("eta", &summands, 1.0)?;
        if !ratio.is_empty() {
            self.define(ratio, "exp(eta)".to_owned(), "against every covariate at 0");
        }
        Ok(())
    }

    fn define_cox(
        &mut self,
        model: &CoxPredictor,
        times: &[f64],
        is_incidence: bool,
    ) -> Result<()> {
        if times.is_empty() {
            return self.define_log_ratio(&model.estimate, 0.0, "hazard_ratio");
        }
        let survivals = model.compute_baseline_survival(times)?;
        self.define_log_ratio(&model.estimate, dot(&model.centres, &model.estimate.values), "")?;
        let stratifiers = self.expressions.stratifiers.join(", ");
        for (time_index, &time) in times.iter().enumerate() {
            let baseline_name = format!("baseline_{time}");
            for (label, survivals) in model.list_strata().into_iter().zip(&survivals) {
                let mut meaning = "where eta is 0".to_owned();
                if !stratifiers.is_empty() {
                    meaning += &format!(", in the stratum {stratifiers} = {label}");
                }
                match survivals[time_index] {
                    survival if survival.is_nan() => {
                        self.define(
                            &baseline_name,
                            "NA".to_owned(),
                            &(meaning + "; past follow-up"),
                        );
                    }
                    survival => self.define(&baseline_name, format_constant(survival), &meaning),
                }
            }
            let power = format!("{baseline_name}^exp(eta)");
            let meaning = format!("at time {}", format_number(time));
            match is_incidence {
                true => self.define(&format!("incidence_{time}"), format!("1 - {power}"), &meaning),
                false => self.define(&format!("survival_{time}"), power, &meaning),
            }
        }
        Ok(())
    }

    fn define_parametric(&mut self, model: &ParametricPredictor) -> Result<()> {
        use TimeDistribution::*;
        model.check_consistency()?;
        self.define_predictor("eta", model.equations(), 0)?;
        let ancillary = model.equations().compute_ancillary_predictors();
        let distribution = model.distribution();
        match distribution {
            Exponential => self.define("z", "log(t) - eta".to_owned(), ""),
            Weibull | LogNormal | LogLogistic | GeneralisedGamma => {
                self.define("scale", format_constant(ancillary[0].exp()), "");
                self.define("z", "(log(t) - eta) / scale".to_owned(), "");
            }
            Gamma => self.define("shape", format_constant(ancillary[0].exp()), ""),
            Gompertz => self.define("shape", format_constant(ancillary[0]), ""),
            Spline => self.define_time_spline(model.knots(), &ancillary),
            _ => return Err(create_closed_form_error("this parametric")),
        }
        let survival = match (distribution, model.spline_scale()) {
            (LogNormal, _) | (Spline, Some(SplineScale::Normal)) => "1 - pnorm(z)",
            (LogLogistic, _) | (Spline, Some(SplineScale::Odds)) => "1 / (1 + exp(z))",
            (Exponential | Weibull | Spline, _) => "exp(-exp(z))",
            (Gompertz, _) => "exp(-exp(eta) * (exp(shape * t) - 1) / shape)",
            (Gamma, _) => "1 - pgamma(exp(eta) * t, shape)",
            (GeneralisedGamma, _) => {
                self.define("Q", format_constant(ancillary[1]), "");
                match ancillary[1] {
                    0.0 => "1 - pnorm(z)",
                    ..0.0 => "pgamma(exp(Q * z) / Q^2, 1 / Q^2)",
                    _ => "1 - pgamma(exp(Q * z) / Q^2, 1 / Q^2)",
                }
            }
            _ => return Err(create_closed_form_error("this parametric")),
        };
        self.define("survival", survival.to_owned(), "at time t");
        Ok(())
    }

    /// Defines `z` as `eta` plus Royston and Parmar's spline of `log(t)`.
    fn define_time_spline(&mut self, knots: &[f64], coefficients: &[f64]) {
        let [first, interior_knots @ .., last] = knots else { return };
        let format_cube = |knot: f64| {
            let operator = if knot < 0.0 { '+' } else { '-' };
            format!("pmax(log(t) {operator} {}, 0)^3", format_constant(knot.abs()))
        };
        let mut basis = vec!["log(t)".to_owned()];
        for (number, &knot) in (1..).zip(interior_knots) {
            let first_weight = (last - knot) / (last - first);
            let expression = format!(
                "{} - {} * {} - {} * {}",
                format_cube(knot),
                format_constant(first_weight),
                format_cube(*first),
                format_constant(1.0 - first_weight),
                format_cube(*last)
            );
            let name = format!("time_spline_{number}");
            self.define(&name, expression, "");
            basis.push(name);
        }
        let terms = coefficients.iter().copied().zip(basis.iter().map(String::as_str));
        let mut summands = format_summands(0.0, &Vec::from_iter(terms));
        summands[0] = "eta".to_owned();
        self.define_sum("z", summands);
    }
}
