//! Works out what a turn's earlier responses captured, since a capture outlasts the result that gave it.

use std::collections::HashMap;

use mockvisor_script::Script;
use mockvisor_script::branch::Test;
use mockvisor_script::pattern::SearchMemory;
use mockvisor_script::program::{Op, Program};

use super::branches::{Branches, read_result};
use super::place::{Place, after_calls};
use crate::protocol::block::Family;
use crate::protocol::ids::Stamp;
use crate::request::Request;
use crate::request::history::{Block, History, Message};
use crate::state::captures::Captures;

/// The working memory of a pattern can be large, so only so many are kept at once.
const MOST_SEARCH_MEMORIES: usize = 32;

/// What the entry's `user_matches`, and the branches on the way to the place, have captured.
pub(super) fn before(script: &Script, request: &Request, place: Place, entry: usize) -> Captures {
    let history = &request.history;
    let program = &script.0.programs[entry];
    let mut captures = Captures::default();
    if let Some(Some(pattern)) = script.0.patterns.get(entry) {
        captures.add(pattern, place.user_text(history));
    }
    if script.file().in_order || program.arms.is_empty() {
        return captures;
    }

    let turn_start = history.messages.len() - place.messages(history).len();
    let mut replay = Replay::default();
    let mut next = 0;
    for (index, pair) in history.messages.windows(2).enumerate() {
        let calls = history
            .blocks_of(&pair[0])
            .filter(|block| block.family.is_call());
        let stamps = calls.filter_map(|call| Stamp::read(call.id));
        if index >= turn_start
            && let Some(after) = after_calls(program, stamps.filter(|stamp| stamp.program == entry))
        {
            replay.follow_to_call(program, next);
            next = after;
        }
        replay.read_results(history, &pair[0], &pair[1]);
    }
    replay.capture(program, &mut captures);

    let branches = Branches::new(program, request);
    for (step, op) in branches.path(next) {
        if step == place.next || op.is_client_call() {
            break;
        }
        pass(&mut captures, branches, op);
    }
    captures
}

/// Takes the captures of a branch whose expression matches, and says whether there were any.
pub(super) fn pass(captures: &mut Captures, branches: Branches, op: &Op) -> bool {
    if let Op::Branch { test, .. } = op
        && let Some(pattern) = &test.pattern
        && let Some(result) = branches.accepted(test)
    {
        captures.add(pattern, &result.text);
        return true;
    }
    false
}

/// One pass through the history, in which each branch looks at each result at most once.
#[derive(Default)]
struct Replay<'a> {
    /// The latest results of each tool. Those of any tool are under `None`.
    results: HashMap<Option<&'a str>, Vec<&'a Block<'a>>>,
    /// For each branch: the first of the results that it last looked at, and which of them it accepted. It need not
    /// search the same results twice.
    decisions: HashMap<usize, (&'a Block<'a>, Option<&'a Block<'a>>)>,
    memories: HashMap<usize, SearchMemory>,
    /// For each branch, the result that it accepted last, after a number that orders them.
    accepted: HashMap<usize, (usize, &'a Block<'a>)>,
    acceptances: usize,
}

impl<'a> Replay<'a> {
    fn read_results(&mut self, history: &'a History<'a>, calls: &Message, results: &Message) {
        let calls = history
            .blocks_of(calls)
            .filter(|block| block.family == Family::ClientCall);
        let names: HashMap<&str, &str> = calls.map(|call| (call.id, call.name())).collect();
        let mut latest: HashMap<_, Vec<_>> = HashMap::new();
        for result in history
            .blocks_of(results)
            .filter(|block| block.family == Family::ClientResult)
        {
            latest.entry(None).or_default().push(result);
            if let Some(name) = names.get(result.id) {
                latest.entry(Some(*name)).or_default().push(result);
            }
        }
        self.results.extend(latest);
    }

    /// Goes the way that one earlier response took.
    fn follow_to_call(&mut self, program: &'a Program, mut step: usize) {
        for _ in 0..program.ops.len() {
            match program.ops.get(step) {
                Some(Op::Branch { test, .. }) => {
                    let holds = self.decide(step, test);
                    step = program.after(step, |_, _| holds);
                }
                Some(op) if !op.is_client_call() => step = program.after(step, |_, _| true),
                _ => return,
            }
        }
    }

    fn decide(&mut self, step: usize, test: &'a Test) -> bool {
        let Some(results) = self.results.get(&test.tool.as_deref()) else {
            return false;
        };
        let accepted = match self.decisions.get(&step) {
            Some((first, accepted)) if std::ptr::eq(*first, results[0]) => *accepted,
            _ => {
                if self.memories.len() > MOST_SEARCH_MEMORIES {
                    self.memories.clear();
                }
                let memory = self.memories.entry(step).or_default();
                let mut results = results.iter().copied();
                results.rfind(|result| test.accepts(&read_result(result), memory))
            }
        };
        self.decisions.insert(step, (results[0], accepted));
        if let Some(result) = accepted {
            self.acceptances += 1;
            self.accepted.insert(step, (self.acceptances, result));
        }
        accepted.is_some()
    }

    /// A branch's later captures replace its earlier ones, so only its last result is searched for groups.
    fn capture(self, program: &Program, captures: &mut Captures) {
        let mut accepted = Vec::from_iter(self.accepted);
        accepted.sort_by_key(|(_, (order, _))| *order);
        for (step, (_, result)) in accepted {
            if let Op::Branch { test, .. } = &program.ops[step]
                && let Some(pattern) = &test.pattern
            {
                captures.add(pattern, &read_result(result).text);
            }
        }
    }
}
