//! Small data sets built into the library. `data/README.md` gives their sources.

use clinfit_core::{Error, Result};
use clinfit_formula::Frame;

/// A built-in data set.
#[derive(Debug, Clone, Copy)]
pub struct Example {
    /// Its name, as in `example:kidney`.
    pub name: &'static str,
    /// Its contents and its source.
    pub description: &'static str,
    /// Its rows.
    pub csv: &'static str,
}

macro_rules! define_examples {
    ($($name:literal: $description:literal,)*) => {
        &[$(Example { name: $name, description: $description, csv: include_str!(concat!("../data/", $name, ".csv")) }),*]
    };
}

/// Every built-in data set.
pub const EXAMPLES: &[Example] = define_examples! {
    "birthwt": "low birth weight in 189 births (Hosmer and Lemeshow, 1989)",
    "bladder": "repeated recurrences of bladder cancer (Wei, Lin and Weissfeld, 1989)",
    "bronchitis": "counts of four ordered outcomes under two drugs (Yu, 2002)",
    "colon": "deaths in a trial of therapy for colon cancer (Moertel and others, 1990)",
    "conjunctivitis": "counts of three ordered outcomes by infection and treatment (Yu, 2002)",
    "ecmo": "simulated hourly measurements of 240 patients on ECMO",
    "kidney": "two catheter infections in each of 38 patients (McGilchrist and Aisbett, 1991)",
    "mgus": "progression and competing death in 1,384 patients with MGUS (Kyle and others, 2002)",
    "payment": "counts of five ways of paying, by level of hospital (Yu, 2002)",
    "pbc": "deaths of 418 patients with primary biliary cirrhosis, with missing values (Mayo Clinic)",
    "screening": "simulated relapses of 300 patients, found at scheduled visits",
};

impl Example {
    /// The data set of this name.
    ///
    /// # Errors
    /// If no data set is called `name`.
    pub fn from_name(name: &str) -> Result<Self> {
        let list_names = || EXAMPLES.iter().map(|example| example.name).collect::<Vec<_>>();
        EXAMPLES
            .iter()
            .copied()
            .find(|example| example.name == name)
            .ok_or_else(|| Error::unknown_name("example", name, &list_names()))
    }
}

/// Reads the built-in data set of this name.
///
/// # Errors
/// If no data set is called `name`.
pub fn example(name: &str) -> Result<Frame> {
    clinfit_io::read_bytes(Example::from_name(name)?.csv.as_bytes(), &Default::default())
}
