//! Lays a turn's nested steps out as one [`Program`], and checks how they follow one another.

use std::collections::HashSet;

use super::Mistake;
use super::branch::{Condition, Test};
use super::compile_step::compile;
use super::pattern::Patterns;
use super::program::{Op, Program};
use super::step::{If, Step, While};
use crate::api::block::kind_of;
use crate::api::stop_reason::StopReason;
use crate::limits::MAX_SCRIPT_ITEMS;

/// Compiles the list of steps that the script has at `path`.
pub(super) fn program(
    steps: &[Step],
    path: &str,
    patterns: &mut Patterns,
) -> Result<Program, Mistake> {
    let mut compiler = Compiler {
        program: Program::default(),
        patterns,
        response: Response::default(),
        loop_depth: 0,
        summaries: HashSet::new(),
    };
    compiler.add_list(steps, path)?;
    check_raw_ids(&compiler.program)?;
    Ok(compiler.program)
}

struct Compiler<'a> {
    program: Program,
    patterns: &'a mut Patterns,
    response: Response,
    loop_depth: usize,
    summaries: HashSet<String>,
}

/// What is known of the response in which the next step stands.
#[derive(Clone, Copy, Default)]
struct Response {
    /// It has a block by which a history would show that it was paused.
    can_pause: bool,
    /// A client call has ended it, so it takes only the steps that trail one.
    awaits_client: bool,
    has_usage: bool,
    follows_server_call: bool,
}

impl Response {
    /// What holds after a branch, whichever way it went.
    fn or(self, other: Self) -> Self {
        Self {
            can_pause: self.can_pause && other.can_pause,
            awaits_client: self.awaits_client || other.awaits_client,
            has_usage: self.has_usage || other.has_usage,
            follows_server_call: self.follows_server_call || other.follows_server_call,
        }
    }
}

impl Compiler<'_> {
    fn add_list(&mut self, steps: &[Step], path: &str) -> Result<(), Mistake> {
        let mut steps: Vec<(usize, &Step)> = steps.iter().enumerate().collect();
        // `usage` may follow the `stop` of its response, but must play before the response ends.
        let mut has_usage = self.response.has_usage;
        for index in 0..steps.len() {
            match steps[index].1 {
                Step::Stop(_) if has_usage => has_usage = false,
                Step::Stop(_) if matches!(steps.get(index + 1), Some((_, Step::Usage(_)))) => {
                    steps.swap(index, index + 1);
                    has_usage = true;
                }
                Step::Usage(_) => has_usage = true,
                _ => {}
            }
        }
        for (index, step) in steps {
            let path = format!("{path}.{index}");
            match step {
                Step::If(branch) => self.add_if(branch, &path)?,
                Step::While(repeat) => self.add_while(repeat, &path)?,
                Step::Together(calls) => self.add_together(calls, &path)?,
                other => self.add_single(other, &path)?,
            }
        }
        Ok(())
    }

    fn add_single(&mut self, step: &Step, path: &str) -> Result<(), Mistake> {
        let mut op = compile(step).map_err(|problem| Mistake::new(path, problem))?;
        if matches!(op, Op::Stop(StopReason::PauseTurn)) && !self.response.can_pause {
            return Err(Mistake::new(
                path,
                "this pause adds no block to the history, so its resume could not be told from the \
                 request before. Put a `say` or a server call before it.",
            ));
        }
        if matches!(op, Op::Cite(_))
            && !matches!(self.program.ops.last(), Some(Op::Say(_) | Op::Cite(_)))
        {
            return Err(Mistake::new(
                path,
                "`cite` adds to a text. Put a `say` just before it.",
            ));
        }
        if let Op::Compact(summary) = &op
            && !self.summaries.insert(summary.clone())
        {
            return Err(Mistake::new(
                path,
                "another `compact` step of this turn has the same summary, so a history could not tell them apart. Give each its own.",
            ));
        }
        // A response has one `usage`, so a second one opens the next response.
        if let Op::Usage { trails_a_call, .. } = &mut op {
            *trails_a_call = self.response.awaits_client && !self.response.has_usage;
        }
        self.add_group(vec![op], path)
    }

    fn add_together(&mut self, calls: &[Step], path: &str) -> Result<(), Mistake> {
        if calls.is_empty() {
            return Err(Mistake::new(path, "`together` needs at least one call."));
        }
        let mut ops = Vec::new();
        for call in calls {
            let op = compile(call).map_err(|problem| Mistake::new(path, problem))?;
            if !matches!(op, Op::Server(_) | Op::Client(_) | Op::Raw(_) | Op::Ping(_)) {
                return Err(Mistake::new(
                    path,
                    "`together` holds only calls. Move the other steps before it.",
                ));
            }
            ops.push(op);
        }
        self.add_group(ops, path)
    }

    fn add_if(&mut self, branch: &If, path: &str) -> Result<(), Mistake> {
        if branch.then.is_empty() && branch.otherwise.is_empty() {
            return Err(Mistake::new(
                path,
                "`if` needs steps under `then`, `else`, or both.",
            ));
        }
        let test = Test::compile(branch.condition(), &format!("{path}.if"), self.patterns)?;
        let start = self.add_branch(
            Op::Branch {
                test,
                otherwise: 0,
                is_loop: false,
            },
            path,
        )?;
        let before = self.response;

        self.add_arm(&branch.then, &format!("{path}.if.then"))?;
        let after_then = std::mem::replace(&mut self.response, before);
        let jump = self.add_jump(0, path)?;
        self.point_here(start);

        self.add_arm(&branch.otherwise, &format!("{path}.if.else"))?;
        self.point_here(jump);
        self.response = self.response.or(after_then);
        Ok(())
    }

    fn add_while(&mut self, repeat: &While, path: &str) -> Result<(), Mistake> {
        if !always_calls_a_tool(&repeat.steps) {
            return Err(Mistake::new(
                path,
                "a round of this `while` can end without a `tool` step, so its condition could \
                 never change. Call a tool on every way through `do`.",
            ));
        }
        let condition: Condition = repeat.condition();
        let test = Test::compile(condition, &format!("{path}.while"), self.patterns)?;
        let start = self.add_branch(
            Op::Branch {
                test,
                otherwise: 0,
                is_loop: true,
            },
            path,
        )?;
        let before = self.response;

        self.loop_depth += 1;
        self.add_arm(&repeat.steps, &format!("{path}.while.do"))?;
        self.loop_depth -= 1;
        self.add_jump(start, path)?;
        self.point_here(start);
        self.program.loops = true;
        self.response = before;
        Ok(())
    }

    fn add_arm(&mut self, steps: &[Step], path: &str) -> Result<(), Mistake> {
        let start = self.program.ops.len();
        self.add_list(steps, path)?;
        self.program.arms.push(start..self.program.ops.len());
        Ok(())
    }

    /// Returns its index. Where it leads is set later, by [`Self::point_here`].
    fn add_branch(&mut self, branch: Op, path: &str) -> Result<usize, Mistake> {
        self.add_group(vec![branch], path)?;
        Ok(self.program.ops.len() - 1)
    }

    fn add_jump(&mut self, target: usize, path: &str) -> Result<usize, Mistake> {
        let response = self.response;
        let index = self.add_branch(Op::Jump(target), path)?;
        self.response = response;
        Ok(index)
    }

    fn point_here(&mut self, index: usize) {
        let here = self.program.ops.len();
        if let Op::Branch {
            otherwise: target, ..
        }
        | Op::Jump(target) = &mut self.program.ops[index]
        {
            *target = here;
        }
    }

    /// Adds ops that are parallel with one another.
    fn add_group(&mut self, ops: Vec<Op>, path: &str) -> Result<(), Mistake> {
        let end = self.program.ops.len() + ops.len();
        if end > MAX_SCRIPT_ITEMS {
            return Err(Mistake::new(
                path,
                format!("a turn has at most {MAX_SCRIPT_ITEMS} steps."),
            ));
        }
        let response = &mut self.response;
        if response.awaits_client && !ops.iter().all(Op::trails_a_call) {
            response.awaits_client = false;
            response.has_usage = false;
        }
        for op in ops {
            if self.loop_depth > 0 && raw_call_id(&op).is_some() {
                return Err(Mistake::new(
                    path,
                    "a `raw` call has a fixed id, which a `while` would send twice. Use `tool` or `server_tool`.",
                ));
            }
            self.program
                .follows_server_call
                .push(response.follows_server_call);
            match &op {
                Op::Usage { .. } => response.has_usage = true,
                Op::Stop(_) => {
                    response.can_pause = false;
                    response.has_usage &= response.awaits_client;
                }
                _ if op.leaves_a_trace() => {
                    response.can_pause = !op.is_client_call();
                    response.awaits_client |= op.is_client_call();
                    response.follows_server_call = matches!(op, Op::Server(_));
                }
                _ => {}
            }
            self.program.has_raw_compaction |= op.is_raw_compaction();
            self.program.ops.push(op);
            self.program.group_ends.push(end);
            self.program.paths.push(path.to_owned());
        }
        Ok(())
    }
}

fn always_calls_a_tool(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::Tool(_) => true,
        Step::Together(calls) => always_calls_a_tool(calls),
        Step::If(branch) => {
            always_calls_a_tool(&branch.then) && always_calls_a_tool(&branch.otherwise)
        }
        _ => false,
    })
}

fn raw_call_id(op: &Op) -> Option<&str> {
    match op {
        Op::Raw(block) if kind_of(block).family().is_call() => block["id"].as_str(),
        _ => None,
    }
}

/// A `raw` call is found in a history by its id alone, which must therefore tell the arms apart.
fn check_raw_ids(program: &Program) -> Result<(), Mistake> {
    if program.arms.is_empty() {
        return Ok(());
    }
    let mut seen = HashSet::new();
    for (op, path) in program.ops.iter().zip(&program.paths) {
        if let Some(id) = raw_call_id(op)
            && !seen.insert(id)
        {
            return Err(Mistake::new(
                path,
                format!("another `raw` call of this turn has the id `{id}`. Give each its own."),
            ));
        }
    }
    Ok(())
}
