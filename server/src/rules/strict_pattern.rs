//! The regular expressions that a strict tool or an output format cannot have as a `pattern`.

use regex_syntax::ast::{
    self, AssertionKind, Ast, ClassSetItem, ErrorKind, GroupKind, RepetitionKind, RepetitionRange,
};

/// The API's parser knows no group that starts with `(?`, apart from `(?:`.
const UNKNOWN_GROUP: &str =
    "Invalid regex in pattern field: Quantifier '?' without preceding element";

const RANGE_MISAPPLIED: &str = "Cannot apply a range quantifier to this regex.";
const TOO_COMPLEX: &str = "pattern is too complex for structured output: reduce the {n,m} upper bound, narrow the \
                           character class range, or avoid nesting quantified groups";
/// The lowest bound seen to fail by itself. The highest seen to pass is 500.
const BOUND_TOO_HIGH: u32 = 2000;

/// A pattern that fails to parse for another reason than these may only be in another dialect, so it passes.
pub(super) fn fault(pattern: &str) -> Option<String> {
    match ast::parse::Parser::new().parse(pattern) {
        Ok(parsed) => ast::visit(&parsed, Features::default()).err(),
        Err(error) => match error.kind() {
            ErrorKind::UnsupportedLookAround => Some(UNKNOWN_GROUP.into()),
            ErrorKind::UnsupportedBackreference => {
                Some(unsupported("Backreferences are not supported."))
            }
            ErrorKind::GroupUnclosed | ErrorKind::GroupUnopened => {
                Some("Invalid regex in pattern field: Unbalanced parentheses".into())
            }
            _ => None,
        },
    }
}

fn unsupported(problem: &str) -> String {
    format!("Unsupported regex feature in pattern field: {problem}")
}

#[derive(Default)]
struct Features {
    /// The `{n}` and `{n,m}` quantifiers that enclose the node that is being visited.
    ranges: Vec<(u32, u32)>,
}

impl Features {
    /// `.` and a negated class match too many characters to be counted.
    fn broad_set(&self) -> Result<(), String> {
        if self.ranges.is_empty() {
            Ok(())
        } else {
            Err(unsupported(RANGE_MISAPPLIED))
        }
    }
}

/// The bounds of a quantifier that may repeat its operand a fixed number of times.
fn range(node: &Ast) -> Option<(u32, u32)> {
    let Ast::Repetition(repeated) = node else {
        return None;
    };
    match repeated.op.kind {
        RepetitionKind::Range(RepetitionRange::Bounded(least, most)) => Some((least, most)),
        RepetitionKind::Range(RepetitionRange::Exactly(count)) => Some((count, count)),
        _ => None,
    }
    .filter(|(_, most)| *most > 1)
}

impl ast::Visitor for Features {
    type Output = ();
    type Err = String;

    fn finish(self) -> Result<(), String> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), String> {
        self.ranges.extend(range(node));
        match node {
            Ast::Dot(_) => self.broad_set(),
            Ast::ClassPerl(class) if class.negated => self.broad_set(),
            Ast::ClassBracketed(class) if class.negated => self.broad_set(),
            Ast::Assertion(assertion)
                if matches!(
                    assertion.kind,
                    AssertionKind::WordBoundary | AssertionKind::NotWordBoundary
                ) =>
            {
                Err(unsupported("Word boundaries are not supported."))
            }
            Ast::Group(group) if matches!(group.kind, GroupKind::CaptureName { .. }) => {
                Err(UNKNOWN_GROUP.into())
            }
            Ast::Repetition(repeated)
                if self.ranges.iter().any(|(least, most)| least < most)
                    && matches!(
                        repeated.op.kind,
                        RepetitionKind::ZeroOrMore | RepetitionKind::OneOrMore
                    ) =>
            {
                Err(unsupported(RANGE_MISAPPLIED))
            }
            _ => Ok(()),
        }
    }

    fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), String> {
        match item {
            ClassSetItem::Perl(class) if class.negated => self.broad_set(),
            _ => Ok(()),
        }
    }

    fn visit_post(&mut self, node: &Ast) -> Result<(), String> {
        match range(node).and_then(|_| self.ranges.pop()) {
            Some((_, BOUND_TOO_HIGH..)) => Err(unsupported(TOO_COMPLEX)),
            _ => Ok(()),
        }
    }
}
