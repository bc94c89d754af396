//! Replaces the token counts in a rendered transcript by how they relate to those that were served.

use std::collections::HashMap;

use super::lines::{self, Part};

/// The figures of a `usage:` line, such as `90 in, 8 out (advisor 70 in, 5 out; 90 in, 8 out)`.
#[derive(Clone, PartialEq)]
struct Usage<'a> {
    total: Figures<'a>,
    iterations: Vec<Figures<'a>>,
}

#[derive(Clone, PartialEq)]
struct Figures<'a> {
    is_advisors: bool,
    /// Each number with its word: `in`, `read`, `written` or `out`.
    counts: Vec<(&'a str, &'a str)>,
}

impl<'a> Usage<'a> {
    fn read(text: &'a str) -> Self {
        let (total, iterations) = text.split_once(" (").unwrap_or((text, ""));
        let iterations = iterations.trim_end_matches(')').split_terminator("; ");
        Self {
            total: Figures::read(total),
            iterations: iterations.map(Figures::read).collect(),
        }
    }

    fn calls(&self) -> &[Figures<'a>] {
        if self.iterations.is_empty() {
            std::slice::from_ref(&self.total)
        } else {
            &self.iterations
        }
    }

    fn context(&self) -> Option<u64> {
        let last = self.calls().iter().rfind(|call| !call.is_advisors)?;
        Some(last.input().saturating_add(last.output()))
    }

    /// Which models were called, if there was more than one call.
    fn outline(&self) -> String {
        let model = |call: &Figures| match call.is_advisors {
            true => "advisor",
            false => "executor",
        };
        let models: Vec<&str> = self.iterations.iter().map(model).collect();
        if models.is_empty() {
            String::new()
        } else {
            format!(" ({})", models.join(", "))
        }
    }
}

impl<'a> Figures<'a> {
    fn read(text: &'a str) -> Self {
        let counts = text.trim_start_matches("advisor ").split(", ");
        Self {
            is_advisors: text.starts_with("advisor "),
            counts: counts.filter_map(|count| count.rsplit_once(' ')).collect(),
        }
    }

    fn sum(&self, words: &[&str]) -> u64 {
        let chosen = self.counts.iter().filter(|(_, word)| words.contains(word));
        let numbers = chosen.filter_map(|(number, _)| number.parse().ok());
        numbers.fold(0, u64::saturating_add)
    }

    fn input(&self) -> u64 {
        self.sum(&["in", "read", "written"])
    }

    fn output(&self) -> u64 {
        self.sum(&["out"])
    }
}

/// The usage of each response so far, with the response's number.
#[derive(Default)]
struct Served<'a> {
    responses: Vec<(&'a str, Usage<'a>)>,
    /// The index after the response that was last matched with a reported usage. Equal figures so match in order.
    reported: usize,
}

pub(super) fn replace(transcript: &str) -> String {
    let mut served = Served::default();
    let mut response = "";
    let mut text = String::new();
    for (part, line) in lines::of(transcript) {
        let (label, value) = line.split_once(": ").unwrap_or((line, ""));
        if let Some(number) = label.strip_prefix("response ") {
            response = number;
        }
        let placeholder = match (part, label) {
            _ if value.starts_with('<') => None,
            (Part::Response, "  usage") => {
                let usage = Usage::read(value);
                let outline = usage.outline();
                served.responses.push((response, usage));
                Some(format!("<usage {response}>{outline}"))
            }
            (Part::Report, "  usage") => Some(served.usage(&Usage::read(value))),
            (Part::Report, "  context") => Some(served.context(value)),
            (Part::Report, "  billed") => Some(served.bill(&Figures::read(value))),
            _ => None,
        };
        match placeholder {
            Some(placeholder) => text += &format!("{label}: {placeholder}"),
            None => text += line,
        }
        text.push('\n');
    }
    text
}

impl Served<'_> {
    /// The first response that fits, starting after the last one that was reported.
    fn find(&self, fits: impl Fn(&Usage) -> bool) -> Option<usize> {
        let mut order = (self.reported..self.responses.len()).chain((0..self.reported).rev());
        order.find(|index| fits(&self.responses[*index].1))
    }

    fn usage(&mut self, reported: &Usage) -> String {
        let nearest = self
            .find(|usage| usage == reported)
            .or_else(|| self.find(|usage| usage.total.input() == reported.total.input()))
            .or_else(|| self.find(|_| true));
        let Some(index) = nearest else {
            return "<figures that were not served>".into();
        };
        self.reported = index + 1;
        let (number, usage) = &self.responses[index];
        let input = ["in", "read", "written"]
            .iter()
            .any(|word| usage.total.sum(&[word]) != reported.total.sum(&[word]));
        let iterations = usage.iterations != reported.iterations;
        let changes = [
            (input, "other input"),
            (
                usage.total.output() != reported.total.output(),
                "other output",
            ),
            (
                iterations && reported.iterations.is_empty(),
                "no iterations",
            ),
            (
                iterations && !reported.iterations.is_empty(),
                "other iterations",
            ),
        ];
        let mut text = format!("<usage {number}>");
        for (_, change) in changes.iter().filter(|(is_changed, _)| *is_changed) {
            text += &format!(", with {change}");
        }
        text
    }

    fn context(&self, reported: &str) -> String {
        let tokens = reported.parse().ok();
        let mut responses = self.responses.iter();
        match responses.find(|(_, usage)| usage.context() == tokens) {
            Some((number, _)) => format!("<last iteration of usage {number}>"),
            None => "<the size of no iteration>".into(),
        }
    }

    /// Names the consecutive responses whose usage adds up to the bill.
    fn bill(&self, billed: &Figures) -> String {
        let mut responses: Vec<_> = self.responses.iter().collect();
        // An attempt that broke off has the usage of its retry, and is not billed.
        responses.dedup_by(|later, earlier| later.1 == earlier.1);
        let mut input: u64 = 0;
        let mut output: u64 = 0;
        let mut starts = HashMap::new();
        for (number, usage) in responses {
            starts.insert((input, output), number);
            for call in usage.calls() {
                input = input.saturating_add(call.input());
                output = output.saturating_add(call.output());
            }
            let before = input
                .checked_sub(billed.input())
                .zip(output.checked_sub(billed.output()));
            match before.and_then(|before| starts.get(&before)) {
                Some(first) if *first == number => return format!("<all of usage {number}>"),
                Some(first) => return format!("<all of usage {first} to {number}>"),
                None => {}
            }
        }
        "<other than the sum of the iterations>".into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SERVED: &str = "response 1: 200 pause_turn\n  usage: 10 in, 2 out\n\
        response 2: 200 end_turn\n  usage: 5 in, 15 read, 3 out (advisor 40 in, 7 out; 5 in, 15 read, 3 out)\n\
        reported for turn 1: completed\n";

    fn reported(line: &str) -> String {
        let text = replace(&format!("{SERVED}  {line}\n"));
        text.lines().last().unwrap().trim().to_owned()
    }

    #[test]
    fn served_usage_keeps_only_its_outline() {
        let text = replace(SERVED);
        assert!(text.contains("  usage: <usage 1>\n"), "{text}");
        assert!(text.contains("  usage: <usage 2> (advisor, executor)\n"));
    }

    #[test]
    fn reported_figures_say_how_they_relate_to_the_served_ones() {
        for (line, expected) in [
            ("usage: 10 in, 2 out", "usage: <usage 1>"),
            ("usage: 10 in, 3 out", "usage: <usage 1>, with other output"),
            ("usage: 11 in, 2 out", "usage: <usage 1>, with other input"),
            (
                "usage: 5 in, 15 read, 3 out",
                "usage: <usage 2>, with no iterations",
            ),
            ("context: 23", "context: <last iteration of usage 2>"),
            ("context: 35", "context: <the size of no iteration>"),
            ("billed: 70 in, 12 out", "billed: <all of usage 1 to 2>"),
            ("billed: 60 in, 10 out", "billed: <all of usage 2>"),
            (
                "billed: 30 in, 5 out",
                "billed: <other than the sum of the iterations>",
            ),
        ] {
            assert_eq!(reported(line), expected);
        }
    }
}
