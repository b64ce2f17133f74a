//! Describes the commands in Python's terms, for their signatures, docstrings and type stubs.

use clinfit_cli::keywords::{Parameter, Shape, list_commands, rewrite_flags};
use pyo3::prelude::*;

/// The fields of `clinfit._schema.Parameter`.
type ParameterFields = (String, String, String, String, bool, bool);

/// The name, the description and the parameters of each command.
#[pyfunction]
pub(crate) fn describe_commands() -> Vec<(String, String, Vec<ParameterFields>)> {
    let commands = list_commands().iter().map(|command| {
        let parameters = command.parameters.iter().map(describe_parameter).collect();
        (command.name.clone(), rewrite_flags(&command.about), parameters)
    });
    commands.collect()
}

fn describe_parameter(parameter: &Parameter) -> ParameterFields {
    let default = match (&parameter.shape, &parameter.default) {
        (Shape::Flag, _) => "False".to_owned(),
        (Shape::Choice(_) | Shape::Text, Some(text)) => format!("{text:?}"),
        (_, Some(number)) => number.clone(),
        (_, None) => "None".to_owned(),
    };
    let suffix = if default == "None" && !parameter.is_required { " | None" } else { "" };
    (
        parameter.keyword.clone(),
        format_annotation(&parameter.shape) + suffix,
        default,
        format_help(parameter),
        parameter.flag.is_none(),
        parameter.is_required,
    )
}

/// The type of `shape`, in the aliases of `clinfit._types`.
fn format_annotation(shape: &Shape) -> String {
    let name = match shape {
        Shape::Flag => "bool",
        Shape::Integer => "int",
        Shape::Number => "float",
        Shape::Text => "str",
        Shape::Scalar | Shape::ListItem => "Scalar",
        Shape::Pair => "Pair",
        Shape::Path => "FilePath",
        Shape::Data => "Data",
        Shape::Model => "Fit | Model | FilePath",
        Shape::Patient => "Mapping[str, Scalar]",
        Shape::Codes => "MissingCodes",
        Shape::Labels => "Labels",
        Shape::Choice(names) => return format!("Literal{names:?}"),
        Shape::List(item) => return format!("OneOrMore[{}]", format_annotation(item)),
        Shape::Mapping(value) => return format!("Mapping[str, {}]", format_annotation(value)),
    };
    name.to_owned()
}

/// The program's help for `parameter`, without what applies only to a command line.
fn format_help(parameter: &Parameter) -> String {
    let help = rewrite_flags(&parameter.help);
    let remove_example = || help.split([',', ';']).next().unwrap_or_default().to_owned();
    match &parameter.shape {
        Shape::Data => {
            "A data frame, a dict of columns, the path of a file, or \"example:NAME\"".to_owned()
        }
        Shape::Model if parameter.flag.is_none() => {
            "A fit, a loaded model, or the path of a saved one".to_owned()
        }
        Shape::Labels => remove_example() + r#", as {"time": "Days", "sex": {1: "Male"}}"#,
        Shape::List(item) if **item == Shape::Patient => {
            remove_example() + r#", such as {"age": 60, "sex": "m"}, or for a list of them"#
        }
        Shape::List(_) => help.replace("may be repeated", "may be a list"),
        _ => help.replace("; may be repeated", "").replace(", in quotes", ""),
    }
}
