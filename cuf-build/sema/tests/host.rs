//! What the typed program holds for host code.

mod support;

use cuf_sema::typed::*;
use support::Project;

fn unit(text: &str) -> Unit {
    Project::default().add_clean("test.cuf", text).unit.unwrap()
}

fn global<'u>(unit: &'u Unit, name: &str) -> &'u Global {
    unit.declarations.globals.iter().find(|(key, _)| cuf_sema::short_name(key) == name).unwrap().1
}

#[test]
fn shared_storage_is_padded_and_keeps_each_initial_value_apart() {
    let unit = unit(
        "block data
           integer(2) :: small; real(8) :: wide; integer :: table(3), alias(2), own(2), part
           common /c/ small, wide, table
           equivalence (table(3), alias), (own(2), part)
           data table(1), alias(2) /7, 9/
         end",
    );
    let common = BlockName::Common("c_".into());
    for (name, offset) in [("small", 0), ("wide", 8), ("table", 16), ("alias", 24)] {
        assert_eq!(global(&unit, name).home, Home::Within(common.clone(), offset), "{name}");
    }
    assert!(matches!(global(&unit, "part").home, Home::Within(BlockName::Equivalence(_), 4)));
    let block = &unit.blocks[&common];
    let mut initial: Vec<_> =
        block.initial.iter().map(|(at, value)| (*at, &value.elements[..])).collect();
    initial.sort_by_key(|(at, _)| *at);
    assert_eq!(
        (block.bytes, initial),
        (32, vec![(16, &[Scalar::Integer(7)][..]), (28, &[Scalar::Integer(9)])])
    );
    assert!(unit.host_globals.is_empty());
}

#[test]
fn data_reaches_components_and_substrings_and_keeps_defaults() {
    let unit = unit(
        "type t; integer :: k = 5; character(3) :: s; end type
         type(t) :: v; real :: large(3000, 3000)
         data v%s(2:3) /'abc'/, large /9000000*1/
         end",
    );
    let [Scalar::Derived(parts)] = &global(&unit, "v").initial.as_ref().unwrap().elements[..]
    else {
        panic!()
    };
    assert_eq!(
        [&parts[0].elements[0], &parts[1].elements[0]],
        [&Scalar::Integer(5), &Scalar::Character(b" ab".into())]
    );
    assert_eq!(*global(&unit, "large").initial.as_ref().unwrap().elements, [Scalar::Real(1.0)]);
}

#[test]
fn an_override_takes_its_parents_slot_and_only_a_class_dispatches() {
    let unit = unit(
        "module m
           type a; contains; procedure, nopass :: first, second; end type
           type, extends(a) :: b; contains; procedure, nopass :: third, second => third; end type
         contains
           subroutine caller(some, exact)
             class(a) :: some; type(b) :: exact
             call some%second(); call exact%second()
           end
           subroutine first(); end
           subroutine second(); end
           subroutine third(); end
         end",
    );
    let child = &unit.declarations.types[&Name { module: Some("m".into()), name: "b".into() }];
    let bound: Vec<_> = child.bindings.iter().flatten().map(|it| &*it.name.name).collect();
    assert_eq!(bound, ["first", "third", "third"]);
    let [StmtKind::Call(some), StmtKind::Call(exact)] =
        [0, 1].map(|at| &unit.host_procedures[0].scope.stmts[at].kind)
    else {
        panic!()
    };
    assert!(matches!(some.dispatch, Dispatch::Binding(_, 1)));
    assert_eq!((exact.dispatch, &*exact.callee.name.name), (Dispatch::Direct, "third"));
}

#[test]
fn a_call_with_no_interface_has_dummies_like_its_actuals() {
    let unit = unit("real :: a(3)\nexternal f\ncall s(x, a, a(2), %val(k), f)\nend");
    let StmtKind::Call(call) = &unit.host_procedures[0].scope.stmts[0].kind else { panic!() };
    let sequence = Passing::Sequence { rank: 1 };
    assert_eq!(
        call.callee.dummies.iter().map(|it| it.passing).collect::<Vec<_>>(),
        [Passing::Reference, sequence, sequence, Passing::Value, Passing::Value]
    );
}

#[test]
fn an_internal_procedure_shares_its_hosts_variables() {
    let unit = unit("k = 1\ncontains\nsubroutine s()\nj = k\nend subroutine\nend");
    let host = &unit.host_procedures[0];
    let storage: Vec<_> = host.internals[0].body.vars.values().map(|it| it.storage).collect();
    assert_eq!(storage, [Storage::Local, Storage::Host(host.scope.vars[0])]);
}

#[test]
fn each_entry_is_a_procedure_and_saved_variables_are_shared() {
    let unit = unit("subroutine a(x)\nsave n\nn = x\nreturn\nentry b(k)\nk = n\nend");
    let [a, b] = &unit.host_procedures[..] else { panic!() };
    assert_eq!([&a.signature.dummies[0].name, &b.signature.dummies[0].name], ["x", "k"]);
    let StmtKind::Goto(start) = b.scope.stmts[0].kind else { panic!() };
    assert!(matches!(b.scope.stmts[3].kind, StmtKind::Label(label) if label == start));
    assert_eq!(unit.host_globals.len(), 1);
}

#[test]
fn a_submodule_in_another_file_sees_private_names_and_the_interface() {
    let project = Project::default();
    project.add_clean(
        "m.cuf",
        "module m
           integer, private :: secret
           interface
             module function f(a, n) result(r)
               real :: a(0:n), r(n)
             end
           end interface
         end",
    );
    let text =
        "submodule (m) s\ncontains\nmodule procedure f\nr = a(1:) + secret\nend procedure\nend";
    let unit = project.add_clean("s.cuf", text).unit.unwrap();
    let Procedure { signature, body, scope, .. } = &unit.host_procedures[0];
    assert_eq!(signature.name, Name { module: Some("m".into()), name: "f".into() });
    assert_eq!(
        scope.vars.iter().map(|var| &body.vars[*var].name).collect::<Vec<_>>(),
        ["n", "a", "r"]
    );
    assert_eq!(body.vars.values().map(|it| it.dims.len()).collect::<Vec<_>>(), [1, 0, 1]);
    assert!(unit.host_globals.is_empty());
}

#[test]
fn a_procedure_for_both_sides_is_in_both_lists() {
    let unit =
        unit("module m\nreal :: x\ncontains\nattributes(host,device) subroutine s()\nend\nend");
    assert_eq!(
        (unit.procedures.len(), unit.host_procedures.len(), unit.host_globals.len()),
        (1, 1, 1)
    );
    let module = &unit.declarations.modules[0];
    assert_eq!((module.procedures.len(), module.globals.len()), (1, 0));
}

#[test]
fn the_options_widen_only_default_kinds() {
    let mut sources = cuf_syntax::SourceMap::new();
    let text = "double precision :: d; real(4) :: s; logical :: l\nx = 0.1; k = 3000000000\nend";
    let id = sources.add("test.cuf".into(), text.into());
    let (file, _) = cuf_syntax::parse(&mut sources, id, &Default::default(), &mut |_| None);
    let options = cuf_sema::Options { real8: true, integer8: true, ..Default::default() };
    let unit = cuf_sema::analyze(&file, &sources, &Project::default(), options).unit.unwrap();
    let body = &unit.host_procedures[0].body;
    assert_eq!(
        body.vars.values().map(|it| it.ty.clone()).collect::<Vec<_>>(),
        [Type::Real(8), Type::Real(4), Type::Logical(8), Type::Real(8), Type::Integer(8)]
    );
    assert!(body.exprs.values().any(|it| matches!(&it.kind, ExprKind::Constant(value, _) if *value.elements == [Scalar::Real(0.1)])));
}

#[test]
fn a_reference_in_an_included_file_makes_a_dummy_a_procedure() {
    let mut sources = cuf_syntax::SourceMap::new();
    let id = sources.add("test.cuf".into(), "subroutine s(f)\ninclude 'body.inc'\nend".into());
    let mut read = |_: &std::path::Path| Some("print *, f(2.0)".into());
    let (file, _) = cuf_syntax::parse(&mut sources, id, &Default::default(), &mut read);
    let analysis = cuf_sema::analyze(&file, &sources, &Project::default(), Default::default());
    assert_eq!(analysis.unit.unwrap().host_procedures[0].signature.dummies[0].ty, Type::Procedure);
}
