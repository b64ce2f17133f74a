//! Validates a run's output paths, and writes its files all together or not at all.

use std::{
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use clinfit::{
    Error, ErrorKind, Result, Table,
    core::{OptionName, message},
    report::{Access, OutputFile, check_not_input, write_csv},
};
use signal_hook::{consts, flag, low_level};

/// The contents of an output file.
pub(crate) enum Contents {
    Text(String),
    Bytes(Vec<u8>),
    Csv(Table),
}

/// A file that will be written once the whole run has succeeded.
pub(crate) struct PendingFile {
    pub(crate) path: PathBuf,
    pub(crate) access: Access,
    pub(crate) contents: Contents,
}

/// Checks that each of `paths` is writable, and is neither an input nor another output.
pub(crate) fn resolve_paths(paths: &[&Path], inputs: &[&Path]) -> Result<Vec<OutputFile>> {
    let mut files: Vec<OutputFile> = Vec::new();
    for path in paths {
        if path.as_os_str() == "-" {
            return Err(Error::option("`-` names no file to write")
                .remedy("Give a file's name or, to print a table, use --table KEY --format csv"));
        }
        inputs.iter().try_for_each(|input| check_not_input(path, input))?;
        let file = OutputFile::resolve(path)?;
        if file.is_redirected_output() || files.iter().any(|other| other.is_same_file(&file)) {
            let problem = format!("two outputs would both be written to `{}`", path.display());
            return Err(Error::option(problem).remedy("Give each its own file"));
        }
        files.push(file);
    }
    Ok(files)
}

/// Stages every file, and replaces the old ones only if all were staged. `owns_signals` is whether
/// signal handlers may be installed, which a host such as Python does not allow.
pub(crate) fn write_files(
    pending: &[PendingFile],
    inputs: &[&Path],
    owns_signals: bool,
) -> Result<()> {
    if pending.is_empty() {
        return Ok(());
    }
    let paths: Vec<&Path> = pending.iter().map(|file| file.path.as_path()).collect();
    let files = resolve_paths(&paths, inputs)?;
    // A write to a pipe can block, so it must stay interruptible. It is irreversible, so it is last.
    let (regular_files, streams): (Vec<_>, Vec<_>) =
        files.into_iter().zip(pending).partition(|(file, _)| file.is_regular_file());
    for (group, defers_signals) in [(regular_files, owns_signals), (streams, false)] {
        let guard = SignalGuard::new(defers_signals);
        let stage_file = |(file, pending): (OutputFile, &PendingFile)| {
            file.stage(pending.access, |writer| {
                let mut writer = InterruptibleWriter { writer, guard: &guard };
                match &pending.contents {
                    Contents::Text(text) => writer.write_all(text.as_bytes()),
                    Contents::Bytes(bytes) => writer.write_all(bytes),
                    Contents::Csv(table) => write_csv(table, writer),
                }
            })
        };
        for staged_file in group.into_iter().map(stage_file).collect::<Result<Vec<_>>>()? {
            staged_file.commit()?;
        }
    }
    Ok(())
}

/// Directories created for a run. Dropping them removes those that are still empty.
pub(crate) struct CreatedDirectories(Vec<PathBuf>);

impl CreatedDirectories {
    /// Creates `directory`, if there is one, with its missing ancestors.
    pub(crate) fn create(directory: Option<&Path>) -> Result<Self> {
        let Some(directory) = directory else { return Ok(Self(Vec::new())) };
        let is_missing = |path: &&Path| !path.as_os_str().is_empty() && !path.exists();
        let created = Self(directory.ancestors().take_while(is_missing).map(Into::into).collect());
        std::fs::create_dir_all(directory).map_err(|cause| {
            let problem = format!("cannot create the directory `{}`: {cause}", directory.display());
            Error::new(ErrorKind::File, problem)
                .remedy(message!("Give {} another directory", OptionName::Plots))
        })?;
        Ok(created)
    }
}

impl Drop for CreatedDirectories {
    fn drop(&mut self) {
        for directory in &self.0 {
            // This fails, as intended, for a directory that holds a file.
            let _ = std::fs::remove_dir(directory);
        }
    }
}

/// Defers a termination signal until it is dropped, so that destructors remove temporary files.
struct SignalGuard {
    received_signal: Arc<AtomicUsize>,
    is_released: Arc<AtomicBool>,
}

impl SignalGuard {
    fn new(is_active: bool) -> Self {
        let guard = Self { received_signal: Arc::default(), is_released: Arc::default() };
        // If a handler cannot be installed, the signal keeps its default action.
        for signal in [consts::SIGINT, consts::SIGTERM].into_iter().filter(|_| is_active) {
            let _ = flag::register_conditional_default(signal, guard.is_released.clone());
            let _ = flag::register_usize(signal, guard.received_signal.clone(), signal as usize);
        }
        guard
    }

    fn get_signal(&self) -> Option<i32> {
        Some(self.received_signal.load(Ordering::SeqCst) as i32).filter(|&signal| signal != 0)
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        self.is_released.store(true, Ordering::SeqCst);
        if let Some(signal) = self.get_signal() {
            let _ = low_level::emulate_default_handler(signal);
        }
    }
}

/// A writer that fails once its guard has received a signal.
struct InterruptibleWriter<'a> {
    writer: &'a mut dyn Write,
    guard: &'a SignalGuard,
}

impl Write for InterruptibleWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self.guard.get_signal() {
            Some(_) => Err(io::Error::other("the run was interrupted")),
            None => self.writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
