//! Adds the predictions and saved models of a fit.

use clinfit_core::{
    OptionName, Result, message,
    report::{Field, Format},
};
use clinfit_formula::Frame;

use crate::{
    context::Context,
    fit_formula::Analysis,
    request::prediction::PredictionRequest,
    saved::{
        PredictOptions, Retainable, RetainedModel, Saveable, build_exact_model,
        build_shareable_model,
    },
    steps::validation::add_equation,
};

/// Adds the predictions at `times` and the saved models that `request` asks for.
pub(crate) fn add_predictions<F: Retainable>(
    analysis: &Analysis<F>,
    request: &PredictionRequest,
    times: &[f64],
    confidence: f64,
    context: &mut Context,
) -> Result<()> {
    let has_marginal_means = context.output.report.table("marginal_means").is_some();
    let has_baseline_equation = add_equation(|| analysis.saved_exact(), times, context)?;
    if !times.is_empty()
        && !has_marginal_means
        && !has_baseline_equation
        && !request.requests_predictions(context.output_request)
    {
        let condition =
            message!("without {} or {}", OptionName::PredictPatients, OptionName::PredictRows);
        context.warn_ignored_option(OptionName::Times, condition);
    }
    let options = PredictOptions { times: times.to_vec(), confidence, ..Default::default() };
    if !request.patients.is_empty() {
        if context.output_request.adds_table("predictions") {
            let condition = message!(
                "with {}; for each row of the file, use {}",
                OptionName::PredictPatients,
                OptionName::PredictRows.with_value("FILE.csv")
            );
            context.warn_ignored_option(OptionName::Show.with_value("predictions"), condition);
        }
        predict_patients(analysis, &request.patients, &options, context)?;
    }
    let options = PredictOptions { defer_rows: true, ..options };
    let frame = context.frame;
    let pooled_rows = context.pooled_rows.clone();
    let predict_rows = || match &pooled_rows {
        Some(rows) => analysis.predict_selected_rows(frame, rows, &options),
        None => analysis.predict_rows(&analysis.saved_exact()?, &options),
    };
    context.add_optional_table("predictions", predict_rows)?;
    context.output.predictions = request.rows.then(predict_rows).transpose()?;
    if request.save {
        let (model, warnings) = build_shareable_model(analysis, frame, context.missing_codes)?;
        for message in warnings {
            context.add_warning(message);
        }
        context.output.saved_model = Some(model);
    }
    if request.save_exact {
        context.output.exact_model =
            Some(build_exact_model(analysis, frame, context.missing_codes)?);
    }
    if context.output_request.retain_model {
        context.output.retained_model =
            Some(RetainedModel::new(analysis.clone(), frame, context.missing_codes));
    }
    Ok(())
}

/// Adds the table `predictions` for `patients`, and their survival curves.
fn predict_patients<F: Saveable>(
    analysis: &Analysis<F>,
    patients: &[String],
    options: &PredictOptions,
    context: &mut Context,
) -> Result<()> {
    let model = analysis.saved_exact()?;
    let frame = Frame::from_pairs_with_kept_values(patients, &model.kept_values)?;
    let mut prediction = model.predict(&frame, options)?;
    let variables = model.recipe.variables();
    for name in frame.names().iter().filter(|name| !variables.contains(*name)) {
        context.add_warning(message!(
            "{} gives `{name}`, which the model does not use.",
            OptionName::PredictPatients
        ));
    }
    let mut title_suffix = message!(": {}. ", &model.outcome);
    for (index, note) in prediction.notes.iter().enumerate() {
        title_suffix.push(if index == 0 { "" } else { " " });
        title_suffix.push(&note.text);
    }
    if let Some(table) = prediction.table_mut("predictions") {
        if let Some(index) = table.find_field("row") {
            table.fields[index].heading = Some("Patient".to_owned());
        }
        table.append_derived(Field::visible("patient", "", Format::Label), "row", |row_number| {
            row_number.as_f64().and_then(|number| patients.get(number as usize - 1)).into()
        });
        let title = message!("{}{}", &table.title, title_suffix);
        table.title = title.to_string();
        context.output.prediction_title = Some(title);
    }
    context.output.report.tables.append(&mut prediction.tables);
    context.output.report.warnings.append(&mut prediction.warnings);
    #[cfg(feature = "survival")]
    context.add_optional_figures(|| {
        analysis.plot_survival(&model, &frame, patients, options.confidence)
    });
    Ok(())
}
