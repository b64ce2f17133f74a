//! The command line as a report states it.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
};

use clap::ArgMatches;
use clinfit::report::strip_directory;

/// The options whose value is a directory. Even its last component can be a user's name.
const DIRECTORY_OPTIONS: [&str; 1] = ["plots"];
const DIRECTORY_PLACEHOLDER: &str = "DIR";

/// `args` quoted for a POSIX shell, without the directory of the program or of any path. The paths
/// are the values of type `PathBuf` in `matches`, so a new option needs no change here.
pub(crate) fn format_command_line(args: &[OsString], matches: &ArgMatches) -> String {
    let mut replacements: Vec<(&OsStr, String)> = Vec::new();
    if let Some((_, matches)) = matches.subcommand() {
        for id in matches.ids().map(clap::Id::as_str) {
            let paths = matches.try_get_many::<PathBuf>(id).ok().flatten().into_iter().flatten();
            replacements.extend(paths.map(|path| match DIRECTORY_OPTIONS.contains(&id) {
                // A bare name is kept, since the same word can be another option's value.
                true if path.as_os_str() != &*strip_directory(path) => {
                    (path.as_os_str(), DIRECTORY_PLACEHOLDER.to_owned())
                }
                _ => (path.as_os_str(), strip_directory(path)),
            }));
        }
    }
    let format_argument = |argument: &OsString| {
        let text = argument.to_string_lossy();
        let value_offset =
            text.find('=').filter(|_| text.starts_with("--")).map_or(0, |offset| offset + 1);
        let replace_from = |offset: usize| {
            let (_, name) =
                replacements.iter().find(|(path, _)| path.to_string_lossy() == text[offset..])?;
            Some(format!("{}{name}", &text[..offset]))
        };
        quote_argument(
            &replace_from(0)
                .or_else(|| replace_from(value_offset))
                .unwrap_or_else(|| text.to_string()),
        )
    };
    Vec::from_iter(
        ["clinfit".to_owned()].into_iter().chain(args.iter().skip(1).map(format_argument)),
    )
    .join(" ")
}

/// `text` in single quotes, unless a shell would read it literally without them.
fn quote_argument(text: &str) -> String {
    let is_literal = |c: char| c.is_alphanumeric() || "-_.,:=+/@%".contains(c);
    match !text.is_empty() && text.chars().all(is_literal) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
