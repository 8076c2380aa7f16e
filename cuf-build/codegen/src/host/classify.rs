//! Decides how C passes each parameter and result, on x86-64 System V and on AArch64.
//!
//! LLVM assigns registers to numbers, but leaves it to us to break structures into them.

use cuf_ir::{Abi, Layout, Pass, Ty};

use crate::text::llvm_type;

/// How one parameter or result travels.
pub(super) enum Way {
    Value(Ty),
    /// As values of these LLVM types, which lie eight bytes apart in the structure.
    Parts(Layout, Vec<String>),
    /// On the stack. For a result, at an address that the caller gives.
    Memory(Layout),
    /// As the address of a copy that the caller makes.
    Copy(Layout),
}

pub(super) struct Convention {
    pub params: Vec<Way>,
    pub result: Way,
}

impl Convention {
    pub fn new(abi: &Abi, x86: bool) -> Convention {
        if x86 { system_v(abi) } else { aarch64(abi) }
    }

    pub fn result_type(&self) -> String {
        match &self.result {
            Way::Value(ty) => llvm_type(*ty, 1),
            Way::Parts(_, parts) => match &parts[..] {
                [] => "void".to_owned(),
                [part] => part.clone(),
                _ => format!("{{ {} }}", parts.join(", ")),
            },
            Way::Memory(_) | Way::Copy(_) => "void".to_owned(),
        }
    }

    /// The type of each of LLVM's parameters, with the attributes that decide where it goes.
    pub fn param_types(&self) -> Vec<String> {
        let in_memory = |attribute, layout: &Layout| {
            format!("ptr {attribute}([{} x i8]) align {}", layout.size, layout.align)
        };
        let mut types = Vec::new();
        if let Way::Memory(layout) = &self.result {
            types.push(in_memory("sret", layout));
        }
        for way in &self.params {
            match way {
                Way::Value(ty) => types.push(llvm_type(*ty, 1)),
                Way::Parts(_, parts) => types.extend(parts.iter().cloned()),
                Way::Memory(layout) => types.push(in_memory("byval", layout)),
                Way::Copy(_) => types.push("ptr".to_owned()),
            }
        }
        types
    }
}

fn system_v(abi: &Abi) -> Convention {
    // A structure goes in registers whole or not at all. `free` counts the integer and the SSE ones.
    let classify = |pass: &Pass, free: &mut [usize; 2]| match pass {
        Pass::Value(ty) => {
            let left = &mut free[usize::from(ty.is_float())];
            *left = left.saturating_sub(1);
            Way::Value(*ty)
        }
        Pass::Struct(layout, _) if layout.size > 16 => Way::Memory(*layout),
        Pass::Struct(layout, values) => {
            let is_sse = |word| values.iter().all(|(at, ty)| at / 8 != word || ty.is_float());
            let sse: Vec<_> = (0..layout.size.div_ceil(8)).map(is_sse).collect();
            let needed = [false, true].map(|class| sse.iter().filter(|&&is| is == class).count());
            if needed[0] > free[0] || needed[1] > free[1] {
                return Way::Memory(*layout);
            }
            *free = [free[0] - needed[0], free[1] - needed[1]];
            let part = |&sse: &bool| if sse { "double" } else { "i64" }.to_owned();
            Way::Parts(*layout, sse.iter().map(part).collect())
        }
    };
    let result = classify(&abi.result, &mut [2, 2]);
    let mut free = [if matches!(result, Way::Memory(_)) { 5 } else { 6 }, 8];
    Convention { params: abi.params.iter().map(|pass| classify(pass, &mut free)).collect(), result }
}

fn aarch64(abi: &Abi) -> Convention {
    // LLVM gives an array consecutive registers, or else the stack, as the standard asks.
    let classify = |pass: &Pass, large: fn(Layout) -> Way| match pass {
        Pass::Value(ty) => Way::Value(*ty),
        Pass::Struct(layout, values) => match (&values[..], layout.size) {
            (_, 0) => Way::Parts(*layout, Vec::new()),
            ([(_, first), rest @ ..], _)
                if first.is_float() && rest.len() < 4 && rest.iter().all(|(_, ty)| ty == first) =>
            {
                Way::Parts(*layout, vec![format!("[{} x {}]", values.len(), llvm_type(*first, 1))])
            }
            (_, size @ ..=16) => Way::Parts(*layout, vec![format!("[{} x i64]", size.div_ceil(8))]),
            _ => large(*layout),
        },
    };
    Convention {
        params: abi.params.iter().map(|pass| classify(pass, Way::Copy)).collect(),
        result: classify(&abi.result, Way::Memory),
    }
}
