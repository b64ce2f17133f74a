//! The Aalen-Johansen recursion over a timeline whose entries hold their group and cause.
//!
//! It fills columns for a block of exit times. Everything but the running sums and products is then
//! vectorised, and no branch depends on a row's group or cause.

use clinfit_core::{kernel::add_compensated, vectorised};

use crate::{
    curves::{Timeline, TimelineEntry},
    outcome::are_tied,
};

/// The low bits of an entry's code hold its cause's code, and the others its group.
const CAUSE_BIT_COUNT: u32 = 6;

/// The number of exit times in a block.
pub(super) const STEP_COUNT: usize = 128;

/// A value for each exit time of a block.
pub(super) type Column = [f64; STEP_COUNT];

/// The code of a timeline entry. `cause_code` is 0 for censoring, or 1 plus the index of a cause.
pub(super) fn pack_code(group: u32, cause_code: u8) -> u32 {
    group << CAUSE_BIT_COUNT | u32::from(cause_code)
}

#[inline(always)]
pub(super) fn get_group(entry: TimelineEntry) -> usize {
    entry.group() >> CAUSE_BIT_COUNT
}

#[inline(always)]
pub(super) fn has_cause(entry: TimelineEntry, cause: usize) -> bool {
    entry.group() & ((1 << CAUSE_BIT_COUNT) - 1) == cause + 1
}

/// `numerator / denominator`, or 0 if `denominator` is not positive.
#[inline(always)]
pub(super) fn divide_or_zero(numerator: f64, denominator: f64) -> f64 {
    if denominator > 0.0 { numerator / denominator } else { 0.0 }
}

/// The factor that makes the variance of `event_count` tied events among `at_risk` unbiased.
#[inline(always)]
pub(super) fn compute_tie_factor(event_count: f64, at_risk: f64) -> f64 {
    if event_count <= 1.0 { 1.0 } else { (at_risk - event_count) / (at_risk - 1.0) }
}

/// One group's estimates for one cause at one exit time. Every count is weighted.
#[derive(Debug, Clone, Copy)]
pub(super) struct IncidenceStep {
    pub(super) at_risk: f64,
    pub(super) cause_events: f64,
    pub(super) other_events: f64,
    /// The weight at risk that does not fail. It is exactly 0 if every row fails.
    pub(super) survivors: f64,
    /// The probability of no failure just before this time, and just after it.
    pub(super) previous_survival: f64,
    pub(super) survival: f64,
    pub(super) previous_incidence: f64,
    pub(super) incidence: f64,
}

impl IncidenceStep {
    /// The variances of the masses that fail here, of the cause and of the others (Aalen, 1978).
    #[inline(always)]
    pub(super) fn compute_mass_variances(&self) -> [f64; 2] {
        let squared_mass = (self.previous_survival / self.at_risk).powi(2);
        let compute_variance =
            |events| squared_mass * events * compute_tie_factor(events, self.at_risk);
        [compute_variance(self.cause_events), compute_variance(self.other_events)]
    }
}

/// The changes of one group's risk set at each time of a block.
#[derive(Clone)]
struct RiskSetChanges {
    /// The frequencies that enter before the time, and that exit at it.
    entry_counts: Column,
    exit_counts: Column,
    /// The weights that are censored, that fail of another cause, and that fail of the cause.
    exit_weights: [Column; 3],
}

impl RiskSetChanges {
    const EMPTY: Self = Self {
        entry_counts: [0.0; STEP_COUNT],
        exit_counts: [0.0; STEP_COUNT],
        exit_weights: [[0.0; STEP_COUNT]; 3],
    };
}

/// What a group with case weights needs beyond [`RiskSetChanges`]. The sums are compensated, because
/// removing a dominant weight would otherwise cause catastrophic cancellation.
#[derive(Clone)]
struct WeightChanges {
    /// The weight at risk at the previous time.
    total: [f64; 2],
    /// Its change before each time, and before the first time of the next block.
    changes: [[f64; 2]; STEP_COUNT + 1],
    failure_counts: Column,
}

/// One group's [`IncidenceStep`] at each time of a block.
#[derive(Clone)]
pub(super) struct GroupSteps {
    changes: RiskSetChanges,
    weights: Option<Box<WeightChanges>>,
    /// The frequency at risk after the block.
    final_count: f64,
    at_risk_counts: Column,
    at_risk: Column,
    survivors: Column,
    /// These start with the value before the block.
    survival: [f64; STEP_COUNT + 1],
    incidence: [f64; STEP_COUNT + 1],
}

impl GroupSteps {
    fn new(is_weighted: bool) -> Self {
        let create_weights = || WeightChanges {
            total: [0.0; 2],
            changes: [[0.0; 2]; STEP_COUNT + 1],
            failure_counts: [0.0; STEP_COUNT],
        };
        Self {
            changes: RiskSetChanges::EMPTY,
            weights: is_weighted.then(|| create_weights().into()),
            final_count: 0.0,
            at_risk_counts: [0.0; STEP_COUNT],
            at_risk: [0.0; STEP_COUNT],
            survivors: [0.0; STEP_COUNT],
            survival: [1.0; STEP_COUNT + 1],
            incidence: [0.0; STEP_COUNT + 1],
        }
    }

    /// The estimates at the time `index` of the block.
    #[inline(always)]
    pub(super) fn get_step(&self, index: usize) -> IncidenceStep {
        IncidenceStep {
            at_risk: self.at_risk[index],
            cause_events: self.changes.exit_weights[2][index],
            other_events: self.changes.exit_weights[1][index],
            survivors: self.survivors[index],
            previous_survival: self.survival[index],
            survival: self.survival[index + 1],
            previous_incidence: self.incidence[index],
            incidence: self.incidence[index + 1],
        }
    }

    /// Whether no row remains at risk after the time `index`.
    pub(super) fn is_exhausted(&self, index: usize) -> bool {
        self.at_risk_counts[index] == self.changes.exit_counts[index]
    }

    /// Starts the block that follows a full one.
    fn start_block(&mut self) {
        self.changes = RiskSetChanges::EMPTY;
        self.survival[0] = self.survival[STEP_COUNT];
        self.incidence[0] = self.incidence[STEP_COUNT];
        if let Some(weights) = &mut self.weights {
            weights.changes[0] = weights.changes[STEP_COUNT];
            weights.changes[1..].fill([0.0; 2]);
            weights.failure_counts.fill(0.0);
        }
    }

    /// Computes the estimates at the first `length` times from their changes.
    #[inline(always)]
    fn finish_block(&mut self, length: usize) {
        let length = length.min(STEP_COUNT);
        let RiskSetChanges { entry_counts, exit_counts, exit_weights: [_, others, events] } =
            &self.changes;
        let mut count = self.final_count;
        for i in 0..length {
            self.at_risk_counts[i] = count + entry_counts[i];
            count += entry_counts[i] - exit_counts[i];
        }
        self.final_count = count;
        self.at_risk = self.at_risk_counts;
        for i in 0..length {
            self.survivors[i] = self.at_risk[i] - events[i] - others[i];
        }
        if let Some(weights) = &mut self.weights {
            for i in 0..length {
                for term in weights.changes[i] {
                    add_compensated(&mut weights.total, term);
                }
                let count = self.at_risk_counts[i];
                self.at_risk[i] =
                    if count > 0.0 { weights.total[0] + weights.total[1] } else { 0.0 };
                let survivors = (self.at_risk[i] - events[i] - others[i]).max(0.0);
                self.survivors[i] = if weights.failure_counts[i] < count { survivors } else { 0.0 };
            }
        }
        let mut hazards = [0.0; STEP_COUNT];
        let mut fractions = [0.0; STEP_COUNT];
        for i in 0..length {
            let at_risk = self.at_risk[i];
            hazards[i] = divide_or_zero(events[i], at_risk);
            fractions[i] = divide_or_zero(self.survivors[i], at_risk) + f64::from(at_risk <= 0.0);
        }
        let mut survival = self.survival[0];
        let mut incidence = self.incidence[0];
        for i in 0..length {
            incidence += survival * hazards[i];
            survival *= fractions[i];
            self.incidence[i + 1] = incidence;
            self.survival[i + 1] = survival;
        }
    }
}

/// The estimates of one cause in each group of a timeline, one block of exit times at a time.
pub(super) struct IncidenceSteps<'a> {
    timeline: &'a Timeline,
    cause: usize,
    pub(super) groups: Vec<GroupSteps>,
    length: usize,
    pub(super) times: Column,
    /// The offsets into the timeline of each time's entries and exits, and their ends.
    entry_bounds: [usize; STEP_COUNT + 1],
    exit_bounds: [usize; STEP_COUNT + 1],
}

impl<'a> IncidenceSteps<'a> {
    /// The state before the first block. With a `group_count` of 1, all rows are one group.
    pub(super) fn new(timeline: &'a Timeline, group_count: usize, cause: usize) -> Self {
        Self {
            timeline,
            cause,
            groups: vec![GroupSteps::new(timeline.is_weighted()); group_count],
            length: 0,
            times: [0.0; STEP_COUNT],
            entry_bounds: [0; STEP_COUNT + 1],
            exit_bounds: [0; STEP_COUNT + 1],
        }
    }

    /// The number of times in the block.
    #[inline(always)]
    pub(super) fn time_count(&self) -> usize {
        // The bound lets the compiler omit the checks of indices into a column.
        self.length.min(STEP_COUNT)
    }

    fn entries(&self) -> &'a [TimelineEntry] {
        self.timeline.entries.as_ref().unwrap_or(&self.timeline.exits)
    }

    /// The entries since the time before `index`, and the exits at it.
    pub(super) fn get_rows(&self, index: usize) -> [&'a [TimelineEntry]; 2] {
        [
            &self.entries()[self.entry_bounds[index]..self.entry_bounds[index + 1]],
            &self.timeline.exits[self.exit_bounds[index]..self.exit_bounds[index + 1]],
        ]
    }

    /// Moves to the next block, and returns whether there is one.
    pub(super) fn advance_block(&mut self) -> bool {
        if self.exit_bounds[self.length] == self.timeline.exits.len() {
            return false;
        }
        if self.length > 0 {
            self.entry_bounds[0] = self.entry_bounds[self.length];
            self.exit_bounds[0] = self.exit_bounds[self.length];
            self.groups.iter_mut().for_each(GroupSteps::start_block);
        }
        match self.timeline.has_unit_weights() {
            true => self.add_exits::<true>(),
            false => self.add_exits::<false>(),
        }
        self.add_entries();
        vectorised!(for group in &mut self.groups {
            group.finish_block(self.length);
        });
        true
    }

    fn add_exits<const HAS_UNIT_WEIGHTS: bool>(&mut self) {
        let groups = &mut self.groups[..];
        let mut end = self.exit_bounds[0];
        let mut time = self.timeline.exits[end].time;
        let mut index = 0;
        for &exit in &self.timeline.exits[end..] {
            index += usize::from(exit.time != time);
            if index >= STEP_COUNT {
                break;
            }
            time = exit.time;
            end += 1;
            self.times[index] = time;
            self.exit_bounds[index + 1] = end;
            let (frequency, weight) = if HAS_UNIT_WEIGHTS {
                (1.0, 1.0)
            } else {
                self.timeline.get_frequency_and_weight(exit)
            };
            let group = &mut groups[get_group(exit).min(groups.len() - 1)];
            let status = usize::from(exit.is_event()) + usize::from(has_cause(exit, self.cause));
            group.changes.exit_counts[index] += frequency;
            group.changes.exit_weights[status][index] += frequency * weight;
            if !HAS_UNIT_WEIGHTS && let Some(weights) = &mut group.weights {
                add_compensated(&mut weights.changes[index + 1], -frequency * weight);
                weights.failure_counts[index] += frequency * f64::from(exit.is_event());
            }
        }
        self.length = STEP_COUNT.min(index + 1);
    }

    fn add_entries(&mut self) {
        let entries = self.entries();
        let last_group = self.groups.len() - 1;
        let mut end = self.entry_bounds[0];
        if self.timeline.entries.is_none() && self.timeline.has_unit_weights() && end == 0 {
            let mut counts = vec![0_usize; self.groups.len()];
            for &entry in entries {
                counts[get_group(entry).min(last_group)] += 1;
            }
            for (group, count) in self.groups.iter_mut().zip(counts) {
                group.changes.entry_counts[0] = count as f64;
            }
            end = entries.len();
        }
        if end == entries.len() {
            return self.entry_bounds[1..].fill(end);
        }
        for (index, &time) in self.times[..self.length].iter().enumerate() {
            let has_entered = |entry: &&TimelineEntry| {
                self.timeline.entries.is_none() || !are_tied(entry.time, time)
            };
            for &entry in entries[end..].iter().take_while(has_entered) {
                let (frequency, weight) = self.timeline.get_frequency_and_weight(entry);
                let group = &mut self.groups[get_group(entry).min(last_group)];
                group.changes.entry_counts[index] += frequency;
                if let Some(weights) = &mut group.weights {
                    add_compensated(&mut weights.changes[index], frequency * weight);
                }
                end += 1;
            }
            self.entry_bounds[index + 1] = end;
        }
    }
}
