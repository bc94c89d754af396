//! One row for each platform, as the vendor documents it.

use super::{Platform, model_names};
use crate::limits::MB;

pub(super) static ALL: [&Platform; 6] = [
    &AWS,
    &GOOGLE_CLOUD,
    &FOUNDRY,
    &BEDROCK_MANTLE,
    &BEDROCK,
    &VERTEX,
];

const BATCHES: &str = "/messages/batches";
pub(super) const FILES: &str = "/files";
/// That a platform lacks this route is inferred from the SDKs, whose clients for it leave it out.
const MODELS: &str = "/models";

/// What holds unless a row says otherwise.
const USUAL: Platform = Platform {
    id: "",
    name: "",
    client: "",
    signed_for: None,
    offers_advisor: false,
    retires_later: false,
    lacks: &[],
    body_bytes: 32 * MB,
    model_name: model_names::unchanged,
    body_version: None,
};

static AWS: Platform = Platform {
    id: "aws",
    name: "Claude Platform on AWS",
    client: "AnthropicAWS",
    signed_for: Some("aws-external-anthropic"),
    offers_advisor: true,
    ..USUAL
};

pub(super) static GOOGLE_CLOUD: Platform = Platform {
    id: "google-cloud",
    name: "Claude on Google Cloud",
    client: "AnthropicGoogleCloud",
    offers_advisor: true,
    ..USUAL
};

pub(super) static FOUNDRY: Platform = Platform {
    id: "foundry",
    name: "Microsoft Foundry",
    client: "AnthropicFoundry",
    lacks: &[BATCHES, MODELS],
    ..USUAL
};

pub(super) static BEDROCK_MANTLE: Platform = Platform {
    id: "bedrock-mantle",
    name: "Amazon Bedrock",
    client: "AnthropicBedrockMantle",
    signed_for: Some("bedrock-mantle"),
    retires_later: true,
    lacks: &[BATCHES, FILES, MODELS],
    model_name: model_names::from_bedrock,
    ..USUAL
};

pub(super) static BEDROCK: Platform = Platform {
    id: "bedrock",
    name: "Amazon Bedrock",
    client: "AnthropicBedrock",
    signed_for: Some("bedrock"),
    retires_later: true,
    lacks: &[BATCHES, FILES, MODELS],
    body_bytes: 20 * MB,
    model_name: model_names::from_bedrock,
    body_version: Some("bedrock-2023-05-31"),
    ..USUAL
};

pub(super) static VERTEX: Platform = Platform {
    id: "vertex",
    name: "Vertex AI",
    client: "AnthropicVertex",
    retires_later: true,
    lacks: &[BATCHES, FILES, MODELS],
    body_bytes: 30 * MB,
    model_name: model_names::from_vertex,
    body_version: Some("vertex-2023-10-16"),
    ..USUAL
};
