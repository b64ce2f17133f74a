//! The index of each parameter of a row model, and its transformation to the user's units.

use super::family::{Separate, Structure};
use crate::{
    data::Design,
    kernel::Covariates,
    matrix::Matrix,
    model::{Parameter, Role},
};

/// The parameters of a [`Structure`] on some columns of a design.
pub(super) struct ParameterLayout {
    pub(super) parameters: Vec<Parameter>,
    /// The columns with one slope for all equations.
    pub(super) shared: Covariates,
    /// The columns with a slope in each.
    pub(super) separate: Covariates,
    /// For each predictor, the parameter index of its intercept.
    pub(super) intercept_indices: Vec<Option<usize>>,
    /// For each shared column, the parameter index of its slope.
    pub(super) shared_indices: Vec<usize>,
    /// For each equation and separate column, the parameter index of its slope.
    pub(super) separate_indices: Vec<Vec<usize>>,
}

impl ParameterLayout {
    /// `transform` is the family's map from the solver's intercepts to the reported ones.
    pub(super) fn new(
        structure: &Structure,
        transform: Option<&Matrix>,
        design: &Design,
        columns: &[usize],
    ) -> Self {
        let (separate, shared): (Vec<usize>, Vec<usize>) =
            columns.iter().partition(|column| match &structure.separate {
                Separate::All => true,
                Separate::Columns(listed) => listed.contains(column),
            });
        let equation_count = structure.equations.len();
        let is_centred = design.has_intercept();
        let mut layout = Self {
            parameters: Vec::with_capacity(columns.len() + structure.intercepts.len()),
            shared: Covariates::new(design, &shared, is_centred),
            separate: Covariates::new(design, &separate, is_centred),
            intercept_indices: vec![None; structure.intercepts.len()],
            shared_indices: vec![0; shared.len()],
            separate_indices: vec![vec![0; separate.len()]; equation_count],
        };

        let roles = list_roles(structure, columns, &separate, is_centred);
        for (index, role) in roles.into_iter().enumerate() {
            let find_position = |sorted_columns: &[usize], column: usize| {
                sorted_columns.partition_point(|&other| other < column)
            };
            let (name, factor) = match role {
                Role::Intercept(k) | Role::Ancillary(k) => {
                    layout.intercept_indices[k] = Some(index);
                    (structure.intercepts[k].clone(), 1.0)
                }
                Role::Slope { column, predictor: None } => {
                    let j = find_position(&shared, column);
                    layout.shared_indices[j] = index;
                    (design.names()[column].clone(), structure.sign * layout.shared.scales()[j])
                }
                Role::Slope { column, predictor: Some(k) } => {
                    let j = find_position(&separate, column);
                    layout.separate_indices[k][j] = index;
                    let name = format!("{}:{}", structure.equations[k], design.names()[column]);
                    (name, structure.sign * layout.separate.scales()[j])
                }
            };
            layout.parameters.push(Parameter { name, role, combination: vec![(index, factor)] });
        }

        if let Some(transform) = transform {
            layout.transform_intercepts(transform);
        }
        // The intercept at `x = 0` is the intercept at the centres, minus each slope times its
        // centre.
        for k in 0..equation_count {
            let Some(index) = layout.intercept_indices[k] else { continue };
            for (x, indices) in [
                (&layout.shared, &layout.shared_indices),
                (&layout.separate, &layout.separate_indices[k]),
            ] {
                let shifts =
                    (0..x.column_count()).map(|j| (indices[j], -x.centres()[j] * x.scales()[j]));
                layout.parameters[index].combination.extend(shifts);
            }
        }
        layout
    }

    /// Makes each intercept the combination of the solver's intercepts in its row of `transform`.
    fn transform_intercepts(&mut self, transform: &Matrix) {
        for (k, index) in self.intercept_indices.iter().enumerate() {
            let Some(index) = *index else { continue };
            let terms = self.intercept_indices.iter().zip(transform.row(k));
            self.parameters[index].combination = terms
                .filter_map(|(other, &factor)| other.filter(|_| factor != 0.0).map(|j| (j, factor)))
                .collect();
        }
    }
}

/// The role of each parameter, in the order of the results. `separate` is a subset of `columns`.
fn list_roles(
    structure: &Structure,
    columns: &[usize],
    separate: &[usize],
    has_intercept: bool,
) -> Vec<Role> {
    let equation_count = structure.equations.len();
    let get_intercept_role = |k: usize| has_intercept.then_some(Role::Intercept(k));
    let create_slope_role =
        |column: usize, predictor: Option<usize>| Role::Slope { column, predictor };
    let mut roles = Vec::new();
    if structure.separate == Separate::All {
        for k in 0..equation_count {
            roles.extend(
                get_intercept_role(k)
                    .into_iter()
                    .chain(columns.iter().map(|&column| create_slope_role(column, Some(k)))),
            );
        }
    } else {
        roles.extend((0..equation_count).filter_map(get_intercept_role));
        for &column in columns {
            match separate.binary_search(&column) {
                Ok(_) => {
                    roles.extend((0..equation_count).map(|k| create_slope_role(column, Some(k))))
                }
                Err(_) => roles.push(create_slope_role(column, None)),
            }
        }
    }
    roles.extend((equation_count..structure.intercepts.len()).map(Role::Ancillary));
    roles
}
