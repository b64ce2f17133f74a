//! Builds the terms of a design from plain columns, matrices, factors and splines.

use super::{
    design::{Design, MAX_PENALISED_COLUMNS, check_column_limit},
    groups::Groups,
    term::{Levels, Term},
};
use crate::{
    error::{Error, Result},
    kernel::Values,
    spline::compute_basis,
};

impl Design {
    /// A design with one term for each column.
    ///
    /// # Errors
    /// As [`with_terms`](Self::with_terms).
    pub fn from_columns<N: Into<String>, V: Into<Values>>(
        columns: impl IntoIterator<Item = (N, V)>,
    ) -> Result<Self> {
        let terms: Vec<_> = columns
            .into_iter()
            .map(|(name, values)| {
                let term = Term::new(name);
                let column = (term.name.clone(), values.into());
                (term, vec![column])
            })
            .collect();
        Self::new(terms.first().map_or(0, |(_, columns)| columns[0].1.len())).with_terms(terms)
    }

    /// Adds a factor, with an indicator named `name[level]` for each level but `reference`.
    ///
    /// # Errors
    /// If `reference` is not the index of a level, or as [`with_terms`](Self::with_terms).
    pub fn with_factor(self, factor: &Groups, reference: usize) -> Result<Self> {
        if reference >= factor.group_count() {
            return Err(Error::option(format!(
                "reference level index {reference} is out of range 0..{}",
                factor.group_count()
            ))
            .in_column(factor.name()));
        }
        check_column_limit(self.columns().len() + factor.group_count() - 1, MAX_PENALISED_COLUMNS)?;
        let coded_levels = (0..factor.group_count()).filter(|&level| level != reference);
        let names = coded_levels
            .clone()
            .map(|level| format!("{}[{}]", factor.name(), factor.labels()[level]));
        let columns = names.zip(factor.build_indicators(coded_levels));
        let levels = Levels { labels: factor.labels().to_vec(), reference: Some(reference) };
        let term = Term { levels: Some(levels), ..Term::new(factor.name()) };
        self.with_terms([(term, columns.collect())])
    }

    /// As [`with_factor`](Self::with_factor), with the reference level named by its label.
    ///
    /// ```
    /// use clinfit_core::{Design, Groups};
    ///
    /// let arm = Groups::new("arm", ["placebo", "drug", "placebo"]);
    /// let design = Design::new(3).with_factor_reference(&arm, "placebo")?;
    /// assert_eq!(design.names(), ["arm[drug]"]);
    /// # Ok::<(), clinfit_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If no level has `reference_label`, or as [`with_terms`](Self::with_terms).
    pub fn with_factor_reference(self, factor: &Groups, reference_label: &str) -> Result<Self> {
        self.with_factor(factor, factor.find_label(reference_label)?)
    }

    /// Adds a term of one column, from an iterator of `f64`, `bool` or integers.
    ///
    /// ```
    /// let design = clinfit_core::Design::new(2)
    ///     .with_column("age", [61, 48])?
    ///     .with_column("treated", ["drug", "placebo"].iter().map(|&arm| arm == "drug"))?;
    /// assert_eq!(*design.columns()[1], [1.0, 0.0]);
    /// # Ok::<(), clinfit_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`with_terms`](Self::with_terms).
    pub fn with_column<T>(self, name: &str, values: impl IntoIterator<Item = T>) -> Result<Self>
    where
        Values: FromIterator<T>,
    {
        self.with_terms([(Term::new(name), vec![(name.to_owned(), Values::from_iter(values))])])
    }

    /// A design with one term for each of `names`, from a matrix whose rows are consecutive in
    /// `values`.
    ///
    /// ```
    /// let design = clinfit_core::Design::from_row_major(&["age", "dose"], &[61.0, 5.0, 48.0, 10.0])?;
    /// assert_eq!(*design.columns()[0], [61.0, 48.0]);
    /// # Ok::<(), clinfit_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the length of `values` is not a multiple of that of `names`, or as
    /// [`with_terms`](Self::with_terms).
    pub fn from_row_major(names: &[impl AsRef<str>], values: &[f64]) -> Result<Self> {
        let column_count = names.len();
        if !values.len().is_multiple_of(column_count) {
            return Err(Error::data(format!(
                "`values` has length {}, which is not a multiple of the {column_count} columns in `names`",
                values.len()
            )));
        }
        Self::from_columns(names.iter().enumerate().map(|(j, name)| {
            (name.as_ref(), Values::from_iter(values.iter().skip(j).step_by(column_count)))
        }))
    }

    /// Adds a restricted cubic spline in `x`, as one term with the columns `name`, `name'`,
    /// `name''` and so on. See [`compute_basis`].
    ///
    /// # Errors
    /// If `knots` are not three or more finite, strictly increasing values, or as
    /// [`with_terms`](Self::with_terms).
    pub fn with_spline(self, name: &str, x: impl Into<Values>, knots: &[f64]) -> Result<Self> {
        let is_increasing = knots.is_sorted_by(|a, b| a < b);
        if knots.len() < 3 || !is_increasing || knots.iter().any(|knot| !knot.is_finite()) {
            let problem = format!(
                "`knots` must be three or more finite, strictly increasing values, got {knots:?}"
            );
            return Err(Error::option(problem).in_column(name));
        }
        check_column_limit(self.columns().len() + knots.len() - 1, MAX_PENALISED_COLUMNS)?;
        let column_names = (0..).map(|index| format!("{name}{}", "'".repeat(index)));
        let columns = column_names.zip(compute_basis(&x.into(), knots)).collect();
        self.with_terms([(Term { knots: Some(knots.to_vec()), ..Term::new(name) }, columns)])
    }

    /// Adds the interaction of the terms called `first` and `second`: the product of each pair of their
    /// columns, named as in `age:stage[II]`.
    ///
    /// ```
    /// let design = clinfit_core::Design::from_columns([("age", [61.0, 48.0]), ("dose", [0.0, 2.0])])?;
    /// assert_eq!(*design.with_interaction("age", "dose")?.columns()[2], [0.0, 96.0]);
    /// # Ok::<(), clinfit_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a term is unknown, the two share a variable, or as [`with_terms`](Self::with_terms).
    pub fn with_interaction(self, first: &str, second: &str) -> Result<Self> {
        let (left, left_columns) = &self.terms()[self.find_term(first)?];
        let (right, right_columns) = &self.terms()[self.find_term(second)?];
        if left.variables.iter().any(|variable| right.variables.contains(variable)) {
            return Err(Error::option(format!("`{first}` and `{second}` share a variable")));
        }
        check_column_limit(
            self.columns().len() + left_columns.len() * right_columns.len(),
            MAX_PENALISED_COLUMNS,
        )?;
        let mut columns = Vec::new();
        for j in right_columns.clone() {
            for i in left_columns.clone() {
                let factors = self.columns()[i].iter().zip(self.columns()[j].iter());
                let name = format!("{}:{}", self.names()[i], self.names()[j]);
                columns.push((name, factors.map(|(a, b)| a * b).collect()));
            }
        }
        let term = Term {
            name: format!("{first}:{second}"),
            variables: [&left.variables[..], &right.variables].concat(),
            levels: None,
            knots: left.knots.clone().or_else(|| right.knots.clone()),
            source_columns: [&left.source_columns[..], &right.source_columns].concat(),
        };
        self.with_terms([(term, columns)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_flags_integers_and_row_major_matrix() {
        let by_column = Design::new(2).with_column("treated", [true, false]).unwrap();
        let by_column = by_column.with_column("age", vec![61_u64, 48]).unwrap();
        let by_row = Design::from_row_major(&["treated", "age"], &[1.0, 61.0, 0.0, 48.0]).unwrap();
        assert_eq!(by_column.names(), by_row.names());
        assert_eq!(by_column.columns(), by_row.columns());
        assert!(Design::from_row_major(&["treated", "age"], &[1.0; 3]).is_err());
        assert!(Design::from_row_major(&[""; 0], &[1.0]).is_err());
    }

    #[test]
    fn finds_reference_level_by_label() {
        let stage = Groups::new("stage", ["II", "I", "III"]);
        let design = Design::new(3).with_factor_reference(&stage, "II").unwrap();
        assert_eq!(design.names(), ["stage[I]", "stage[III]"]);
        let error = Design::new(3).with_factor_reference(&stage, "IV").unwrap_err();
        assert_eq!(error.column(), Some("stage"));
    }

    #[test]
    fn builds_spline_and_rejects_invalid_knots() {
        // With knots 0, 4 and 8 the scale is 4, so the basis at x = 4 is (4 / 4)³.
        let design = Design::new(2).with_spline("age", [0, 4], &[0.0, 4.0, 8.0]).unwrap();
        assert_eq!(design.names(), ["age", "age'"]);
        assert!((design.columns()[1][1] - 1.0).abs() < 1e-14);
        for knots in [&[0.0, 1.0][..], &[0.0, 1.0, 1.0], &[0.0, 1.0, f64::INFINITY]] {
            assert!(Design::new(2).with_spline("age", [0, 4], knots).is_err());
        }
    }
}
