//! Carries libraries from the build script of one crate to those of the crates that depend on it.
//!
//! A package with a `links` key writes a file for each library, and names it in a directive. Cargo gives
//! that only to direct dependents, so the file also lists all that the library itself depends on.

use std::path::{Path, PathBuf};
use std::{env, fs};

use cuf_driver::{Import, Imports};
use serde::{Deserialize, Serialize};

use crate::cargo::{self, Cargo};
use crate::{Error, manifest, output};

/// The file's name, in the library's folder.
pub(crate) const EXPORT: &str = "export";
/// Starts the directive's key.
const KEY: &str = "cuf_library_";
/// Two checkouts or commits may have one version, but not one folder.
const COMPILER: &str = concat!(env!("CARGO_PKG_VERSION"), " in ", env!("CARGO_MANIFEST_DIR"));

/// Starts the file. Every version must be able to read it, to say what it cannot use.
#[derive(Serialize, Deserialize)]
struct Head {
    compiler: String,
    package: String,
    modules: Vec<String>,
}

/// Follows the head, in a form that only the same compiler knows.
#[derive(Serialize, Deserialize)]
struct Body {
    crate_name: String,
    libraries: Vec<Import>,
}

/// Offers the first of `libraries` to the package's dependents.
pub(crate) fn export(cargo: &Cargo, folder: &Path, libraries: Vec<Import>) -> Result<(), Error> {
    let Import { package, modules, prefix, .. } = libraries[0].clone();
    let head = Head { compiler: COMPILER.to_owned(), package, modules };
    let body = Body { crate_name: manifest::crate_name(&cargo.root, &cargo.package), libraries };
    let path = folder.join(EXPORT);
    let bytes = postcard::to_allocvec(&(head, body))
        .map_err(|_| Error::file("write", &path, "the path of a source is not UTF-8"))?;
    output::update(&path, &bytes)?;
    cargo::tell_dependents(&format!("{KEY}{prefix}"), &path)
}

/// What the package's dependencies export.
pub(crate) fn imports(cargo: &Cargo) -> Result<Imports, Error> {
    let key = format!("_{}", KEY.to_uppercase());
    let is_ours = |name: &str| name.starts_with("DEP_") && name.contains(&key);
    let mut offers: Vec<_> =
        env::vars_os().filter(|it| it.0.to_str().is_some_and(is_ours)).collect();
    offers.sort();
    let mut imports = Imports::default();
    for (variable, path) in offers {
        let path = PathBuf::from(path);
        let bytes = fs::read(&path).map_err(|cause| Error::file("read", &path, cause))?;
        let damaged = |_| Error::file("read", &path, "it is damaged: run `cargo clean`");
        let (Head { compiler, package, modules }, rest) =
            postcard::take_from_bytes(&bytes).map_err(damaged)?;
        let libraries = if compiler == COMPILER {
            let Body { crate_name, libraries } = postcard::from_bytes(rest).map_err(damaged)?;
            imports.crates.push(manifest::new_name(&cargo.root, &package).unwrap_or(crate_name));
            libraries
        } else {
            let why =
                format!("it was built with cuf-build {compiler}, and this crate with {COMPILER}");
            let prefix = variable.to_string_lossy().into_owned();
            vec![Import { package, prefix, modules, build: Err(why) }]
        };
        imports.direct.extend(libraries.first().map(|library| library.prefix.clone()));
        // In a diamond the later place is kept, which is after all that depend on it.
        imports.all.retain(|old| libraries.iter().all(|new| new.prefix != old.prefix));
        imports.all.extend(libraries);
    }
    imports.crates.dedup();
    Ok(imports)
}
