//! Builds the program and the timer, writes input files, and times the peer, the library or the
//! program.

use std::{
    env,
    ffi::OsStr,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value;

use super::{
    Options,
    agreement::find_min_effective_size,
    count_cores,
    workload::{Case, Phase},
};
use crate::{Result, get_workspace_root};

/// A short task repeats for at least this many seconds, to stabilise its minimum time.
const MIN_TOTAL_SECONDS: f64 = 0.2;
/// No further run of a task starts after this many seconds.
const MAX_TOTAL_SECONDS: f64 = 3.0;
/// [`MAX_TOTAL_SECONDS`] for `--growth`, so that the largest size has more than one cold run.
const MAX_GROWTH_TOTAL_SECONDS: f64 = 30.0;
/// The formats that the program reads. The first is the default.
const FORMATS: [InputFormat; 4] = [
    InputFormat { extension: "csv", writer_kind: None },
    InputFormat { extension: "xlsx", writer_kind: Some("py") },
    InputFormat { extension: "xpt", writer_kind: Some("r") },
    InputFormat { extension: "sas7bdat", writer_kind: Some("r") },
];

const INSTALL_INSTRUCTIONS: &str = "\
Install the peers:
  micromamba create -p PEERS/r -c conda-forge r-base=4.5 r-survival r-rms r-vgam r-ordinal \\
      r-logistf r-sandwich r-haven r-data.table r-jsonlite r-flexsurv r-rstpm2 r-cmprsk r-glmnet r-mets \\
      r-mice r-riskregression
  micromamba create -p PEERS/coxme -c conda-forge r-coxme r-jsonlite
  python3 -m venv PEERS/py
  PEERS/py/bin/pip install survival rustystats scikit-learn numpyro 'arviz<1' polars openpyxl comprisk \\
      pandas pyarrow statsmodels
Then name their interpreters, or time clinfit alone with --no-peers:
  --python PEERS/py/bin/python             or PYTHON
  --rscript PEERS/r/bin/Rscript            or RSCRIPT
  --rscript-coxme PEERS/coxme/bin/Rscript  or RSCRIPT_COXME";

/// The file format of a case's input.
#[derive(Clone, Copy)]
pub(super) struct InputFormat {
    extension: &'static str,
    /// The kind of peer script that writes it, or `None` if the timer does.
    pub(super) writer_kind: Option<&'static str>,
}

/// The time and output of one peer, library or program run.
#[derive(Clone)]
pub(super) struct Timing {
    /// The time that is compared.
    pub(super) seconds: f64,
    /// The JSON output of the timer or script.
    pub(super) details: Value,
}

impl Timing {
    fn new(case: &Case, key: &str, details: Value) -> Result<Self> {
        let mut seconds = details[key].as_f64().ok_or(format!("no `{key}` time was printed"))?;
        if case.workload.phase == Phase::Draws {
            seconds *= 1000.0 / find_min_effective_size(&details["figures"])?;
        }
        Ok(Self { seconds, details })
    }

    pub(super) fn results(&self) -> &Value {
        &self.details["figures"]
    }

    /// The number at `key` in `details`, or NaN.
    pub(super) fn get_number(&self, key: &str) -> f64 {
        self.details[key].as_f64().unwrap_or(f64::NAN)
    }
}

pub(super) struct Runner<'a> {
    pub(super) options: &'a Options,
    root: &'a Path,
    binary_directory: PathBuf,
    input_directory: PathBuf,
}

/// Runs `command` and returns its standard output. On failure, the error contains its standard
/// error.
fn capture_stdout(command: &mut Command) -> Result<String> {
    let program = Path::new(command.get_program()).display().to_string();
    let output = command.output().map_err(|cause| format!("cannot run {program}: {cause}"))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(format!("{program} failed: {}", stderr.trim()).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Runs `command` and parses the last line of its standard output as JSON.
fn capture_json(command: &mut Command) -> Result<Value> {
    Ok(serde_json::from_str(capture_stdout(command)?.lines().last().unwrap_or_default())?)
}

/// The interpreter for a kind of peer.
pub(super) fn get_interpreter(options: &Options, kind: &str) -> Result<PathBuf> {
    let (path, variable) = match kind {
        "py" => (&options.python, "PYTHON"),
        "r" => (&options.rscript, "RSCRIPT"),
        _ => (&options.rscript_coxme, "RSCRIPT_COXME"),
    };
    Ok(path.clone().ok_or_else(|| format!("{variable} is not set. {INSTALL_INSTRUCTIONS}"))?)
}

impl<'a> Runner<'a> {
    pub(super) fn build(options: &'a Options) -> Result<Self> {
        let root = get_workspace_root();
        let target_directory =
            env::var_os("CARGO_TARGET_DIR").map_or(Ok(root.join("target")), std::path::absolute)?;
        // The Python crate is empty without its feature. Selecting it either way keeps the features
        // of the dependencies the same, so that they are built once.
        let package_arguments = options.package.then_some("--features=clinfit-python/extension");
        let build_status = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
            .args(["build", "--release", "-p", "clinfit-cli", "-p", "clinfit-benches"])
            .args(["-p", "clinfit-python"])
            .args(package_arguments)
            .env("PYO3_BUILD_EXTENSION_MODULE", "1")
            .arg("--target-dir")
            .arg(&target_directory)
            .current_dir(root)
            .status()?;
        if !build_status.success() {
            return Err("the release build failed".into());
        }
        // The input cache is keyed by a hash of the simulator's source file.
        let mut hasher = DefaultHasher::new();
        fs::read_to_string(root.join("benches/src/cohort.rs"))?.hash(&mut hasher);
        let input_directory =
            target_directory.join("bench").join(format!("{:016x}", hasher.finish()));
        fs::create_dir_all(&input_directory)?;
        Ok(Self {
            options,
            root,
            binary_directory: target_directory.join("release"),
            input_directory,
        })
    }

    fn get_binary_path(&self, name: &str) -> PathBuf {
        self.binary_directory.join(name).with_extension(env::consts::EXE_EXTENSION)
    }

    fn format_repeat_arguments(&self) -> [String; 3] {
        let min_seconds = if self.options.repeats > 1 { MIN_TOTAL_SECONDS } else { 0.0 };
        let max_seconds =
            if self.options.growth { MAX_GROWTH_TOTAL_SECONDS } else { MAX_TOTAL_SECONDS };
        [self.options.repeats as f64, min_seconds, max_seconds].map(|number| number.to_string())
    }

    fn build_timer_command(&self, task: &str, threads: u16) -> Command {
        let mut command = Command::new(self.get_binary_path("timer"));
        command
            .arg(task)
            .args(self.format_repeat_arguments())
            .env("RAYON_NUM_THREADS", threads.to_string());
        command
    }

    fn build_script_command(&self, kind: &str, task: &str, file: &Path) -> Result<Command> {
        let mut command = Command::new(get_interpreter(self.options, kind)?);
        let script = if kind == "py" { "peers.py" } else { "peers.R" };
        command.arg(self.root.join("benches/peers").join(script)).arg(task).arg(file);
        // Clear the thread settings, so that the peer uses its defaults and every core.
        let is_thread_setting = |name: &OsStr| {
            name.to_str().is_some_and(|n| n.starts_with("OPENBLAS_") || n.ends_with("_THREADS"))
        };
        for (name, _) in env::vars_os().filter(|(name, _)| is_thread_setting(name)) {
            command.env_remove(name);
        }
        Ok(command)
    }

    /// The path of the cohort of `case` in `format`. The file is written if it is not cached.
    fn prepare_input(&self, case: &Case, format: &str) -> Result<PathBuf> {
        let Some(recipe) = case.format_recipe_arguments() else { return Ok(PathBuf::from("none")) };
        let file = self.input_directory.join(recipe.join("-")).with_extension(format);
        if !file.exists() {
            // Write to `temporary_path` and rename it, so that an interrupted run leaves no
            // truncated file.
            let temporary_path = self
                .input_directory
                .join(format!("partial-{}", std::process::id()))
                .with_extension(format);
            if let Some(kind) = FORMATS
                .iter()
                .find(|known| known.extension == format)
                .and_then(|known| known.writer_kind)
            {
                let mut write_command = self.build_script_command(
                    kind,
                    &format!("write-{format}"),
                    &self.prepare_input(case, "f64")?,
                )?;
                capture_stdout(
                    write_command.args(["1", "0", "0"]).env("CLINFIT_OUTPUT", &temporary_path),
                )?;
            } else {
                capture_stdout(
                    Command::new(self.get_binary_path("timer"))
                        .arg("write")
                        .args(recipe)
                        .arg(&temporary_path),
                )?;
            }
            fs::rename(temporary_path, &file)?;
        }
        Ok(file)
    }

    /// The input format whose placeholder is in the command of `case`.
    pub(super) fn find_input_format(case: &Case) -> InputFormat {
        let is_used = |format: &InputFormat| {
            case.workload.command.contains(&format!("{{{}}}", format.extension))
        };
        FORMATS.into_iter().find(is_used).unwrap_or(FORMATS[0])
    }

    /// Splits `command` into arguments, and expands their placeholders.
    fn expand_arguments(&self, case: &Case, command: &str) -> Result<Vec<String>> {
        let format = Self::find_input_format(case).extension;
        let file = self.prepare_input(case, format)?;
        let names = Vec::from_iter((1..=case.workload.covariates).map(|j| format!("x{j}")));
        let mut patient = Vec::new();
        if command.contains("{patient}") {
            let row = BufReader::new(File::open(&file)?).lines().nth(1).ok_or("no rows")??;
            patient.extend(names.iter().zip(row.split(',')).map(|(name, x)| format!("{name}={x}")));
        }
        let expand_placeholders = |word: &str| {
            word.replace("{x}", &names.join("+"))
                .replace("{patient}", &patient.join(","))
                .replace("{out}", &self.input_directory.join("output").to_string_lossy())
                .replace(&format!("{{{format}}}"), &file.to_string_lossy())
        };
        Ok(command.split_whitespace().map(expand_placeholders).collect())
    }

    pub(super) fn time_peer(&self, case: &Case, kind: &str, task: &str) -> Result<Timing> {
        let includes_reading = matches!(case.workload.phase, Phase::Read | Phase::Wall);
        let file = self.prepare_input(
            case,
            if includes_reading { Self::find_input_format(case).extension } else { "f64" },
        )?;
        Timing::new(
            case,
            "seconds",
            capture_json(
                self.build_script_command(kind, task, &file)?.args(self.format_repeat_arguments()),
            )?,
        )
    }

    pub(super) fn time_library(&self, case: &Case, threads: u16) -> Result<Option<Timing>> {
        let details = match case.workload.library.as_deref() {
            None => return Ok(None),
            Some("read") => capture_json(
                self.build_timer_command("read", threads).arg(self.prepare_input(case, "csv")?),
            )?,
            Some(model) => capture_json(
                self.build_timer_command("fit", threads)
                    .arg(model)
                    .args(case.format_recipe_arguments().unwrap_or_default()),
            )?,
        };
        Timing::new(case, "seconds", details).map(Some)
    }

    /// Times `run_analysis`, which does all that a call of the Python package does but convert its frame.
    pub(super) fn time_analysis(&self, case: &Case, threads: u16) -> Result<Timing> {
        let mut timer = self.build_timer_command("analyse", threads);
        timer.arg(self.prepare_input(case, "csv")?).arg("--");
        timer.args(self.expand_arguments(case, &case.workload.command)?);
        Timing::new(case, "seconds", capture_json(&mut timer)?)
    }

    /// The directory from which Python imports the package, once [`Self::stage_package`] has run.
    fn get_package_directory(&self) -> PathBuf {
        self.binary_directory.join("python")
    }

    /// Copies the package's modules and the extension that was built into one directory.
    pub(super) fn stage_package(&self) -> Result<()> {
        let directory = self.get_package_directory().join("clinfit");
        fs::create_dir_all(&directory)?;
        for entry in fs::read_dir(self.root.join("crates/python/python/clinfit"))? {
            let entry = entry?;
            if entry.path().extension().is_some_and(|extension| extension == "py") {
                fs::copy(entry.path(), directory.join(entry.file_name()))?;
            }
        }
        let library = [env::consts::DLL_PREFIX, "clinfit_python", env::consts::DLL_SUFFIX].concat();
        let module = if cfg!(windows) { "_native.pyd" } else { "_native.abi3.so" };
        fs::copy(self.binary_directory.join(library), directory.join(module))?;
        Ok(())
    }

    /// Times the command of `case` through the Python package, on a frame of `library`.
    pub(super) fn time_package(&self, case: &Case, library: &str, threads: u16) -> Result<Timing> {
        let search_path = [self.get_package_directory(), self.root.join("crates/python/tests")];
        let mut command = Command::new(get_interpreter(self.options, "py")?);
        command
            .arg(self.root.join("benches/peers/package.py"))
            .arg(library)
            .arg(self.prepare_input(case, "f64")?)
            .args(self.format_repeat_arguments())
            .args(self.expand_arguments(case, &case.workload.command)?)
            .env("PYTHONPATH", env::join_paths(search_path)?)
            .env("RAYON_NUM_THREADS", threads.to_string());
        Timing::new(case, "seconds", capture_json(&mut command)?)
    }

    /// Runs the first command of `case` and returns its JSON, which does not depend on the thread
    /// count.
    pub(super) fn read_program_results(&self, case: &Case) -> Result<Value> {
        let command = case.workload.command.split("&&").next().unwrap_or_default();
        let mut program = Command::new(self.get_binary_path("clinfit"));
        program.args(self.expand_arguments(case, command)?).args(["--format", "json"]);
        Ok(serde_json::from_str(&capture_stdout(&mut program)?)?)
    }

    /// Times the last of the case's commands. [`Self::read_program_results`] has run any before it.
    pub(super) fn time_program(
        &self,
        case: &Case,
        threads: u16,
        results: &Value,
    ) -> Result<Timing> {
        let command = case.workload.command.rsplit("&&").next().unwrap_or_default();
        let mut timer = self.build_timer_command("run", threads);
        timer
            .arg(self.get_binary_path("clinfit"))
            .arg("--")
            .args(self.expand_arguments(case, command)?);
        let mut details =
            capture_json(timer.args(["--timings", "--threads", &threads.to_string()]))?;
        details["figures"] = results.clone();
        Timing::new(case, case.workload.phase.key(), details)
    }

    /// The memory bandwidth in bytes per second, and the peak floating-point operations
    /// per second.
    pub(super) fn measure_machine_rates(&self, threads: u16) -> Result<(f64, f64)> {
        let rates = capture_json(&mut self.build_timer_command("machine", threads))?;
        Ok(rates["bytes_per_second"].as_f64().zip(rates["flops"].as_f64()).ok_or("no rates")?)
    }
}

/// The processor, memory, system and compiler.
pub(super) fn describe_hardware() -> String {
    let read_entry = |file: &str, key: &str| {
        let text = fs::read_to_string(file).ok()?;
        let line = text.lines().find(|line| line.starts_with(key))?;
        Some(line.split_once(':')?.1.trim().to_owned())
    };
    let flags = read_entry("/proc/cpuinfo", "flags").unwrap_or_default();
    let simd_extension = [("avx512f", "AVX-512"), ("avx2", "AVX2")]
        .into_iter()
        .find(|(flag, _)| flags.contains(flag));
    let memory = read_entry("/proc/meminfo", "MemTotal")
        .and_then(|kb| kb.trim_end_matches(" kB").parse().ok());
    let parts = [
        read_entry("/proc/cpuinfo", "model name"),
        Some(format!("{} cores", count_cores())),
        simd_extension.map(|(_, name)| name.to_owned()),
        memory.map(|kb: f64| format!("{:.0} GB", kb * 1024e-9)),
        Some(format!("{} on {}", env::consts::OS, env::consts::ARCH)),
        capture_stdout(Command::new("rustc").arg("-V"))
            .ok()
            .map(|version| version.trim().to_owned()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}
