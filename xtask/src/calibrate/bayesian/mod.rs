//! Simulation-based calibration of the Bayesian models (Talts and others, 2018).
//!
//! If parameters are drawn from the prior and data from the parameters, then the rank of each true
//! value among independent posterior draws is uniform, unless the posterior or the sampler is wrong.

mod model;
mod simulate;

use clinfit::{
    bayes::{ChainRng, Sampler, rand::SeedableRng},
    core::distribution::chi_square_sf,
    frailty::{BayesFit, FrailtyDistribution},
};
use rayon::prelude::*;

use self::{
    model::{Baseline, Model, Parameters},
    simulate::Study,
};
use crate::Result;

/// The number of draws that a true value is ranked among, which gives 100 possible ranks.
const THINNED_DRAW_COUNT: usize = 99;
const BIN_COUNT: usize = 10;
/// The maximum thinning interval.
const MAX_THINNING: usize = 1024;
/// The probability that a run fails when every sampler is correct.
const FAMILYWISE_ERROR_RATE: f64 = 0.01;

/// The ranked quantities. The log-likelihood detects a sampler that ignores the data, which the
/// parameters alone do not. Of a piecewise baseline, `log_rate` is the first piece's and `last_rate`
/// the last one's. `dispersion` is the frailty's standard deviation or stable index.
const QUANTITIES: [&str; 8] =
    ["arm", "dose", "log_rate", "last_rate", "shape", "dispersion", "log_frailty", "likelihood"];

/// One value for each of [`QUANTITIES`], or `None` where the model lacks it.
type PerQuantity<T> = [Option<T>; QUANTITIES.len()];

/// Every posterior with a proper prior, which excludes the Bayesian bootstrap.
fn list_models() -> Vec<Model> {
    let mut models = Vec::new();
    for baseline in Baseline::ALL {
        let frailties = FrailtyDistribution::ALL.map(Some);
        for frailty in [None].into_iter().chain(frailties) {
            for is_truncated in [false, true] {
                let sampler = Sampler::Nuts;
                let model = Model { baseline, frailty, is_truncated, sampler, is_conjugate: false };
                if !model.is_defined() {
                    continue;
                }
                let metropolis = Model { sampler: Sampler::Metropolis, ..model };
                models.extend([model, metropolis]);
                if frailty == Some(FrailtyDistribution::LogNormal) && !is_truncated {
                    models.push(Model { is_conjugate: true, ..metropolis });
                }
            }
        }
    }
    models
}

/// The models whose labels include every word of `filter`, each with its index among all models.
fn select_models(filter: &[String]) -> Result<Vec<(u64, Model)>> {
    let is_selected = |(_, model): &(u64, Model)| {
        filter.iter().all(|word| model.list_labels().contains(&&**word))
    };
    let models = Vec::from_iter((0..).zip(list_models()).filter(is_selected));
    if models.is_empty() {
        return Err(format!("no line has all of the words {}", filter.join(", ")).into());
    }
    Ok(models)
}

/// Samples a chain whose effective size is at least [`THINNED_DRAW_COUNT`], unless thinning reaches
/// [`MAX_THINNING`]. Returns the fit and its thinning interval.
fn sample_posterior(model: Model, study: &Study, seed: u64) -> Result<(BayesFit, usize)> {
    let mut bayes = model.build_options()?;
    let (outcome, design, groups) = study.build_inputs()?;
    bayes.sampling.chains = 1;
    bayes.sampling.seed = seed;
    let mut thinning = if model.sampler == Sampler::Nuts { 4 } else { 16 };
    loop {
        bayes.sampling.draws = Some(THINNED_DRAW_COUNT * thinning);
        let fit = bayes.fit(&outcome, &design, groups.as_ref())?;
        let summary = fit.summary();
        if summary.min_ess_bulk.min(summary.min_ess_tail) >= THINNED_DRAW_COUNT as f64
            || thinning >= MAX_THINNING
        {
            return Ok((fit, thinning));
        }
        thinning *= 4;
    }
}

/// The ranks of the true values in one simulated study.
fn simulate_ranks(model: Model, seed: u64) -> Result<PerQuantity<usize>> {
    let mut rng = ChainRng::seed_from_u64(seed);
    // The chain takes stream 0 of the same seed.
    rng.set_stream(u64::MAX);
    let (truth, study) = loop {
        let truth = model.draw_parameters(&mut rng)?;
        let study = Study::simulate(model, &truth, &mut rng)?;
        if study.can_be_fitted() {
            break (truth, study);
        }
    };
    let compute_quantities = |parameters: &Parameters| -> PerQuantity<f64> {
        [
            Some(parameters.arm),
            Some(parameters.dose),
            model.baseline.is_parametric().then_some(parameters.log_rates[0]),
            (model.baseline == Baseline::Piecewise).then_some(parameters.log_rates[2]),
            (model.baseline == Baseline::Weibull).then_some(parameters.shape),
            model.frailty.map(|_| parameters.dispersion),
            model.frailty.map(|_| parameters.log_frailties[0]),
            Some(study.log_likelihood(parameters)),
        ]
    };
    let (fit, thinning) = sample_posterior(model, &study, seed)?;
    let draws = fit.draws();
    let truth = compute_quantities(&truth);
    let thinned_draws = Vec::from_iter((0..THINNED_DRAW_COUNT).map(|draw| {
        let get_value = |name: &str| {
            Some(draws.get_chain_or_empty(draws.find_parameter(name).ok()?, 0)[draw * thinning])
        };
        compute_quantities(&Parameters::from_names(get_value))
    }));
    Ok(std::array::from_fn(|j| {
        truth[j].map(|_| thinned_draws.iter().filter(|draw| draw[j] < truth[j]).count())
    }))
}

/// The p-value of Pearson's test that the ranks are uniform, if there are any.
fn test_uniformity(ranks: impl Iterator<Item = usize>) -> Option<f64> {
    let mut counts = [0.0; BIN_COUNT];
    for rank in ranks {
        counts[rank * BIN_COUNT / (THINNED_DRAW_COUNT + 1)] += 1.0;
    }
    let expected = counts.iter().sum::<f64>() / BIN_COUNT as f64;
    let statistic = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
    (expected > 0.0).then(|| chi_square_sf(statistic, (BIN_COUNT - 1) as f64))
}

fn print_line(names: [&str; 4], cells: [String; QUANTITIES.len()]) {
    let format_cell =
        |(cell, heading): (&String, &str)| format!("{cell:>0$}", heading.len().max(6) + 2);
    let cells: String = cells.iter().zip(QUANTITIES).map(format_cell).collect();
    println!("{:<15}{:<18}{:<11}{:<10}{cells}", names[0], names[1], names[2], names[3]);
}

/// Prints the p-values from `study_count` studies of each model, and returns whether they pass.
pub(super) fn check_ranks(study_count: u32, seed: u32, filter: &[String]) -> Result<bool> {
    let models = select_models(filter)?;
    println!("p-values of uniform ranks, in {study_count} simulated studies for each line\n");
    print_line(["Baseline", "Frailty", "Entry", "Sampler"], QUANTITIES.map(String::from));
    let mut all_p_values = Vec::new();
    for (index, model) in models {
        let rank_study = |study: u32| {
            let seed = u64::from(seed) << 40 | index << 32 | u64::from(study);
            simulate_ranks(model, seed)
                .map_err(|error| format!("{model:?}, study {study}: {error}").into())
        };
        let ranks: Vec<_> =
            (0..study_count).into_par_iter().map(rank_study).collect::<Result<_>>()?;
        let p_values: PerQuantity<f64> =
            std::array::from_fn(|j| test_uniformity(ranks.iter().filter_map(|ranks| ranks[j])));
        print_line(
            model.list_labels(),
            p_values.map(|p| p.map_or("-".to_owned(), |p| format!("{p:.4}"))),
        );
        all_p_values.extend(p_values.into_iter().flatten());
    }
    let min_p_value = all_p_values.iter().copied().fold(1.0, f64::min);
    let threshold = FAMILYWISE_ERROR_RATE / all_p_values.len() as f64;
    println!(
        "\nThe least of {} p-values is {min_p_value:.1e}; below {threshold:.1e} is a failure.",
        all_p_values.len()
    );
    Ok(min_p_value >= threshold)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filter_selects_single_lines_and_keeps_their_indices() {
        for (index, model) in (0..).zip(list_models()) {
            let selected = select_models(&model.list_labels().map(String::from)).unwrap();
            assert_eq!(Vec::from_iter(selected.iter().map(|(index, _)| *index)), [index]);
        }
        assert!(select_models(&["bootstrap".to_owned()]).is_err());
    }

    #[test]
    fn accepts_uniform_ranks_and_rejects_overdispersed_ranks() {
        assert_eq!(test_uniformity((0..500).map(|study| study % 100)), Some(1.0));
        let overdispersed_ranks = (0..500).map(|study| (study % 100 * 5 / 4).clamp(12, 111) - 12);
        assert!(test_uniformity(overdispersed_ranks).is_some_and(|p| p < 1e-8));
        assert_eq!(test_uniformity(std::iter::empty()), None);
    }
}
