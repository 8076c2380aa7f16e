//! Input that is huge or deep gets a diagnostic, never a panic or a hang.

use std::path::Path;

use cuf_syntax::{Options, SourceMap, limits};

use super::Parsed;

/// The messages for `source`, parsed on a stack a sixteenth the size of the compiler's.
fn messages(source: String) -> Vec<String> {
    let parse = move || {
        let parsed = Parsed::new(Path::new("deep.cuf"), source);
        assert_eq!(parsed.rendered().is_empty(), parsed.diagnostics.is_empty());
        parsed.diagnostics.into_iter().map(|diagnostic| diagnostic.message).collect()
    };
    std::thread::Builder::new().stack_size(16 << 20).spawn(parse).unwrap().join().unwrap()
}

#[test]
fn nesting_is_taken_up_to_a_limit() {
    const EXPRESSION: &str = "this expression is nested more than 256 deep";
    const CONSTRUCT: &str = "constructs are nested more than 256 deep";
    // What comes first, what opens a level, what is innermost, what closes a level, what comes last.
    let shapes = [
        (["x = ", "(", "1", ")", "\nend"], EXPRESSION),
        (["x = ", "f(", "1", ")", "\nend"], EXPRESSION),
        (["x = ", "[", "1", "]", "\nend"], EXPRESSION),
        (["x = ", "-", "1", "", "\nend"], EXPRESSION),
        (["x = ", "2**", "1", "", "\nend"], EXPRESSION),
        (["print *, ", "(", "1", ", i = 1, 2)", "\nend"], EXPRESSION),
        (["", "do\n", "", "end do\n", "end"], CONSTRUCT),
        (["", "block\n", "", "end block\n", "end"], CONSTRUCT),
        (["", "subroutine s\ncontains\n", "", "end\n", ""], CONSTRUCT),
        (["#if ", "(", "1", ")", "\n#endif"], "the condition is nested more than 256 deep"),
        (
            ["#define F(x) x\nx = ", "F(", "1", ")", "\nend"],
            "macro calls are nested more than 256 deep",
        ),
    ];
    for ([first, open, inner, close, last], message) in shapes {
        let source =
            |depth| format!("{first}{}{inner}{}{last}", open.repeat(depth), close.repeat(depth));
        assert_eq!(messages(source(limits::NESTING - 4)), [""; 0], "{open}");
        assert_eq!(messages(source(limits::NESTING + 4)), [message], "{open}");
    }
}

#[test]
fn a_chain_has_a_limit_and_a_list_has_none() {
    let statement = |part: &str, count, last| format!("x = f(a{}{last}\nend", part.repeat(count));
    for link in ["+a", "%a"] {
        assert_eq!(messages(statement(link, limits::EXPRESSION_HEIGHT - 4, ")")), [""; 0]);
        let too_long = messages(statement(link, limits::EXPRESSION_HEIGHT, ")"));
        assert_eq!(too_long, ["this expression chains more than 5000 operations"]);
    }
    assert_eq!(messages(statement(", 1_4 + a &\n", 4 * limits::EXPRESSION_HEIGHT, ")")), [""; 0]);
}

#[test]
fn doubling_macros_are_stopped() {
    let defines: String = (0..60).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1)).collect();
    assert_eq!(messages(defines + "x = M0\nend"), ["macros expand to too much text"]);
}

#[test]
fn doubling_includes_are_stopped() {
    let mut sources = SourceMap::new();
    let file = sources.add("main.cuf".into(), b"include '0'".to_vec());
    let mut read = |path: &Path| {
        let next = path.to_str()?.parse::<u32>().ok()? + 1;
        Some(if next < 40 { format!("include '{next}'\n").repeat(2).into() } else { Vec::new() })
    };
    let (_, diagnostics) = cuf_syntax::parse(&mut sources, file, &Options::default(), &mut read);
    let messages: Vec<_> = diagnostics.iter().map(|diagnostic| &diagnostic.message).collect();
    assert_eq!(messages, ["more than 10000 files are included"]);
}

#[test]
fn errors_are_cut_off() {
    let messages = messages("x =\n".repeat(1000) + "end");
    assert_eq!(messages.len(), limits::ERRORS + 1);
    assert_eq!(messages[limits::ERRORS], "more than 100 errors; the rest are not shown");
}
