//! Probabilities as expressions of the linear predictors, for a printed model equation.

use clinfit_core::rows::Equations;

use super::{predict::CategoryPredictor, scheme::Scheme};
use crate::link::Link;

impl Link {
    /// The probability as an expression, in R's notation, of the variable `eta`.
    pub fn format_inverse(self, eta: &str) -> String {
        match self {
            Self::Logit => format!("1 / (1 + exp(-{eta}))"),
            Self::Probit => format!("pnorm({eta})"),
            Self::Cloglog => format!("1 - exp(-exp({eta}))"),
            Self::Log => format!("exp({eta})"),
            Self::Identity => eta.to_owned(),
        }
    }
}

impl CategoryPredictor {
    /// The coefficients and columns of each linear predictor.
    pub fn equations(&self) -> &Equations {
        &self.equations
    }

    /// Definitions, as names and expressions in R's notation, that lead from the linear predictors
    /// `eta_1`, `eta_2`, ... to `probability_1`, `probability_2`, ... of the categories, which are
    /// the last ones.
    pub fn format_probabilities(&self) -> Vec<(String, String)> {
        let last = self.categories.len();
        let mut definitions = Vec::new();
        let mut define = |name: String, expression: String| definitions.push((name, expression));
        let define_cuts = |define: &mut dyn FnMut(String, String), name: &str, link: Link| {
            for k in 1..last {
                define(format!("{name}_{k}"), link.format_inverse(&format!("eta_{k}")));
            }
        };
        let format_probability: Box<dyn Fn(usize) -> String> = match self.scheme {
            Scheme::Cumulative(link) => {
                define_cuts(&mut define, "cumulative", link);
                Box::new(|k| match k {
                    1 => "cumulative_1".to_owned(),
                    _ if k == last => format!("1 - cumulative_{}", k - 1),
                    _ => format!("cumulative_{k} - cumulative_{}", k - 1),
                })
            }
            Scheme::Continuation(link) => {
                define_cuts(&mut define, "conditional", link);
                Box::new(|k| {
                    let passed = (1..k).map(|j| format!("(1 - conditional_{j})"));
                    let stopped = (k < last).then(|| format!("conditional_{k}"));
                    Vec::from_iter(passed.chain(stopped)).join(" * ")
                })
            }
            Scheme::Baseline(_) | Scheme::Adjacent => {
                for k in (1..=last).rev() {
                    let odds = match self.scheme {
                        Scheme::Baseline(baseline) if k == baseline + 1 => "1".to_owned(),
                        Scheme::Baseline(baseline) => {
                            format!("exp(eta_{})", k - usize::from(k > baseline))
                        }
                        _ if k == last => "1".to_owned(),
                        _ => format!("exp(eta_{k}) * odds_{}", k + 1),
                    };
                    define(format!("odds_{k}"), odds);
                }
                let odds = Vec::from_iter((1..=last).map(|k| format!("odds_{k}")));
                define("total_odds".to_owned(), odds.join(" + "));
                Box::new(|k| format!("odds_{k} / total_odds"))
            }
        };
        for k in 1..=last {
            define(format!("probability_{k}"), format_probability(k));
        }
        definitions
    }
}
