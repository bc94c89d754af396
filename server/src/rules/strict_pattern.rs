//! The regular expressions that a strict tool or an output format cannot have as a `pattern`.

use regex_syntax::ast::{
    self, AssertionKind, Ast, ErrorKind, GroupKind, RepetitionKind, RepetitionRange,
};

/// The API's parser knows no group that starts with `(?`, apart from `(?:`.
const UNKNOWN_GROUP: &str =
    "Invalid regex in pattern field: Quantifier '?' without preceding element";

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
    /// How many `{n,m}` quantifiers enclose the node that is being visited.
    ranges: usize,
}

fn is_range(node: &Ast) -> bool {
    matches!(node, Ast::Repetition(repeated)
        if matches!(repeated.op.kind, RepetitionKind::Range(RepetitionRange::Bounded(least, most)) if most > least.max(1)))
}

impl ast::Visitor for Features {
    type Output = ();
    type Err = String;

    fn finish(self) -> Result<(), String> {
        Ok(())
    }

    fn visit_pre(&mut self, node: &Ast) -> Result<(), String> {
        self.ranges += usize::from(is_range(node));
        match node {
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
                if self.ranges > 0
                    && matches!(
                        repeated.op.kind,
                        RepetitionKind::ZeroOrMore | RepetitionKind::OneOrMore
                    ) =>
            {
                Err(unsupported(
                    "Cannot apply a range quantifier to this regex.",
                ))
            }
            _ => Ok(()),
        }
    }

    fn visit_post(&mut self, node: &Ast) -> Result<(), String> {
        self.ranges -= usize::from(is_range(node));
        Ok(())
    }
}
