//! One call of a command: its request, its input file and its output files.

use std::{ffi::OsString, path::Path};

use clinfit::{
    AnalysisOutput, AnalysisRequest, Error, Frame, Result, SavedModel,
    core::{Warning, WarningKind, report::InputFile},
    io::ReadOptions,
    report::strip_directory,
};

use super::{
    encoding::{Encoder, IN_MEMORY_NAME},
    parser::CommandLine,
    schema::{CommandSpec, Parameter, Shape, list_commands, to_keyword},
    syntax::format_keyword,
    value::OptionValue,
};
use crate::{
    args::AnalysisArgs,
    commands::{identify_models, read_source},
    limit_thread_count,
    output::{check_output_paths, collect_files},
    output_files::{CreatedDirectories, write_files},
    report_file::{find_font_warning, lock_report_directory},
};

/// The reason that keyword arguments make no request.
#[derive(Debug, Clone, PartialEq)]
pub enum KeywordError {
    /// A keyword is unknown, repeated or absent, or its value has the wrong type.
    Signature(Error),
    /// Any other error, such as an invalid choice or a conflict.
    Value(Error),
}

impl From<Error> for KeywordError {
    fn from(error: Error) -> Self {
        Self::Value(error)
    }
}

/// A command with its parsed arguments.
pub struct Invocation {
    /// The analysis to run.
    pub request: AnalysisRequest,
    /// The number of threads, if it was given.
    pub thread_count: Option<usize>,
    command: &'static CommandSpec,
    args: Box<dyn AnalysisArgs>,
    arguments: Vec<(&'static Parameter, OptionValue)>,
}

impl Invocation {
    /// Parses the `arguments` of `command`, reads any saved model, and checks the output paths.
    ///
    /// # Errors
    /// If the arguments do not suit the command, or a file cannot be read or written.
    pub fn new(command: &str, arguments: Vec<(String, OptionValue)>) -> Result<Self, KeywordError> {
        let command = (list_commands().iter().find(|other| other.name == command))
            .ok_or_else(|| Error::option(format!("there is no command `{command}`")))?;
        let arguments = match_parameters(command, arguments).map_err(KeywordError::Signature)?;
        let find_value = |keyword: &str| {
            arguments
                .iter()
                .find(|(parameter, _)| parameter.keyword == keyword)
                .map(|(_, value)| value)
        };
        if let (Some(OptionValue::Text(formula)), Some(OptionValue::Text(data))) =
            (find_value("formula"), find_value("data"))
            && !formula.contains('~')
            && data.contains('~')
        {
            let error = Error::option("`formula` and `data` are transposed");
            return Err(error.remedy("Give the formula first").into());
        }
        let cli = encode_arguments(command, &arguments)?.parse()?;
        let mut args = cli.command.into_analysis_args()?;
        let find_model = |keyword| match find_value(keyword)? {
            OptionValue::Model(model) => Some(SavedModel::clone(model)),
            _ => None,
        };
        args.set_models(find_model("model"), find_model("compare"));
        check_output_paths(&args.describe_io())?;
        let request = args.to_request()?;
        let thread_count = cli.threads.map(|count| limit_thread_count(count.into()));
        Ok(Self { request, thread_count, command, args, arguments })
    }

    /// Whether the call gave the option `keyword`.
    pub fn has_option(&self, keyword: &str) -> bool {
        self.arguments.iter().any(|(parameter, _)| parameter.keyword == keyword)
    }

    /// Whether [`new`](Self::new) depended on its arguments alone: on no output path and no model.
    pub fn is_reusable(&self) -> bool {
        !self
            .arguments
            .iter()
            .any(|(parameter, _)| matches!(parameter.shape, Shape::Path | Shape::Model))
    }

    /// The options with which to read a frame that is in memory.
    ///
    /// # Errors
    /// As [`AnalysisRequest::validate`].
    pub fn resolve_read_options(&self) -> Result<ReadOptions> {
        let options = self.args.describe_io().read.map(|read| read.to_options());
        self.request.resolve_read_options(options.unwrap_or_default())
    }

    /// Reads the data file, if the command has one. If there is a report, it also returns the checksum.
    ///
    /// # Errors
    /// As [`AnalysisRequest::read_frame`].
    pub fn read_file(&self) -> Result<(Frame, Vec<InputFile>)> {
        let command_io = self.args.describe_io();
        let mut inputs = Vec::new();
        let frame = match command_io.read {
            Some(read) => self.request.read_frame(read.to_options(), |options| {
                read_source(&read.file, options, None, &command_io, &mut inputs)
            })?,
            None => Frame::new::<String>([])?,
        };
        Ok((frame, inputs))
    }

    /// Puts the options that `output` mentions in keyword syntax, and writes every requested file or
    /// none. `data_inputs` is from [`read_file`](Self::read_file).
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write_files(
        &self,
        output: &mut AnalysisOutput,
        data_inputs: &[InputFile],
    ) -> Result<()> {
        output.format_options(format_keyword);
        let command_io = self.args.describe_io();
        if command_io.output.report.is_some() {
            let mut inputs = identify_models(&command_io);
            inputs.retain(|input| input.name != IN_MEMORY_NAME);
            inputs.extend_from_slice(data_inputs);
            output.set_sources(&inputs, Some(&self.format_call()));
        }
        let _directories = CreatedDirectories::create(command_io.output.plots.as_deref())?;
        let _lock = lock_report_directory(command_io.output);
        write_files(&collect_files(output, &command_io)?, &command_io.list_input_paths(), false)?;
        let font_warning = find_font_warning(output.reader_report(), command_io.output);
        output
            .report
            .warnings
            .extend(font_warning.map(|text| Warning::new(WarningKind::Skipped, text)));
        Ok(())
    }

    /// The call as a report states it. It has no directories, since one can name a user.
    fn format_call(&self) -> String {
        let format_argument = |(parameter, value): &(&Parameter, OptionValue)| {
            let path = match (&parameter.shape, value) {
                (_, OptionValue::Path(path)) => path,
                (Shape::Path | Shape::Data | Shape::Model, OptionValue::Text(text)) => {
                    Path::new(text)
                }
                _ => return format!("{}={value}", parameter.keyword),
            };
            let name =
                if parameter.keyword == "plots" { "DIR".into() } else { strip_directory(path) };
            format!("{}={name:?}", parameter.keyword)
        };
        let arguments = Vec::from_iter(self.arguments.iter().map(format_argument));
        format!("clinfit.{}({})", self.command.name, arguments.join(", "))
    }
}

/// Each argument with its parameter, without the flags that are false.
fn match_parameters(
    command: &'static CommandSpec,
    arguments: Vec<(String, OptionValue)>,
) -> Result<Vec<(&'static Parameter, OptionValue)>> {
    let name = &command.name;
    let mut matched: Vec<(&Parameter, OptionValue)> = Vec::new();
    for (keyword, value) in arguments {
        let keyword = to_keyword(&keyword);
        let Some(parameter) = command.parameters.iter().find(|other| other.keyword == keyword)
        else {
            let keywords = Vec::from_iter(command.parameters.iter().map(|other| &other.keyword));
            let error = Error::unknown_name("keyword argument", &keyword, &keywords);
            return Err(error.with_context(format!("in `{name}`")));
        };
        if matched.iter().any(|(other, _)| other.keyword == keyword) {
            return Err(Error::option(format!("`{name}` got two values for `{keyword}`")));
        }
        if !matches!((&parameter.shape, &value), (Shape::Flag, OptionValue::Flag(false))) {
            matched.push((parameter, value));
        }
    }
    let is_absent = |parameter: &&Parameter| {
        parameter.is_required
            && !matched.iter().any(|(other, _)| other.keyword == parameter.keyword)
    };
    match command.parameters.iter().find(is_absent) {
        Some(parameter) => Err(Error::option(format!("`{name}` needs `{}`", parameter.keyword))),
        None => Ok(matched),
    }
}

fn encode_arguments(
    command: &'static CommandSpec,
    arguments: &[(&'static Parameter, OptionValue)],
) -> Result<CommandLine<'static>, KeywordError> {
    let mut options = Vec::new();
    let mut positionals = Vec::new();
    for &(parameter, ref value) in arguments {
        let keyword = parameter.keyword.as_str();
        let encoder = Encoder { keyword };
        match (&parameter.flag, &parameter.shape, value) {
            (Some(flag), Shape::Flag, OptionValue::Flag(_)) => {
                options.push((keyword, format!("--{flag}").into()));
            }
            (Some(flag), shape, _) => {
                for text in encoder.encode_value(shape, value)? {
                    options
                        .push((keyword, OsString::from_iter([format!("--{flag}=").into(), text])));
                }
            }
            (None, shape, _) => {
                // The order of the command line is the model, the data, then the formula.
                let rank = (*shape != Shape::Model, *shape != Shape::Data);
                positionals.extend(
                    encoder.encode_value(shape, value)?.into_iter().map(|text| (rank, text)),
                );
            }
        }
    }
    positionals.sort();
    let positionals = positionals.into_iter().map(|(_, text)| text).collect();
    Ok(CommandLine { command: &command.name, options, positionals })
}
