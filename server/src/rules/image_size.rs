//! The largest image that a model reads as it is. The API scales a larger one down.

use mockvisor_script::models::Model;

/// The side of the square of pixels that makes one token.
const PATCH: usize = 28;

/// The size that an image is scaled down to, if it is too large for the model.
pub(super) fn scaled_down(width: usize, height: usize, model: &Model) -> Option<(usize, usize)> {
    let (max_side, max_tokens) = if model.high_resolution {
        (2576, 4784)
    } else {
        (1568, 1568)
    };
    let (long, short) = (width.max(height), width.min(height));
    let short_for =
        |side: usize| (((side * short) as f64 / long as f64).round_ties_even() as usize).max(1);
    let fits = |side: &usize| {
        *side <= max_side && side.div_ceil(PATCH) * short_for(*side).div_ceil(PATCH) <= max_tokens
    };
    let side = (1..=long.min(max_side))
        .rev()
        .find(fits)
        .filter(|side| *side < long)?;
    Some(if width >= height {
        (side, short_for(side))
    } else {
        (short_for(side), side)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use mockvisor_script::models::Models;

    #[test]
    fn the_sizes_are_those_of_the_vendors_examples() {
        let models = Models::built_in();
        let [standard, high] =
            ["claude-haiku-4-5", "claude-opus-5"].map(|name| models.get(name).unwrap());
        assert_eq!(scaled_down(1920, 1080, standard), Some((1456, 819)));
        assert_eq!(scaled_down(1075, 1520, standard), Some((924, 1307)));
        assert_eq!(scaled_down(1456, 819, standard), None);
        assert_eq!(scaled_down(1920, 1080, high), None);
    }
}
