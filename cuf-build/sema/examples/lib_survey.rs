#![allow(missing_docs)]
use cuf_sema::*;
use cuf_syntax::SourceMap;
use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
#[derive(Default)]
struct P(RefCell<HashMap<String, Arc<Interface>>>);
impl P {
    fn add(&self, name: &str, text: Vec<u8>, keep: bool) {
        let mut s = SourceMap::new();
        let id = s.add(name.into(), text);
        let (file, mut d) = cuf_syntax::parse(
            &mut s,
            id,
            &cuf_syntax::Options {
                form: name.starts_with("@").then_some(cuf_syntax::Form::Fixed),
                ..Default::default()
            },
            &mut |p| std::fs::read(p).ok(),
        );
        if !d.iter().any(|d| d.is_error()) && std::env::var_os("PARSE").is_none() {
            let a = analyze(&file, &s, self, Options::default());
            if keep {
                self.0.borrow_mut().extend(
                    a.interfaces.iter().map(|i| (i.name().to_owned(), Arc::new(i.clone()))),
                );
            }
            d = a.diagnostics;
            if a.unit.is_none() && !d.iter().any(|d| d.is_error()) {
                println!("{name}:0\tsilent\t");
            }
        }
        let mut seen = std::collections::HashSet::new();
        for d in d.iter().filter(|d| d.is_error() || d.message.contains("supported")).take(4) {
            let p = s.position(d.span);
            if seen.insert(d.message.clone()) {
                println!(
                    "{name}:{}\t{}\t{}",
                    p.line,
                    d.message,
                    s.text(s.line_span(p.file, p.line))
                );
            }
        }
    }
}
impl Modules for P {
    fn find(&self, name: &str) -> Option<Arc<Interface>> {
        if !self.0.borrow().contains_key(name) {
            self.add(name, builtin_module(name)?.into(), true);
        }
        self.0.borrow().get(name).cloned()
    }
}
fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    std::thread::Builder::new()
        .stack_size(256 << 20)
        .spawn(|| {
            let p = P::default();
            for f in std::env::args().skip(1) {
                let text = std::fs::read(f.trim_start_matches("@")).unwrap();
                if let Err(e) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    p.add(&f, text, false)
                })) {
                    println!(
                        "{f}:0\tPANIC {:?} {:?}\t",
                        e.downcast_ref::<String>(),
                        e.downcast_ref::<&str>()
                    );
                }
            }
        })
        .unwrap()
        .join()
        .unwrap();
}
