//! Prints a tree for reading: its `Debug` form with expressions in place, less spans and empty fields.

use std::collections::HashMap;
use std::str::Lines;

use cuf_syntax::ast;

const WIDTH: usize = 110;

#[derive(Clone)]
struct Node {
    field: String,
    head: String,
    children: Vec<Node>,
}

pub fn dump(file: &ast::File) -> String {
    let mut exprs = HashMap::new();
    for (id, expr) in file.exprs.iter() {
        let node = read(&mut format!("{:#?}", expr.kind).lines(), &exprs).remove(0);
        exprs.insert(format!("{id:?}"), node);
    }
    let mut out = String::new();
    for unit in &file.units {
        write(&read(&mut format!("{unit:#?}").lines(), &exprs)[0], 0, &mut out);
    }
    if !file.openacc.is_empty() {
        out += &format!("OpenACC lines: {}\n", file.openacc.len());
    }
    out
}

/// The values up to the line that closes their parent.
fn read(lines: &mut Lines<'_>, exprs: &HashMap<String, Node>) -> Vec<Node> {
    let mut nodes = Vec::new();
    while let Some(line) = lines.next().map(|line| line.trim().trim_end_matches(',')) {
        if matches!(line, ")" | "]" | "}") {
            break;
        }
        let (field, value) =
            line.split_once(": ").filter(|_| !line.starts_with('"')).unwrap_or(("", line));
        let mut children =
            if value.ends_with(['(', '[', '{']) { read(lines, exprs) } else { Vec::new() };
        let head = value.trim_end_matches(['(', '{', ' ']);
        let is_wrapper =
            matches!(head, "Some" | "Name" | "Expr" | "Arg" | "Stmt" | "Decl" | "TypeSpec")
                || matches!(head, "Attr" | "Prefix" | "Label" | "Entity" | "Int" | "Shape")
                || children.first().is_some_and(|child| {
                    child.head == head && head != "[" && child.field.is_empty()
                });
        let node = match head {
            "Span" => continue,
            "None" | "[]" | "false" if !field.is_empty() => continue,
            _ if is_wrapper && children.len() == 1 => children.remove(0),
            _ => exprs.get(head).cloned().unwrap_or(Node {
                field: String::new(),
                head: head.to_owned(),
                children,
            }),
        };
        nodes.push(Node { field: field.to_owned(), ..node });
    }
    nodes
}

fn opening(node: &Node) -> String {
    if node.field.is_empty() { node.head.clone() } else { format!("{}: {}", node.field, node.head) }
}

fn one_line(node: &Node) -> String {
    let children = node.children.iter().map(one_line).collect::<Vec<_>>().join(", ");
    match node.head.as_str() {
        _ if children.is_empty() => opening(node),
        "[" => format!("{}{children}]", opening(node)),
        _ => format!("{}({children})", opening(node)),
    }
}

fn write(node: &Node, indent: usize, out: &mut String) {
    let line = one_line(node);
    let fits = indent + line.len() <= WIDTH || node.children.is_empty();
    let text = if fits { line } else { opening(node).trim_end_matches(['[', ' ']).to_owned() };
    *out += &format!("{:indent$}{}\n", "", if text.is_empty() { "-" } else { &text });
    for child in node.children.iter().filter(|_| !fits) {
        write(child, indent + 2, out);
    }
}
