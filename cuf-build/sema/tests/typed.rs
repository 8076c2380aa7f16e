//! What the typed program and the interfaces hold.

mod support;

use cuf_sema::typed::*;
use support::Project;

fn unit(text: &str) -> Unit {
    Project::default().add_clean("test.cuf", text).unit.unwrap()
}

/// An expression with every conversion shown, and `_` for an absent argument.
fn show(body: &Body, id: ExprId) -> String {
    let list = |args: &[Option<ExprId>]| {
        let shown: Vec<_> =
            args.iter().map(|arg| arg.map_or("_".to_owned(), |arg| show(body, arg))).collect();
        shown.join(", ")
    };
    let expr = &body.exprs[id];
    match &expr.kind {
        ExprKind::Constant(value, _) => match value.elements[..] {
            [Scalar::Integer(value)] => value.to_string(),
            [Scalar::Real(value)] => format!("{value:?}"),
            _ => "constant".to_owned(),
        },
        ExprKind::Var(var) => body.vars[*var].name.clone(),
        ExprKind::Index { base, .. } => format!("{}[..]", show(body, *base)),
        ExprKind::Component { base, index } => format!("{}.{index}", show(body, *base)),
        ExprKind::Convert(value) => format!("{:?}({})", expr.ty, show(body, *value)),
        ExprKind::Paren(value) => format!("({})", show(body, *value)),
        ExprKind::Binary(op, left, right) => {
            format!("{op:?}({})", list(&[Some(*left), Some(*right)]))
        }
        ExprKind::Call(call) => format!("{}({})", call.callee.name.name, list(&call.args)),
        ExprKind::Intrinsic { op, args } => format!("{op:?}({})", list(args)),
        other => panic!("no notation for {other:?}"),
    }
}

#[test]
fn expressions_are_resolved_and_converted() {
    let cases: &[(&str, &str, &[Option<u64>])] = &[
        ("x*k + d", "Add(Real(8)(Multiply(x, Real(4)(k))), d)", &[]),
        ("x**k + 2*3", "Add(Power(x, k), 6.0)", &[]),
        ("k**x", "Power(Real(4)(k), x)", &[]),
        ("exp(h)", "Real(2)(Math(\"exp\")(Real(4)(h)))", &[]),
        ("atan(x, d)", "Math(\"atan2\")(Real(8)(x), d)", &[]),
        ("aint(d, 4)", "Real(4)(Elemental(Whole(TowardZero))(d))", &[]),
        ("sum(m, mask=yes, dim=2)", "Array(Reduce(Sum, Some(1)))(m, yes)", &[Some(2)]),
        ("findloc(m, x, back=yes)", "Array(FindLocation(None))(m, _, yes, x)", &[Some(2)]),
        ("spread(a, 1, 3)", "Array(Spread(0))(a, 3)", &[Some(3), None]),
        ("lbound(a, 1)", "Array(LowerBound(Some(0)))(a)", &[]),
        ("size(m) + lbound(m, 2)", "6", &[]),
        ("sizeof(a)", "Multiply(Array(Size(None))(a), 4)", &[]),
        ("m(k, ::2)", "m[..]", &[Some(2)]),
        ("p%v(k)", "p.0.0[..]", &[Some(5)]),
        ("atomicAdd(a(k), 1)", "Device(Atomic(Add))(a[..], 1.0)", &[]),
        ("__shfl_down(x, 1_8)", "Device(Shuffle(Down))(_, x, 1, _)", &[]),
        ("ballot_sync(-1, k)", "Device(Ballot)(-1, Logical(4)(k))", &[]),
        ("__fmul_rn(x, x)", "(Multiply((x), (x)))", &[]),
        ("f(table(2))", "f(constant[..], _)", &[]),
        ("f(scale=table(2), from=m)", "f(m, 2.0)", &[]),
    ];
    for (source, expected, shape) in cases {
        let unit = unit(&format!(
            "attributes(device) subroutine s(a)
               type base; real :: v(2); end type
               type, extends(base) :: child; end type
               real, parameter :: table(3) = [1, 2, 3]
               real :: a(0:), m(2, 0:2); real(8) :: d; real(2) :: h; logical :: yes; type(child) :: p(5)
               print *, {source}
             end
             attributes(device) function f(from, scale)
               real :: from(2); real, optional :: scale
             end"
        ));
        let Procedure { body, scope, .. } = &unit.procedures[0];
        let StmtKind::Print { items, .. } = &scope.stmts[0].kind else { panic!("{source}") };
        let [Item::Value(value)] = items[..] else { panic!("{source}") };
        assert_eq!(
            (show(body, value).as_str(), &body.exprs[value].shape[..]),
            (*expected, *shape),
            "{source}"
        );
    }
}

#[test]
fn a_module_lists_what_it_makes_public() {
    let Declarations { modules, types, globals, .. } = unit(
        "module m
           private
           public :: t, table, launch
           type t
             integer(1) :: a
             complex(8) :: z
             real(2) :: h(3)
           end type
           integer, constant :: table(0:3)
           real, device :: secret = 1
           data table(1), (table(i), i=2, 3) /7, 2*8/
           interface launch
             module procedure inner
           end interface
         contains
           !> Doc.
           attributes(global) subroutine inner(a, n)
             real :: a(n, 0: & ! why
                       n)
             integer, value :: n
           end subroutine
           attributes(global) subroutine hidden()
           end subroutine
         end module",
    )
    .declarations;
    let [module] = &modules[..] else { panic!() };
    let layout = &types[&module.types[0]];
    assert_eq!(layout.components.iter().map(|it| it.offset).collect::<Vec<_>>(), [0, 8, 24]);
    assert_eq!((layout.size, layout.align), (32, 8));
    assert_eq!((module.globals.len(), globals.len()), (1, 2));
    let table = &globals[&module.globals[0]];
    assert_eq!(table.memory, Memory::Constant);
    assert_eq!(*table.initial.as_ref().unwrap().elements, [0, 7, 8, 8].map(Scalar::Integer));
    let [kernel] = &module.kernels[..] else { panic!() };
    assert_eq!((kernel.origin.line, kernel.origin.doc.as_str()), (17, "Doc."));
    assert_eq!(kernel.dummies[0].1, "a(n, 0: n)");
}

#[test]
fn a_variable_comes_after_those_in_its_bounds() {
    let unit = unit(
        "attributes(global) subroutine k(a, n)\nreal :: b(size(a)), a(n)\ninteger, value :: n\nend",
    );
    let Procedure { body, scope, .. } = &unit.procedures[0];
    assert_eq!(
        scope.vars.iter().map(|var| body.vars[*var].name.as_str()).collect::<Vec<_>>(),
        ["n", "a", "b"]
    );
}

#[test]
fn an_interface_changes_only_with_what_dependents_see() {
    let interface = |before: &str, kind: u8, body: &str| {
        let text = format!(
            "module m\n{before}type t\n{before}real :: x\nend type\n{before}type(t), device :: g\ncontains
             attributes(device) subroutine s(x)\nreal({kind}) :: x\n{body}\nend subroutine\nend module"
        );
        format!("{:?}", Project::default().add_clean("test.cuf", &text).interfaces)
    };
    assert_eq!(interface("", 4, "x = 1"), interface("!> Doc.\n", 4, "y = 2\nx = y"));
    assert_ne!(interface("", 4, "x = 1"), interface("", 8, "x = 1"));
}

#[test]
fn a_file_that_uses_a_broken_name_fails_without_a_second_message() {
    let project = Project::default();
    project.add("first.cuf", "module m\ninteger, parameter :: n = 1/0\nend");
    assert!(
        project
            .add_clean("second.cuf", "attributes(global) subroutine k(i)\nuse m\ni = n\nend")
            .unit
            .is_none()
    );
}

#[test]
fn a_long_chain_of_later_declarations_is_refused() {
    let chain: String =
        (0..500).map(|n| format!("integer, parameter :: n{n} = n{}\n", n + 1)).collect();
    let (analysis, _) =
        Project::default().add("test.cuf", &format!("module m\n{chain}parameter (n500 = 1)\nend"));
    assert!(analysis.diagnostics[0].message.contains("chain of more than 64"));
}
