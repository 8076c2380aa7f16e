//! Namelist input: finds the group, and gives each list of values to the designator before it.

use cuf_abi::CufBounds;

use super::Object;
use crate::io::failure::{BAD_VALUE, Failure, Result, fail};
use crate::io::list_input::ListReader;
use crate::io::record::Records;
use crate::io::specifiers::Modes;
use crate::{Element, Type};

type Addresses<'a> = Box<dyn Iterator<Item = *mut u8> + 'a>;
type Elements<'a> = Box<dyn Iterator<Item = Element> + 'a>;

pub(in crate::io) fn read(
    records: &mut Records<'_>,
    group: &[u8],
    objects: &[Object],
    modes: Modes,
) -> Result {
    let mut list = ListReader::new(modes, true);
    find_group(records, group)?;
    loop {
        match list.skip_blanks(records)? {
            b'/' => return records.pass(),
            b'&' | b'$' => {
                let word = &records.rest()?[1..];
                let word = &word[..name_length(word)];
                if !word.is_empty() && !word.eq_ignore_ascii_case(b"end") {
                    return fail(BAD_VALUE, "namelist not terminated with / or &end");
                }
                return records.pass();
            }
            b',' | b';' => records.skip(1),
            _ => assignment(records, &mut list, objects)?,
        }
    }
}

fn find_group(records: &mut Records<'_>, group: &[u8]) -> Result {
    loop {
        let rest = records.rest()?;
        match rest.iter().position(|byte| b"&$!".contains(byte)).filter(|&at| rest[at] != b'!') {
            None => records.pass()?,
            Some(at) => {
                let name = &rest[at + 1..];
                let name = &name[..name_length(name)];
                let (found, length) = (name.eq_ignore_ascii_case(group), name.len());
                records.skip(at + 1 + length);
                if found {
                    return Ok(());
                }
            }
        }
    }
}

fn name_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// How much of the text a designator would take up, with any blanks before its `(` or `%`.
fn designator_length(text: &[u8]) -> usize {
    let mut depth = 0;
    let ends = |&(at, &byte): &(usize, &u8)| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        let is_inner_blank = || matches!(text[at..].trim_ascii_start().first(), Some(b'(' | b'%'));
        depth <= 0 && (b"=,;/!".contains(&byte) || byte.is_ascii_whitespace() && !is_inner_blank())
    };
    text.iter().enumerate().find(ends).map_or(text.len(), |(at, _)| at)
}

/// Whether a name and an equals sign come next, which tells the object `t` from the value `t`.
fn starts_assignment(text: &[u8]) -> bool {
    text.first().is_some_and(u8::is_ascii_alphabetic)
        && text[designator_length(text)..].trim_ascii_start().starts_with(b"=")
}

fn assignment(records: &mut Records<'_>, list: &mut ListReader, objects: &[Object]) -> Result {
    let length = designator_length(records.rest()?);
    let mut designator = String::from_utf8_lossy(records.take(length)?).to_ascii_lowercase();
    designator.retain(|character| !character.is_ascii_whitespace());
    let (name, elements) = resolve(&designator, objects)?;
    if list.skip_blanks(records)? != b'=' {
        return fail(BAD_VALUE, format!("Equal sign must follow namelist object name {name}"));
    }
    records.skip(1);
    list.after_value = false;
    for element in elements {
        let mut column = None;
        if list.repeats == 0 {
            if matches!(list.find_value(records)?, b'/' | b'&' | b'$')
                || starts_assignment(records.rest()?)
            {
                return Ok(());
            }
            column = Some(records.column());
            list.scan(records, element.ty())?;
        }
        let is_word = list.is_word();
        // Text needs its quotes, and typographic ones would else be taken for part of it.
        if (is_word || list.is_foreign()) && element.ty() == Type::Text
            || list.store(element).is_err()
        {
            let Some(column) = column.filter(|_| is_word) else {
                return fail(BAD_VALUE, format!("Bad data for namelist object {name}"));
            };
            // It may be a name whose equals sign is on the next line.
            records.tab(column);
            list.repeats = 0;
            return Ok(());
        }
    }
    if std::mem::take(&mut list.repeats) > 0 && !list.is_null() {
        return fail(BAD_VALUE, format!("Repeat count too large for namelist object {name}"));
    }
    Ok(())
}

/// A designator without its subscripts, and the values of intrinsic type that it stands for.
fn resolve<'a>(designator: &str, mut objects: &'a [Object]) -> Result<(String, Elements<'a>)> {
    let mut name = String::new();
    let mut parents: Option<Addresses<'a>> = None;
    let mut parts = designator.split('%').peekable();
    while let Some(part) = parts.next() {
        let mut pieces = part.split('(');
        let own_name = pieces.next().unwrap_or(part);
        name += own_name;
        let Some(object) = objects.iter().find(|object| object.name == own_name) else { break };
        let fault =
            |problem: &str| Failure::new(BAD_VALUE, format!("{problem} namelist variable {name}"));
        let mut qualifier = || {
            pieces
                .next()
                .map(|piece| {
                    piece.strip_suffix(')').ok_or_else(|| fault("Bad character in index for"))
                })
                .transpose()
        };

        let is_last = parts.peek().is_none();
        let subscripts = if object.bounds.is_empty() { None } else { qualifier()? };
        let section =
            Section::new(object, subscripts, is_last).map_err(|problem| fault(&problem))?;
        let substring = match qualifier()? {
            Some(range) if Type::of(object.code) == Type::Text && qualifier()?.is_none() => Some(
                substring(range, object.bytes)
                    .ok_or_else(|| fault("Bad substring qualifier for"))?,
            ),
            Some(_) => {
                return fail(
                    BAD_VALUE,
                    format!("Qualifier for a scalar or non-character namelist object {name}"),
                );
            }
            None => None,
        };
        let addresses: Addresses<'a> = match parents {
            None => section.addresses(object, None),
            Some(parents) => {
                Box::new(parents.flat_map(move |parent| section.addresses(object, Some(parent))))
            }
        };
        if is_last {
            let (start, length) = substring.unwrap_or((0, usize::MAX));
            return Ok((
                name,
                Box::new(leaves(object, addresses).map(move |leaf| leaf.substring(start, length))),
            ));
        }
        (parents, objects) = (Some(addresses), &object.components);
        name.push('%');
    }
    fail(
        BAD_VALUE,
        format!("Cannot match namelist object name {}", &name[name.rfind('%').unwrap_or(0)..]),
    )
}

/// `addresses` are those of elements of `object`.
fn leaves<'a>(object: &'a Object, addresses: Addresses<'a>) -> Elements<'a> {
    if Type::of(object.code) != Type::Other {
        // SAFETY: `Section::new` checked every subscript that led here against its bounds.
        return Box::new(addresses.map(|address| unsafe { object.element(address) }));
    }
    Box::new(addresses.flat_map(|address| {
        object
            .components
            .iter()
            .flat_map(move |component| leaves(component, Box::new(component.all(Some(address)))))
    }))
}

/// The start and length of `first:last`.
fn substring(range: &str, length: usize) -> Option<(usize, usize)> {
    let (first, last) = range.split_once(':')?;
    let bound =
        |text: &str, default| if text.is_empty() { Some(default) } else { text.parse().ok() };
    let (start, end) = (bound(first, 1usize)?.checked_sub(1)?, bound(last, length)?);
    (start < end && end <= length).then(|| (start, end - start))
}

/// Some elements of an array.
struct Section {
    offset: isize,
    bounds: Vec<CufBounds>,
    /// How many at the start are left out.
    skipped: usize,
}

impl Section {
    /// With `runs_on`, one element stands also for those after it, as it does for other compilers.
    fn new(
        object: &Object,
        subscripts: Option<&str>,
        runs_on: bool,
    ) -> std::result::Result<Self, String> {
        let whole = |skipped| Self { offset: 0, bounds: object.bounds.clone(), skipped };
        let mut section = whole(0);
        let Some(subscripts) = subscripts else { return Ok(section) };
        if subscripts.split(',').count() != object.bounds.len() {
            return Err("Bad number of index fields for".into());
        }
        let (mut position, mut before) = (0, 1);
        for (dimension, (text, bounds)) in
            subscripts.split(',').zip(&mut section.bounds).enumerate()
        {
            let upper = bounds.lower + bounds.extent - 1;
            let fields: Vec<&str> = text.split(':').collect();
            let field = |at: usize, default: i64| match fields.get(at) {
                None | Some(&"") if fields.len() > 1 => Ok(default),
                text => text
                    .and_then(|text| text.parse().ok())
                    .filter(|_| fields.len() <= 3)
                    .ok_or("Bad character in index for"),
            };
            let first = field(0, bounds.lower)?;
            let (last, step) =
                if fields.len() == 1 { (first, 1) } else { (field(1, upper)?, field(2, 1)?) };
            if ![first, last].iter().all(|subscript| (bounds.lower..=upper).contains(subscript)) {
                return Err(format!("Index {} out of range for", dimension + 1));
            }
            if step == 0 || (last - first).signum() == -step.signum() {
                return Err(format!("Bad range in index {} for", dimension + 1));
            }
            section.offset += ((first - bounds.lower) * bounds.stride) as isize;
            position += (first - bounds.lower) * before;
            before *= bounds.extent;
            (bounds.extent, bounds.stride) =
                ((last - first) / step + 1, bounds.stride.wrapping_mul(step));
        }
        Ok(if runs_on && !subscripts.contains(':') { whole(position as usize) } else { section })
    }

    fn addresses<'a>(&self, object: &Object, parent: Option<*mut u8>) -> Addresses<'a> {
        Box::new(object.addresses(
            object.first(parent).wrapping_offset(self.offset),
            self.bounds.clone(),
            self.skipped,
        ))
    }
}
