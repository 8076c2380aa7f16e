//! What a crate is told of the Fortran of those that it depends on. `tests/libraries` runs such code.

use std::fs;

use cuf_build::Build;

use crate::{Package, Ran, kernel};

/// A crate's name, and the variable by which cargo tells a dependent of its library.
type Offer = (String, String);

/// The case is `unchecked`, or anything else.
fn package(source: &str) -> Package {
    let package = Package::new(|case| {
        let mut build = Build::new();
        if case == "unchecked" {
            // SAFETY: nothing is run.
            unsafe { build.unchecked() };
        }
        build.dir("fortran").compile("kernels");
    });
    package.write("fortran/a.cuf", source);
    package
}

impl Package {
    fn depend(&self, case: &str, name: &str, on: &[&Offer]) -> Ran {
        let own = [("DOCS_RS", "1"), ("CARGO_PKG_NAME", name), ("CARGO_MANIFEST_LINKS", name)];
        let offers = on.iter().map(|(variable, value)| (&**variable, &**value));
        self.run(case, &own.into_iter().chain(offers).collect::<Vec<_>>())
    }

    fn export(&self, case: &str, name: &str, on: &[&Offer]) -> Offer {
        let ran = self.depend(case, name, on).succeeds();
        let directive = ran.stdout.lines().find_map(|line| line.strip_prefix("cargo:cuf_"));
        let (key, value) = directive.unwrap().split_once('=').unwrap();
        (format!("DEP_{name}_CUF_{key}").to_uppercase(), value.to_owned())
    }

    /// The bindings that a source gets here.
    fn bindings(&self, source: &str, on: &[&Offer]) -> String {
        self.write("fortran/a.cuf", source).depend("", "user", on).succeeds();
        self.read("kernels.rs")
    }
}

fn constant(module: &str, value: i32) -> String {
    format!("module {module}\ninteger, parameter :: n = {value}\nend module\n")
}

const USES_TWIN: &str = "module user\nuse twin\ninteger, parameter :: found = n\nend module\n";

#[test]
fn a_name_means_the_nearest_module_and_is_ambiguous_only_when_used() {
    let (first, second) = (package(&constant("twin", 1)), package(&constant("twin", 2)));
    let (first, second) = (&first.export("", "first", &[]), &second.export("", "second", &[]));
    let relay = package("module relay\nuse twin, only: far => n\nend module\n");
    let relay = &relay.export("", "relay", &[first]);
    let user = package(USES_TWIN);
    let ran = user.depend("", "user", &[first, second]);
    ran.fails_with("module `twin` is ambiguous: both `first` and `second` export one");
    ran.fails_with("fortran/a.cuf:2:5");

    assert!(user.bindings(&constant("other", 3), &[first, second]).contains("N: i32 = 3"));
    let own = constant("twin", 4) + USES_TWIN;
    assert!(user.bindings(&own, &[first, second]).contains("FOUND: i32 = 4"));
    assert!(user.bindings(USES_TWIN, &[relay]).contains("FOUND: i32 = 1"));
    let both = USES_TWIN.replace("use twin", "use twin\nuse relay").replace("= n", "= 10*far + n");
    let both = user.bindings(&both, &[relay, second]);
    assert!(both.contains("FOUND: i32 = 12") && both.contains("extern crate relay as _;"));
}

#[test]
fn what_cannot_cross_is_refused_by_name() {
    let library = package(
        "module twin\nuse omp_lib\ninteger, parameter :: n = 1\ncommon /both/ k\ndata k /1/\nend module\n\
         subroutine helper()\nend\n",
    );
    let (offer, user) = (&library.export("", "first", &[]), package(""));
    for (source, words) in [
        ("module m\nuse twin, only: z\nend", "module `twin` of `first` has no public `z`"),
        ("submodule (twin) more\nend", "module `twin` belongs to `first`"),
        ("subroutine helper()\nend", "procedure `helper` is defined twice"),
        ("subroutine s()\ncommon /both/ k(99)\nend", "and this file makes it larger"),
        (
            "block data\ncommon /both/ k\ndata k /2/\nend",
            "`both` is shared with `<first>/fortran/a.cuf`",
        ),
        ("module omp_lib\nend", "this needs the built-in module `omp_lib`"),
    ] {
        user.write("fortran/a.cuf", source).depend("", "user", &[offer]).fails_with(words);
    }
    user.write("fortran/a.cuf", USES_TWIN);
    library.write("fortran/a.cuf", &constant("twin", 2));
    user.depend("", "user", &[offer]).fails_with("the Fortran of `first` has changed");
}

#[test]
fn another_version_is_refused_when_its_module_is_used() {
    let library = package(&constant("twin", 1));
    let (offer, user) = (&library.export("", "first", &[]), package(USES_TWIN));
    let (mut bytes, version) = (fs::read(&offer.1).unwrap(), env!("CARGO_PKG_VERSION"));
    let at = bytes.windows(version.len()).position(|it| it == version.as_bytes()).unwrap();
    bytes[at] = b'9';
    fs::write(&offer.1, bytes).unwrap();
    let ran = user.depend("", "user", &[offer]);
    ran.fails_with("module `twin` of `first` cannot be used: it was built with cuf-build 9");
    ran.fails_with(&format!("and this crate with {version}"));
    assert!(user.bindings(&kernel("own", "a = 1"), &[offer]).contains("pub fn k("));
}

#[test]
fn safety_facts_cross() {
    let library = package(
        "module library\ninteger :: total\ncontains\n\
         attributes(device) subroutine spoil(a)\nreal :: a(:)\na(1) = 0\nend\n\
         subroutine plain(k)\ntotal = k\nend\n\
         subroutine point()\ninteger, pointer :: p\nallocate(p)\nend\nend module\n",
    );
    let (offer, user) = (library.export("", "first", &[]), package(""));
    let source = "module user\nuse library\ncontains\n\
        attributes(global) subroutine k(a)\nreal, intent(in) :: a(:)\ncall spoil(a)\nend\n\
        subroutine keeps()\ncall plain(1)\nend\nsubroutine points()\ncall point()\nend\nend module\n";
    let bindings = user.bindings(source, &[&offer]);
    for words in [
        "a: &mut impl",
        "pub fn keeps(",
        "state: true",
        "pub unsafe fn points(",
        "`point` uses the pointer `p` (`<first>/fortran/a.cuf:12`)",
    ] {
        assert!(bindings.contains(words), "{words:?} is not in:\n{bindings}");
    }
    let bindings = user.bindings(source, &[&library.export("unchecked", "first", &[])]);
    for words in ["pub fn k(", "pub unsafe fn keeps(", "`plain` was compiled without checks"] {
        assert!(bindings.contains(words), "{words:?} is not in:\n{bindings}");
    }
}

#[test]
fn an_extension_cannot_mislead_the_librarys_own_bindings() {
    let library = package(
        "module library\ntype base\ncontains\nprocedure, nopass :: act\nend type\n\
         class(base), allocatable :: kept\ncontains\nsubroutine act()\nend\n\
         subroutine run()\ncall kept%act()\nend\nend module\n",
    );
    let (offer, user) = (&library.export("", "first", &[]), package(""));
    let source = "module user\nuse library\ntype, extends(base) :: mine\ncontains\n\
        procedure, nopass :: act => own\nend type\ncontains\nsubroutine own()\n!BODY\nend\n\
        subroutine install()\nallocate(mine :: kept)\nend\nend module\n";
    assert!(user.bindings(source, &[offer]).contains("pub fn install("));
    let bindings = user.bindings(&source.replace("!BODY", "real, pointer :: p\np = 1"), &[offer]);
    assert!(bindings.contains("pub unsafe fn install("), "{bindings}");
    assert!(bindings.contains("more than the binding of `run` in `first` allows for"));
}
