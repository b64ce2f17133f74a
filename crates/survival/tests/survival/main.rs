//! The survival models against closed forms and against their definitions.

mod competing_risks;
mod cox_closed_form;
mod cox_likelihood;
mod curves;
mod flexible;
mod flexible_validity;
mod input_validation;
mod interval_censoring;
mod large_inputs;
mod log_rank;
mod options;
mod parametric;
mod patient_prediction;
mod row_alignment;
mod scoring;

const ALL_TIES: [clinfit_survival::Ties; 4] = {
    use clinfit_survival::Ties::*;
    [Breslow, Efron, Marginal, Discrete]
};
