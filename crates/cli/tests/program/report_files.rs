//! The file of `--report`: its provenance, and appending to a Word document.

use std::{fs, path::Path};

use clinfit::report::WordDocument;

use crate::{run_command, run_program};

const COX: &str = "cox example:kidney Surv(time,status)~sex";
/// The checksum of `DATA`, from coreutils' `sha256sum`.
const DATA_SHA256: &str = "9853144d987c59e4a97da51e4b4f3bf4e535218fd3899adbbc74f37ead8475c9";
const DATA: &str = "y,w,x\n0,1,1\n1,2,2\n0,1,3\n1,1,4\n0,1,9\n";

fn count_sections(path: &Path) -> usize {
    WordDocument::from_bytes(&fs::read(path).unwrap()).unwrap().section_count()
}

/// The value of each provenance line of the page at `path`, with its entities decoded.
fn read_provenance(path: &Path) -> Vec<String> {
    let page = fs::read_to_string(path).unwrap();
    let lines = page.split_once("<h2>Provenance</h2>").unwrap().1.lines();
    let values = lines.filter_map(|line| line.split_once("<dd>")?.1.strip_suffix("</dd>"));
    values
        .map(|value| value.replace("&#x27;", "'").replace("&lt;", "<").replace("&#x2f;", "/"))
        .collect()
}

#[test]
fn report_states_provenance_without_directories() {
    let directory = tempfile::tempdir().unwrap();
    let home = directory.path().join("ann_smith");
    fs::create_dir(&home).unwrap();
    fs::write(home.join("my trial.csv"), DATA).unwrap();
    let format_path = |name: &str| home.join(name).to_str().unwrap().to_owned();
    let result = run_program(
        directory.path(),
        &[
            "logistic",
            &format_path("my trial.csv"),
            "y ~ x",
            "--weights",
            "w",
            "--where",
            "x < 9",
            &format!("--report={}", format_path("page.html")),
            "--residuals",
            "ann_smith/residuals.csv",
            "--plots",
            home.to_str().unwrap(),
        ],
        "",
    );
    assert_eq!(result.status, 0, "{}", result.stderr);
    let command = "clinfit logistic 'my trial.csv' 'y ~ x' --weights w --where 'x < 9' \
                   --report=page.html --residuals residuals.csv --plots DIR";
    let program = format!("clinfit {}", env!("CARGO_PKG_VERSION"));
    let expected = [&program, command, "my trial.csv", DATA_SHA256, "x < 9", "w", "none"];
    assert_eq!(read_provenance(&home.join("page.html")), expected);
    assert!(!fs::read_to_string(home.join("page.html")).unwrap().contains("ann_smith"));
}

#[test]
fn report_identifies_standard_input_and_saved_model() {
    let directory = tempfile::tempdir().unwrap();
    let run =
        |line: &str| run_program(directory.path(), &Vec::from_iter(line.split(' ')), DATA).status;
    assert_eq!(run("logistic - y~x --save-exact model.json"), 0);
    assert_eq!(run("predict ./model.json - --report page.html"), 0);
    let values = read_provenance(&directory.path().join("page.html"));
    assert_eq!(values[1..3], ["clinfit predict model.json - --report page.html", "model.json"]);
    assert_eq!(values[3].len(), DATA_SHA256.len());
    assert_eq!(values[4..6], ["standard input", DATA_SHA256]);
}

#[test]
fn append_adds_a_section_and_plain_report_starts_again() {
    let directory = tempfile::tempdir().unwrap();
    for (options, expected_count) in [(" --append", 1), (" --append", 2), ("", 1)] {
        let result = run_command(
            directory.path(),
            &format!("describe example:kidney --report r.docx{options}"),
        );
        assert_eq!(result.status, 0, "{}", result.stderr);
        assert_eq!(count_sections(&directory.path().join("r.docx")), expected_count);
    }
}

#[cfg(unix)]
#[test]
fn concurrent_appends_lose_no_section() {
    const RUN_COUNT: usize = 6;
    let directory = tempfile::tempdir().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..RUN_COUNT {
            scope.spawn(|| {
                run_command(directory.path(), "describe example:kidney --report r.docx --append")
            });
        }
    });
    assert_eq!(count_sections(&directory.path().join("r.docx")), RUN_COUNT);
}

#[test]
fn foreign_document_is_never_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("r.docx");
    fs::write(&path, "edited").unwrap();
    for options in ["", " --append"] {
        let result = run_command(directory.path(), &format!("{COX} --report r.docx{options}"));
        assert_eq!((result.status, &*result.stdout), (1, ""), "{}", result.stderr);
        assert_eq!(fs::read_to_string(&path).unwrap(), "edited");
    }
}

#[test]
fn rejects_unsupported_report_options() {
    let directory = tempfile::tempdir().unwrap();
    for options in ["--append", "--append --report r.html", "--report r.pdf"] {
        assert_eq!(
            run_command(directory.path(), &format!("{COX} {options}")).status,
            2,
            "{options}"
        );
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn validation_report_states_both_models_and_the_weights() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path();
    fs::create_dir(path.join("ann_smith")).unwrap();
    fs::write(path.join("data.csv"), DATA).unwrap();
    for line in [
        "logistic data.csv y~x --save-exact new.json",
        "logistic data.csv y~1 --save-exact ann_smith/old.json",
        "validate new.json data.csv --compare ann_smith/old.json --weights w --freq x --report page.html",
    ] {
        let result = run_command(path, line);
        assert_eq!(result.status, 0, "{line}: {}", result.stderr);
    }
    let values = read_provenance(&path.join("page.html"));
    assert_eq!([&values[2], &values[4]], ["new.json", "old.json"]);
    assert_eq!(values[6..], ["data.csv", DATA_SHA256, "none", "w", "x"]);
    assert!(!fs::read_to_string(path.join("page.html")).unwrap().contains("ann_smith"));
}
