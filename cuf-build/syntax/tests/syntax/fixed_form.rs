//! Each source in fixed form must give the tree of its twin in free form.

use std::path::Path;

use cuf_syntax::{Form, Options, SourceMap};

use crate::{Parsed, cases, dump::dump};

fn tree(name: &str, source: &str) -> String {
    let parsed = Parsed::new(Path::new(name), source);
    assert!(parsed.diagnostics.is_empty(), "{}", parsed.rendered());
    dump(&parsed.tree)
}

fn same(fixed: &str, free: &str) {
    assert_eq!(tree("a.f", fixed), tree("a.f90", free));
}

fn messages(source: &str) -> Vec<String> {
    let parsed = Parsed::new(Path::new("a.FOR"), source);
    let line = |span| parsed.sources.position(span).line;
    parsed.diagnostics.iter().map(|it| format!("{}: {}", line(it.span), it.message)).collect()
}

#[test]
fn free_sources_parse_alike_when_cut_into_cards() {
    for (path, text) in cases("ok") {
        if text.contains(['#', '&']) || text.contains("!>") {
            continue;
        }
        let mut cards = String::new();
        for line in text.lines().map(str::trim) {
            if line.starts_with('!') || line.contains(['\'', '"', '!']) {
                cards += &format!("{:6}{line}\n", "");
                continue;
            }
            for (index, part) in line.as_bytes().chunks(5).enumerate() {
                let mark = if index == 0 { ' ' } else { '+' };
                cards += &format!("     {mark}{}\n", String::from_utf8_lossy(part));
            }
        }
        let mut sources = SourceMap::new();
        let file = sources.add(path.clone(), cards.into());
        let options = Options { form: Some(Form::Extended), ..Options::default() };
        let (cut, diagnostics) = cuf_syntax::parse(&mut sources, file, &options, &mut |_| None);
        assert!(diagnostics.is_empty(), "{}", diagnostics[0].render(&sources, false));
        // The text of a format loses its blanks.
        let [cut, whole] = [dump(&cut), tree("a.f90", &text)].map(|tree| tree.replace(", '", ",'"));
        assert_eq!(cut, whole, "{}", path.display());
    }
}

#[test]
fn blanks_mean_nothing() {
    same(
        "      MODULE PROCEDURES\n      TYPE ISOTOPE\n      REAL*8 D1\n      END TYPE\n      END\n\
         \x20     DOUBLEPRECISIONFUNCTIONF(N)\n      INTEGER FUNCTION S(N)\n      DO 10 I = 1.5\n\
         \x20     D O 1 0 E1 = 1, 1 000\n      IF (I .E Q. 1) GO TO 10\n 1 0  CONTINUE\n      E N D\n",
        "module procedures\ntype isotope\nreal*8 d1\nend type\nend\n\
         double precision function f(n)\ninteger functions(n)\ndo10i = 1.5\n\
         do 10 e1 = 1, 1000\nif (i == 1) goto 10\n10 continue\nend\n",
    );
}

#[test]
fn columns_mark_comments_continuations_and_sentinels() {
    same(
        "c it's\n*\n   ! x\n#define N 3\n     0x = 1 + ! one\nC\n     !N\n#if 0\n     $+ 5\n#endif\n     #+ 4\n\
         20\ty =\n\t12\nc@cuf z =\n!@cuf& 1\nc$cuf kernel do\n*$cuf+ <<<*, *>>>\n      do i = 1, 2\n      enddo\n\
         \x20     include 'body.f'\n      w = 2\n      end\n",
        "x = 1 + 3 + 4\n20 y = 2\nz = 1\n!$cuf kernel do <<<*, *>>>\ndo i = 1, 2\nend do\nv = 1\nw = 2\nend\n",
    );
}

#[test]
fn a_continued_string_is_padded_to_the_last_column() {
    same("      s = 'a b\n     &c'\n      end\n", &format!("s = '{:61}c'\nend\n", "a b"));
}

#[test]
fn hollerith_text_is_a_string_in_a_format_and_refused_elsewhere() {
    same("   10 FORMAT(1X,7HI'm !; ,I3)\n      END\n", "10 format(1X, 'I''m !; ' ,I3)\nend\n");
    let refused = messages("      CALL F(2H'!)\n      END\n");
    assert!(matches!(&refused[..], [only] if only.contains("Hollerith")), "{refused:?}");
}

#[test]
fn code_past_the_last_column_is_ignored_with_a_warning() {
    same(&format!("{:72}ABC00010\n{:71}! long\n      end\n", "      x = 1", ""), "x = 1\nend\n");
    assert_eq!(
        messages(&format!("{:72}+ 2\n      end\n", "      x = 1")),
        ["1: what follows column 72 is ignored in fixed form"]
    );
}

#[test]
fn misplaced_lines_are_errors() {
    assert_eq!(
        messages("     &x = 1\n  y = 2\n      end\n"),
        [
            "1: this continuation line follows no statement",
            "2: columns 1 to 5 can hold only a label"
        ]
    );
}
