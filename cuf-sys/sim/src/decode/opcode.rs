//! Splits an opcode into its name, types and modifiers. Decoders take the modifiers that they
//! understand, so whatever remains can be refused.

use super::body::Result;
use crate::ptx::{Space, Type};
use crate::softfloat::Rounding;

pub struct Opcode<'t> {
    pub text: &'t str,
    pub name: &'t str,
    pub types: Vec<Type>,
    modifiers: Vec<&'t str>,
}

impl<'t> Opcode<'t> {
    pub fn new(text: &'t str) -> Self {
        let mut parts = text.split('.');
        let name = parts.next().unwrap_or(text);
        let types = parts.clone().filter_map(Type::named).collect();
        let modifiers = parts.filter(|part| Type::named(part).is_none()).collect();
        Opcode { text, name, types, modifiers }
    }

    pub fn unsupported<T>(&self) -> Result<T> {
        Err("the simulator does not know this instruction".into())
    }

    pub fn finish(&self) -> Result<()> {
        match self.modifiers.first() {
            Some(left) => Err(format!("the simulator does not know `.{left}` here")),
            None => Ok(()),
        }
    }

    pub fn types<const N: usize>(&self) -> Result<[Type; N]> {
        self.types.as_slice().try_into().or_else(|_| self.unsupported())
    }

    pub fn take<T>(&mut self, read: impl Fn(&'t str) -> Option<T>) -> Option<T> {
        let (index, value) = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(index, text)| Some((index, read(text)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn one_of(&mut self, choices: &[&str]) -> Option<&'t str> {
        self.take(|text| choices.contains(&text).then_some(text))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub fn space(&mut self) -> Space {
        self.take(Space::named).unwrap_or(Space::Generic)
    }

    /// Takes `.rn`, `.rz`, `.rm` or `.rp`, with `suffix` after it.
    pub fn rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take(|text| match text.strip_suffix(suffix)? {
            "rn" => Some(Rounding::Nearest),
            "rz" => Some(Rounding::Zero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }
}
