//! Reads the repository's Markdown into the parts that can be checked.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The pages at the root and in `docs`.
pub fn pages() -> Vec<Page> {
    let entries = ["", "docs"].iter().flat_map(|folder| fs::read_dir(root().join(folder)).unwrap());
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension() == Some("md".as_ref()));
    paths.sort();
    paths.into_iter().map(Page::read).collect()
}

#[derive(Default)]
pub struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// The targets of links and pictures.
    pub links: Vec<String>,
    /// What a link may have after `#`.
    pub anchors: Vec<String>,
    /// The code in running text.
    pub spans: Vec<String>,
}

/// A fenced block.
pub struct Block {
    /// The file and line.
    pub place: String,
    /// What follows the opening fence.
    pub language: String,
    pub text: String,
    /// The lines of a `text` block that comes straight after this one.
    pub output: Vec<String>,
}

impl Block {
    /// The path that a comment on the first line gives, if it says nothing else.
    pub fn file(&self) -> Option<&str> {
        let (mark, path) = self.text.lines().next()?.split_once(' ')?;
        let is_path = path.contains('.') && !path.contains(' ') && !path.ends_with('.');
        (matches!(mark, "!" | "//") && is_path).then_some(path)
    }

    /// The commands of a shell block, with any comment that ends them.
    pub fn commands(&self) -> Vec<String> {
        let joined = self.text.replace("\\\n", " ");
        joined.lines().filter(|it| !it.is_empty() && !it.starts_with('#')).map(Into::into).collect()
    }
}

impl Page {
    fn read(path: PathBuf) -> Page {
        let source = fs::read_to_string(&path).unwrap();
        let name = path.strip_prefix(root()).unwrap().display().to_string();
        let mut page = Page { path, ..Page::default() };
        // The text since the start of the latest heading or block, and the end of the latest block.
        let (mut text, mut block_end) = (String::new(), 0);
        let mut language = String::new();
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string())
                }
                Event::Html(html) | Event::InlineHtml(html) => {
                    let target = html.split("src=\"").nth(1).and_then(|it| it.split('"').next());
                    page.links.extend(target.map(Into::into));
                }
                Event::Text(part) => text += &part,
                Event::Code(span) => {
                    text += &span;
                    page.spans.push(span.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::Start(Tag::CodeBlock(kind)) => {
                    text.clear();
                    language = match kind {
                        CodeBlockKind::Fenced(language) => language.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                }
                Event::End(TagEnd::CodeBlock) => {
                    let adjoins = source[block_end..range.start].trim().is_empty();
                    match page.blocks.last_mut().filter(|_| adjoins && language == "text") {
                        Some(last) => last.output = text.lines().map(Into::into).collect(),
                        None => page.blocks.push(Block {
                            place: format!("{name}:{}", source[..range.start].lines().count() + 1),
                            language: language.clone(),
                            text: text.clone(),
                            output: Vec::new(),
                        }),
                    }
                    block_end = range.end;
                }
                _ => {}
            }
        }
        page
    }
}

/// As GitHub makes one of a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|&c| c.is_alphanumeric() || " -_".contains(c));
    kept.collect::<String>().to_lowercase().replace(' ', "-")
}
