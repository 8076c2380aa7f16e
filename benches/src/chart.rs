//! Draws the ratios of a run as SVG: a line for each table, a dot for each row, and a mark for the mean.

use std::fmt::Write;

use crate::table::{Limit, Table};

const LABELS: f64 = 430.0;
const PLOT: f64 = 420.0;
const LINE: f64 = 26.0;
/// The powers of two at the ends of the axis. A ratio beyond one is drawn there.
const ENDS: [i32; 2] = [-4, 2];

pub fn draw(tables: &[Table]) -> String {
    let is_of_ratios = |table: &&Table| {
        table.rows.len() > 1 && table.limits.iter().any(|it| !matches!(it, Limit::Excess(_)))
    };
    let tables: Vec<_> = tables.iter().filter(is_of_ratios).collect();
    let (width, bottom) = (LABELS + PLOT + 70.0, LINE * (tables.len() as f64 + 1.0));
    let height = bottom + 2.0 * LINE;
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {width} {height}' font-family='sans-serif' font-size='13'>\n\
         <rect width='{width}' height='{height}' fill='white'/>\n\
         <text x='{width}' dx='-8' y='18' text-anchor='end'>mean</text>\n\
         <text x='{}' y='{}' text-anchor='middle'>ours / peer: less is better</text>\n",
        LABELS + PLOT / 2.0,
        height - 10.0,
    );
    for power in ENDS[0]..=ENDS[1] {
        let (x, colour) = (across(2f64.powi(power)), if power == 0 { "#333" } else { "#ddd" });
        let label = if power < 0 { format!("1/{}", 1 << -power) } else { (1 << power).to_string() };
        _ = writeln!(svg, "<path d='M{x:.1} {LINE}V{bottom}' stroke='{colour}'/>");
        _ = writeln!(
            svg,
            "<text x='{x:.1}' y='{bottom}' dy='16' text-anchor='middle'>{label}</text>"
        );
    }
    for (number, table) in (1..).zip(tables) {
        let (y, mean) = (LINE * (f64::from(number) + 0.5), table.mean());
        let label = format!("{}, {}, against {}", table.title, table.unit, table.peer);
        let label = label.replace('`', "").replace('&', "&amp;").replace('<', "&lt;");
        _ = writeln!(
            svg,
            "<text x='{LABELS}' dx='-14' y='{y}' dy='4' text-anchor='end'>{label}</text>"
        );
        for x in table.rows.iter().map(|row| across(row.ratio())) {
            _ = writeln!(svg, "<circle cx='{x:.1}' cy='{y}' r='4' fill='#2171b5' opacity='.45'/>");
        }
        _ = writeln!(
            svg,
            "<path d='M{:.1} {y}m0 -9v18' stroke='#d94801' stroke-width='3'/>",
            across(mean)
        );
        _ = writeln!(
            svg,
            "<text x='{width}' dx='-8' y='{y}' dy='4' text-anchor='end' fill='#d94801'>{mean:.2}</text>"
        );
    }
    svg + "</svg>\n"
}

fn across(ratio: f64) -> f64 {
    let [least, most] = ENDS.map(f64::from);
    LABELS + PLOT * (ratio.log2().clamp(least, most) - least) / (most - least)
}

#[test]
fn a_dot_stands_at_its_ratio() {
    use crate::table::Row;
    let rows = vec![Row::new("a", 1.0, 2.0), Row::new("b", 800.0, 1.0)];
    let svg = draw(&[Table::new("x < y", "ms", "peer", &[Limit::Mean(1.0)], rows)]);
    assert!(svg.contains("cx='640.0'") && svg.contains("cx='850.0'"), "{svg}");
    assert!(svg.contains("x &lt; y") && svg.contains(">20.00<"), "{svg}");
}
