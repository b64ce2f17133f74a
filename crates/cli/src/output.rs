//! Writes the output of an analysis to files and to standard output.

use std::io::{self, Write};

use clinfit::{
    AnalysisOutput, Error, ErrorKind, Report, Result, SavedModel,
    analysis::OutputFormat,
    core::report::Audience,
    report::{Access, choose_table, display_markdown, figure_paths, svg, write_csv, write_json},
};

use crate::{
    args::CommandIo,
    diagnostics::{format_flag, print_diagnostic},
    output_files::{Contents, CreatedDirectories, PendingFile, resolve_paths, write_files},
    report_file::{
        check_report_file, find_font_warning, lock_report_directory, render_report_file,
    },
};

/// Checks that every output path is writable, and is neither an input nor another output.
pub(crate) fn check_output_paths(command_io: &CommandIo) -> Result<()> {
    // Other outputs may be inside this directory. It is removed again until it is needed.
    let _directories = CreatedDirectories::create(command_io.output.plots.as_deref())?;
    resolve_paths(&command_io.list_output_paths(), &command_io.list_input_paths())?;
    check_report_file(command_io.output)
}

/// Writes the files, then the report, then the warnings.
pub(crate) fn write_output(mut output: AnalysisOutput, command_io: &CommandIo) -> Result<()> {
    let args = command_io.output;
    output.format_options(format_flag);
    let _directories = CreatedDirectories::create(args.plots.as_deref())?;
    let lock = lock_report_directory(args);
    let files = collect_files(&mut output, command_io)?;
    if let Some(warning) = find_font_warning(output.reader_report(), args) {
        print_diagnostic("warning", &warning);
    }
    let csv_key = args.table.as_ref().or(args.show.first()).map(String::as_str);
    let selected_key =
        if args.format == OutputFormat::Csv { csv_key } else { args.table.as_deref() };
    let selects_reader_table = selected_key
        .and_then(|key| output.report.table(key))
        .is_some_and(|table| table.audience == Audience::Reader);
    let mut report = if args.format.is_rounded() || selects_reader_table {
        output.into_reader_report()
    } else {
        output.report
    };
    if let Some(key) = &args.table {
        report.tables.retain(|table| table.key == *key);
        for table in &mut report.tables {
            table.audience = Audience::Everyone;
        }
    }
    let selected_table = args.table.as_deref().and_then(|key| report.table(key));
    let csv_table =
        (args.format == OutputFormat::Csv).then(|| choose_table(&report, csv_key)).transpose()?;
    write_files(&files, &command_io.list_input_paths(), true)?;
    drop(lock);
    write_stdout(|writer| match (args.format, csv_table, selected_table) {
        (_, Some(table), _) => write_csv(table, writer),
        (OutputFormat::Json, ..) => write_json(&report, writer),
        (OutputFormat::Markdown, ..) => write!(writer, "{}", display_markdown(&report)),
        (.., Some(table)) => write!(writer, "{table}"),
        _ => write!(writer, "{report:#}"),
    })?;
    let is_table_only =
        csv_table.is_some() || (args.format == OutputFormat::Text && selected_table.is_some());
    if is_table_only && count_omitted_rows(&report) > 0.0 {
        print_diagnostic("note", &format_args!("{}.", report.lead.join(". ")));
    }
    for warning in &report.warnings {
        print_diagnostic("warning", warning);
    }
    Ok(())
}

/// The files to write. The separate tables are moved out of `output`.
pub(crate) fn collect_files(
    output: &mut AnalysisOutput,
    command_io: &CommandIo,
) -> Result<Vec<PendingFile>> {
    let serialise_model = |model: &Option<SavedModel>| {
        model.as_ref().map(|model| model.to_json().map(Contents::Text)).transpose()
    };
    let candidates = [
        (
            command_io.predictions_path,
            Access::OwnerOnly,
            output.predictions.take().map(Contents::Csv),
        ),
        (command_io.saved_model_path, Access::Default, serialise_model(&output.saved_model)?),
        (command_io.exact_model_path, Access::OwnerOnly, serialise_model(&output.exact_model)?),
        (command_io.residuals_path, Access::OwnerOnly, output.residuals.take().map(Contents::Csv)),
        (command_io.draws_path, Access::Default, output.draws.take().map(Contents::Csv)),
    ];
    let mut files =
        Vec::from_iter(candidates.into_iter().filter_map(|(path, access, contents)| {
            Some(PendingFile { path: path?.to_owned(), access, contents: contents? })
        }));
    let report = output.reader_report();
    files.extend(render_report_file(report, command_io.output)?);
    if let Some(directory) = &command_io.output.plots {
        for (path, figure) in
            figure_paths(directory, &report.figures).into_iter().zip(&report.figures)
        {
            files.push(PendingFile {
                path,
                access: Access::Default,
                contents: Contents::Text(svg(figure)),
            });
        }
    }
    Ok(files)
}

/// The number of the file's rows that were dropped or filtered out.
fn count_omitted_rows(report: &Report) -> f64 {
    ["n_dropped", "n_filtered"].iter().filter_map(|key| report.summary.get(key)?.as_f64()).sum()
}

/// Writes to standard output. A broken pipe, as from `head`, is not an error.
pub(crate) fn write_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut writer = io::BufWriter::new(io::stdout().lock());
    match write(&mut writer).and_then(|()| writer.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::File, format!("cannot write the result: {cause}")))
        }
        _ => Ok(()),
    }
}
