//! Moves a response past `if` and `while`, with a note where one cannot see the result that it tests.

use mockvisor_script::branch::Test;
use mockvisor_script::program::Op;

use super::branches::Branches;
use super::constraints::call_name;
use super::context::Context;
use super::player::Player;

impl Player<'_> {
    pub(super) fn pass_branches(&mut self) {
        let branches = Branches::new(self.cursor.program(), self.context.request);
        while let Some(op @ (Op::Branch { .. } | Op::Jump(_))) = self.cursor.next_op() {
            if let Op::Branch { test, .. } = op
                && branches.lacks_result(test)
                && self.may_have_lost_result(test)
            {
                self.note(format!(
                    "The `{}` at {} found no tool result to look at, so its condition does not hold. \
                     A compaction, or a shorter history, may have removed the result.",
                    op.name(),
                    self.cursor.program().paths[self.cursor.next()]
                ));
            }
            let target = branches.after(self.cursor.next());
            self.cursor.take(self.cursor.next());
            self.cursor.jump_to(target);
        }
    }

    /// Whether the conversation can have had a result for the test that the history no longer holds.
    fn may_have_lost_result(&self, test: &Test) -> bool {
        let Context { request, place, .. } = self.context;
        let history = &request.history;
        let starts = history
            .messages
            .iter()
            .filter(|message| history.starts_turn(message));
        let is_tested = |op: &Op| test.tool.is_none() || call_name(op) == test.tool.as_deref();
        let mut earlier_ops = self.cursor.program().ops[..place.next].iter();
        history.summary_index().is_some()
            || starts.count() <= place.turn
            || earlier_ops.any(|op| op.is_client_call() && is_tested(op))
    }
}
