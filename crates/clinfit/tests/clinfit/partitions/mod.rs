//! A fit to partitions against the same fit in memory, which the fixtures check against R and SAS.

mod comparison;
mod data;
mod input_validation;
mod models;
mod protocol;
