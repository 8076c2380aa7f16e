//! Finds the name that a misspelt one most likely stands for.

/// The candidate that is fewest edits from `name`, if that is at most one for every three letters. Of
/// several the first is chosen.
pub fn closest<S: AsRef<str>>(name: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    // Every other letter is one edit from a single letter.
    let most = if name.len() < 2 { 0 } else { name.len().max(3) / 3 };
    let near = candidates.into_iter().filter(|it| it.as_ref().len().abs_diff(name.len()) <= most);
    near.map(|candidate| (strsim::osa_distance(name, candidate.as_ref()), candidate))
        .filter(|(edits, _)| (1..=most).contains(edits))
        .min_by_key(|&(edits, _)| edits)
        .map(|(_, candidate)| candidate)
}
