//! Runs a command: builds its request, reads its file and writes its output.

use std::{
    io::{self, Read, Write},
    ops::ControlFlow,
    path::Path,
    sync::OnceLock,
    time::Instant,
};

use clap::CommandFactory;
use clinfit::{
    EXAMPLES, Error, ErrorKind, Example, Frame, Result,
    analysis::ProgressEvent,
    core::report::InputFile,
    io::{ReadOptions, read, read_and_inspect, read_bytes},
    report::{identify_input, strip_directory},
    run_analysis,
};

use crate::{
    args::{AnalysisArgs, Cli, Command, CommandIo},
    output::{check_output_paths, write_output, write_stdout},
    progress::ProgressDisplay,
};

/// Runs `command`. A report states `command_line`.
pub(crate) fn run_command(command: Command, command_line: &str) -> Result<()> {
    match command {
        Command::Example { name } => print_example(name.as_deref()),
        Command::Completions { shell } => {
            // The generator panics if it cannot write, so it writes to a buffer.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "clinfit", &mut script);
            write_stdout(|writer| writer.write_all(&script))
        }
        Command::Analysis(command) => run_analysis_command(&*command.into_args(), command_line),
    }
}

fn run_analysis_command(args: &dyn AnalysisArgs, command_line: &str) -> Result<()> {
    let command_io = args.describe_io();
    check_output_paths(&command_io)?;
    let start_time = Instant::now();
    let request = args.to_request()?;
    let display = ProgressDisplay::default();
    let mut inputs = identify_models(&command_io);
    let frame = match command_io.read {
        Some(args) => request.read_frame(args.to_options(), |options| {
            read_source(&args.file, options, Some(&display), &command_io, &mut inputs)
        })?,
        None => Frame::new::<String>([])?,
    };
    let read_end_time = Instant::now();
    let fit_end_time = OnceLock::new();
    let mut output = run_analysis(&request, &frame, &|event| {
        display.handle_event(event);
        if matches!(event, ProgressEvent::Finished(stage) if stage.is_primary()) {
            fit_end_time.get_or_init(Instant::now);
        }
        ControlFlow::Continue(())
    })?;
    drop(frame);
    output.set_sources(&inputs, Some(command_line));
    write_output(output, &command_io)?;
    if command_io.output.timings {
        print_timings([
            start_time,
            read_end_time,
            fit_end_time.into_inner().unwrap_or(read_end_time),
            Instant::now(),
        ]);
    }
    Ok(())
}

/// Prints the seconds between the `boundaries` of reading, fitting and reporting.
fn print_timings(boundaries: [Instant; 4]) {
    let [read, fit, report] =
        std::array::from_fn(|stage| (boundaries[stage + 1] - boundaries[stage]).as_secs_f64());
    let _ =
        writeln!(io::stderr(), r#"{{"read": {read:.6}, "fit": {fit:.6}, "report": {report:.6}}}"#);
}

/// The name and checksum of the saved model at `path`, which the request has already read.
fn identify_model(path: &Path) -> InputFile {
    match path.is_file().then(|| std::fs::read(path)) {
        Some(Ok(bytes)) => identify_input(path, &bytes),
        _ => {
            InputFile { name: strip_directory(path), sha256: "not available for a pipe".to_owned() }
        }
    }
}

/// The names and checksums of the command's saved models. Only a report states them, so no other run
/// computes them.
pub(crate) fn identify_models(command_io: &CommandIo) -> Vec<InputFile> {
    let model_paths = command_io.model_path.into_iter().chain(command_io.compared_model_path);
    model_paths.filter(|_| command_io.output.report.is_some()).map(identify_model).collect()
}

/// Reads the file, the example or standard input at `path`. For a report, it adds that to `inputs`.
pub(crate) fn read_source(
    path: &Path,
    options: &ReadOptions,
    display: Option<&ProgressDisplay>,
    command_io: &CommandIo,
    inputs: &mut Vec<InputFile>,
) -> Result<Frame> {
    let is_standard_input = path.as_os_str() == "-";
    let name = if is_standard_input { Path::new("standard input") } else { path };
    let has_report = command_io.output.report.is_some();
    let mut inspect = |bytes: &[u8]| inputs.extend(has_report.then(|| identify_input(name, bytes)));
    if is_standard_input {
        let mut bytes = Vec::new();
        io::stdin().lock().read_to_end(&mut bytes).map_err(|cause| {
            Error::new(ErrorKind::File, format!("cannot read standard input: {cause}"))
        })?;
        inspect(&bytes);
        return read_bytes(&bytes, options);
    }
    if let Some(name) = path.to_str().and_then(|file| file.strip_prefix("example:")) {
        let bytes = Example::from_name(name)?.csv.as_bytes();
        inspect(bytes);
        return read_bytes(bytes, options);
    }
    if let Some(display) = display {
        display.start_task("Reading", None);
    }
    // Without a checksum, only the requested columns of a Parquet file are loaded.
    let result =
        if has_report { read_and_inspect(path, options, inspect) } else { read(path, options) };
    if let Some(display) = display {
        display.finish_task();
    }
    result
}

/// Prints the data set `name` as CSV, or else the list of data sets.
fn print_example(name: Option<&str>) -> Result<()> {
    if let Some(name) = name {
        let example = Example::from_name(name.trim_start_matches("example:"))?;
        return write_stdout(|writer| writer.write_all(example.csv.as_bytes()));
    }
    write_stdout(|writer| {
        for example in EXAMPLES {
            writeln!(writer, "example:{:<16}{}", example.name, example.description)?;
        }
        Ok(())
    })
}
