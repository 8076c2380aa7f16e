//! What the pages point at exists: other pages, their headings, our files, and our packages.

use cargo_metadata::{Metadata, MetadataCommand};

use super::page::{Page, pages, root};

/// Whether a command works on our own workspace, which a test of that workspace cannot repeat.
pub fn is_for_the_checkout(command: &str) -> bool {
    let names_ours =
        command.split(' ').any(|word| matches!(word, "-p" | "--workspace" | "install"));
    command.contains(".ci/") || (command.contains("cargo ") && names_ours)
}

#[test]
fn links_lead_to_files_and_headings() {
    let pages = pages();
    let mut broken = Vec::new();
    for page in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = match file {
                "" => page.path.clone(),
                _ => page.path.with_file_name(file),
            };
            let has_anchor = |it: &Page| {
                it.path.canonicalize().ok() == path.canonicalize().ok()
                    && it.anchors.iter().any(|it| it == anchor)
            };
            if !path.exists() || !(anchor.is_empty() || pages.iter().any(has_anchor)) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_leads_to_every_page() {
    let (readme, others): (Vec<_>, Vec<_>) =
        pages().into_iter().partition(|page| page.path.ends_with("README.md"));
    for page in others {
        let is_linked = readme[0].links.iter().any(|link| root().join(link) == page.path);
        assert!(is_linked, "the README has no link to {}", page.path.display());
    }
}

#[test]
fn paths_and_packages_are_in_the_checkout() {
    let workspace = MetadataCommand::new().current_dir(root()).no_deps().exec().unwrap();
    let mut missing = Vec::new();
    for page in pages() {
        let shell = page.blocks.iter().filter(|block| block.language.starts_with("sh"));
        for code in shell.flat_map(|block| block.commands()).chain(page.spans.clone()) {
            let names =
                code.split(' ').filter(|word| is_our_path(word) && !root().join(word).exists());
            let names = names.chain(unknown_names(&code, &workspace));
            missing.extend(names.map(|name| format!("{}: {name}", page.path.display())));
        }
    }
    assert!(missing.is_empty(), "{missing:#?}");
}

/// A pattern is not a path, and a user's crate has a `tests` folder of its own.
fn is_our_path(word: &str) -> bool {
    let Some((folder, rest)) = word.split_once('/') else { return false };
    let folders = [".ci", "benches", "cargo-cuf", "cuf-build", "cuf-sys", "docs", "examples"];
    (folders.contains(&folder) || (folder == "tests" && !rest.contains('.')))
        && !rest.contains(['*', '{'])
}

/// The packages, test targets and features that a cargo command names, and the workspace lacks.
fn unknown_names<'a>(command: &'a str, workspace: &Metadata) -> Vec<&'a str> {
    let words: Vec<_> = command.split_whitespace().take_while(|&word| word != "#").collect();
    let after = |flag| words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1]);
    let is_placeholder = |name: &str| name.starts_with(char::is_uppercase);
    let mut unknown = Vec::new();
    for name in after("-p").filter(|name| words.contains(&"cargo") && !is_placeholder(name)) {
        let Some(package) = workspace.packages.iter().find(|it| it.name == name) else {
            unknown.push(name);
            continue;
        };
        unknown.extend(after("--test").filter(|&it| package.targets.iter().all(|t| t.name != it)));
        unknown.extend(after("--features").filter(|&it| !package.features.contains_key(it)));
    }
    unknown
}

#[test]
fn the_contributors_page_quotes_the_compiler_as_it_is() {
    let folder = root().join("cuf-build/sema/src/check/intrinsics");
    let sources =
        ["standard.rs", "rewrite.rs"].map(|it| std::fs::read_to_string(folder.join(it)).unwrap());
    let page = pages().into_iter().find(|page| page.path.ends_with("CONTRIBUTING.md")).unwrap();
    let quoted: Vec<_> = page.blocks.iter().filter(|it| it.language.starts_with("rust")).collect();
    assert!(!quoted.is_empty());
    for block in quoted {
        assert!(sources.iter().any(|source| source.contains(&block.text)), "{}", block.place);
    }
}
