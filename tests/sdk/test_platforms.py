"""The official Python SDK's client for each cloud platform, with dummy credentials passed in."""

import json
import urllib.request

import anthropic
import boto3
import botocore.config
import pytest

SIGNED = {"aws_access_key": "AKIDDUMMY", "aws_secret_key": "dummy", "aws_region": "us-east-1"}
BEARER = {"api_key": "dummy", "aws_region": "us-east-1"}
WORKSPACE = {"workspace_id": "wrkspc_dummy"}
MODEL = "claude-haiku-4-5"
MANTLE_MODEL = "anthropic.claude-haiku-4-5"
BEDROCK_MODEL = "global.anthropic.claude-haiku-4-5-20251001-v1:0"

# The platform's name in a transcript, its client, the usual end of its base URL, a model, and credentials.
CLIENTS = [
    ("aws", anthropic.AnthropicAWS, "/", MODEL, SIGNED | WORKSPACE),
    ("aws", anthropic.AnthropicAWS, "/", MODEL, BEARER | WORKSPACE),
    (
        "google-cloud",
        anthropic.AnthropicGoogleCloud,
        "/v1/projects/p/locations/global/workspaces/w/invoke",
        MODEL,
        {"token_provider": lambda: "dummy", "project": "p"} | WORKSPACE,
    ),
    ("foundry", anthropic.AnthropicFoundry, "/anthropic/", MODEL, {"api_key": "dummy"}),
    (
        "foundry",
        anthropic.AnthropicFoundry,
        "/anthropic/",
        MODEL,
        {"azure_ad_token_provider": lambda: "dummy"},
    ),
    ("bedrock-mantle", anthropic.AnthropicBedrockMantle, "/anthropic", MANTLE_MODEL, SIGNED),
    ("bedrock-mantle", anthropic.AnthropicBedrockMantle, "/anthropic", MANTLE_MODEL, BEARER),
    ("bedrock", anthropic.AnthropicBedrock, "/", BEDROCK_MODEL, SIGNED | {"aws_session_token": "dummy"}),
    ("bedrock", anthropic.AnthropicBedrock, "/", BEDROCK_MODEL, BEARER),
    (
        "vertex",
        anthropic.AnthropicVertex,
        "/v1",
        "claude-haiku-4-5@20251001",
        {"access_token": "dummy", "project_id": "p", "region": "global"},
    ),
]


class Platform:
    def __init__(self, name, client, model, sandbox_url):
        self.name = name
        self.client = client
        self.ask = {"model": model, "messages": [{"role": "user", "content": "Hello"}]}
        self.create = {**self.ask, "max_tokens": 2048}
        self.transcript_url = sandbox_url.replace("/s/", "/_mock/sandboxes/") + "/transcript"

    def exchanges(self):
        with urllib.request.urlopen(self.transcript_url) as response:
            return json.load(response)["exchanges"]


@pytest.fixture(params=["bare", "usual"])
def ending(request):
    return request.param


@pytest.fixture(params=CLIENTS, ids=lambda row: row[0])
def platform(request, ending, playing, monkeypatch):
    """Like `playing`, once for each client at each of its two base URLs."""
    name, client_class, usual_ending, model, credentials = request.param
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)

    def connect(*steps):
        url = str(playing(*steps).base_url).rstrip("/")
        base_url = url + usual_ending if ending == "usual" else url
        client = client_class(base_url=base_url, max_retries=0, **credentials)
        request.addfinalizer(client.close)
        return Platform(name, client, model, url)

    return connect


def test_messages_streams_and_counts_work(platform):
    cloud = platform({"say": "Héllo there."})
    whole = cloud.client.messages.create(**cloud.create)
    with cloud.client.messages.stream(**cloud.create) as stream:
        streamed = stream.get_final_message()
    assert whole.content[0].text == streamed.content[0].text == "Héllo there."
    assert cloud.client.messages.count_tokens(**cloud.ask).input_tokens == whole.usage.input_tokens

    exchanges = cloud.exchanges()
    requests = [exchange["request"] for exchange in exchanges]
    assert [request["platform"]["name"] for request in requests] == [cloud.name] * 3
    assert [request["path"].split("/v1/")[1] for request in requests] == [
        "messages",
        "messages",
        "messages/count_tokens",
    ]
    assert "event: message_stop" in exchanges[1]["response"]["stream"]
    kept = json.dumps(exchanges).replace("wrkspc_dummy", "")
    assert "dummy" not in kept.lower()


def test_the_advisor_is_offered_or_refused(platform):
    cloud = platform({"advisor": {"advice": "Keep it simple."}}, {"say": "Done."})
    advisor = {"type": "advisor_20260301", "name": "advisor", "model": "claude-opus-4-8"}

    def consult():
        return cloud.client.beta.messages.create(
            **cloud.create, tools=[advisor], betas=["advisor-tool-2026-03-01"]
        )

    if cloud.name in ["aws", "google-cloud"]:
        assert consult().content[1].content.text == "Keep it simple."
    else:
        with pytest.raises(anthropic.BadRequestError, match="advisor_20260301.* is not supported"):
            consult()
        assert cloud.client.messages.create(**cloud.create).content[0].text == "Done."


def test_an_error_in_a_stream_is_raised(platform):
    cloud = platform({"say": "Half."}, {"cut": {"how": "error"}})
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        list(cloud.client.messages.create(**cloud.create, stream=True))


def test_boto3_reads_the_token_counts_and_retries_an_overload(playing, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.delenv("AWS_BEARER_TOKEN_BEDROCK", raising=False)
    runtime = boto3.client(
        "bedrock-runtime",
        endpoint_url=str(playing({"fail": {"status": 529}}, {"say": "Hi."}).base_url),
        region_name="us-east-1",
        aws_access_key_id="AKIDDUMMY",
        aws_secret_access_key="dummy",
        config=botocore.config.Config(retries={"mode": "standard"}, defaults_mode="legacy"),
    )
    messages = [{"role": "user", "content": "Hello"}]
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 64, "messages": messages})

    whole = runtime.invoke_model(modelId=BEDROCK_MODEL, body=body)
    tokens = json.load(whole["body"])["usage"]["input_tokens"]
    assert whole["ResponseMetadata"]["RetryAttempts"] == 1
    assert whole["ResponseMetadata"]["HTTPHeaders"]["x-amzn-bedrock-input-token-count"] == str(tokens)

    *_, last = runtime.invoke_model_with_response_stream(modelId=BEDROCK_MODEL, body=body)["body"]
    assert json.loads(last["chunk"]["bytes"])["amazon-bedrock-invocationMetrics"]["inputTokenCount"] == tokens

    with pytest.raises(runtime.exceptions.ResourceNotFoundException, match="Converse API is not faked"):
        runtime.converse(modelId=BEDROCK_MODEL, messages=[{"role": "user", "content": [{"text": "Hello"}]}])
