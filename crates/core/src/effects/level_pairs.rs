//! The order in which the levels of a factor are compared.

/// Every pair `[compared, baseline]` of `level_count` levels. With a `reference`, each later level
/// is compared with each earlier one, where the reference counts as the first. With none, each
/// earlier level is compared with each later one, as in SAS.
pub fn list_level_pairs(level_count: usize, reference: Option<usize>) -> Vec<[usize; 2]> {
    let others = (0..level_count).filter(|&level| Some(level) != reference);
    let order = Vec::from_iter(reference.into_iter().chain(others));
    let mut pairs = Vec::new();
    for (position, &earlier) in order.iter().enumerate() {
        for &later in &order[position + 1..] {
            pairs.push(if reference.is_some() { [later, earlier] } else { [earlier, later] });
        }
    }
    pairs
}
