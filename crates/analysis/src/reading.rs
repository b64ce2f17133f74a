//! Reads the frame that a request needs.

use clinfit_core::{OptionName, Result};
use clinfit_formula::{Column, Frame};
use clinfit_io::ReadOptions;

use crate::{
    context::create_ignored_option_warning, entry_point::AnalysisRequest, procedures::runner::Input,
};

impl AnalysisRequest {
    /// Validates the request, and calls `read` with `options` extended by the columns, identifiers
    /// and missing-value codes that the request needs. The frame has a warning for each date option
    /// that had no effect.
    ///
    /// Give missing-value codes in [`missing`](Self::missing): a saved model does not record those
    /// of `options`.
    ///
    /// # Errors
    /// As [`validate`](Self::validate), or as `read`.
    pub fn read_frame(
        &self,
        options: ReadOptions,
        read: impl FnOnce(&ReadOptions) -> Result<Frame>,
    ) -> Result<Frame> {
        let options = self.resolve_read_options(options)?;
        Ok(add_date_option_warnings(read(&options)?, &options))
    }

    /// The options that [`read_frame`](Self::read_frame) reads with, for a caller that reads in
    /// several steps.
    ///
    /// # Errors
    /// As [`validate`](Self::validate).
    pub fn resolve_read_options(&self, mut options: ReadOptions) -> Result<ReadOptions> {
        self.validate()?;
        options.missing.extend_from_slice(&self.missing);
        match self.procedure.as_runner().describe_input() {
            Input::AllColumns { keep_all_spellings } => {
                options.keep_all_spellings |= keep_all_spellings
            }
            Input::Formula { data, extra_columns } => {
                let coding = data.build_coding(extra_columns)?;
                #[cfg(any(feature = "logit", feature = "survival"))]
                let coding = match self.procedure.as_runner().describe_effects() {
                    Some((effects, _)) => {
                        data.build_coding(&[extra_columns, &effects.subgroups].concat())?
                    }
                    None => coding,
                };
                options = options.for_model(&data.parse_formula()?, &coding);
            }
            Input::Characteristics(table) => {
                options = options.keep_declared_levels(&table.coding);
                options.columns = table.variables();
                options.identifiers.extend(table.label_variables());
            }
            #[cfg(any(feature = "logit", feature = "survival"))]
            Input::SavedModel { model, id } => {
                options.columns = Some(id.cloned().into_iter().collect());
                options.identifiers.extend(id.cloned());
                add_model_columns(&mut options, model);
            }
            #[cfg(any(feature = "logit", feature = "survival"))]
            Input::ScoredModels { data, models } => {
                options = options.for_model(&data.parse_formula()?, &data.build_coding(&[])?);
                for model in models {
                    add_model_columns(&mut options, model);
                }
            }
        }
        #[cfg(any(feature = "logit", feature = "survival"))]
        if let Some((columns, regression)) =
            options.columns.as_mut().zip(self.procedure.get_regression())
        {
            columns.extend(regression.imputation.iter_columns().cloned());
        }
        Ok(options)
    }
}

/// Extends `options` by the columns of `model`, and by the codes with which its data were read.
#[cfg(any(feature = "logit", feature = "survival"))]
fn add_model_columns(options: &mut ReadOptions, model: &crate::saved::SavedModel) {
    options.missing.extend_from_slice(&model.missing);
    options.kept_values.extend_from_slice(&model.kept_values);
    if let Some(columns) = &mut options.columns {
        columns.extend(model.recipe.variables());
    }
    options.identifiers.extend(model.recipe.label_variables());
}

/// `frame`, with a warning for each date option in `options` that had no effect on it.
pub fn add_date_option_warnings(frame: Frame, options: &ReadOptions) -> Frame {
    let has_dates = frame.columns().any(|(_, column)| matches!(column, Column::Dates(_)));
    let date_options = [
        (OptionName::DateOrder, options.date_order.is_some()),
        (OptionName::YearCutoff, options.year_cutoff.is_some()),
    ];
    let ignored_options = date_options.into_iter().filter(|&(_, is_given)| is_given && !has_dates);
    frame.with_warnings(
        ignored_options.map(|(option, _)| {
            create_ignored_option_warning(option, ": no column was read as dates")
        }),
    )
}
