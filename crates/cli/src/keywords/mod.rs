//! The program's commands for a front end that has keyword arguments, such as the Python package.
//!
//! The command line's definitions are the only list of options. [`list_commands`] describes them, and
//! [`Invocation`] turns keyword values into a request, through the same parser as the program.
//!
//! ```
//! use clinfit_cli::keywords::{Invocation, OptionValue};
//!
//! let text = |text: &str| OptionValue::Text(text.to_owned());
//! let arguments = vec![
//!     ("formula".to_owned(), text("Surv(time, status) ~ rx")),
//!     ("data".to_owned(), text("example:colon")),
//!     ("ref".to_owned(), OptionValue::Mapping(vec![(text("rx"), text("Obs"))])),
//! ];
//! let invocation = Invocation::new("cox", arguments).unwrap();
//! let (frame, _) = invocation.read_file()?;
//! let output = clinfit::run_analysis(&invocation.request, &frame, &clinfit::analysis::ignore_progress)?;
//! assert!(output.report.table("coefficients").unwrap().number("rx[Lev]", "ratio").is_some());
//! # Ok::<(), clinfit::Error>(())
//! ```

mod encoding;
mod invocation;
mod parser;
mod schema;
mod syntax;
mod value;

pub use self::{
    invocation::{Invocation, KeywordError},
    schema::{CommandSpec, Parameter, Shape, list_commands},
    syntax::{format_keyword, rewrite_flags},
    value::OptionValue,
};
