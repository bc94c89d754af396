//! A run as JUnit XML.

use std::io;
use std::time::Duration;

use mockvisor_script::text::printable;
use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::{Report, terminal};
use crate::verdict::{Status, Verdict};

type Xml = Writer<Vec<u8>>;

/// The report as JUnit XML.
pub fn xml(report: &Report) -> String {
    let mut xml = Writer::new_with_indent(Vec::new(), b' ', 4);
    write_report(&mut xml, report).expect("writing to memory cannot fail");
    String::from_utf8(xml.into_inner()).expect("only text was written") + "\n"
}

fn write_report(xml: &mut Xml, report: &Report) -> io::Result<()> {
    let counts = report.counts();
    let count = |status| counts.get(&status).unwrap_or(&0).to_string();
    let totals = [
        ("tests", report.cases.len().to_string()),
        ("skipped", count(Status::Skip)),
        ("failures", count(Status::Fail)),
        ("errors", count(Status::Error)),
        (
            "time",
            seconds(report.cases.iter().map(|case| case.time).sum()),
        ),
    ];
    let totals = totals
        .each_ref()
        .map(|(name, value)| (*name, value.as_str()));
    let write_cases = |xml: &mut Xml| {
        let mut cases = report.cases.iter();
        cases.try_for_each(|case| write_case(xml, case, &report.client.name))
    };
    let write_suite = |xml: &mut Xml| {
        let name = terminal::client(&report.client);
        let suite = xml
            .create_element("testsuite")
            .with_attribute(("name", &*name));
        suite
            .with_attributes(totals)
            .write_inner_content(write_cases)
            .map(drop)
    };
    xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    let all = xml
        .create_element("testsuites")
        .with_attribute(("name", "mockvisor"));
    all.with_attributes(totals)
        .write_inner_content(write_suite)
        .map(drop)
}

fn write_case(xml: &mut Xml, case: &Verdict, client: &str) -> io::Result<()> {
    let test = xml.create_element("testcase").with_attributes([
        ("name", &*printable(&case.id)),
        ("classname", &*printable(client)),
        ("time", &*seconds(case.time)),
    ]);
    let tag = match case.status() {
        Status::Pass => return test.write_empty().map(drop),
        Status::Warn => "system-out",
        Status::Fail => "failure",
        Status::Error => "error",
        Status::Skip => "skipped",
    };
    let write_result = |xml: &mut Xml| {
        let mut result = xml.create_element(tag);
        if let Some(first) = case.failures().next() {
            let message = printable(&first.message);
            result = result.with_attributes([("message", &*message), ("type", &*first.check)]);
        } else if let (Status::Skip, Some(feature)) = (case.status(), &case.lacks) {
            let message = printable(&format!("needs {feature}"));
            return result
                .with_attribute(("message", &*message))
                .write_empty()
                .map(drop);
        }
        result
            .write_text_content(BytesText::new(&terminal::details(case)))
            .map(drop)
    };
    test.write_inner_content(write_result).map(drop)
}

fn seconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64())
}
