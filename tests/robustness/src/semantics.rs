//! Analysis gives errors, or a program that lowers to IR which the verifier accepts.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cuf_lower::Lowered;
use cuf_sema::{Interface, Modules};
use cuf_syntax::{SourceMap, ast};

use crate::syntax::{is_clean, parse, show};
use crate::{Target, seeds};

/// Whole files, through analysis, lowering, linking and the verifier.
pub const SEMANTICS: Target = Target {
    name: "semantics",
    check,
    seeds: procedures,
    snippets: "(:)|(1:0)|(::-1)|(:,:)|(*)|(..)|(1)|([1,2])|()|%re|%len|%kind|%x|**2|**(-1)|/0|*huge(1)|+1.5|//'a'|\
        (1:1)|_1|_2|_8|-1|1.5|1d300|(1,2)|''|'ab'|.true.|z'ff'|[1,2,3]|[real::]|[(i,i=1,3)]|['a','b']|null()|:|*|\
        huge(1)|huge(1_8)|-huge(1_8)|reshape([1,2,3,4],[2,2])|threadIdx%x|,dim=1|,kind=8|,mask=.true.|,1|\
        integer|integer(1)|integer(8)|real|real(2)|real(8)|complex|logical|character|character(*)|character(:)|\
        character(0)|class(*)|type(*)|type(dim3)|,allocatable|,pointer|,target|,value|,optional|,save|,parameter|\
        ,device|,managed|,shared|,constant|,pinned|,volatile|,contiguous|,external|,dimension(2)|,dimension(:)|\
        ,intent(out)|,bind(c)|=0|=>null()|pure |elemental |recursive |attributes(global) |attributes(device) |\
        attributes(host,device) |\n!$cuf kernel do\n|\nreturn\n|\nexit\n|\ncycle\n|\nstop\n|\nsave\n",
};

/// Each file, and each of its contained procedures with only the declarations around it.
fn procedures() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for text in seeds::fortran() {
        if let Some((head, rest)) = text.split_once("\ncontains\n") {
            let mut procedure = String::new();
            for line in rest.lines().take_while(|line| !line.starts_with("end")) {
                procedure.extend([line, "\n"]);
                if line.starts_with("  end") {
                    seeds.push(format!("{head}\ncontains\n{procedure}end\n"));
                    procedure.clear();
                }
            }
        }
        seeds.push(text);
    }
    seeds.into_iter().filter(|seed| seed.len() < 4000).map(Vec::from).collect()
}

fn check(bytes: &[u8]) -> bool {
    let (sources, tree, diagnostics) = parse(bytes, &Default::default(), &mut |_| None);
    if !is_clean(&diagnostics) {
        return false;
    }
    let bit = |place: u32| bytes.len() >> place & 1 == 1;
    let kinds = cuf_sema::Options {
        real8: bit(2) && bit(3),
        integer8: bit(2) && bit(3) && bit(4),
        managed: bit(2) && bit(5) && bit(6),
        built_in: false,
    };
    let analysis = cuf_sema::analyze(&tree, &sources, &*BUILT_IN, kinds);
    show(&analysis.diagnostics, &sources);
    assert_eq!(analysis.unit.is_some(), is_clean(&analysis.diagnostics));
    let Some(unit) = analysis.unit else { return false };
    let options = cuf_lower::Options { checked: bit(0), whole_program: bit(1), ..lowering(false) };
    let Lowered { device, mut host } = cuf_lower::lower(&unit, &sources, options);
    let uses_math = !(device.imports.is_empty() && host.imports.is_empty());
    let units = cuf_ir::Library::new(BUILT_IN.units.iter().filter(|_| uses_math).chain([&device]));
    if cuf_ir::settle_commons(std::slice::from_mut(&mut host)).is_err() {
        return false;
    }
    if !host.imports.is_empty() {
        cuf_ir::adopt_library(&mut host, &units);
    }
    let Ok(images) = cuf_ir::link(&device, &units) else { return false };
    let faults = images.iter().filter_map(|image| cuf_ir::verify(image).err());
    if let Some(fault) = faults.chain(cuf_ir::verify_host(&host).err()).next() {
        panic!("line {}: {fault}", fault.loc.line);
    }
    true
}

fn lowering(built_in: bool) -> cuf_lower::Options<'static> {
    cuf_lower::Options {
        checked: false,
        fuse: !built_in,
        built_in,
        whole_program: false,
        mpi: false,
        descriptor_allocator: None,
    }
}

/// The compiler's own modules, and their device code.
#[derive(Default)]
struct BuiltIn {
    interfaces: HashMap<String, Arc<Interface>>,
    units: Vec<cuf_ir::Unit>,
}

static BUILT_IN: LazyLock<BuiltIn> = LazyLock::new(|| {
    let mut built_in = BuiltIn::default();
    let names = "cudafor cooperative_groups iso_fortran_env ieee_arithmetic omp_lib nvtx wmma";
    names.split(' ').for_each(|name| built_in.require(name));
    cuf_sema::MATH_SOURCES.iter().for_each(|(_, text)| built_in.add(text));
    built_in
});

impl BuiltIn {
    fn require(&mut self, name: &str) {
        if !self.interfaces.contains_key(name) {
            self.add(cuf_sema::builtin_module(name).unwrap());
        }
    }

    fn add(&mut self, text: &str) {
        let (sources, tree, _): (SourceMap, ast::File, _) =
            parse(text.as_bytes(), &Default::default(), &mut |_| None);
        for used in tree.modules_used() {
            if !tree.modules_defined().any(|name| name.text == used.name.text) {
                self.require(&used.name.text);
            }
        }
        let kinds = cuf_sema::Options { built_in: true, ..Default::default() };
        let analysis = cuf_sema::analyze(&tree, &sources, self, kinds);
        self.units.push(cuf_lower::lower(&analysis.unit.unwrap(), &sources, lowering(true)).device);
        let interfaces = analysis.interfaces.into_iter();
        self.interfaces.extend(interfaces.map(|it| (it.name().to_owned(), Arc::new(it))));
    }
}

impl Modules for BuiltIn {
    fn find(&self, name: &str) -> Option<Arc<Interface>> {
        self.interfaces.get(name).cloned()
    }
}
