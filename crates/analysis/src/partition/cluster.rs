//! The interface to whatever holds the partitions.

use clinfit_core::Result;
use clinfit_formula::Frame;

use super::{protocol::merge_summaries, worker::Partition};

/// One pass over the partitions.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Task<'a> {
    /// The argument of [`Partition::run_task`].
    pub bytes: &'a [u8],
    /// Whether the [`Partition`]s fit in memory, and so should be kept for the next task. Otherwise
    /// each should be read, run and dropped.
    pub retains_partitions: bool,
    /// The number of summaries to merge at once, which is small if they are large.
    pub fan_in: usize,
}

/// Runs tasks on partitions.
pub trait Cluster: Send + Sync {
    /// Runs `task` on every partition, and returns the merged summary. Merging consecutive
    /// partitions, in groups of [`Task::fan_in`], makes the result reproducible.
    ///
    /// # Errors
    /// If a partition cannot be reached. Invalid data is not an error here: it is in the summary.
    fn run_task(&self, task: Task) -> Result<Vec<u8>>;

    /// The bytes of memory that the workers have together, if that is known.
    fn memory_limit(&self) -> Option<usize> {
        None
    }
}

/// Partitions in this process.
#[derive(Debug)]
pub struct LocalPartitions(Vec<Partition>);

impl LocalPartitions {
    /// One partition for each of `frames`.
    pub fn new(frames: impl IntoIterator<Item = Frame>) -> Self {
        Self((0..).zip(frames).map(|(index, frame)| Partition::new(index, Ok(frame))).collect())
    }
}

impl Cluster for LocalPartitions {
    fn run_task(&self, task: Task) -> Result<Vec<u8>> {
        let mut summaries =
            Vec::from_iter(self.0.iter().map(|partition| partition.run_task(task.bytes)));
        while summaries.len() > task.fan_in {
            summaries = summaries.chunks(task.fan_in).map(merge_summaries).collect();
        }
        Ok(merge_summaries(&summaries))
    }
}
