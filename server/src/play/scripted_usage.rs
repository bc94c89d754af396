//! Puts the counts of a `usage` step in place of the estimates.

use mockvisor_script::step;

use crate::protocol::usage::{
    CacheCreation, Iteration, IterationKind, ServerToolUse, Tokens, Usage,
};

/// The totals become the script's. The advisor's iterations are no part of those.
pub(super) fn apply(scripted: &step::Usage, usage: &mut Usage) {
    if !scripted.iterations.is_empty() {
        usage.iterations = scripted.iterations.iter().map(iteration).collect();
        usage.lists_iterations = true;
    }
    let written = match scripted.cache_creation {
        Some(parts) => Some((
            parts.ephemeral_5m_input_tokens,
            parts.ephemeral_1h_input_tokens,
        )),
        None => scripted.cache_creation_input_tokens.map(|total| (total, 0)),
    };
    share(usage, scripted.input_tokens, |tokens| &mut tokens.input);
    share(usage, scripted.output_tokens, |tokens| &mut tokens.output);
    share(usage, scripted.cache_read_input_tokens, |tokens| {
        &mut tokens.cache_read
    });
    share(usage, written.map(|(short, _)| short), |tokens| {
        &mut tokens.cache_creation.ephemeral_5m_input_tokens
    });
    share(usage, written.map(|(_, long)| long), |tokens| {
        &mut tokens.cache_creation.ephemeral_1h_input_tokens
    });

    usage.thinking_tokens = match scripted.output_tokens_details {
        Some(details) => details.thinking_tokens,
        None => usage.thinking_tokens.min(usage.total().output),
    };
    usage.details_output |= scripted.output_tokens_details.is_some();
    if let Some(tier) = &scripted.service_tier {
        usage.service_tier = tier.clone().into();
    }
    if let Some(geo) = &scripted.inference_geo {
        usage.inference_geo = geo.clone();
    }
    if let Some(counts) = scripted.server_tool_use {
        usage.server_tool_use = Some(ServerToolUse {
            web_search_requests: counts.web_search_requests,
            web_fetch_requests: counts.web_fetch_requests,
        });
    }
}

fn iteration(scripted: &step::Iteration) -> Iteration {
    let tokens = Tokens {
        input: scripted.input_tokens,
        output: scripted.output_tokens,
        cache_read: scripted.cache_read_input_tokens,
        cache_creation: CacheCreation {
            ephemeral_5m_input_tokens: scripted.cache_creation_input_tokens,
            ephemeral_1h_input_tokens: 0,
        },
    };
    Iteration {
        tokens,
        kind: if scripted.advisor.is_some() {
            IterationKind::Advisor
        } else {
            IterationKind::Executor
        },
        model: scripted.advisor.clone(),
    }
}

/// Shares a total out among the executor's calls, in proportion to their estimates.
fn share(usage: &mut Usage, total: Option<u64>, count: fn(&mut Tokens) -> &mut u64) {
    let Some(total) = total else { return };
    let calls = usage
        .iterations
        .iter_mut()
        .filter(|iteration| iteration.kind.is_counted());
    let mut counts: Vec<&mut u64> = calls
        .map(|iteration| count(&mut iteration.tokens))
        .collect();
    let estimated: u128 = counts.iter().map(|count| u128::from(**count)).sum();
    let mut left = total;
    for count in &mut counts {
        **count = (u128::from(total) * u128::from(**count) / estimated.max(1)) as u64;
        left -= **count;
    }
    if let Some(first) = counts.first_mut() {
        **first += left;
    }
}
