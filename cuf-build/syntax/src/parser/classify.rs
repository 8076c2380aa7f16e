//! Tells what sort of statement a line is, from its keywords and its outline, without parsing it.
//!
//! This is where Fortran's lack of reserved words is dealt with. It cannot fail, so a statement with a
//! mistake inside still opens or closes its construct.

use super::attribute::Place;
use super::cursor::Cursor;
use super::nesting::Construct;
use super::types::{TYPE_KEYWORDS, eat_type_keyword};
use super::unit::prefix_words;
use super::{Head, Spec, attribute};
use crate::ast::{ImageKind, IoKind};

/// What the statement at `cursor` is. Moves past its keywords, unless the variant of `Head` says otherwise.
pub(super) fn classify(cursor: &mut Cursor<'_>) -> Head {
    if is_assignment(*cursor) {
        return Head::Assignment;
    }
    if let Some(construct) = procedure_heading(*cursor) {
        return Head::Open(construct);
    }
    let start = *cursor;
    let head = cursor.eat_one_of(keywords(start.bytes().first().copied()));
    match head {
        Some(Head::Open(Construct::If)) if !is_if_then(*cursor) => Head::IfStatement,
        Some(Head::Open(Construct::Where)) if has_more_than_group(*cursor) => Head::WhereStatement,
        Some(Head::Open(Construct::Forall)) if has_more_than_group(*cursor) => {
            Head::ForallStatement
        }
        Some(Head::Open(Construct::Separate)) if cursor.is_done() => {
            *cursor = start.after("module".len());
            Head::Open(Construct::Module)
        }
        Some(Head::Open(Construct::Type)) if cursor.is_at("(") => {
            *cursor = start;
            Head::Spec(Spec::Variables)
        }
        Some(head) => head,
        None if start.word() == "pointer" && start.after("pointer".len()).is_at("(") => {
            cursor.advance("pointer".len());
            Head::Spec(Spec::CrayPointers)
        }
        None if matches!(start.word(), "dowhile" | "doconcurrent") => {
            cursor.advance("do".len());
            Head::Open(Construct::Do)
        }
        None if eat_type_keyword(&mut { start }).is_some() => Head::Spec(Spec::Variables),
        None if attribute::is_statement(start.word()) => Head::Spec(Spec::Attribute),
        None => Head::Unknown,
    }
}

/// Whether a variable and then `=` or `=>` are next.
pub(super) fn is_assignment(mut cursor: Cursor<'_>) -> bool {
    while cursor.is_at_name() {
        cursor.advance(cursor.word().len());
        while cursor.skip_group() {}
        if !cursor.eat("%") {
            return cursor.is_at("=");
        }
    }
    false
}

/// Looks past any prefixes and type for `subroutine name` or `function name`.
fn procedure_heading(mut cursor: Cursor<'_>) -> Option<Construct> {
    loop {
        let word = cursor.word();
        let after = cursor.after(word.len());
        match word {
            "subroutine" => return after.is_at_name().then_some(Construct::Subroutine),
            "function" => return after.is_at_name().then_some(Construct::Function),
            _ if prefix_words().any(|prefix| prefix == word) => cursor = after,
            _ => _ = eat_type_keyword(&mut cursor)?,
        }
        cursor.skip_operand();
    }
}

fn is_if_then(mut cursor: Cursor<'_>) -> bool {
    if cursor.skip_group() && !cursor.is_at(")") && cursor.is_at_name() {
        return cursor.eat_keyword("then") && cursor.is_done();
    }
    // The condition is malformed, so its end is unknown.
    cursor.rest().trim_ascii_end().ends_with("then")
}

fn has_more_than_group(mut cursor: Cursor<'_>) -> bool {
    cursor.skip_group() && !cursor.is_done()
}

/// The words that a statement may start with, for suggestions. One of two words is here in both spellings.
pub(super) fn first_words() -> impl Iterator<Item = String> {
    let plain = (b'a'..=b'z').flat_map(|initial| keywords(Some(initial))).map(|(word, _)| *word);
    let types = TYPE_KEYWORDS.iter().map(|(word, _)| *word);
    let headings = ["subroutine", "function", "elemental", "pure", "recursive", "include"];
    let all = plain.chain(types).chain(headings).chain(attribute::words(Place::Statement));
    all.flat_map(|words| {
        words.split(' ').take(1).map(str::to_owned).chain([words.replace(' ', "")])
    })
}

/// The keywords that start with `initial`, each before any that it starts with.
pub(super) fn keywords(initial: Option<u8>) -> &'static [(&'static str, Head)] {
    use Construct as C;
    use Head::{End, Image, Io, Open, Unsupported};
    match initial.unwrap_or_default() {
        b'a' => &[
            ("abstract interface", Head::AbstractInterface),
            ("allocate", Head::Allocate),
            ("assign", Head::AssignLabel),
            ("associate", Open(C::Associate)),
            ("attributes", Head::Spec(Spec::CudaAttribute)),
        ],
        b'b' => &[
            ("backspace", Io(IoKind::Backspace)),
            ("block data", Open(C::BlockData)),
            ("block", Open(C::Block)),
        ],
        b'c' => &[
            ("call", Head::Call),
            ("case default", Head::CaseDefault),
            ("case", Head::Case),
            ("change team", Open(C::Team)),
            ("class default", Head::ClassDefault),
            ("class is", Head::ClassIs),
            ("close", Io(IoKind::Close)),
            ("common", Head::Spec(Spec::Common)),
            ("contains", Head::Contains),
            ("continue", Head::Continue),
            ("critical", Open(C::Critical)),
            ("cycle", Head::Cycle),
        ],
        b'd' => &[
            ("data", Head::Spec(Spec::Data)),
            ("deallocate", Head::Deallocate),
            ("do", Open(C::Do)),
        ],
        b'e' => &[
            ("else if", Head::ElseIf),
            ("else where", Head::ElseWhere),
            ("else", Head::Else),
            ("end do", End(Some(C::Do))),
            ("end if", End(Some(C::If))),
            ("end associate", End(Some(C::Associate))),
            ("end block data", End(Some(C::BlockData))),
            ("end block", End(Some(C::Block))),
            ("end critical", End(Some(C::Critical))),
            ("end enum", End(Some(C::Enum))),
            ("end file", Io(IoKind::Endfile)),
            ("end forall", End(Some(C::Forall))),
            ("end function", End(Some(C::Function))),
            ("end interface", End(Some(C::Interface))),
            ("end module", End(Some(C::Module))),
            ("end procedure", End(Some(C::Separate))),
            ("end program", End(Some(C::Program))),
            ("end select", End(Some(C::Select))),
            ("end submodule", End(Some(C::Submodule))),
            ("end subroutine", End(Some(C::Subroutine))),
            ("end team", End(Some(C::Team))),
            ("end type", End(Some(C::Type))),
            ("end where", End(Some(C::Where))),
            ("end", End(None)),
            ("entry", Head::Entry),
            ("enum", Open(C::Enum)),
            ("enumerator", Head::Enumerator),
            ("equivalence", Head::Spec(Spec::Equivalence)),
            ("error stop", Head::ErrorStop),
            ("event post", Image(ImageKind::EventPost)),
            ("event wait", Image(ImageKind::EventWait)),
            ("exit", Head::Exit),
        ],
        b'f' => &[
            ("fail image", Image(ImageKind::FailImage)),
            ("final", Head::Final),
            ("flush", Io(IoKind::Flush)),
            ("forall", Open(C::Forall)),
            ("form team", Image(ImageKind::FormTeam)),
            ("format", Head::Spec(Spec::Format)),
        ],
        b'g' => &[("generic", Head::Spec(Spec::Generic)), ("go to", Head::Goto)],
        b'i' => &[
            ("if", Open(C::If)),
            ("implicit none", Head::Spec(Spec::ImplicitNone)),
            ("implicit", Head::Spec(Spec::Implicit)),
            ("import", Head::Spec(Spec::Import)),
            ("inquire", Io(IoKind::Inquire)),
            ("interface", Open(C::Interface)),
        ],
        b'l' => &[("lock", Image(ImageKind::Lock))],
        b'm' => &[("module procedure", Open(C::Separate)), ("module", Open(C::Module))],
        b'n' => &[("namelist", Head::Spec(Spec::Namelist)), ("nullify", Head::Nullify)],
        b'o' => &[("open", Io(IoKind::Open))],
        b'p' => &[
            ("parameter", Head::Spec(Spec::Parameter)),
            ("pause", Head::Pause),
            ("print", Io(IoKind::Print)),
            ("private", Head::Spec(Spec::Private)),
            ("procedure", Head::Spec(Spec::Procedures)),
            ("program", Open(C::Program)),
            ("public", Head::Spec(Spec::Public)),
        ],
        b'r' => &[
            ("rank default", Head::RankDefault),
            ("rank", Head::Rank),
            ("read", Io(IoKind::Read)),
            ("record", Unsupported("DEC records")),
            ("return", Head::Return),
            ("rewind", Io(IoKind::Rewind)),
        ],
        b's' => &[
            ("select case", Head::SelectCase),
            ("select rank", Head::SelectRank),
            ("select type", Head::SelectType),
            ("sequence", Head::Sequence),
            ("stop", Head::Stop),
            ("structure", Unsupported("DEC structures")),
            ("submodule", Open(C::Submodule)),
            ("sync all", Image(ImageKind::SyncAll)),
            ("sync images", Image(ImageKind::SyncImages)),
            ("sync memory", Image(ImageKind::SyncMemory)),
            ("sync team", Image(ImageKind::SyncTeam)),
        ],
        b't' => &[("type is", Head::TypeIs), ("type", Open(C::Type))],
        b'u' => &[("unlock", Image(ImageKind::Unlock)), ("use", Head::Spec(Spec::Use))],
        b'w' => {
            &[("wait", Io(IoKind::Wait)), ("where", Open(C::Where)), ("write", Io(IoKind::Write))]
        }
        _ => &[],
    }
}
