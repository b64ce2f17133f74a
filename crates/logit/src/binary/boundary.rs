//! Keeps the risks of the log and identity links inside `(0, 1)`.
//!
//! The solver maximises a relaxed likelihood, in which only the probability of each observed
//! outcome must be positive. It is concave, so the constrained maximum is interior exactly if the
//! relaxed maximum has every risk in `(0, 1)`. Step halving against the constraints themselves can
//! stall at the boundary even when the maximum is interior.

use clinfit_core::{
    Design, Error, ErrorKind, Message, Model, OptionName, Penalty, Result, kernel::compute_min_max,
    message,
};

use crate::link::Link;

/// A fitted risk this close to 1, or under the identity link to 0, is on the boundary.
const MIN_MARGIN: f64 = 1e-7;

/// The advice when the maximum is on the boundary.
fn create_boundary_remedy() -> Message {
    message!(
        "Use the logit link with {}, which gives the adjusted risk ratio and risk difference",
        OptionName::Marginal.with_value("COL")
    )
}

/// The advice when the relaxed likelihood is unbounded. A level without events is also separated
/// under the logit link, so changing the link is no remedy for it.
pub(super) fn create_separation_remedy() -> Message {
    message!(
        "Merge any level that has no events, or drop the term. If every level has events, use the \
         logit link with {}",
        OptionName::Marginal.with_value("COL")
    )
}

pub(super) fn create_boundary_error(link: Link) -> Error {
    let problem = format!(
        "with the {} link, the likelihood is largest on its boundary, where a fitted risk is 0 or 1",
        link.name()
    );
    Error::new(ErrorKind::Convergence, problem).remedy(create_boundary_remedy())
}

/// The starting value of the mean linear predictor, at which every risk is inside `(0, 1)`.
/// `risk` is the proportion of events.
pub(super) fn find_feasible_start(
    link: Link,
    risk: f64,
    design: &Design,
    penalty: Penalty,
) -> Result<f64> {
    let name = link.name();
    if penalty == Penalty::Firth {
        return Err(Error::option(message!(
            "{} has no form for the {name} link",
            OptionName::Firth
        ))
        .remedy(create_boundary_remedy()));
    }
    if !design.has_intercept() {
        return Err(Error::option(format!("the {name} link needs an intercept"))
            .remedy("Remove `0 +` or `- 1` from the formula"));
    }
    let [min, mean, max] = design.summarise_offset();
    match link {
        Link::Identity if max - min >= 1.0 => Err(Error::data(
            "its range is at least 1, so under the identity link it leaves a risk outside (0, 1)",
        )
        .in_column("offset")
        .remedy("Give the offset as a risk, or use it as a covariate")),
        Link::Identity => Ok(mean - min + risk * (1.0 - (max - min))),
        _ => Ok(link.quantile(risk) - (max - mean)),
    }
}

/// The rank of the information of `model` at its starting values.
///
/// Under the log link an event has no observed information. If that lowers the rank, the likelihood
/// is linear along a direction, and the solver would drop a column of it as aliased.
pub(super) fn compute_initial_rank(model: &dyn Model) -> usize {
    let (theta, _) = model.compute_initial_values();
    let evaluation = model.evaluate(&theta);
    let order = Vec::from_iter(0..theta.len());
    evaluation.information.find_independent_columns(&order, &evaluation.magnitude).len()
}

/// Rejects fitted values `eta` of which one is on or beyond the boundary.
pub(super) fn check_interior(link: Link, eta: &[f64]) -> Result<()> {
    let min_risk = if link == Link::Identity { MIN_MARGIN } else { 0.0 };
    let is_interior = |eta: f64| (min_risk..1.0 - MIN_MARGIN).contains(&link.cdf(eta));
    match compute_min_max(eta) {
        Some((min, max)) if is_interior(min) && is_interior(max) => Ok(()),
        _ => Err(create_boundary_error(link)),
    }
}
