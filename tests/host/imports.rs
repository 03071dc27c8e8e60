//! Holds the source to the order of folders in `docs/architecture.md`, and keeps x86 in its own folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

struct SourceFile {
    path: PathBuf,
    /// Such as `["opt", "fold", "walk"]`.
    module: Vec<String>,
    /// Without comments and tests, which may name anything.
    code: String,
}

fn source_files() -> Vec<SourceFile> {
    let mut files = Vec::new();
    let mut folders = vec![Path::new(ROOT).join("src"), Path::new(ROOT).join("isa")];
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_stem().unwrap().to_str().unwrap();
            if ["tests", "testing", "bin", "lib"].contains(&name) {
                continue;
            }
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "rs") {
                files.push(read(path));
            }
        }
    }
    files
}

fn read(path: PathBuf) -> SourceFile {
    let text = std::fs::read_to_string(&path).unwrap();
    let lines = text.lines().take_while(|line| !line.starts_with("mod tests {"));
    let code = lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n");
    let relative = path.strip_prefix(ROOT).unwrap().with_extension("");
    let parts = relative.iter().map(|part| part.to_str().unwrap().to_owned());
    SourceFile { module: parts.filter(|part| part != "src" && part != "mod").collect(), path, code }
}

/// Adds each path of a tree such as `a::{b, c::d}`, and gives the text after it.
fn expand<'t>(mut prefix: Vec<String>, text: &'t str, paths: &mut Vec<Vec<String>>) -> &'t str {
    let mut rest = text.trim_start();
    if let Some(group) = rest.strip_prefix('{') {
        rest = group;
        loop {
            rest = expand(prefix.clone(), rest, paths);
            let end = rest.find([',', '}']).unwrap();
            if rest[end..].starts_with('}') {
                return &rest[end + 1..];
            }
            rest = &rest[end + 1..];
        }
    }
    let (name, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
    match name {
        "" => return rest,
        "crate" => prefix.clear(),
        "super" => _ = prefix.pop(),
        _ => prefix.push(name.into()),
    }
    match rest.strip_prefix("::") {
        Some(rest) => expand(prefix, rest, paths),
        None => {
            paths.push(prefix);
            rest
        }
    }
}

/// The paths that a file names through `crate::` or `super::`.
fn imports(file: &SourceFile) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for start in ["crate::", "super::"] {
        for (at, _) in file.code.match_indices(start) {
            // `$crate` is for a macro's users, and the second `super` of two has been seen.
            if !file.code[..at].ends_with(['$', ':']) {
                expand(file.module.clone(), &file.code[at..], &mut paths);
            }
        }
    }
    paths
}

/// The table of folders, from the top: each name, with what it may import.
fn documented_order() -> Vec<(String, BTreeSet<String>)> {
    let text = std::fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let quoted = |cell: &str| cell.split('`').skip(1).step_by(2).map(String::from).collect::<Vec<_>>();
    let mut rows = Vec::new();
    for line in text.lines().filter(|line| line.starts_with("| `src/") || line.starts_with("| `isa/` ")) {
        let cells: Vec<&str> = line.split('|').collect();
        let name = quoted(cells[1])[0].trim_start_matches("src/").trim_end_matches('/').to_owned();
        rows.push((name, quoted(cells[3]).into_iter().collect()));
    }
    rows
}

#[test]
fn a_folder_imports_only_what_the_architecture_lists_below_it() {
    let order = documented_order();
    for (position, (name, allowed)) in order.iter().enumerate() {
        for import in allowed {
            assert!(order[position + 1..].iter().any(|row| row.0 == *import), "`{import}` is not below `{name}`");
        }
    }
    for file in source_files() {
        let folder = &file.module[0];
        let Some((_, allowed)) = order.iter().find(|row| row.0 == *folder) else {
            panic!("{} is in no folder of the architecture", file.path.display());
        };
        for path in imports(&file) {
            let is_allowed = path[0] == *folder || allowed.contains(&path[0]);
            assert!(is_allowed, "{} imports `{}`", file.path.display(), path.join("::"));
        }
    }
}

/// This holds at any depth, and also of a folder and a file beside it.
#[test]
fn no_two_folders_import_each_other() {
    let files = source_files();
    let folders: BTreeSet<&[String]> =
        files.iter().filter(|file| file.path.ends_with("mod.rs")).map(|file| &file.module[..]).collect();
    let mut edges = BTreeMap::new();
    for file in &files {
        for path in imports(file) {
            let shared = file.module.iter().zip(&path).take_while(|(own, other)| own == other).count();
            if shared < file.module.len() && shared < path.len() {
                edges.insert((file.module[..=shared].to_vec(), path[..=shared].to_vec()), &file.path);
            }
        }
    }
    let mut cycles = Vec::new();
    for ((from, to), forward) in edges.iter().filter(|((from, _), _)| folders.contains(&from[..])) {
        cycles.extend(edges.get(&(to.clone(), from.clone())).map(|backward| (forward, backward)));
    }
    assert!(cycles.is_empty(), "each of these pairs closes a cycle: {cycles:#?}");
}

#[test]
fn only_its_own_folder_names_the_registers_and_relocations_of_x86() {
    let is_of_x86 = |word: &str| {
        let is_numbered =
            |prefix: &str| word.strip_prefix(prefix).is_some_and(|rest| rest.chars().all(char::is_numeric));
        ["rax", "rbx", "rcx", "rdx", "rsi", "rdi", "rbp", "rsp", "mxcsr", "cpuid", "iced_x86"].contains(&word)
            || ["xmm", "ymm", "zmm"].into_iter().any(is_numbered)
            || ["r_x86", "image_rel_amd64", "x86_64_reloc"].iter().any(|prefix| word.starts_with(prefix))
    };
    for file in source_files().iter().filter(|file| !file.module.iter().any(|part| part == "x86" || part == "abi")) {
        let code = file.code.to_lowercase();
        let found = code.split(|c: char| !c.is_alphanumeric() && c != '_').find(|word| is_of_x86(word));
        assert_eq!(found, None, "in {}", file.path.display());
    }
}
