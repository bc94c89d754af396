//! Charges a template for the whole size of the values that it uses.
//!
//! The library charges a list for its own items only. But lists share their parts, so a few steps can build one
//! that takes years to compare, sort or print.

use minijinja::machinery::{Instruction, Instructions};
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Environment, Error, State, Value, filters, tests};

/// No template can spell this name.
const WEIGH: &str = "<weigh>";
/// Texts are only compared here, which is fast. The library charges for copying them.
const COMPARED_BYTES_PER_FUEL: u64 = 1024;
const WRITTEN_BYTES_PER_FUEL: u64 = 64;

/// Adds the filter that charges, and replaces what would do much work before it is charged.
pub(super) fn add_filters(environment: &mut Environment) {
    environment.add_filter(WEIGH, |state: &State, value: Value| {
        charge(state, &value, 0).map(|()| value)
    });
    environment.add_filter("tojson", to_json);
    // `select("in", list)` searches one list for each item of another.
    environment.add_test("in", |state: &State, item: &Value, list: &Value| {
        charge(state, list, 0)?;
        tests::is_in(state, item, list)
    });
}

/// The same instructions, with a charge after each one that can yield more than it has paid for.
pub(super) fn with_charges<'s>(compiled: &Instructions<'s>) -> Instructions<'s> {
    let written: Vec<&Instruction> = (0..).map_while(|index| compiled.get(index)).collect();
    let mut charged = Instructions::new(compiled.name(), compiled.source());
    let mut new_indexes = Vec::with_capacity(written.len() + 1);
    for (index, instruction) in written.iter().enumerate() {
        new_indexes.push(charged.add((*instruction).clone()));
        if may_yield_much(instruction) && !only_looks_inside(&written[index + 1..]) {
            charged.add(Instruction::ApplyFilter(WEIGH, Some(1), !0));
        }
    }
    new_indexes.push(charged.add(Instruction::EmitRaw("")));
    for index in &new_indexes {
        if let Some(
            Instruction::Iterate(target)
            | Instruction::Jump(target)
            | Instruction::JumpIfFalse(target)
            | Instruction::JumpIfFalseOrPop(target)
            | Instruction::JumpIfTrueOrPop(target),
        ) = charged.get_mut(*index)
        {
            *target = new_indexes[*target as usize];
        }
    }
    charged
}

fn may_yield_much(instruction: &Instruction) -> bool {
    matches!(
        instruction,
        Instruction::Lookup(_)
            | Instruction::GetAttr(_)
            | Instruction::GetItem
            | Instruction::Mul
            | Instruction::ApplyFilter(..)
    )
}

/// Whether these instructions take only a part of the value before them, such as one item of a large result.
fn only_looks_inside(next: &[&Instruction]) -> bool {
    matches!(
        next,
        [
            Instruction::GetAttr(_)
                | Instruction::PushLoop(_)
                | Instruction::ApplyFilter("length" | "count", ..),
            ..
        ] | [
            Instruction::Lookup(_) | Instruction::LoadConst(_),
            Instruction::GetItem,
            ..
        ]
    )
}

/// Charges for every item at any depth, and for `indent` spaces on each level above it.
fn charge(state: &State, value: &Value, indent: u64) -> Result<(), Error> {
    let mut open = Vec::new();
    let mut next = Some(value.clone());
    loop {
        if let Some(value) = next {
            let bytes = value.as_str().map_or(0, str::len) as u64;
            let spaces = indent.saturating_mul(open.len() as u64);
            state.consume_fuel(
                1 + bytes / COMPARED_BYTES_PER_FUEL + spaces / WRITTEN_BYTES_PER_FUEL,
            )?;
            open.extend(parts_of(value));
        } else {
            open.pop();
        }
        let Some(innermost) = open.last_mut() else {
            return Ok(());
        };
        next = innermost.next();
    }
}

fn parts_of(value: Value) -> Option<Box<dyn Iterator<Item = Value>>> {
    let object = value.as_object()?;
    Some(if value.kind() == ValueKind::Map {
        Box::new(object.try_iter_pairs()?.flat_map(<[Value; 2]>::from))
    } else {
        Box::new(object.try_iter()?)
    })
}

/// The library's filter writes all of its output before it charges for any.
fn to_json(
    state: &State,
    value: &Value,
    indent: Option<Value>,
    options: Kwargs,
) -> Result<Value, Error> {
    let width = indent.clone().or(options.peek("indent")?);
    let width = width.and_then(|width| u64::try_from(width).ok());
    state.consume_fuel(width.unwrap_or(0) / WRITTEN_BYTES_PER_FUEL)?;
    charge(state, value, width.unwrap_or(0))?;
    let json = filters::tojson(value, indent, options)?;
    state.consume_fuel(json.as_str().map_or(0, str::len) as u64 / 4)?;
    Ok(json)
}
