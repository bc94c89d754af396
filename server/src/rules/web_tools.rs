//! The options of web search and web fetch.

use std::collections::HashSet;

use mockvisor_script::rule_catalog::RuleId;
use mockvisor_script::text::excerpt;

use super::Review;
use crate::protocol::json::Json;
use crate::request::Request;

const DOMAIN_LISTS: [&str; 2] = ["allowed_domains", "blocked_domains"];
/// The vendor publishes no list of the countries that search supports. These were reported refused in 2026.
const UNSUPPORTED_COUNTRIES: [&str; 17] = [
    "AE", "CO", "CR", "HU", "IL", "KE", "KZ", "LV", "NZ", "OM", "PK", "RO", "SG", "TH", "TR", "UA",
    "VN",
];

pub(super) fn check(request: &Request, review: &mut Review) {
    let tools = request.tools.iter().enumerate();
    for (index, tool) in tools.filter(|(_, tool)| tool.kind.starts_with("web_")) {
        let mut refuse = |rule, key: &str, problem: &str| {
            let message = format_args!("tools.{index}.{}{key}: {problem}", tool.kind);
            review.refuse(rule, format_args!("tools.{index}{key}"), message);
        };
        let lists = DOMAIN_LISTS.map(|key| Some((key, tool.json.get(key)?)));
        if let Some((key, problem)) = lists
            .iter()
            .flatten()
            .find_map(|(key, list)| Some((key, domains_fault(list)?)))
        {
            refuse(RuleId::WebDomains, &format!(".{key}"), &problem);
        } else if lists.iter().all(Option::is_some) {
            refuse(
                RuleId::WebDomains,
                "",
                "Cannot use both allowed_domains and blocked_domains.",
            );
        }
        if let Some(problem) = tool.json.get("user_location").and_then(location_fault) {
            refuse(RuleId::WebLocation, "", &problem);
        }
        let filters = tool.json.get("url_sources").map_or(&[][..], Json::entries);
        let named = filters.iter().flat_map(|(_, filter)| filter.list("tools"));
        if let Some(name) = named
            .filter_map(|tool| tool.text("name"))
            .find(|name| !request.may_have_tool(name))
        {
            refuse(
                RuleId::ToolReference,
                ".url_sources",
                &format!("Tool '{name}' is not declared in `tools`."),
            );
        }
    }
}

fn domains_fault(list: &Json) -> Option<String> {
    if matches!(list, Json::List(domains) if domains.is_empty()) {
        return Some(
            "Empty list of domains is ambiguous. Provide at least one domain or null.".into(),
        );
    }
    let mut seen = HashSet::new();
    list.items().iter().filter_map(Json::as_text).find_map(|domain| {
        let host = domain.split('/').next().unwrap_or_default();
        if matches!(host, "http:" | "https:") || host.contains('*') {
            let domain = excerpt(domain, 200);
            Some(format!("Invalid domain '{domain}'. A domain has no scheme, and wildcards only in its path."))
        } else {
            (!seen.insert(domain)).then(|| "Domain list must not contain duplicates".into())
        }
    })
}

fn location_fault(location: &Json) -> Option<String> {
    if matches!(location.entries(), [(key, _)] if key == "type") {
        return Some(
            "user_location needs at least one of city, region, country or timezone.".into(),
        );
    }
    let country = location
        .text("country")
        .filter(|country| UNSUPPORTED_COUNTRIES.contains(country))?;
    Some(format!("Country code {country} is not supported."))
}
