//! The text of every file of a build, and the spans that point into it.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A file in a [`SourceMap`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FileId(u32);

/// A range of bytes in one file. Text that a macro produced has the span of the macro's call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    /// The file.
    pub file: FileId,
    /// The offset of the first byte.
    pub start: u32,
    /// The offset just past the last byte.
    pub end: u32,
}

impl Span {
    /// The smallest span that covers both, or `self` if they are in different files.
    #[must_use]
    pub fn to(self, other: Span) -> Span {
        if self.file != other.file {
            return self;
        }
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    /// Whether all of `other` is within it.
    pub fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }

    pub(crate) fn new(file: FileId, range: Range<usize>) -> Span {
        Span { file, start: range.start as u32, end: range.end as u32 }
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Where a span starts, as an editor counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    /// The file.
    pub file: FileId,
    /// The line, from 1.
    pub line: u32,
    /// The column in characters, from 1.
    pub column: u32,
}

/// The files of a build. Its methods panic on a [`FileId`] that it did not hand out.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    files: Vec<SourceFile>,
}

#[derive(Clone, Debug)]
struct SourceFile {
    path: PathBuf,
    name: Arc<str>,
    text: Arc<str>,
    line_starts: Vec<usize>,
    is_utf8: bool,
    /// Where in the text decoding has changed the number of bytes, and where that is in the file.
    shifts: Vec<[u32; 2]>,
}

impl SourceMap {
    /// An empty map.
    pub fn new() -> SourceMap {
        SourceMap::default()
    }

    /// Adds a file. A byte order mark is dropped, bytes that are not UTF-8 become U+FFFD, and a carriage
    /// return that ends a line by itself becomes a newline.
    pub fn add(&mut self, path: PathBuf, bytes: Vec<u8>) -> FileId {
        let text = String::from_utf8_lossy(&bytes);
        let is_utf8 = matches!(text, Cow::Borrowed(_));
        let unmarked = text.trim_start_matches('\u{feff}');
        let shifts = shifts(&bytes, text.len() - unmarked.len());
        let text: Arc<str> = with_newlines(unmarked).into();
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        let name = path.display().to_string().into();
        self.files.push(SourceFile { path, name, text, line_starts, is_utf8, shifts });
        FileId(self.files.len() as u32 - 1)
    }

    /// Changes what a file is shown as.
    pub fn rename(&mut self, file: FileId, name: &str) {
        self.files[file.0 as usize].name = name.into();
    }

    /// Every file, included ones too, in the order they were added.
    pub fn files(&self) -> impl ExactSizeIterator<Item = FileId> + use<> {
        (0..self.files.len() as u32).map(FileId)
    }

    /// The path that the file was added under.
    pub fn path(&self, file: FileId) -> &Path {
        &self.file(file).path
    }

    /// The path, for display.
    pub fn name(&self, file: FileId) -> Arc<str> {
        self.file(file).name.clone()
    }

    /// The whole text of a file.
    pub fn contents(&self, file: FileId) -> &Arc<str> {
        &self.file(file).text
    }

    /// What the user typed at `span`.
    pub fn text(&self, span: Span) -> &str {
        self.file(span.file).text.get(span.range()).unwrap_or_default()
    }

    /// Where a span is among the bytes of the file, as it was saved.
    pub fn saved_range(&self, span: Span) -> Range<u32> {
        let shifts = &self.file(span.file).shifts;
        let saved = |offset| {
            let [in_text, in_file] = shifts[shifts.partition_point(|it| it[0] <= offset) - 1];
            in_file + (offset - in_text)
        };
        saved(span.start)..saved(span.end)
    }

    /// The line and column at which `span` starts.
    pub fn position(&self, span: Span) -> Position {
        let file = self.file(span.file);
        let (start, line) = (span.start as usize, self.line(span));
        let before = file.text.get(file.line_starts[line - 1]..start).unwrap_or_default();
        Position { file: span.file, line: line as u32, column: before.chars().count() as u32 + 1 }
    }

    /// The text of a line, counted from 1, less the blanks around it. Empty past the end of the file.
    pub fn line_span(&self, file: FileId, line: u32) -> Span {
        let range = self.line_range(file, line);
        let text = self.file(file).text[range.clone()].trim_end();
        let end = range.start + text.len();
        Span::new(file, end - text.trim_start().len()..end)
    }

    /// The whole lines that `span` touches, without the last one's terminator.
    pub fn lines(&self, span: Span) -> &str {
        let [first, last] = [span.start, span.end]
            .map(|start| self.line_range(span.file, self.line(Span { start, ..span }) as u32));
        self.file(span.file).text[first.start..last.end].trim_end_matches(['\r', '\n'])
    }

    /// Whether a file was decoded with no loss.
    pub(crate) fn is_utf8(&self, file: FileId) -> bool {
        self.file(file).is_utf8
    }

    /// The line on which `span` starts, from 1.
    pub fn line(&self, span: Span) -> usize {
        self.file(span.file).line_starts.partition_point(|&at| at <= span.start as usize)
    }

    /// The bytes of a line, with its terminator.
    pub(crate) fn line_range(&self, file: FileId, line: u32) -> Range<usize> {
        let file = self.file(file);
        let start_of =
            |index: usize| file.line_starts.get(index).copied().unwrap_or(file.text.len());
        let index = line.saturating_sub(1) as usize;
        start_of(index)..start_of(index + 1)
    }

    fn file(&self, file: FileId) -> &SourceFile {
        &self.files[file.0 as usize]
    }
}

/// [`SourceFile::shifts`], for a text that lacks the first `skipped` bytes.
fn shifts(bytes: &[u8], skipped: usize) -> Vec<[u32; 2]> {
    let mut shifts = vec![[0, skipped as u32]];
    for chunk in bytes[skipped..].utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()) {
        let [in_text, in_file] = shifts[shifts.len() - 1].map(|it| it + chunk.valid().len() as u32);
        let replacement = char::REPLACEMENT_CHARACTER.len_utf8() as u32;
        shifts.push([in_text + replacement, in_file + chunk.invalid().len() as u32]);
    }
    shifts
}

/// No offset changes. A file that was converted twice has two carriage returns before each newline.
fn with_newlines(text: &str) -> String {
    let mut joined = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let body = line.strip_suffix('\n').map_or(line, |body| body.trim_end_matches('\r'));
        match body.contains('\r') {
            true => joined.extend([&body.replace('\r', "\n"), &line[body.len()..]]),
            false => joined.push_str(line),
        }
    }
    joined
}
