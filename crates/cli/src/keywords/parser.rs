//! Runs the program's parser on encoded keyword arguments, and restates its errors with keywords.

use std::{
    error::Error as _,
    ffi::OsString,
    sync::{LazyLock, Mutex, PoisonError},
};

use clap::{
    CommandFactory, FromArgMatches,
    error::{ContextKind, ContextValue, ErrorKind},
};
use clinfit::{Error, Result, core::format_name_list};

use super::syntax::{rewrite_flags, split_at_flag};
use crate::args::Cli;

/// The program's parser, which takes far longer to build than to run. Each item of a list is given
/// separately, so a comma is not a delimiter.
static PARSER: LazyLock<Mutex<clap::Command>> = LazyLock::new(|| {
    let remove_delimiters =
        |command: clap::Command| command.mut_args(|arg| arg.value_delimiter(None));
    Mutex::new(Cli::command().mut_subcommands(remove_delimiters))
});

/// A command line, in parts.
pub(super) struct CommandLine<'a> {
    pub(super) command: &'a str,
    /// Each keyword with its flag, as `--flag` or `--flag=value`.
    pub(super) options: Vec<(&'a str, OsString)>,
    pub(super) positionals: Vec<OsString>,
}

impl CommandLine<'_> {
    pub(super) fn parse(&self) -> Result<Cli> {
        self.parse_options(|_| true).map_err(|error| self.restate_error(&error))
    }

    /// Parses the positional arguments, and the options whose keyword `is_included`.
    fn parse_options(&self, is_included: impl Fn(&str) -> bool) -> Result<Cli, clap::Error> {
        let options = self.options.iter().filter(|(keyword, _)| is_included(keyword));
        let arguments = (["clinfit", self.command].map(OsString::from).into_iter())
            .chain(options.map(|(_, argument)| argument.clone()))
            .chain([OsString::from("--")])
            .chain(self.positionals.iter().cloned());
        let mut parser = PARSER.lock().unwrap_or_else(PoisonError::into_inner);
        Cli::from_arg_matches_mut(&mut parser.try_get_matches_from_mut(arguments)?)
    }

    fn restate_error(&self, error: &clap::Error) -> Error {
        let subjects = list_arguments(error, ContextKind::InvalidArg);
        let subject = subjects.join(" and ");
        let value =
            error.get(ContextKind::InvalidValue).map(ToString::to_string).unwrap_or_default();
        match (error.kind(), error.get(ContextKind::ValidValue)) {
            (ErrorKind::ArgumentConflict, _) => {
                let others = list_arguments(error, ContextKind::PriorArg);
                let is_given = |other: &&String| {
                    self.options.iter().any(|(keyword, _)| other.contains(&format!("`{keyword}`")))
                };
                let others = Vec::from_iter(others.iter().filter(is_given).cloned()).join(" or ");
                Error::option(format!("{subject} cannot be used with {others}"))
                    .remedy("Give only one of them")
            }
            (ErrorKind::MissingRequiredArgument, _) => {
                let lacks_subject = |keyword: &str| {
                    self.parse_options(|other| other == keyword).is_err_and(|error| {
                        list_arguments(&error, ContextKind::InvalidArg).first() == subjects.first()
                    })
                };
                let mut keywords = self.options.iter().map(|&(keyword, _)| keyword);
                match keywords.find(|keyword| !lacks_subject("") && lacks_subject(keyword)) {
                    Some(keyword) => Error::option(format!("`{keyword}` needs {subject}")),
                    None => Error::option(format!("`{}` needs {subject}", self.command)),
                }
            }
            (ErrorKind::InvalidValue, Some(ContextValue::Strings(choices)))
                if !choices.is_empty() =>
            {
                Error::option(format!("{subject} has no choice {value:?}"))
                    .remedy(format!("Choose from {}", format_name_list(choices)))
            }
            _ => {
                let cause =
                    error.source().map_or_else(|| error.kind().to_string(), ToString::to_string);
                let value = value.trim_start_matches('\0').replace('\0', "=");
                Error::option(format!("{subject} cannot be {value:?}: {}", rewrite_flags(&cause)))
            }
        }
    }
}

/// Each argument that `error` has under `kind`, as a keyword or as alternative keywords.
fn list_arguments(error: &clap::Error, kind: ContextKind) -> Vec<String> {
    let format_alternatives = |usage: &String| {
        let mut keywords = Vec::new();
        let mut rest = usage.as_str();
        while let Some((_, keyword, suffix)) = split_at_flag(rest) {
            keywords.push(format!("`{keyword}`"));
            rest = suffix;
        }
        if keywords.is_empty() {
            let name = usage.trim_matches(['<', '>']).to_lowercase();
            keywords.push(format!("`{}`", name.replace("file", "data")));
        }
        keywords.join(" or ")
    };
    match error.get(kind) {
        Some(ContextValue::String(usage)) => vec![format_alternatives(usage)],
        Some(ContextValue::Strings(usages)) => usages.iter().map(format_alternatives).collect(),
        _ => Vec::new(),
    }
}
