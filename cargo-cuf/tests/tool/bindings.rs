//! Awkward names, text and paths give bindings that compile, pass clippy and rustdoc, and hold no doctest.

use cargo_metadata::Message;

use crate::support::{Folder, Ran, turn};

/// Those of every edition, the weak and the reserved ones too.
const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum \
    extern false final fn for gen if impl in let loop macro macro_rules match mod move mut override priv pub raw \
    ref return safe static struct trait true try type typeof union unsafe unsized use virtual where while yield";

const LIBRARY: &str = r#"//! A crate.
#![deny(warnings, missing_docs, clippy::all, clippy::pedantic, rustdoc::all)]

/// The bindings.
pub mod k { cuf_sys::include_cuf!("kernels"); }

#[test]
fn each_name_and_text_is_itself() -> cuf_sys::Result<()> {
    use k::{self_ as names, text};
    assert_eq!(text::QUOTES, "\"; compile_error!(\"a string\"); \\\" {} é");
    assert_eq!((text::LINES, text::BYTES), ("a\npub fn x() {\r\0", &b"\xe9\""[..]));
    assert_eq!((text::TABLE[1], text::Label::default().s), (&b"\xff\\"[..], *b"\"\\\xc8 "));
    let option = names::Option_::default();
    assert_eq!([option.self_, option.self__, option.a_b, option.a_b_], [1, 2, 4, 5]);
    assert_eq!([names::N_1, names::A_B, names::A_B_], [2, 3, 4]);
    assert_eq!(names::super_(1, 2, 3, &[4], 5, 6, Some(true))?, [21, 1]);
    assert_eq!(names::Result::new()?.own(1)?, 8);
    assert!(k::positive(2.0, "a")?);
    assert_eq!(k::procedures::r#gen(4)?, 4);
    let stream = cuf_sys::Device::best()?.stream()?;
    let mut a = stream.zeros::<i32>(1)?;
    names::launch(stream.launch(1, 1), 1, 2, true, None, &mut a)?;
    assert_eq!(a.to_vec()?, [3]);
    text::speak(stream.launch(1, 1), &mut a)?;
    assert!(stream.synchronize().unwrap_err().to_string().contains("fortran/é \"`\\\n"));
    Ok(())
}
"#;

/// Each keyword as a module, a constant, a component, a procedure and a dummy.
fn keywords() -> String {
    let each = |text: &str| KEYWORDS.split(' ').map(|it| text.replace('@', it)).collect::<String>();
    format!(
        "{0}module constants\n{1}type fields\n{2}end type\nend\nmodule procedures\ncontains\n{3}end\n\
         module dummies\ncontains\nattributes(global) subroutine k({4}z)\nend\nsubroutine h({4}z)\nend\nend\n",
        each("module @\nend\n"),
        each("integer, parameter :: @ = 1\n"),
        each("integer :: @\n"),
        each("integer function @(n)\ninteger, value :: n\n@ = n\nend\n"),
        each("@, &\n"),
    )
}

#[test]
fn awkward_names_and_text_give_clean_bindings() {
    let _turn = turn();
    let package = Folder::new().enter("é dossier");
    package.write(".keep", "");
    let package = package.new_crate("awkward", "lib");
    let turned = "!> \u{202e}reversed\u{2028}\x1b[31m\x0c\nmodule turned\n!$acc \"\n\
                  #warning a\u{85}cargo:rustc-cfg=planted\ncharacter(*), parameter :: s = '\u{202e}'\nend\n";
    let planted = "fortran/é \"`\\\ncargo:rustc-cfg=planted\n```\n<planted>.cuf";
    package.write(planted, include_str!("../awkward/text.cuf")).write("fortran/turned.cuf", turned);
    package.write("fortran/names.cuf", include_str!("../awkward/names.cuf"));
    package.write("fortran/blas.cuf", &keywords()).write("src/lib.rs", LIBRARY);

    // As a wrapper, clippy needs no second build of the dependencies.
    let package = package.with("RUSTC_WORKSPACE_WRAPPER", "clippy-driver");
    let ran = package.run("cargo test --message-format json").exits(0).prints("1 passed");
    let ran = ran.says("Doc-tests").prints("running 0 tests").lacks("\"cfgs\":[\"planted");

    let mut rustdoc = package.command("rustdoc --edition 2024 --crate-name awkward src/lib.rs");
    for message in Message::parse_stream(ran.stdout.as_bytes()) {
        match message.unwrap() {
            Message::BuildScriptExecuted(it) if it.package_id.repr.contains("awkward") => {
                cuf_test_support::assemble_library(it.out_dir.as_str(), "kernels");
                rustdoc.env("OUT_DIR", it.out_dir);
            }
            Message::CompilerArtifact(it) if it.target.name == "cuf_sys" => {
                rustdoc.arg(format!("--extern=cuf_sys={}", it.filenames[0]));
                rustdoc.arg(format!("-Ldependency={}", it.filenames[0].parent().unwrap()));
            }
            _ => {}
        }
    }
    Ran::of(&mut rustdoc).exits(0);
    for page in ["index.html", "fn.show.html", "struct.Label.html"] {
        let page = package.read(&format!("doc/awkward/k/text/{page}"));
        let (_, body) = page.split_once("<body").unwrap();
        assert!(body.contains("&lt;planted&gt;") && !body.contains("<planted"), "{body}");
    }
    assert!(package.read("doc/awkward/k/text/index.html").contains("<code>kept&lt;T&gt;</code>"));
}
