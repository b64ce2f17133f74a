//! Describes each command's options, from the definitions of the command line.

use std::{any::TypeId, path::PathBuf, sync::LazyLock};

use clap::{Arg, ArgAction, CommandFactory, Subcommand};
use clinfit::analysis::ArmCounts;

use crate::args::{AnalysisCommand, Cli};

/// The options that only concern the program's standard streams.
const STREAM_OPTIONS: [&str; 3] = ["format", "table", "timings"];
/// The option names that are reserved words in Python. Their keywords end in an underscore.
const RESERVED_WORDS: [&str; 1] = ["lambda"];

/// The values that an option takes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Shape {
    /// True or false.
    Flag,
    /// A whole number that is not negative.
    Integer,
    /// Any number.
    Number,
    /// A name or an expression.
    Text,
    /// A value of the data: text, a number, true or false.
    Scalar,
    /// One of these names.
    Choice(Vec<String>),
    /// Two numbers.
    Pair,
    /// The path of an output.
    Path,
    /// A data file or a frame.
    Data,
    /// A saved model or its file.
    Model,
    /// A [`Scalar`](Self::Scalar) that is one item of a comma-separated list on the command line.
    ListItem,
    /// The value of each column for one patient.
    Patient,
    /// Values for every column, or a mapping from columns to their values.
    Codes,
    /// A mapping from names to their labels, or from columns to the labels of their levels.
    Labels,
    /// One value, or several.
    List(Box<Shape>),
    /// A mapping from names to values.
    Mapping(Box<Shape>),
}

/// A parameter of a command.
#[derive(Debug, Clone)]
pub struct Parameter {
    /// Its keyword, such as `fold_column`.
    pub keyword: String,
    /// Its flag without the hyphens, or `None` if it is positional.
    pub flag: Option<String>,
    /// The values that it takes.
    pub shape: Shape,
    /// Its description, in which options are flags.
    pub help: String,
    /// Its default, if that is a constant.
    pub default: Option<String>,
    /// Whether every call must give it.
    pub is_required: bool,
}

/// A command that runs an analysis.
#[derive(Debug, Clone)]
pub struct CommandSpec {
    /// Its name, such as `cox`.
    pub name: String,
    /// Its description, in one line.
    pub about: String,
    /// The positional parameters, with the data last, and then the options.
    pub parameters: Vec<Parameter>,
}

/// Every command that runs an analysis.
pub fn list_commands() -> &'static [CommandSpec] {
    static COMMANDS: LazyLock<Vec<CommandSpec>> = LazyLock::new(|| {
        let program = Cli::command();
        let commands = program.get_subcommands();
        commands
            .filter(|command| AnalysisCommand::has_subcommand(command.get_name()))
            .map(|command| describe_command(command, &program))
            .collect()
    });
    &COMMANDS
}

fn describe_command(command: &clap::Command, program: &clap::Command) -> CommandSpec {
    let arguments = command.get_arguments().chain(program.get_arguments());
    let mut parameters = Vec::from_iter(
        arguments
            .filter(|arg| !STREAM_OPTIONS.contains(&arg.get_id().as_str()))
            .map(describe_parameter),
    );
    parameters.sort_by_key(|parameter| (parameter.flag.is_some(), parameter.shape == Shape::Data));
    CommandSpec {
        name: command.get_name().to_owned(),
        about: command.get_about().map(ToString::to_string).unwrap_or_default(),
        parameters,
    }
}

/// The keyword of the option whose flag or key is `name`.
pub(super) fn to_keyword(name: &str) -> String {
    name.replace('-', "_") + if RESERVED_WORDS.contains(&name) { "_" } else { "" }
}

fn describe_parameter(arg: &Arg) -> Parameter {
    let shape = infer_shape(arg);
    let name = arg.get_long().unwrap_or(arg.get_id().as_str());
    Parameter {
        keyword: if shape == Shape::Data { "data".to_owned() } else { to_keyword(name) },
        flag: arg.get_long().map(str::to_owned),
        shape,
        help: arg.get_help().map(ToString::to_string).unwrap_or_default(),
        default: arg.get_default_values().first().map(|value| value.to_string_lossy().into_owned()),
        is_required: arg.is_required_set(),
    }
}

/// The shape of `arg`, from the type that it is parsed to and the syntax that its help shows.
fn infer_shape(arg: &Arg) -> Shape {
    if matches!(arg.get_action(), ArgAction::SetTrue) {
        return Shape::Flag;
    }
    let parsed_type = arg.get_value_parser().type_id();
    let has_type = |candidates: &[TypeId]| candidates.iter().any(|other| parsed_type == *other);
    let syntax = arg.get_value_names().and_then(<[_]>::first).map_or("", |name| name.as_str());
    let choices = arg.get_possible_values();
    let create_mapping = |shape| Shape::Mapping(Box::new(shape));
    let item_shape = match syntax {
        "FILE" if arg.is_positional() => Shape::Data,
        "MODEL" | "MODEL.json" if has_type(&[TypeId::of::<PathBuf>()]) => Shape::Model,
        "VALUE" => Shape::Scalar,
        "A,B" => Shape::ListItem,
        "COL=VALUE,..." => Shape::Patient,
        "[COL=]VALUE" => return Shape::Codes,
        "COL[=LEVEL]=TEXT" => return Shape::Labels,
        "COL=A,B,C" | "COL=V,..." => return create_mapping(Shape::List(Box::new(Shape::ListItem))),
        "NAME=PRIOR" => return create_mapping(Shape::Text),
        _ if has_type(&[TypeId::of::<(String, String)>()]) => return create_mapping(Shape::Scalar),
        _ if has_type(&[TypeId::of::<(String, f64)>()]) => return create_mapping(Shape::Number),
        _ if has_type(&[TypeId::of::<PathBuf>()]) => Shape::Path,
        _ if has_type(&[TypeId::of::<f64>()]) => Shape::Number,
        _ if has_type(&[TypeId::of::<(f64, f64)>(), TypeId::of::<ArmCounts>()]) => Shape::Pair,
        _ if has_type(&[
            TypeId::of::<usize>(),
            TypeId::of::<u64>(),
            TypeId::of::<u16>(),
            TypeId::of::<i16>(),
        ]) =>
        {
            Shape::Integer
        }
        _ if !choices.is_empty() => {
            let visible_choices = choices.iter().filter(|choice| !choice.is_hide_set());
            Shape::Choice(visible_choices.map(|choice| choice.get_name().to_owned()).collect())
        }
        _ => Shape::Text,
    };
    match arg.get_action() {
        ArgAction::Append => Shape::List(Box::new(item_shape)),
        _ => item_shape,
    }
}
