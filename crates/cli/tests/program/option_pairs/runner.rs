//! Runs the program once for each distinct set of arguments, and reduces a run to its results.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

use tempfile::TempDir;

use super::{
    data::{generate_csv, stack_imputations},
    table::{CommandCase, SAVE_MODEL},
    worker::run_in_worker,
};
use crate::run_program;

/// The value, which is empty for a flag, of each option and each part of the formula.
pub(super) type Arguments = BTreeMap<&'static str, &'static str>;

/// The keys of the JSON output that repeat the options instead of giving results.
const ECHO_KEYS: [&str; 4] = ["title", "settings", "notes", "warnings"];
const FORMULA_KEYS: [&str; 3] = ["RESPONSE", "TERMS", "SPECIAL"];

pub(super) fn parse_arguments(text: &'static str) -> Arguments {
    let is_key = |word: &&str| word.starts_with("--") || FORMULA_KEYS.contains(word);
    let mut words = text.split_whitespace().peekable();
    let mut arguments = Arguments::new();
    while let Some(key) = words.next() {
        arguments.insert(key, words.next_if(|word| !is_key(word)).unwrap_or(""));
    }
    arguments
}

pub(super) fn build_command_line(command: &CommandCase, arguments: &Arguments) -> Vec<String> {
    let mut words = vec![command.name.to_owned()];
    let file =
        if arguments.contains_key("--imputation-column") { "stacked.csv" } else { "data.csv" };
    words.extend(command.positionals.split_whitespace().map(|word| word.replace("data.csv", file)));
    let [response, terms, special] = FORMULA_KEYS.map(|key| *arguments.get(key).unwrap_or(&""));
    if !response.is_empty() {
        words.push(format!("{response}~{terms}{special}"));
    }
    let options = arguments.iter().filter(|(key, _)| key.starts_with("--"));
    let option_words = options.flat_map(|(key, value)| [*key, *value]);
    words.extend(option_words.filter(|word| !word.is_empty()).map(String::from));
    words
}

/// The outcome of one run.
#[derive(Clone)]
pub(super) struct RunSummary {
    pub(super) status: i32,
    pub(super) stderr: String,
    /// A hash of the status and of the results on standard output and in files.
    pub(super) result_hash: u64,
}

/// Hashes the names of the files under `directory`, and the contents of its tables and figures. A
/// saved model, and a page's settings and provenance, repeat the options, so they are not hashed.
fn hash_files(directory: &Path, hasher: &mut DefaultHasher) {
    let mut paths = Vec::from_iter(fs::read_dir(directory).unwrap().map(|e| e.unwrap().path()));
    paths.sort();
    for path in paths {
        if path.is_dir() {
            hash_files(&path, hasher);
            continue;
        }
        path.file_name().hash(hasher);
        if path.extension().is_some_and(|extension| extension == "csv" || extension == "svg") {
            fs::read(&path).unwrap().hash(hasher);
        } else if path.extension().is_some_and(|extension| extension == "html") {
            for line in
                fs::read_to_string(&path).unwrap().lines().filter(|line| !line.starts_with("<dt>"))
            {
                line.hash(hasher);
            }
        }
    }
}

/// Runs commands on one data file.
pub(super) struct Runner {
    directory: TempDir,
    cache: Mutex<HashMap<Vec<String>, Arc<OnceLock<RunSummary>>>>,
}

impl Runner {
    /// `is_separated` is as for [`generate_csv`]. The saved model is always of the regular data.
    pub(super) fn new(is_separated: bool) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let data_path = directory.path().join("data.csv");
        fs::write(&data_path, generate_csv(false)).unwrap();
        let saved = run_program(directory.path(), &Vec::from_iter(SAVE_MODEL.split(' ')), "");
        assert_eq!(saved.status, 0, "{}", saved.stderr);
        let csv = generate_csv(is_separated);
        fs::write(directory.path().join("stacked.csv"), stack_imputations(&csv)).unwrap();
        fs::write(&data_path, csv).unwrap();
        Self { directory, cache: Mutex::default() }
    }

    pub(super) fn run_command(&self, command: &CommandCase, arguments: &Arguments) -> RunSummary {
        let words = build_command_line(command, arguments);
        let entry = self.cache.lock().unwrap().entry(words.clone()).or_default().clone();
        entry.get_or_init(|| self.run_uncached(&words)).clone()
    }

    fn run_uncached(&self, words: &[String]) -> RunSummary {
        let output_directory = tempfile::tempdir_in(&self.directory).unwrap();
        let words = Vec::from_iter(words.iter().map(String::as_str));
        // A process sets its number of threads only once.
        let run = match words.windows(2).any(|pair| pair == ["--threads", "1"]) {
            true => run_in_worker(output_directory.path(), &words),
            false => run_program(output_directory.path(), &words, ""),
        };
        let mut hasher = DefaultHasher::new();
        run.status.hash(&mut hasher);
        match serde_json::from_str::<serde_json::Map<_, _>>(&run.stdout) {
            Ok(mut results) => {
                results.retain(|key, _| !ECHO_KEYS.contains(&key.as_str()));
                results.hash(&mut hasher);
            }
            Err(_) => run.stdout.hash(&mut hasher),
        }
        let has_timings = run.stderr.contains(r#"{"read": "#);
        has_timings.hash(&mut hasher);
        hash_files(output_directory.path(), &mut hasher);
        RunSummary { status: run.status, stderr: run.stderr, result_hash: hasher.finish() }
    }
}
