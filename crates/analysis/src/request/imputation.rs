//! The request to fit a regression to several completed data sets, and to pool the fits.

use std::collections::BTreeSet;

use clinfit_core::{
    ChainedEquations, Error, MAX_IMPUTATIONS, Message, OptionName, Result, message,
};
use serde::{Deserialize, Serialize};

/// Multiple imputation. Give either `count` or `column`; the default requests none.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImputationRequest {
    /// The number of data sets to complete by chained equations.
    pub count: Option<usize>,
    /// Columns outside the formula that also predict the missing values.
    pub auxiliary: Vec<String>,
    /// The number of passes of the chained equations. The default is 5.
    pub iteration_count: Option<usize>,
    /// The column that numbers the completed data sets of a stacked frame. Number 0 is ignored.
    pub column: Option<String>,
}

impl ImputationRequest {
    /// The option that requests pooling, if there is one.
    pub(crate) fn find_active_option(&self) -> Option<OptionName> {
        let count_option = self.count.map(|_| OptionName::ImputationCount);
        count_option.or(self.column.as_ref().map(|_| OptionName::ImputationColumn))
    }

    /// The columns that it needs beside the formula's.
    pub(crate) fn iter_columns(&self) -> impl Iterator<Item = &String> {
        self.auxiliary.iter().chain(&self.column)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.reject_option(
            self.count.is_some() && self.column.is_some(),
            OptionName::ImputationColumn,
            "whose data sets are already complete",
            "Give one of them",
        )?;
        let Some(count) = self.count else {
            let option = match self.iteration_count {
                Some(_) => OptionName::ImputationIterations,
                None if self.auxiliary.is_empty() => return Ok(()),
                None => OptionName::Auxiliary,
            };
            return Err(Error::option(message!(
                "{} needs {}",
                option,
                OptionName::ImputationCount
            )));
        };
        if !(2..=MAX_IMPUTATIONS).contains(&count) {
            return Err(Error::option(message!(
                "{} must be from 2 to {MAX_IMPUTATIONS}, got {count}",
                OptionName::ImputationCount
            ))
            .remedy("Use at least as many as the percentage of incomplete rows"));
        }
        let mut names = BTreeSet::new();
        if let Some(name) = self.auxiliary.iter().find(|name| !names.insert(*name)) {
            return Err(Error::option(message!("{} names it twice", OptionName::Auxiliary))
                .in_column(name)
                .remedy("Give it once"));
        }
        self.iteration_count.map_or(Ok(()), ChainedEquations::check_iteration_count)
    }

    /// If pooling is requested and `option` `is_given`, rejects it. `reason` follows a comma.
    pub(crate) fn reject_option(
        &self,
        is_given: bool,
        option: impl Into<Message>,
        reason: &str,
        remedy: impl Into<Message>,
    ) -> Result<()> {
        match self.find_active_option().filter(|_| is_given) {
            Some(active_option) => Err(Error::option(message!(
                "{} cannot be used with {}, {reason}",
                active_option,
                option.into()
            ))
            .remedy(remedy)),
            None => Ok(()),
        }
    }
}
