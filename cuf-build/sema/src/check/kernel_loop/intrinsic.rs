//! Finds the calls of `sum`, `maxval`, `minval`, `maxloc` and `minloc` in host code that run on the device.

use cuf_syntax::ast;

use super::mistake;
use crate::check::call::Actual;
use crate::check::{Checked, Checker};
use crate::typed::{ArrayOp, DeviceReduction, ExprId, ExprKind, Intrinsic, Memory, Type};

impl<'a> Checker<'a> {
    /// Builds a call of an intrinsic function by `build`, and moves it to the device if it belongs there.
    pub fn placed_intrinsic(
        &mut self,
        name: &str,
        mut actuals: Vec<Actual<'a>>,
        build: impl FnOnce(&mut Self, &[Actual<'a>]) -> Checked<ExprId>,
    ) -> Checked<ExprId> {
        if !self.is_host() || !matches!(name, "sum" | "maxval" | "minval" | "maxloc" | "minloc") {
            return build(self, &actuals);
        }
        let named = actuals
            .iter()
            .position(|it| it.keyword.is_some_and(|keyword| keyword.text == "stream"));
        let stream = named.map(|at| actuals.remove(at).value);
        if let Some(stream) = stream {
            self.expect(stream, matches!(self.ty(stream), Type::Integer(_)), "an integer")?;
            self.expect_scalar(stream)?;
        }
        let value = build(self, &actuals)?;
        self.move_to_device(value, stream)?;
        Ok(value)
    }

    fn move_to_device(&mut self, value: ExprId, stream: Option<ExprId>) -> Checked<()> {
        match self.kind(value) {
            ExprKind::Choice { arms, .. } => {
                return arms
                    .clone()
                    .into_iter()
                    .try_for_each(|arm| self.move_to_device(arm, stream));
            }
            ExprKind::Intrinsic {
                op:
                    Intrinsic::Array(
                        op @ (ArrayOp::Reduce(..)
                        | ArrayOp::MaxLocation(_)
                        | ArrayOp::MinLocation(_)),
                    ),
                args,
            } => {
                let (op, [array, mask, back]) =
                    (*op, [0, 1, 2].map(|index| args.get(index).copied().flatten()));
                if let Some(array) = array.filter(|&array| self.is_within_reach(array))
                    && mask.is_none_or(|mask| self.rank(mask) == 0 || self.is_within_reach(mask))
                    && (self.host_memory(array).is_device() || self.sees_cudafor(array)?)
                {
                    let reduction = DeviceReduction { op, array, mask, back, stream };
                    self.frame_mut().body.exprs[value].kind = ExprKind::DeviceReduction(reduction);
                    return Ok(());
                }
            }
            _ => {}
        }
        stream.map_or(Ok(()), |stream| {
            let help = "the array and its mask must be `device` or `managed` variables, or sections of them";
            mistake(self.span(stream), "`stream=` is for a reduction on the device, and this one is not", help)
        })
    }

    /// Whether an array is a variable of numbers or logicals that a kernel could be given.
    fn is_within_reach(&self, id: ExprId) -> bool {
        !matches!(self.host_memory(id), Memory::Host | Memory::Pinned)
            && !matches!(self.ty(id), Type::Character(_))
            && !self.parts(id).any(|part| self.has_vector_subscript(part))
    }

    /// It is `cudafor` that takes these functions of a managed array from the host.
    fn sees_cudafor(&mut self, at: ExprId) -> Checked<bool> {
        let witness = ast::Name { text: "cuda_stream_kind".to_owned(), span: self.span(at) };
        Ok(self.lookup(&witness)?.is_some())
    }
}
