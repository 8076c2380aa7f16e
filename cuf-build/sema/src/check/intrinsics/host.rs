//! The rows of the intrinsic procedures that device code can use only on constants, and a few of their kin.

use super::row::Op::{Function, Inquiry, Runtime, Statement, Status, Text};
use super::row::*;
use super::runtime::PURE;
use super::standard::{I, KIND, X};
use super::{objects, rewrite, text};
use crate::check::{Checked, Checker};
use crate::typed::{Scalar, StmtKind, TextOp};

const STRING: Arg = arg("string", CHARACTER);
const BACK: Arg = arg("back", LOGICAL).optional();
const OBJECT: Arg = arg("a", ANY);
const ADDRESSES: &str = "c_ptr c_funptr c_devptr";
const LENGTH: Arg = out("length", INTEGER);
const STATUS: Arg = out("status", INTEGER);
const ERRMSG: Arg = out("errmsg", CHARACTER);
const COMMAND: Arg = given("command", CHARACTER);
const NAME: Arg = given("name", CHARACTER);
const FILLED: Arg = arg("name", CHARACTER).scalar().changed();
const TIME: Arg = arg("time", REAL).scalar().changed();
const TIMES: Arg = arg("values", REAL).rank(1).changed();
const PATHS: [Arg; 2] = [given("path1", CHARACTER), given("path2", CHARACTER)];
const FLAG: Arg = given("flag", INTEGER).optional();

const fn given(keyword: &'static str, sorts: Sorts) -> Arg {
    arg(keyword, sorts).scalar()
}

/// An optional scalar that the procedure sets.
const fn out(keyword: &'static str, sorts: Sorts) -> Arg {
    given(keyword, sorts).changed().optional()
}

#[rustfmt::skip]
pub static ROWS: &[Row] = &[
    row("trim", &[STRING.scalar()], SAME, Text(TextOp::Trim)),
    row("len_trim", &[STRING, KIND], COUNT, Text(TextOp::TrimmedLength)),
    row("repeat", &[STRING.scalar(), given("ncopies", INTEGER)], SAME, Text(TextOp::Repeat)),
    row("adjustl", &[STRING], SAME, Text(TextOp::AdjustLeft)),
    row("adjustr", &[STRING], SAME, Text(TextOp::AdjustRight)),
    row("ichar iachar", &[arg("c", CHARACTER), KIND], COUNT, Text(TextOp::Code)),
    row("char achar", &[I, KIND], Returns::Default(CHARACTER), Text(TextOp::Character)),
    row("index", &[STRING, arg("substring", CHARACTER), BACK, KIND], COUNT, Function(text::search)),
    row("scan verify", &[STRING, arg("set", CHARACTER), BACK, KIND], COUNT, Function(text::search)),
    row("llt lle lgt lge", &[arg("string_a", CHARACTER), arg("string_b", CHARACTER)], TRUTH, Function(text::compare)),
    row("new_line", &[arg("a", CHARACTER)], SAME, Inquiry(text::fixed)),
    row("compiler_version compiler_options", &[], Returns::Default(CHARACTER), Function(text::fixed)),
    row("selected_char_kind", &[NAME], COUNT, Function(text::selected_kind)),
    row("sind cosd tand", &[X], SAME, Function(|checker, call| checker.in_double((call.name, PURE), call))),
    row("cotand", &[X], SAME, Function(rewrite::cotangent)),

    row("same_type_as", &[OBJECT, arg("b", ANY)], TRUTH, Inquiry(objects::compare_types)),
    row("extends_type_of", &[OBJECT, arg("mold", ANY)], TRUTH, Inquiry(objects::compare_types)),
    row("c_funloc", &[arg("x", ANY)], Returns::Handle("iso_c_binding", "c_funptr"), Inquiry(objects::address)),
    row("c_f_procpointer", &[handle("cptr", "c_funptr").scalar(), arg("fptr", ANY)], NOTHING, Statement(objects::point_at)),

    row("command_argument_count getpid", &[], COUNT, Runtime),
    row("get_command", &[out("command", CHARACTER), LENGTH, STATUS, ERRMSG], NOTHING, Runtime),
    row("get_command_argument", &[given("number", INTEGER), out("value", CHARACTER), LENGTH, STATUS, ERRMSG], NOTHING, Runtime),
    row("get_environment_variable", &[NAME, out("value", CHARACTER), LENGTH, STATUS, given("trim_name", LOGICAL).optional(), ERRMSG],
        NOTHING, Runtime),
    row("execute_command_line", &[COMMAND, given("wait", LOGICAL).optional(), out("exitstat", INTEGER), out("cmdstat", INTEGER),
        out("cmdmsg", CHARACTER)], NOTHING, Runtime),
    row("system", &[COMMAND], COUNT, Runtime),
    row("system", &[COMMAND, STATUS], NOTHING, Status),
    row("getcwd hostnm", &[FILLED], COUNT, Runtime),
    row("getcwd hostnm", &[FILLED, STATUS], NOTHING, Status),
    row("chdir unlink", &[NAME], COUNT, Runtime),
    row("chdir unlink", &[NAME, STATUS], NOTHING, Status),
    row("rename", &PATHS, COUNT, Runtime),
    row("rename", &[PATHS[0], PATHS[1], STATUS], NOTHING, Status),
    row("malloc", &[given("size", INTEGER)], INTEGER8, Runtime),
    row("free", &[given("ptr", INTEGER)], NOTHING, Runtime),
    row("abort", &[], NOTHING, Runtime),
    row("exit", &[given("status", INTEGER).optional()], NOTHING, Statement(exit)),
    row("flush", &[given("unit", INTEGER).optional()], NOTHING, Runtime),

    row("cpu_time", &[TIME], NOTHING, Runtime),
    row("system_clock", &[out("count", INTEGER), out("count_rate", ORDERED), out("count_max", INTEGER)], NOTHING, Runtime),
    row("date_and_time", &[out("date", CHARACTER), out("time", CHARACTER), out("zone", CHARACTER), out("values", INTEGER).rank(1)],
        NOTHING, Runtime),
    row("second", &[], NUMBER, Runtime),
    row("second", &[TIME], NOTHING, Status),
    row("etime dtime", &[TIMES], NUMBER, Runtime),
    row("etime dtime", &[TIMES, TIME], NOTHING, Status),
    row("time", &[], COUNT, Runtime),
    row("time8", &[], INTEGER8, Runtime),
    row("idate itime", &[arg("values", INTEGER).rank(1).changed()], NOTHING, Runtime),
    row("sleep", &[given("seconds", INTEGER)], NOTHING, Runtime),

    row("random_number", &[arg("harvest", REAL).changed()], NOTHING, Runtime),
    row("random_seed", &[out("size", INTEGER), arg("put", INTEGER).rank(1).optional(), out("get", INTEGER).rank(1)], NOTHING, Runtime),
    row("random_init", &[given("repeatable", LOGICAL), given("image_distinct", LOGICAL)], NOTHING, Runtime),
    row("rand", &[FLAG], NUMBER, Runtime),
    row("irand", &[FLAG], COUNT, Runtime),
    row("srand", &[given("seed", INTEGER)], NOTHING, Runtime),
];

/// Those on allocatables, pointers and addresses that device code has too.
#[rustfmt::skip]
pub static SHARED_ROWS: &[Row] = &[
    row("allocated", &[arg("array", ANY)], TRUTH, Inquiry(objects::allocated)),
    row("allocated", &[given("scalar", ANY)], TRUTH, Inquiry(objects::allocated)),
    row("associated", &[arg("pointer", ANY), arg("target", ANY).optional()], TRUTH, Inquiry(objects::associated)),
    row("null", &[arg("mold", ANY).optional()], SAME, Inquiry(objects::null)),
    row("move_alloc", &[arg("from", ANY).changed(), arg("to", ANY).changed(), out("stat", INTEGER), ERRMSG],
        NOTHING, Statement(objects::move_allocation)),
    row("loc", &[arg("x", ANY)], INTEGER8, Inquiry(objects::address)),
    row("c_loc", &[arg("x", ANY)], Returns::Handle("iso_c_binding", "c_ptr"), Inquiry(objects::address)),
    row("c_devloc", &[arg("x", ANY)], Returns::Handle("cudafor", "c_devptr"), Inquiry(objects::address)),
    row("c_associated", &[handle("c_ptr_1", ADDRESSES).scalar(), handle("c_ptr_2", ADDRESSES).scalar().optional()],
        TRUTH, Function(objects::c_associated)),
    row("c_f_pointer", &[handle("cptr", "c_ptr c_devptr").scalar(), arg("fptr", ANY), arg("shape", INTEGER).rank(1).optional()],
        NOTHING, Statement(objects::point_at)),
];

/// A quiet `stop`, so that a Rust caller lives on.
fn exit(checker: &mut Checker<'_>, call: &Matched<'_>) -> Checked<StmtKind> {
    let quiet = checker.scalar_node(checker.default_logical(), Scalar::Logical(true), call.span);
    Ok(StmtKind::Stop { error: false, code: call.args[0], quiet: Some(quiet) })
}
