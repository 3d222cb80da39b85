//! Figures, and how they stand to their goals.

#[derive(Clone, Copy)]
pub enum Goal {
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
}

/// Prints one line: what was measured, the `figures` that gave the `value`, the goal, and whether it is met.
pub fn judge(what: &str, figures: &str, value: f64, unit: &str, goal: Goal) {
    let (relation, limit, is_met) = match goal {
        Goal::AtLeast(limit) => ("at least", limit, value >= limit),
        Goal::AtMost(limit) => ("at most", limit, value <= limit),
        Goal::Under(limit) => ("under", limit, value < limit),
    };
    let (goal, verdict) = (format!("{relation} {limit}"), if is_met { "met" } else { "MISSED" });
    println!("{what:36}{figures:50}{value:9.2} {unit:7}goal: {goal:14}{verdict}");
}

/// Judges the ratio of two figures of one run, which are printed with this many `decimals`.
pub fn judge_ratio(what: &str, pairs: &[[f64; 2]], unit: &str, decimals: usize, goal: Goal) {
    let [own, other] = [0, 1].map(|side| median(pairs.iter().map(|pair| pair[side])));
    // A noisy machine changes speed between runs, so the ratio is taken within each.
    let ratio = median(pairs.iter().map(|[own, other]| own / other));
    judge(what, &format!("{own:.decimals$} against {other:.decimals$} {unit}"), ratio, "times", goal);
}

/// The least value that this share of them does not exceed.
pub fn percentile(values: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let sorted = sorted(values);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let sorted = sorted(values);
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    values
}
