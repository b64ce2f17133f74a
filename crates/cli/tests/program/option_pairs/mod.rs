//! No option is silently ignored, alone or beside any other option of its command.
//!
//! A run is rejected before fitting, or warns that an option has no effect, or has other results
//! than the run without that option. A new option needs a line in [`table`].

mod data;
mod effects;
mod imputation;
mod penalty;
mod runner;
mod table;
mod unfitted;
mod validation;
mod worker;

use std::{collections::BTreeSet, path::Path};

use rayon::prelude::*;

use self::{
    runner::{Arguments, RunSummary, Runner, build_command_line, parse_arguments},
    table::{
        COMMANDS_WITHOUT_OPTIONS, CommandCase, Effect, LONGER_CHAINS, OptionCase, list_commands,
    },
};
use crate::run_program;

/// The phrases with which a warning says that the option which it names did nothing.
const NO_EFFECT_PHRASES: [&str; 3] = ["has no effect", "wrote none", "found no"];

impl OptionCase {
    fn get_key(&self) -> &'static str {
        self.argument.split(' ').next().unwrap()
    }
}

/// The arguments of a run with `options`. Later sources override earlier ones.
fn combine_arguments(command: &CommandCase, options: &[OptionCase]) -> Arguments {
    let contexts = options.iter().map(|option| option.context);
    let sources =
        ["--format json --threads 1"].iter().chain(&command.defaults).copied().chain(contexts);
    let sources = sources.chain(options.iter().map(|option| option.argument));
    let mut arguments: Arguments = sources.flat_map(parse_arguments).collect();
    // A trial needs one of two kinds of evidence, which exclude each other.
    let has_evidence = ["--estimate", "--treated"].iter().any(|key| arguments.contains_key(key));
    if command.name == "trial" && !has_evidence {
        arguments.extend(parse_arguments("--estimate 0.9 --interval 0.7,1.1"));
    }
    arguments
}

/// `arguments` without the option `key`, or with the value that every run of `command` gives it.
fn remove_option(command: &CommandCase, arguments: &Arguments, key: &str) -> Arguments {
    let mut remaining = arguments.clone();
    remaining.remove(key);
    let defaults = combine_arguments(command, &[]).into_iter();
    remaining.extend(defaults.filter(|&(name, value)| name == key && !value.is_empty()));
    remaining
}

fn has_no_effect_warning(run: &RunSummary, key: &str) -> bool {
    let key = if key == "SPECIAL" { "cluster()" } else { key };
    run.stderr.lines().filter(|line| line.starts_with("warning:")).any(|line| {
        let names_option = line.split(' ').any(|word| word == key);
        (names_option && NO_EFFECT_PHRASES.iter().any(|phrase| line.contains(phrase)))
            || (key == "--id" && line.contains("the errors and tests take to be independent"))
    })
}

struct Checker {
    regular: Runner,
    /// Data that cannot be fitted. An error that precedes the fit is the same on them.
    separated: Runner,
}

impl Checker {
    /// What `option` does to a run with `arguments`, which include it.
    fn observe_effect(
        &self,
        command: &CommandCase,
        arguments: &Arguments,
        option: OptionCase,
    ) -> Effect {
        let run = self.regular.run_command(command, arguments);
        if run.status != 0 {
            return Effect::IsRejected;
        }
        if has_no_effect_warning(&run, option.get_key()) {
            return Effect::Warns;
        }
        let remaining = remove_option(command, arguments, option.get_key());
        let is_changed =
            self.regular.run_command(command, &remaining).result_hash != run.result_hash;
        match option.effect {
            _ if !is_changed => option.other_value.map_or(Effect::Preserves, |value| {
                let mut arguments = arguments.clone();
                arguments.insert(option.get_key(), value);
                self.observe_effect(command, &arguments, OptionCase { other_value: None, ..option })
            }),
            Effect::SelectsView => Effect::SelectsView,
            _ => Effect::Changes,
        }
    }

    /// Checks that a failed run ended with an error message, and before the fit.
    fn check_rejection(&self, command: &CommandCase, arguments: &Arguments) -> Result<(), String> {
        let run = self.regular.run_command(command, arguments);
        let is_error = matches!(run.status, 1 | 2) && run.stderr.starts_with("error:");
        let separated_error = self.separated.run_command(command, arguments).stderr;
        // A check of the data may come before the same error, but the fit may not.
        let is_data_error = separated_error.starts_with("error: column `grade`: the cell of");
        if is_error && (separated_error == run.stderr || is_data_error) {
            return Ok(());
        }
        Err(format!(
            "not rejected before fitting: {:?}, but {separated_error:?} under separation",
            run.stderr
        ))
    }

    /// Checks that `option` alone does what the table says, so that its pairs are not vacuous.
    fn check_single(&self, command: &CommandCase, option: OptionCase) -> Result<(), String> {
        let arguments = combine_arguments(command, &[option]);
        match self.observe_effect(command, &arguments, option) {
            actual if actual != option.effect => {
                let stderr = self.regular.run_command(command, &arguments).stderr;
                Err(format!("expected {:?}, got {actual:?}: {}", option.effect, stderr.trim_end()))
            }
            Effect::IsRejected => self.check_rejection(command, &arguments),
            // The context of a trial's option is its evidence, which every run needs.
            _ if option.context.is_empty() || command.name == "trial" => Ok(()),
            _ => self.check_without_context(command, OptionCase { context: "", ..option }),
        }
    }

    fn check_without_context(
        &self,
        command: &CommandCase,
        option: OptionCase,
    ) -> Result<(), String> {
        let arguments = combine_arguments(command, &[option]);
        match self.observe_effect(command, &arguments, option) {
            Effect::Preserves => {
                Err(format!("`{}` is ignored without its context", option.argument))
            }
            Effect::IsRejected => self.check_rejection(command, &arguments),
            _ => Ok(()),
        }
    }

    fn check_pair(&self, command: &CommandCase, pair: [OptionCase; 2]) -> Result<(), String> {
        let arguments = combine_arguments(command, &pair);
        let run = self.regular.run_command(command, &arguments);
        if run.status != 0 {
            let repeats_error = |&option: &OptionCase| {
                option.effect == Effect::IsRejected
                    && self
                        .regular
                        .run_command(command, &combine_arguments(command, &[option]))
                        .stderr
                        == run.stderr
            };
            return match pair.iter().any(repeats_error) {
                true => Ok(()),
                false => self.check_rejection(command, &arguments),
            };
        }
        for [option, partner] in [pair, [pair[1], pair[0]]] {
            let arguments = match partner.effect {
                Effect::SelectsView => remove_option(command, &arguments, partner.get_key()),
                _ => arguments.clone(),
            };
            let actual = self.observe_effect(command, &arguments, option);
            // A table that JSON always has is still added to a page.
            let extends_page = option.get_key() == "--show"
                && partner.get_key() == "--report"
                && actual == Effect::Changes;
            if !extends_page
                && (actual == Effect::Preserves) != (option.effect == Effect::Preserves)
            {
                return Err(format!("`{}` has the effect {actual:?}", option.argument));
            }
        }
        Ok(())
    }

    /// A message for each option and pair of options of `command` that fails its check.
    fn collect_failures(&self, command: &CommandCase) -> Vec<String> {
        let mut selections = Vec::new();
        for (index, &first) in command.options.iter().enumerate() {
            selections.push(vec![first]);
            let partners =
                command.options[..index].iter().filter(|o| o.get_key() != first.get_key());
            selections.extend(partners.map(|&second| vec![first, second]));
        }
        let check_selection = |options: Vec<OptionCase>| {
            let check_options = |command: &CommandCase, options: &[OptionCase]| match *options {
                [first, second] => self.check_pair(command, [first, second]),
                _ => self.check_single(command, options[0]),
            };
            let mut result = check_options(command, &options);
            for sampling in LONGER_CHAINS {
                if !result.as_ref().is_err_and(|problem| problem.contains("chains")) {
                    break;
                }
                let mut command = command.clone();
                command.defaults.push(sampling);
                result = check_options(&command, &options);
            }
            let words = build_command_line(command, &combine_arguments(command, &options));
            result.err().map(|problem| format!("{}\n    {problem}", words.join(" ")))
        };
        selections.into_par_iter().filter_map(check_selection).collect()
    }
}

/// The long options in the help of `command`.
fn parse_help_options(command: &str) -> BTreeSet<String> {
    let help = run_program(Path::new("."), &["help", command], "").stdout;
    let lines = help.lines().take_while(|line| !line.starts_with("Example"));
    // A deeper indentation continues a description.
    let lines = lines.filter(|line| line.starts_with("      --") || line.starts_with("  -"));
    let options = lines.filter_map(|line| line.split(' ').find(|word| word.starts_with("--")));
    options.filter(|option| *option != "--help").map(String::from).collect()
}

#[test]
fn table_lists_every_command_and_option() {
    let commands = list_commands();
    let help = run_program(Path::new("."), &["--help"], "").stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let lines = lines.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let expected = BTreeSet::from_iter(lines.filter_map(|line| line.split_whitespace().next()));
    let listed = commands.iter().map(|command| command.name).chain(COMMANDS_WITHOUT_OPTIONS);
    assert_eq!(BTreeSet::from_iter(listed), expected);
    for command in &commands {
        // A command with two modes has a case for each.
        let cases = commands.iter().filter(|case| case.name == command.name);
        let keys = cases.flat_map(|case| &case.options).map(OptionCase::get_key);
        let listed =
            BTreeSet::from_iter(keys.filter(|key| key.starts_with("--")).map(String::from));
        assert_eq!(listed, parse_help_options(command.name), "{}", command.name);
    }
    for name in COMMANDS_WITHOUT_OPTIONS {
        assert!(parse_help_options(name).iter().all(|option| option == "--threads"), "{name}");
    }
}

#[test]
fn no_option_of_a_pair_is_silently_ignored() {
    let checker = Checker { regular: Runner::new(false), separated: Runner::new(true) };
    let commands = list_commands();
    let failures = Vec::from_iter(commands.iter().flat_map(|c| checker.collect_failures(c)));
    assert!(failures.is_empty(), "{} failures:\n{}", failures.len(), failures.join("\n"));
}
