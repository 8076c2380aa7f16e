//! Finds in `Cargo.toml` what Rust calls a crate, which cargo does not tell a build script.

use std::fs;
use std::path::Path;

use toml_span::Value;

/// The name of a package's own library crate.
pub(crate) fn crate_name(root: &Path, package: &str) -> String {
    let named = read(root, |manifest| Some(manifest.pointer("/lib/name")?.as_str()?.to_owned()));
    named.unwrap_or_else(|| package.replace('-', "_"))
}

/// The name that the package in `root` gives to one of its dependencies, if it renames that.
pub(crate) fn new_name(root: &Path, package: &str) -> Option<String> {
    let names_it = |entry: &Value<'_>| Some(entry.pointer("/package")?.as_str()? == package);
    let inherited = |key: &str| {
        let entry = format!("/workspace/dependencies/{key}");
        root.ancestors().find_map(|folder| read(folder, |it| it.pointer(&entry).map(names_it)))?
    };
    read(root, |manifest| {
        let targets = manifest.pointer("/target").and_then(Value::as_table);
        let parts = [manifest].into_iter().chain(targets.into_iter().flat_map(|it| it.values()));
        let mut entries =
            parts.filter_map(|part| part.pointer("/dependencies")?.as_table()).flatten();
        let (key, _) = entries.find(|(key, entry)| {
            let named =
                if entry.has_key("workspace") { inherited(&key.name) } else { names_it(entry) };
            named == Some(true)
        })?;
        Some(key.name.replace('-', "_"))
    })
}

fn read<T>(folder: &Path, look: impl FnOnce(&Value<'_>) -> Option<T>) -> Option<T> {
    let text = fs::read_to_string(folder.join("Cargo.toml")).ok()?;
    look(&toml_span::parse(&text).ok()?)
}

#[test]
fn a_crate_may_be_renamed_by_itself_its_dependent_or_their_workspace() {
    let root = tempfile::tempdir().unwrap();
    let (root, member) = (root.path(), &root.path().join("member"));
    let workspace =
        "[workspace.dependencies]\nshared-one = { package = 'c' }\nunused.package = 'd'\nd = '1'";
    let manifest = "[lib]\nname = 'own'\n[dependencies]\nfirst = { package = 'a' }\nd.workspace = true\n\
                    shared-one.workspace = true\n[target.'cfg(unix)'.dependencies.second]\npackage = 'b'";
    fs::create_dir(member).unwrap();
    fs::write(root.join("Cargo.toml"), workspace).unwrap();
    fs::write(member.join("Cargo.toml"), manifest).unwrap();
    assert_eq!([crate_name(member, "my-lib"), crate_name(root, "my-lib")], ["own", "my_lib"]);
    let names = ["a", "b", "c", "d"].map(|package| new_name(member, package).unwrap_or_default());
    assert_eq!(names, ["first", "second", "shared_one", ""]);
}
