//! Namelist output, laid out as gfortran's is.

use super::Object;
use crate::io::failure::Result;
use crate::io::list_output::Value;
use crate::io::record::Records;
use crate::io::specifiers::{Delimiter, Modes};
use crate::{Element, Type};

const VALUES_IN_LINE: usize = 5;

pub(in crate::io) fn write(
    records: &mut Records<'_>,
    group: &[u8],
    objects: &[Object],
    modes: Modes,
) -> Result {
    let modes = Modes { delimiter: modes.delimiter.or(Some(Delimiter::Quote)), ..modes };
    records.put(b"&")?;
    records.put(&group.to_ascii_uppercase())?;
    let mut writer = Writer { records, modes };
    objects.iter().try_for_each(|object| writer.object("", object, None))?;
    writer.new_line()?;
    records.put(b"/")?;
    records.send()
}

struct Writer<'a, 'r> {
    records: &'a mut Records<'r>,
    modes: Modes,
}

impl Writer<'_, '_> {
    fn new_line(&mut self) -> Result {
        if self.records.is_single() { self.records.put(b" ") } else { self.records.send() }?;
        self.records.put(b" ")
    }

    fn object(&mut self, prefix: &str, object: &Object, parent: Option<*mut u8>) -> Result {
        let name = format!("{prefix}{}", object.name.to_ascii_uppercase());
        let addresses = object.all(parent);
        if Type::of(object.code) != Type::Other {
            self.new_line()?;
            self.records.put(format!("{name}=").as_bytes())?;
            // SAFETY: these are the object's elements.
            return self.values(addresses.map(|address| unsafe { object.element(address) }));
        }
        for (position, address) in addresses.enumerate() {
            let mut rest = position as i64;
            let subscripts = object.bounds.iter().map(|bounds| {
                let subscript = bounds.lower + rest % bounds.extent;
                rest /= bounds.extent;
                subscript.to_string()
            });
            let subscripts = subscripts.collect::<Vec<_>>().join(",");
            let prefix = if subscripts.is_empty() {
                format!("{name}%")
            } else {
                format!("{name}({subscripts})%")
            };
            object
                .components
                .iter()
                .try_for_each(|component| self.object(&prefix, component, Some(address)))?;
        }
        Ok(())
    }

    fn values(&mut self, elements: impl Iterator<Item = Element>) -> Result {
        let (mut elements, mut in_line) = (elements.peekable(), 0);
        while let Some(element) = elements.next() {
            let repeats =
                1 + std::iter::from_fn(|| elements.next_if(|next| next.text() == element.text()))
                    .count();
            let mut text = Vec::new();
            Value::of(&element).write(&mut text, self.modes);
            if element.ty() == Type::Integer || element.ty() == Type::Real && repeats > 1 {
                let blanks = text.len() - text.trim_ascii_start().len();
                text.rotate_left(blanks);
            }
            if repeats > 1 {
                self.records.put(format!(" {repeats}*").as_bytes())?;
            }
            let is_bare =
                element.ty() == Type::Text && self.modes.delimiter == Some(Delimiter::None);
            text.extend((!is_bare).then_some(self.modes.point.separator()));
            self.records.put(&text)?;
            in_line += 1;
            if in_line == VALUES_IN_LINE {
                in_line = 0;
                self.new_line()?;
            }
        }
        Ok(())
    }
}
