//! The modules of `clinfit-core` form layers, and the files of one module form no import cycle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex::Regex;

/// The top-level modules in dependency order. Each may import only from those before it.
const LAYERS: &[&str] = &[
    "number_format",
    "option_hint",
    "message",
    "error",
    "warning",
    "disclosure",
    "distribution",
    "vector",
    "matrix",
    "kernel",
    "linear_algebra",
    "spline",
    "partition",
    "data",
    "optimise",
    "options",
    "imputation_variance",
    "estimate",
    "pooled_estimate",
    "model",
    "rows",
    "inference",
    "report",
    "regression_report",
    "fit",
    "traits",
    "imputation",
    "effects",
    "penalised",
    "validation",
    "prelude",
];

/// Exported macros have a path only at the crate root. Each belongs to the module that defines it.
const MACRO_MODULES: &[(&str, &str)] = &[("row", "report"), ("vectorised", "vector")];

/// The code of a file, without its comments and its unit tests.
fn read_code(path: &Path) -> String {
    let text = fs::read_to_string(path).unwrap();
    let lines = text.lines().take_while(|&line| line != "#[cfg(test)]");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The first segment of each path under `root`, such as `crate`, including those in a `use` tree.
/// Paths from `$crate` are skipped, because a macro expands in the calling crate.
fn find_imports(code: &str, root: &str) -> BTreeSet<String> {
    let token_pattern = Regex::new(r"\$?\w+|::|\S").unwrap();
    let tokens = Vec::from_iter(token_pattern.find_iter(code).map(|token| token.as_str()));
    let mut imports = BTreeSet::new();
    for start in (2..tokens.len()).filter(|&index| tokens[index - 2..index] == [root, "::"]) {
        let mut depth = 0;
        for index in start..tokens.len() {
            match tokens[index] {
                "{" => depth += 1,
                "}" => depth -= 1,
                name if depth == 0 || (depth == 1 && matches!(tokens[index - 1], "{" | ",")) => {
                    imports.insert(name.to_owned());
                }
                _ => {}
            }
            if depth == 0 {
                break;
            }
        }
    }
    imports
}

/// For each top-level module, the code of each of its files by file stem.
fn read_modules() -> BTreeMap<String, BTreeMap<String, String>> {
    let list_paths = |directory: &Path| {
        Vec::from_iter(fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()))
    };
    let get_stem = |path: &Path| path.file_stem().unwrap().to_string_lossy().into_owned();
    let mut modules = BTreeMap::new();
    for path in list_paths(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/core/src")) {
        let paths = if path.is_dir() { list_paths(&path) } else { vec![path.clone()] };
        let files = paths.iter().map(|path| (get_stem(path), read_code(path)));
        modules.insert(get_stem(&path), files.collect());
    }
    modules.remove("lib");
    modules
}

#[test]
fn finds_imports_in_nested_use_trees_and_inline_paths() {
    let code = "use crate::{a::{X, Y}, b::Z, Root,}; crate::c::f(); $crate::Skipped; super::d::W";
    assert_eq!(Vec::from_iter(find_imports(code, "crate")), ["Root", "a", "b", "c"]);
}

#[test]
fn modules_import_only_from_earlier_layers_by_module_path() {
    let mut violations = Vec::new();
    for (module, files) in read_modules() {
        let layer_index = LAYERS.iter().position(|&layer| layer == module);
        let layer_index = layer_index.unwrap_or_else(|| panic!("add `{module}` to `LAYERS`"));
        for (file, code) in &files {
            for import in find_imports(code, "crate") {
                let defining_module = MACRO_MODULES.iter().find(|(name, _)| *name == import);
                let imported_module = defining_module.map_or(&*import, |(_, module)| module);
                if !LAYERS[..layer_index].contains(&imported_module) {
                    violations.push(format!("{module} ({file}.rs) imports `crate::{import}`"));
                }
            }
        }
    }
    assert!(violations.is_empty(), "\n{}", violations.join("\n"));
}

#[test]
fn files_of_a_module_have_no_import_cycle() {
    for (module, files) in read_modules() {
        let imports = files.iter().map(|(file, code)| (file.clone(), find_imports(code, "super")));
        let mut unsorted = BTreeMap::from_iter(imports);
        // Kahn's algorithm. An import through the parent's re-exports is never resolved.
        while let Some(leaf) = unsorted.keys().find(|&file| unsorted[file].is_empty()).cloned() {
            unsorted.remove(&leaf);
            for imports in unsorted.values_mut() {
                imports.remove(&leaf);
            }
        }
        assert!(unsorted.is_empty(), "`{module}` has cyclic or indirect imports: {unsorted:?}");
    }
}
