//! Puts back the blank that free form needs after a keyword, in statements that have none.
//!
//! Only `function` after a type, and `module`, mean different things in different places, so this file
//! follows just enough of the nesting to tell where a procedure or a module can start.

use super::classify::{classify, is_assignment, keywords};
use super::cursor::Cursor;
use super::nesting::Construct;
use super::types::TYPE_KEYWORDS;
use super::unit::prefix_words;
use super::{Head, Spec, attribute};
use crate::free_form::Statement;
use crate::text::{Origin, Text, is_word};

/// Rewrites the statements of a file in fixed form as free form would have them.
pub(crate) fn separate_keywords(statements: &mut [Statement]) {
    let mut place = Place { units: 0, interfaces: 0, takes_heading: true };
    for statement in statements.iter_mut().filter(|statement| statement.sentinel.is_none()) {
        let cursor = past_label(Cursor::new(&statement.text, &statement.lower));
        let start = cursor.at;
        let mut text = Text::default();
        let mut from = 0;
        for cut in place.heading(cursor).unwrap_or_else(|| place.cuts(cursor)) {
            text.append(&statement.text, from..cut);
            text.push(" ", Origin::Expanded(statement.text.span(cut - 1..cut)));
            from = cut;
        }
        text.append(&statement.text, from..statement.lower.len());
        (statement.lower, statement.text) = (text.as_str().to_ascii_lowercase(), text);
        let mut cursor = Cursor::new(&statement.text, &statement.lower);
        cursor.at = start;
        place.pass(classify(&mut cursor));
    }
}

struct Place {
    units: usize,
    interfaces: usize,
    /// Whether a procedure can start here.
    takes_heading: bool,
}

impl Place {
    fn pass(&mut self, head: Head) {
        let is_listed = self.interfaces > 0
            && matches!(head, Head::Open(Construct::Separate) | Head::Spec(Spec::Procedures));
        let ends_unit = matches!(head, Head::End(it) if it.is_none_or(Construct::is_unit));
        let opens_interface = head.opens() == Some(Construct::Interface);
        self.takes_heading = is_listed || ends_unit || opens_interface || head == Head::Contains;
        self.units += usize::from(!is_listed && head.opens().is_some_and(Construct::is_unit));
        self.units = self.units.saturating_sub(usize::from(ends_unit));
        let ends_interface = head == Head::End(Some(Construct::Interface));
        self.interfaces += usize::from(opens_interface);
        self.interfaces = self.interfaces.saturating_sub(usize::from(ends_interface));
    }

    fn is_outermost(&self) -> bool {
        self.units == 0 && self.interfaces == 0
    }

    /// The offsets at which the keywords end, if the statement starts a subroutine or function.
    fn heading(&self, mut cursor: Cursor<'_>) -> Option<Vec<usize>> {
        if is_assignment(cursor) {
            return None;
        }
        let (mut cuts, mut has_type) = (Vec::new(), false);
        loop {
            let prefixes = prefix_words()
                .filter(|word| *word != "module" || !self.is_outermost())
                .chain(["subroutine", "function"]);
            let ty = longest(cursor, TYPE_KEYWORDS.iter().map(|(word, _)| *word));
            let (word, after) = ty.or_else(|| longest(cursor, prefixes))?;
            (cursor, has_type) = (after, has_type || ty.is_some());
            cuts.push(cursor.at);
            let name = cursor.word();
            match word {
                "subroutine" => return (!has_type).then_some(cuts),
                "function" if has_type && !self.takes_heading => return None,
                "function" => return cursor.after(name.len()).is_at("(").then_some(cuts),
                _ => {}
            }
            cursor.skip_operand();
        }
    }

    /// The offsets at which the keywords of any other statement end.
    fn cuts(&self, mut cursor: Cursor<'_>) -> Vec<usize> {
        let mut cuts = Vec::new();
        while !is_assignment(cursor) || is_counted_do(cursor) {
            let Some((word, after)) = self.keyword(cursor) else { break };
            cursor = after;
            if cursor.bytes().first().copied().is_some_and(is_word) {
                cuts.push(cursor.at);
            }
            if !matches!(word, "if" | "else if") || !cursor.skip_group() {
                break;
            }
        }
        cuts
    }

    fn keyword<'a>(&self, cursor: Cursor<'a>) -> Option<(&'static str, Cursor<'a>)> {
        let word = cursor.word();
        if let Some(length) =
            (1..=word.len().min(16)).find(|&n| attribute::is_statement(&word[..n]))
        {
            return Some(("", cursor.after(length)));
        }
        let words = (keywords(cursor.bytes().first().copied()).iter().map(|(word, _)| *word))
            .chain(TYPE_KEYWORDS.iter().map(|(word, _)| *word))
            .chain(["then"])
            .filter(|&keyword| match keyword {
                // These also start `type isotope`, `else iffy` and `module procedures`.
                "type is" | "else if" => word.len() < keyword.len(),
                "module procedure" => !self.is_outermost(),
                _ => true,
            });
        longest(cursor, words)
    }
}

/// The longest of `words` that is next, whatever follows it, and the cursor past it.
fn longest<'a>(
    cursor: Cursor<'a>,
    words: impl Iterator<Item = &'static str>,
) -> Option<(&'static str, Cursor<'a>)> {
    let past =
        |word: &str| word.split(' ').try_fold(cursor, |mut at, part| at.eat(part).then_some(at));
    words.filter_map(|word| Some((word, past(word)?))).max_by_key(|(_, after)| after.at)
}

fn past_label(mut cursor: Cursor<'_>) -> Cursor<'_> {
    cursor.advance(cursor.digits().len());
    let mut named = cursor.after(cursor.word().len());
    if !named.is_at("::") && named.eat(":") { named } else { cursor }
}

/// `do10i=1,5` is a loop, and `do10i=1.5` an assignment.
fn is_counted_do(cursor: Cursor<'_>) -> bool {
    cursor.is_at("do") && cursor.outer_bytes().any(|(_, byte)| byte == b',')
}
