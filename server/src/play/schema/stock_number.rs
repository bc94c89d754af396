//! Numbers that may fit a schema, likeliest first.

use serde_json::Value;

/// `nth` makes the items of one list differ.
pub(super) fn candidates(schemas: &[&Value], type_name: &str, nth: usize) -> Vec<Value> {
    let is_whole = type_name == "integer";
    let values = |keyword: &'static str| {
        schemas
            .iter()
            .filter_map(move |schema| schema[keyword].as_f64())
    };
    let minimum = values("minimum").reduce(f64::max);
    let maximum = values("maximum").reduce(f64::min);
    let above = values("exclusiveMinimum").reduce(f64::max);
    let below = values("exclusiveMaximum").reduce(f64::min);
    let low = above.into_iter().chain(minimum).reduce(f64::max);
    let high = below.into_iter().chain(maximum).reduce(f64::min);

    let half_range = low.zip(high).map(|(low, high)| (high - low) / 2.0);
    let small_step = half_range.filter(|half| !is_whole && *half > 0.0 && *half < 1.0);
    let step = values("multipleOf").next().or(small_step).unwrap_or(1.0);
    let least = [
        above.map(|low| (low / step).floor() + 1.0),
        minimum.map(|low| (low / step).ceil()),
    ];
    let least = least.into_iter().flatten().reduce(f64::max);
    let most = [
        below.map(|high| (high / step).ceil() - 1.0),
        maximum.map(|high| (high / step).floor()),
    ];
    let most = most.into_iter().flatten().fold(f64::MAX, f64::min);

    let first = (least.unwrap_or(1.0).max(1.0) + nth as f64).min(most);
    let nearby =
        (1..=12).flat_map(|distance| [first + f64::from(distance), first - f64::from(distance)]);
    let multiples = [first].into_iter().chain(nearby).map(|steps| steps * step);
    let numbers = multiples.chain(low).chain(high);
    numbers
        .map(|number| {
            if is_whole {
                (number as i64).into()
            } else {
                number.into()
            }
        })
        .collect()
}
