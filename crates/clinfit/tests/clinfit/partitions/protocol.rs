//! What passes between the client and a cluster, and what happens when that fails.

use std::sync::{Arc, Mutex};

use clinfit::{
    AnalysisOutput, AnalysisRequest, Column, Error, ErrorKind, Frame, Result,
    analysis::{
        ignore_progress,
        partition::{
            Cluster, LocalPartitions, Partition, Task, merge_summaries, run_partitioned_analysis,
        },
    },
};
use clinfit_testing::assert_error_kind;
use serde_json::json;

use super::{comparison::build_request, data::Data};

/// Partitions that record each summary, and are replaced from one pass on.
struct RecordingCluster {
    partitions: LocalPartitions,
    /// The index of a pass, and the partitions from then on. Without them, every task fails.
    replacement: Option<(usize, Option<LocalPartitions>)>,
    summaries: Mutex<Vec<Vec<u8>>>,
}

impl Cluster for RecordingCluster {
    fn run_task(&self, task: Task) -> Result<Vec<u8>> {
        let mut summaries = self.summaries.lock().unwrap();
        let summary = match &self.replacement {
            Some((pass, replacement)) if summaries.len() >= *pass => match replacement {
                Some(partitions) => partitions.run_task(task),
                None => Err(Error::new(ErrorKind::Cancelled, "the cluster is closed")),
            },
            _ => self.partitions.run_task(task),
        };
        summaries.push(summary.clone().unwrap_or_default());
        summary
    }
}

fn run_recorded(
    request: &AnalysisRequest,
    frames: Vec<Frame>,
    replacement: Option<(usize, Option<LocalPartitions>)>,
) -> (Result<AnalysisOutput>, Vec<Vec<u8>>) {
    let partitions = LocalPartitions::new(frames);
    let cluster =
        Arc::new(RecordingCluster { partitions, replacement, summaries: Mutex::default() });
    let result = run_partitioned_analysis(request, cluster.clone(), &ignore_progress);
    (result, cluster.summaries.lock().unwrap().clone())
}

#[test]
fn rejects_options_that_need_rows_before_any_task() {
    let survival = "Surv(day, status) ~ age";
    let cases = [
        ("logistic", "y ~ age + strata(site)", json!({})),
        ("logistic", "y ~ age + cluster(site)", json!({})),
        ("logistic", "y ~ age", json!({"cutoffs": [0.2]})),
        ("logistic", "y ~ age", json!({"data": {"id": "site"}})),
        ("logistic", "y ~ age", json!({"regression": {"variance": "corrected"}})),
        ("logistic", "y ~ age", json!({"regression": {"residuals": true}})),
        ("logistic", "y ~ age", json!({"regression": {"imputation": {"count": 5}}})),
        ("logistic", "y ~ sex", json!({"regression": {"effects": {"marginal": "sex"}}})),
        ("logistic", "y ~ age", json!({"prediction": {"rows": true}})),
        ("ordinal", "grade ~ sex", json!({"model": "adjacent", "method": "wls"})),
        ("cox", survival, json!({"ties": "discrete"})),
        ("cox", survival, json!({"log_minus_log": ["sex"]})),
        ("cox", "Surv(day, status) ~ age + tt(age, log(t))", json!({})),
        ("parametric", survival, json!({"distribution": "all"})),
        ("kaplan_meier", "Surv(day, status) ~ sex", json!({})),
    ];
    let frames = Data::simulate().split_at(&[200]);
    for (procedure, formula, options) in cases {
        let (result, summaries) =
            run_recorded(&build_request(procedure, formula, options), frames.clone(), None);
        assert!(
            assert_error_kind(result, ErrorKind::Option).problem().contains("partitioned data"),
            "{formula}"
        );
        assert!(summaries.is_empty());
    }
}

#[test]
fn returns_the_failure_of_any_pass() {
    let frames = Data::simulate().split_at(&[200]);
    let weighted = json!({"data": {"weights": "weight"}});
    for (procedure, formula) in [
        ("cox", "Surv(day, status) ~ rcs(age, 3) + strata(sex)"),
        ("ordinal", "grade ~ age + age_months"),
        ("parametric", "Surv(time, status) ~ age"),
    ] {
        let mut request = build_request(procedure, formula, weighted.clone());
        request.output.retain_model = true;
        let pass_count = run_recorded(&request, frames.clone(), None).1.len();
        for pass in 0..pass_count {
            let (result, summaries) = run_recorded(&request, frames.clone(), Some((pass, None)));
            assert_error_kind(result, ErrorKind::Cancelled);
            assert_eq!(summaries.len(), pass + 1);
        }
    }
}

#[test]
fn detects_changed_values_but_accepts_moved_rows() {
    let mut data = Data::simulate();
    let request = build_request("logistic", "y ~ age", json!({}));
    let frames = data.split_at(&[200]);
    let moved = LocalPartitions::new(data.split_by_level());
    run_recorded(&request, frames.clone(), Some((4, Some(moved)))).0.unwrap();
    data.numbers.get_mut("age").unwrap()[7] += 1.0;
    let changed = LocalPartitions::new(data.split_at(&[200]));
    assert_error_kind(run_recorded(&request, frames, Some((4, Some(changed)))).0, ErrorKind::Data);
}

#[test]
fn sends_summaries_that_do_not_grow_with_the_rows() {
    let data = Data::simulate();
    for (procedure, formula) in
        [("logistic", "y ~ age + stage"), ("cox", "Surv(day, status) ~ age + stage")]
    {
        let request = build_request(procedure, formula, json!({}));
        let [small, large] = [1, 10].map(|copy_count| {
            let frames = vec![data.build_frame(&Vec::from_iter(0..400).repeat(copy_count))];
            run_recorded(&request, frames, None).1.iter().map(Vec::len).max().unwrap()
        });
        // Only the digits of the counts differ.
        assert!(large < small + small / 10, "{small} and {large} bytes");
    }
}

#[test]
fn keeps_identifiers_in_the_partitions() {
    let identifiers = Vec::from_iter((0..3000).map(|index| format!("patient-{index}")));
    let create_frame = |identifiers: &[String]| {
        let outcomes = Vec::from_iter((0..identifiers.len()).map(|row| (row % 2) as f64));
        let column = Column::text(identifiers.iter().map(String::as_str));
        Frame::new([("id", column), ("y", Column::numbers(outcomes))]).unwrap()
    };
    let request =
        build_request("logistic", "y ~ 1", json!({"data": {"filter": "id != \"patient-7\""}}));
    let (result, summaries) =
        run_recorded(&request, identifiers.chunks(1500).map(create_frame).collect(), None);
    assert_eq!(json!(result.unwrap().report)["summary"]["n"], 2999);
    assert!(
        summaries.iter().all(|summary| !String::from_utf8_lossy(summary).contains("patient-8"))
    );
}

#[test]
fn rejects_invalid_messages() {
    struct InvalidCluster(Vec<u8>);
    impl Cluster for InvalidCluster {
        fn run_task(&self, _: Task) -> Result<Vec<u8>> {
            Ok(self.0.clone())
        }
    }
    let request = build_request("logistic", "y ~ age", json!({}));
    let partition = Partition::new(0, Ok(Data::simulate().build_whole_frame()));
    for summary in [Vec::new(), partition.run_task(b"invalid"), merge_summaries(&[[255; 9]])] {
        let result =
            run_partitioned_analysis(&request, Arc::new(InvalidCluster(summary)), &ignore_progress);
        assert_error_kind(result, ErrorKind::Option);
    }
}
