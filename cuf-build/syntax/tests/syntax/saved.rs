//! However a file was saved or typed, it gives the tree of a clean one, or an error that names the cause.

use std::path::Path;

use cuf_syntax::{Options, SourceMap};

use crate::{Parsed, cases, dump::dump};

const FREE: &str = "! Free.\n#define N \\\n  2\n#if N > 1\n  x = N + &\n    1\n#endif\n  print *, 'a\u{a0}&\n  &\u{a0}b'\nend\n";
const FIXED: &str =
    "C     Fixed.\n#define N 2\n      X = N +\n     &  1\n   10 PRINT *, 'A\u{a0}B'\n      END\n";

/// The same text, as editors, other systems and web pages leave it.
fn variants(text: &str) -> [Vec<u8>; 10] {
    [
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', "\r\r\n").into(),
        format!("\u{feff}{text}").into(),
        text.trim_end().into(),
        format!("{text}\x1a").into(),
        format!("{}\x1a", text.trim_end()).into(),
        format!("\x0c\n\x0c{text}").into(),
        text.replace("\n  ", "\n\u{a0}\u{2003}").into(),
        [text.as_bytes(), b"! caf\xe9 \xff\xfe\n"].concat(),
    ]
}

/// The tree or the errors, for a file that is `bytes` and for one that includes them.
fn outcomes(name: &str, bytes: &[u8]) -> [Result<String, String>; 3] {
    [bytes, b"      include 'part'\n", b"#include \"part\"\n"].map(|main| {
        let mut sources = SourceMap::new();
        let file = sources.add(name.into(), main.into());
        let (tree, errors) =
            cuf_syntax::parse(&mut sources, file, &Options::default(), &mut |_| Some(bytes.into()));
        let errors =
            errors.iter().map(|it| format!("{}: {}", sources.position(it.span).line, it.message));
        Some(errors.collect::<Vec<_>>().join("\n"))
            .filter(|it| !it.is_empty())
            .map_or(Ok(dump(&tree)), Err)
    })
}

#[test]
fn how_a_case_is_saved_does_not_change_its_tree() {
    for (path, text) in cases("ok") {
        let clean = dump(&Parsed::new(&path, text.clone()).tree);
        let indents = ["\t".to_owned(), " ".repeat(500)];
        let indented = indents.map(|indent| text.replace("\n  ", &format!("\n{indent}")).into());
        // A line more at the top would change `__LINE__`.
        let saved = variants(&text).into_iter().filter(|it| !it.starts_with(b"\x0c"));
        for (index, variant) in saved.chain(indented).enumerate() {
            let parsed = Parsed::new(&path, variant);
            assert!(parsed.diagnostics.is_empty(), "{}", parsed.rendered());
            assert_eq!(dump(&parsed.tree), clean, "variant {index} of {}", path.display());
        }
    }
}

#[test]
fn either_form_and_what_it_includes_may_be_saved_in_any_way() {
    for (name, text) in [("a.F90", FREE), ("a.FOR", FIXED)] {
        let [clean, ..] = outcomes(name, text.as_bytes());
        assert_eq!(clean.as_ref().unwrap().matches("a0").count(), text.matches('\u{a0}').count());
        let pasted = [
            text.replace(' ', "\u{a0}"),
            text.replace('\n', "\n\u{feff}").replace("N ", "N\u{200b} "),
        ];
        for variant in variants(text).into_iter().chain(pasted.map(Vec::from)) {
            for outcome in outcomes(name, &variant) {
                assert_eq!(outcome, clean, "{}", variant.escape_ascii());
            }
        }
    }
}

#[test]
fn what_cannot_be_read_is_named_once() {
    let wide = |bytes: fn(u16) -> [u8; 2], text: &str| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let utf16 = "1: this file has NUL bytes, so it is UTF-16 or is not text";
    let latin1 = "2: this byte is not UTF-8, and is outside a comment";
    let line = |text: &[u8]| [b"      continue\r", text, b"\r      end\r"].concat();
    let typed = |text: &str| line(text.as_bytes());
    for (bytes, message) in [
        (wide(u16::to_le_bytes, &format!("\u{feff}{FIXED}")), utf16),
        (wide(u16::to_be_bytes, FIXED), utf16),
        (line(b"      print *, 'caf\xe9'"), latin1),
        (line(b"   10 format(4hcaf\xe9)"), latin1),
        (line(b"      x =\xa01"), latin1),
        (typed("      print *, “a”"), "2: this is a typographic quote (U+201C), not `\"`"),
        (typed("      print *, 'it’s', 'a’"), "2: this is a typographic quote (U+2019), not `'`"),
        (typed("      include ‘a’"), "2: this is a typographic quote (U+2018), not `'`"),
        (typed("#include “a”"), "2: this is a typographic quote (U+201C), not `\"`"),
        (typed("#if 2 – 1\r#endif"), "2: this is a typographic dash (U+2013), not `-`"),
        (typed("      x = f（1)"), "2: this is a full-width form (U+FF08), not `(`"),
    ] {
        for outcome in ["a.f90", "a.f"].into_iter().flat_map(|name| outcomes(name, &bytes)) {
            assert_eq!(outcome, Err(message.to_owned()), "{}", bytes.escape_ascii());
        }
    }
    let parsed = Parsed::new(Path::new("a.f90"), "print *, '\u{fffd}'\nend");
    assert!(parsed.diagnostics.is_empty(), "{}", parsed.rendered());
}
