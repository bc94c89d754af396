//! One row for each platform, as the vendor documents it.

use super::features::{
    ADVISOR, BROWSER_TOOLSET, CODE_EXECUTION, COMPUTER_TOOLSET, FALLBACKS, FILE_SOURCES, Feature,
    MCP_SERVERS, MCP_TOOLSET, SKILLS, URL_SOURCES, WEB_FETCH, WEB_SEARCH,
};
use super::model_names;
use crate::limits::MB;

/// What sets one platform apart.
pub(crate) struct Platform {
    /// As transcripts give it.
    pub id: &'static str,
    /// As messages give it.
    pub(super) name: &'static str,
    /// The official SDKs' class for it, which they name in `user-agent`.
    pub(super) client: &'static str,
    /// The service that its AWS signatures are made out to.
    pub(super) signed_for: Option<&'static str>,
    /// It retires models by dates of its own, which the model table does not have.
    pub(super) retires_later: bool,
    /// The starts of the routes that it does not have.
    pub(super) lacks_routes: &'static [&'static str],
    pub(super) lacks_features: &'static [Feature],
    /// The largest Messages request.
    pub(super) body_bytes: usize,
    /// The Claude API's name for one of its models, or `None` if the name is not in its form.
    pub(super) model_name: fn(&str) -> Option<String>,
    /// Its own name for the API version 2023-06-01, if it takes the version in the body.
    pub(super) body_version: Option<&'static str>,
}

pub(super) static ALL: [&Platform; 6] = [
    &AWS,
    &GOOGLE_CLOUD,
    &FOUNDRY,
    &BEDROCK_MANTLE,
    &BEDROCK,
    &VERTEX,
];

const BATCHES: &str = "/messages/batches";
const FILES: &str = "/files";
/// That a platform lacks this route is inferred from the SDKs, whose clients for it leave it out.
const MODELS: &str = "/models";

const NOT_ON_BEDROCK: &[Feature] = &[
    ADVISOR,
    WEB_SEARCH,
    WEB_FETCH,
    CODE_EXECUTION,
    MCP_SERVERS,
    MCP_TOOLSET,
    SKILLS,
    Feature::ProgrammaticCalls,
    FALLBACKS,
    COMPUTER_TOOLSET,
    BROWSER_TOOLSET,
    URL_SOURCES,
    FILE_SOURCES,
];

/// What holds unless a row says otherwise.
const USUAL: Platform = Platform {
    id: "",
    name: "",
    client: "",
    signed_for: None,
    retires_later: false,
    lacks_routes: &[],
    lacks_features: &[],
    body_bytes: 32 * MB,
    model_name: model_names::unchanged,
    body_version: None,
};

static AWS: Platform = Platform {
    id: "aws",
    name: "Claude Platform on AWS",
    client: "AnthropicAWS",
    signed_for: Some("aws-external-anthropic"),
    ..USUAL
};

pub(super) static GOOGLE_CLOUD: Platform = Platform {
    id: "google-cloud",
    name: "Claude on Google Cloud",
    client: "AnthropicGoogleCloud",
    ..USUAL
};

pub(super) static FOUNDRY: Platform = Platform {
    id: "foundry",
    name: "Microsoft Foundry",
    client: "AnthropicFoundry",
    lacks_routes: &[BATCHES, MODELS],
    lacks_features: &[ADVISOR, FALLBACKS, COMPUTER_TOOLSET, BROWSER_TOOLSET],
    ..USUAL
};

pub(super) static BEDROCK_MANTLE: Platform = Platform {
    id: "bedrock-mantle",
    name: "Amazon Bedrock",
    client: "AnthropicBedrockMantle",
    signed_for: Some("bedrock-mantle"),
    retires_later: true,
    lacks_routes: &[BATCHES, FILES, MODELS],
    lacks_features: NOT_ON_BEDROCK,
    model_name: model_names::from_bedrock,
    ..USUAL
};

pub(super) static BEDROCK: Platform = Platform {
    id: "bedrock",
    name: "Amazon Bedrock",
    client: "AnthropicBedrock",
    signed_for: Some("bedrock"),
    retires_later: true,
    lacks_routes: &[BATCHES, FILES, MODELS],
    lacks_features: NOT_ON_BEDROCK,
    body_bytes: 20 * MB,
    model_name: model_names::from_bedrock,
    body_version: Some("bedrock-2023-05-31"),
};

pub(super) static VERTEX: Platform = Platform {
    id: "vertex",
    name: "Vertex AI",
    client: "AnthropicVertex",
    retires_later: true,
    lacks_routes: &[BATCHES, FILES, MODELS],
    lacks_features: &[
        ADVISOR,
        WEB_FETCH,
        CODE_EXECUTION,
        MCP_SERVERS,
        MCP_TOOLSET,
        SKILLS,
        Feature::ProgrammaticCalls,
        FALLBACKS,
        BROWSER_TOOLSET,
        URL_SOURCES,
        FILE_SOURCES,
    ],
    body_bytes: 30 * MB,
    model_name: model_names::from_vertex,
    body_version: Some("vertex-2023-10-16"),
    ..USUAL
};
