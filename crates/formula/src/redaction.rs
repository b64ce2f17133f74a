//! Removes from a recipe the labels that could identify a patient.

use foldhash::{HashMap, HashSet};

use crate::{model_data::ModelData, recipe::Recipe};

/// A text value is kept only if at least this many subjects have it.
const MIN_SUBJECT_COUNT: usize = 10;

impl ModelData {
    /// Removes from `recipe` each value of a compared text column, and each value label of a
    /// converted one, that fewer than ten subjects have.
    #[doc(hidden)]
    pub fn remove_rare_text_values(&self, mut recipe: Recipe) -> Recipe {
        for (name, values) in &mut recipe.0.text_values {
            let Some(frequent_values) = self.collect_frequent_values(name) else { continue };
            let value_count = values.len();
            values.retain(|value| frequent_values.contains(&**value));
            if values.len() < value_count {
                recipe.0.partial_text_values.insert(name.clone());
            }
        }
        for (name, mut levels) in std::mem::take(&mut recipe.0.value_labels) {
            if recipe.0.converts_column(&name) {
                let frequent_values = self.collect_frequent_values(&name).unwrap_or_default();
                levels.retain(|(_, label)| {
                    frequent_values.contains(&**label) || recipe.0.names_label(label)
                });
            }
            recipe.0.value_labels.insert(name, levels);
        }
        recipe
    }

    /// The values of the text column `name` that at least `MIN_SUBJECT_COUNT` subjects have.
    fn collect_frequent_values(&self, name: &str) -> Option<HashSet<&str>> {
        let text = self.frame.column(name).ok()?.as_text()?;
        if let Some(counts) =
            self.partitioned_text_counts.as_ref().and_then(|counts| counts.get(name))
        {
            let frequent_counts = counts.iter().filter(|&(_, &count)| count >= MIN_SUBJECT_COUNT);
            return Some(frequent_counts.map(|(value, _)| value.as_str()).collect());
        }
        let subjects = self.id.as_ref().or(self.design.clusters());
        let mut subjects_by_value: HashMap<&str, HashSet<usize>> = HashMap::default();
        for (index, row) in self.source_rows().enumerate() {
            let subject_set =
                subjects_by_value.entry(text.get(row).unwrap_or_default()).or_default();
            if subject_set.len() < MIN_SUBJECT_COUNT {
                subject_set.insert(subjects.map_or(index, |groups| groups.codes()[index] as usize));
            }
        }
        subjects_by_value.retain(|_, subject_set| subject_set.len() >= MIN_SUBJECT_COUNT);
        Some(subjects_by_value.into_keys().collect())
    }
}

impl Recipe {
    /// The recipe with only the strata in `labels`.
    #[must_use]
    #[doc(hidden)]
    pub fn retain_strata(mut self, labels: &[&str]) -> Self {
        if labels.is_empty() {
            return self.without_strata();
        }
        let Some(strata) = &mut self.0.strata else { return self };
        let retained = HashSet::from_iter(labels.iter().copied());
        let stratum_count = strata.labels.len();
        strata.labels.retain(|label| retained.contains(&**label));
        strata.omitted_count = stratum_count - strata.labels.len();
        // The label of crossed strata joins their levels with commas.
        let retained_levels = HashSet::from_iter(labels.iter().flat_map(|label| label.split(", ")));
        for stratifier in &mut strata.stratifiers {
            stratifier.levels.retain(|level| {
                level.split(", ").all(|component| retained_levels.contains(component))
            });
        }
        self
    }
}
