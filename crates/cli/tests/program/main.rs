//! End-to-end tests of the program: exit statuses, messages and files.

mod coded_factors;
mod exit_status;
mod frailty;
mod frailty_baselines;
mod inference;
mod input_validation;
mod keywords;
mod library_parity;
mod option_pairs;
mod options;
mod output_files;
mod parametric;
mod penalised;
mod presentation;
mod prespecified;
mod report_files;
mod validation;

use std::{
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

/// The exit status, standard output and standard error of a run.
struct RunOutput {
    status: i32,
    stdout: String,
    stderr: String,
}

fn run_program(directory: &Path, args: &[&str], input: &str) -> RunOutput {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clinfit"));
    let mut child = command
        .args(args)
        .current_dir(directory)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // The program may end before it reads.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    let decode_utf8 = |bytes| String::from_utf8(bytes).unwrap();
    RunOutput {
        status: output.status.code().unwrap(),
        stdout: decode_utf8(output.stdout),
        stderr: decode_utf8(output.stderr),
    }
}

/// Runs a command whose arguments hold no spaces.
fn run_command(directory: &Path, line: &str) -> RunOutput {
    run_program(directory, &Vec::from_iter(line.split(' ')), "")
}

fn parse_json(result: &RunOutput) -> serde_json::Value {
    assert_eq!(result.status, 0, "{}", result.stderr);
    serde_json::from_str(&result.stdout).unwrap()
}

fn run_in_case(case: &str, line: &str) -> RunOutput {
    run_command(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/inference").join(case),
        line,
    )
}
