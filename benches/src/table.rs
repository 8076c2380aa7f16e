//! A table of measurements beside a peer's, and the limits on their ratios. Less is better.

use std::fmt;

/// One measurement of ours, and the same of the peer.
pub struct Row {
    pub what: String,
    pub ours: f64,
    pub peer: f64,
}

impl Row {
    pub fn new(what: impl Into<String>, ours: f64, peer: f64) -> Self {
        Row { what: what.into(), ours, peer }
    }

    pub fn ratio(&self) -> f64 {
        if self.ours == self.peer { 1.0 } else { self.ours / self.peer }
    }
}

/// What a table must reach.
#[derive(Clone, Copy)]
pub enum Limit {
    /// On the geometric mean of the ratios.
    Mean(f64),
    /// On each ratio.
    Each(f64),
    /// On how far each figure of ours is above the peer's.
    Excess(f64),
}

pub struct Table {
    pub title: String,
    pub unit: &'static str,
    pub peer: &'static str,
    pub limits: Vec<Limit>,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        unit: &'static str,
        peer: &'static str,
        limits: &[Limit],
        rows: Vec<Row>,
    ) -> Self {
        Table { title: title.into(), unit, peer, limits: limits.to_vec(), rows }
    }

    pub fn mean(&self) -> f64 {
        (self.rows.iter().map(|row| row.ratio().ln()).sum::<f64>() / self.rows.len() as f64).exp()
    }

    pub fn holds(&self) -> bool {
        self.limits.iter().map(|&limit| self.against(limit)).all(|(_, value, most)| value <= most)
    }

    /// What a limit is on, its value here, and the most that it may be.
    fn against(&self, limit: Limit) -> (&'static str, f64, f64) {
        let worst = |of: fn(&Row) -> f64| {
            self.rows.iter().map(of).max_by(f64::total_cmp).unwrap_or(f64::NAN)
        };
        match limit {
            Limit::Mean(most) => ("geometric mean", self.mean(), most),
            Limit::Each(most) => ("worst ratio", worst(Row::ratio), most),
            Limit::Excess(most) => ("worst excess", worst(|row| row.ours - row.peer), most),
        }
    }
}

/// Markdown, as the manual has it.
impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Table { title, unit, peer, limits, rows } = self;
        let head = format!("{title}, {unit}");
        let wide = rows.iter().map(|row| row.what.len()).fold(head.len(), usize::max);
        writeln!(f, "| {head:wide$} | {:>10} | {peer:>10} | ratio |", "ours")?;
        writeln!(f, "| {:-<wide$} | ---------: | ---------: | ----: |", "")?;
        for row in rows {
            let (ours, peer) = (figure(row.ours), figure(row.peer));
            writeln!(f, "| {:wide$} | {ours:>10} | {peer:>10} | {:5.2} |", row.what, row.ratio())?;
        }
        for &limit in limits {
            let (what, value, most) = self.against(limit);
            let verdict = if value <= most { "holds" } else { "MISSED" };
            writeln!(f, "{what} {value:.3}, limit {most:.2}: {verdict}")?;
        }
        Ok(())
    }
}

/// A count in full, and anything else to three digits.
fn figure(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.max(0.0) as usize)
}

#[test]
fn each_limit_can_be_missed() {
    let rows = || vec![Row::new("a", 8.0, 2.0), Row::new("b", 1.0, 4.0)];
    let holds = |limit| Table::new("t", "ms", "peer", &[limit], rows()).holds();
    assert!(holds(Limit::Mean(1.01)) && !holds(Limit::Mean(0.99)));
    assert!(holds(Limit::Each(4.0)) && !holds(Limit::Each(3.9)));
    assert!(holds(Limit::Excess(6.0)) && !holds(Limit::Excess(5.0)));
    assert!(!Table::new("t", "ms", "peer", &[Limit::Each(1.0)], Vec::new()).holds());
}
