//! The options for contrasts, marginal effects and subgroups.

use clap::Args;
use clinfit::{
    Adjustment, MarginalVariance,
    analysis::{ContrastRequest, EffectsRequest},
};

use super::parsers::{create_choice_parser, parse_assignment, split_literal_list};

#[derive(Debug, Args)]
#[command(next_help_heading = "Effects")]
pub(crate) struct EffectsArgs {
    /// Compare all pairs of this column's levels
    #[arg(long, value_name = "COL")]
    pairwise: Option<String>,
    /// Give this column's effect at the values of --at: its own, against the first, or another's
    #[arg(long, value_name = "COL")]
    effect: Option<String>,
    /// Make the comparisons at each level of these interacting columns
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    within: Vec<String>,
    /// Make the comparisons at these values of a column; may be repeated
    #[arg(long, value_name = "COL=V,...", value_parser = parse_column_values)]
    at: Vec<(String, Vec<String>)>,
    /// Adjust the p-values of the comparisons [default: none]
    #[arg(long, value_name = "METHOD", value_parser = create_choice_parser::<Adjustment>())]
    adjust: Option<Adjustment>,
    /// Average the predictions of all subjects at each level of this column, and compare the levels
    #[arg(long, value_name = "COL")]
    marginal: Option<String>,
    /// The variance of those averages; ye assumes randomisation [default: ye where it applies, else sandwich]
    #[arg(long, value_name = "KIND", value_parser = create_choice_parser::<MarginalVariance>())]
    marginal_variance: Option<MarginalVariance>,
    /// The column of the two arms that --subgroups compares
    #[arg(long, value_name = "COL")]
    treatment: Option<String>,
    /// Give the treatment's effect at each level of these columns, with interaction tests and a forest plot
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    subgroups: Vec<String>,
}

/// Parses `COLUMN=V1,V2`.
fn parse_column_values(text: &str) -> Result<(String, Vec<String>), String> {
    let (column, values) = parse_assignment(text)?;
    let split_values = || values.split(',').map(|value| value.trim().to_owned()).collect();
    Ok((column, split_literal_list(&values).unwrap_or_else(split_values)))
}

impl EffectsArgs {
    pub(super) fn to_request(&self) -> EffectsRequest {
        EffectsRequest {
            contrasts: ContrastRequest {
                pairwise: self.pairwise.clone(),
                effect: self.effect.clone(),
                within: self.within.clone(),
                at: self.at.clone(),
                adjustment: self.adjust,
            },
            marginal: self.marginal.clone(),
            marginal_variance: self.marginal_variance,
            treatment: self.treatment.clone(),
            subgroups: self.subgroups.clone(),
        }
    }
}
