//! The procedures that give intrinsic functions an address, so that they can be passed and pointed at.

use std::sync::Arc;

use cuf_syntax::Span;

use super::call::Actual;
use super::frame::Frame;
use super::procedure::Header;
use super::refusal::Compiled;
use super::{Checked, Checker};
use crate::interface::{Accepts, Callee, Formal};
use crate::typed::{self, Linkage, Memory, Name, Signature, Stmt, StmtKind, Storage, Target, Type};

/// The specific names of intrinsic functions that may be passed: the type of their arguments, with
/// `r`, `c` and `i` for the default kinds, how many they take, and the names.
const SPECIFICS: &[(char, usize, &str)] = &[
    (
        'r',
        1,
        "abs acos aint alog alog10 anint asin atan cos cosh exp nint sin sinh sqrt tan tanh acosh asinh atanh erf erfc gamma",
    ),
    ('r', 2, "amod atan2 dim dprod sign"),
    (
        'd',
        1,
        "dabs dacos dasin datan dcos dcosh dexp dint dlog dlog10 dnint dsin dsinh dsqrt dtan dtanh idnint dacosh dasinh datanh derf derfc dgamma",
    ),
    ('d', 2, "datan2 ddim dmod dsign"),
    ('c', 1, "aimag cabs ccos cexp clog conjg csin csqrt"),
    ('z', 1, "dconjg dimag zabs cdabs cdsqrt zsqrt cdexp zexp cdlog zlog cdsin zsin cdcos zcos"),
    ('i', 1, "iabs"),
    ('i', 2, "idim isign mod"),
    ('t', 1, "len"),
    ('t', 2, "index"),
];

impl Checker<'_> {
    /// A procedure that calls the intrinsic with this specific name, if it is one.
    pub fn intrinsic_wrapper(
        &mut self,
        intrinsic: &str,
        span: Span,
    ) -> Checked<Option<Arc<Callee>>> {
        let Some(&(sort, count, _)) =
            SPECIFICS.iter().find(|(.., names)| names.split(' ').any(|it| it == intrinsic))
        else {
            return Ok(None);
        };
        let ty = match sort {
            'r' => Type::Real(self.real_kind()),
            'd' => Type::Real(8),
            'c' => Type::Complex(self.real_kind()),
            'z' => Type::Complex(8),
            'i' => self.default_integer(),
            _ => Type::Character(None),
        };
        // Each scope has its own, so that no two files define one name.
        let user = self.qualify(intrinsic);
        let name = format!("{}.{}", user.module.as_deref().unwrap_or("_"), user.name);
        let name = Name { module: Some("_intrinsic".into()), name: name.into() };
        let scope = self.add_unit(&name.name, Frame::default());
        let procedure = self.within(scope, span, |this| {
            let dummy = |at: usize| {
                this.add_unbound(scope, ["x", "y"][at], span, ty.clone(), Storage::Dummy(at))
            };
            let dummies: Vec<_> = (0..count).map(dummy).collect();
            let actuals = dummies
                .iter()
                .map(|var| Actual { keyword: None, value: this.variable_node(*var, span) })
                .collect();
            let value = this.intrinsic_function(intrinsic, &[], Some(actuals), span)?;
            let returned = this.ty(value).clone();
            let result = this.add_unbound(scope, intrinsic, span, returned.clone(), Storage::Local);
            let kind = StmtKind::Assign { target: this.variable_node(result, span), value };
            let passed = dummies.iter().map(|var| this.dummy(*var, Target::Host)).collect();
            let signature =
                Arc::new(Signature::plain(name.clone(), Linkage::Module, passed, Some(returned)));
            let procedure = this.assemble(
                Header { signature, dummies, result: Some(result) },
                vec![Stmt { kind, span }],
                span,
            );
            Ok(this.finish(procedure))
        })?;
        let formal = |dummy: &typed::Dummy| Formal {
            name: dummy.name.clone(),
            accepts: Accepts::Type(ty.clone()),
            rank: Some(0),
            optional: false,
            memory: Memory::Host,
            anywhere: false,
            elements: None,
            pointer: None,
        };
        let callee = Callee {
            name: name.clone(),
            target: Target::Host,
            function: true,
            elemental: false,
            formals: procedure.signature.dummies.iter().map(formal).collect(),
            signature: Ok(Arc::clone(&procedure.signature)),
            needs_interface: false,
            recursive: false,
            in_recursive: false,
            outline: None,
        };
        self.wrappers.insert(name, Compiled { procedure, references: Vec::new() });
        Ok(Some(Arc::new(callee)))
    }
}
