//! `cargo xtask fixtures` and `cargo xtask compare`: cases that the scripts in `xtask/r` write.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use clap::builder::PossibleValuesParser;
use rayon::prelude::*;

use crate::{
    Result,
    cases::{Case, is_case_file, list_files},
    get_workspace_root,
    verify::run_cases,
};

const PACKAGES: &[&str] = &[
    "jsonlite", "survival", "MASS", "VGAM", "ordinal", "logistf", "pROC", "cmprsk", "sandwich",
    "numDeriv", "rms", "flexsurv", "emmeans", "mice", "mitml", "glmnet", "survey",
];
const COXME_PACKAGES: &[&str] = &["jsonlite", "survival", "coxme"];
const MODELS: [&str; 12] = [
    "logistic",
    "multinomial",
    "ordinal",
    "km",
    "cuminc",
    "finegray",
    "causes",
    "cox",
    "parametric",
    "flexible",
    "interval",
    "frailty",
];

/// Runs `script` with `xtask/r` as its working directory, after checking that R has `packages`.
fn run_script(rscript: &Path, packages: &[&str], script: &str, args: &[&str]) -> Result<()> {
    // Resolve a relative `rscript` path before the working directory changes.
    let has_directory = rscript.components().count() > 1;
    let rscript = if has_directory { std::path::absolute(rscript)? } else { rscript.to_owned() };
    let package_vector = format!("c('{}')", packages.join("', '"));
    let check_expression = format!(
        "quit(status = !all(nzchar(sapply({package_vector}, function(p) system.file(package = p)))))"
    );
    if !Command::new(&rscript)
        .args(["-e", &check_expression])
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return Err(format!(
            "`{}` is not an R with the packages that {script} needs.\n\
             Install R 4.2 or later, and in it run: install.packages({package_vector})\n\
             If that Rscript is not on the PATH, name it with --rscript or RSCRIPT.",
            rscript.display()
        )
        .into());
    }
    let mut command = Command::new(rscript);
    let status = command
        .arg(script)
        .args(args)
        .current_dir(get_workspace_root().join("xtask/r"))
        .status()?;
    if status.success() { Ok(()) } else { Err(format!("{script} failed: {status}").into()) }
}

#[derive(clap::Args)]
pub(crate) struct Fixtures {
    /// Change nothing, and fail if R's results differ from those in fixtures/r
    #[arg(long)]
    check: bool,
    /// The R to run
    #[arg(long, env = "RSCRIPT", default_value = "Rscript")]
    rscript: PathBuf,
    /// The R that has coxme, if it is another
    #[arg(long, env = "RSCRIPT_COXME")]
    rscript_coxme: Option<PathBuf>,
}

impl Fixtures {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let temporary_directory = tempfile::tempdir()?;
        let fixture_directory = get_workspace_root().join("fixtures/r");
        let generated_directory = temporary_directory.path();
        let coxme_rscript = self.rscript_coxme.as_ref().unwrap_or(&self.rscript);
        let directory = generated_directory.to_string_lossy();
        run_script(&self.rscript, PACKAGES, "fixtures.R", &[&directory])?;
        run_script(coxme_rscript, COXME_PACKAGES, "fixtures-coxme.R", &[&directory])?;

        let mut relative_paths = BTreeSet::new();
        fs::create_dir_all(&fixture_directory)?;
        for directory in [generated_directory, &fixture_directory] {
            for path in list_files(directory)? {
                relative_paths.insert(path.strip_prefix(directory)?.to_owned());
            }
        }
        let mut changed_count = 0;
        for relative_path in &relative_paths {
            let stored_path = fixture_directory.join(relative_path);
            let generated_path = generated_directory.join(relative_path);
            if !are_files_equivalent(&stored_path, &generated_path)? {
                println!(
                    "{} {}",
                    if self.check { "differs:" } else { "updated:" },
                    relative_path.display()
                );
                changed_count += 1;
            }
            match (self.check, generated_path.exists()) {
                (true, _) => {}
                (false, false) => fs::remove_file(stored_path)?,
                (false, true) => {
                    stored_path.parent().map_or(Ok(()), fs::create_dir_all)?;
                    fs::copy(generated_path, stored_path)?;
                }
            }
        }
        println!(
            "{} of {} files are as R writes them",
            relative_paths.len() - changed_count,
            relative_paths.len()
        );
        Ok(if self.check && changed_count > 0 { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

/// Whether both files exist and have equivalent contents. The versions in a case's `truth` may
/// differ.
fn are_files_equivalent(stored_path: &Path, generated_path: &Path) -> Result<bool> {
    Ok(match stored_path.exists() && generated_path.exists() {
        false => false,
        true if is_case_file(stored_path) => {
            Case::read(stored_path)?.is_equivalent(&Case::read(generated_path)?)
        }
        true => {
            fs::read_to_string(stored_path)?.lines().eq(fs::read_to_string(generated_path)?.lines())
        }
    })
}

#[derive(clap::Args)]
pub(crate) struct Compare {
    /// The models to compare [default: all]
    #[arg(value_name = "MODEL", value_parser = PossibleValuesParser::new(MODELS))]
    models: Vec<String>,
    /// The number of data sets for each model
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(1..100_000))]
    count: u32,
    /// The seed of the first data set; each later one has the next
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u32).range(..1 << 30))]
    seed: u32,
    /// The R to run
    #[arg(long, env = "RSCRIPT", default_value = "Rscript")]
    rscript: PathBuf,
}

impl Compare {
    pub(crate) fn run(self) -> Result<ExitCode> {
        let is_selected =
            |model: &&str| self.models.is_empty() || self.models.iter().any(|name| name == model);
        let models: Vec<&str> = MODELS.into_iter().filter(is_selected).collect();
        let seed = self.seed.to_string();
        let count = self.count.to_string();
        let cases = models.par_iter().map(|model| {
            // The generated cases persist, so that a failing one can be inspected and copied to the
            // fixtures.
            let directory = get_workspace_root().join("target/compare").join(model);
            if directory.exists() {
                fs::remove_dir_all(&directory)?;
            }
            let args = [&directory.to_string_lossy(), *model, &seed, &count];
            run_script(&self.rscript, PACKAGES, "random.R", &args)?;
            Case::read_all(&directory)
        });
        let cases: Vec<Case> = cases.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        Ok(run_cases(&cases, "Model", |case| case.args[0].clone()))
    }
}
