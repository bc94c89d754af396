"""Holds the fake's shape validator against an independent JSON Schema validator on the OpenAPI file.

Requests are generated from the file and then mutated. The seed is fixed, unless SEED names another.
"""

import copy
import http.client
import json
import os
import random
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

import jsonschema
import pytest

sys.path.insert(0, str(Path(__file__).parents[2] / "tools"))
import refresh_shapes

TABLE = json.loads(refresh_shapes.TABLE.read_text())
SDK_VERSION = re.search(r" (v[\d.]+),", TABLE["source"])[1]
REQUESTS = int(os.environ.get("REQUESTS", "500"))
ROUTES = {
    "BetaCreateMessageParams": "/v1/messages",
    "BetaCountMessageTokensParams": "/v1/messages/count_tokens",
}
# The shape is checked first, so any other rule means that the shape passed.
SHAPE_RULES = {"field-missing", "field-invalid", "field-unknown", "type-unknown", "advisor-definition"}
# These are also the ids of rules of meaning, which are told apart by their words.
SHARED_RULES = {"tool-schema", "thinking-budget", "advisor-max-tokens"}
SHAPE_WORDS = re.compile(r": (Input |Field required)")
STRANGERS = [None, True, 0, -1, 7, 1.5, 10**6, "", "odd word!", "x" * 5000, [], [None], {}, {"type": "odd"}]


@pytest.fixture(scope="module")
def vendor_schemas():
    return refresh_shapes.fetch_spec(SDK_VERSION)["components"]["schemas"]


@pytest.fixture(scope="module")
def schemas(vendor_schemas):
    """With the places where probes contradict the file, written here again and not read from the overlay."""
    schemas = copy.deepcopy(vendor_schemas)

    def allow_null(name, key):
        keys = schemas[name]["properties"]
        keys[key] = {"anyOf": [keys[key], {"type": "null"}]}

    allow_null("BetaCreateMessageParams", "metadata")
    allow_null("BetaCreateMessageParams", "stop_sequences")
    allow_null("BetaRequestToolResultBlock", "content")
    allow_null("BetaRequestSearchResultBlock", "citations")
    schemas["BetaCreateMessageParams"]["properties"]["inference_geo"] = {"enum": ["global", "us", None]}
    schemas["Model"] = {"type": "string", "minLength": 1}
    schemas["BetaFallbackConfigV2"]["additionalProperties"] = False
    del schemas["BetaRequestTextBlock"]["properties"]["text"]["minLength"]
    schemas["BetaSystemInputMessage"]["properties"]["content"] = schemas["BetaInputMessageContent"]
    return schemas


@pytest.fixture(scope="module")
def fake():
    command = [os.environ.get("MOCKVISOR", "mockvisor"), "serve", "--port", "0", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield http.client.HTTPConnection(urlsplit(server.stdout.readline().strip().split("=", 1)[1]).netloc)
        server.kill()


def generate(schema, schemas, dice, depth=0):
    def inner(part):
        return generate(part, schemas, dice, depth + 1)

    if "$ref" in schema:
        return generate(schemas[schema["$ref"].split("/")[-1]], schemas, dice, depth)
    if "const" in schema or "enum" in schema:
        return dice.choice(schema.get("enum") or [schema["const"]])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        # Strings and nulls are leaves, so they are picked less often than what leads deeper.
        weights = [1 if option.get("type") in ("string", "null") else 5 for option in options]
        return generate(dice.choices(options, weights)[0], schemas, dice, depth)
    match schema.get("type"):
        case "object":
            keys = schema.get("properties", {})
            chance = 0 if depth > 9 else min(0.6, 3 / (len(keys) + 1))
            return {
                k: inner(v)
                for k, v in keys.items()
                if k in schema.get("required", []) or dice.random() < chance
            }
        case "array":
            return [inner(schema.get("items", {})) for _ in range(dice.randint(1, 2))]
        case "string":
            return "srvtoolu_a"[: schema.get("maxLength")]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return dice.random() < 0.5
    return None


def places(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        yield value, key
        yield from places(value[key])


def mutate(request, dice):
    parent, key = dice.choice(list(places(request)))
    match dice.choice(["replace", "replace", "remove", "add", "swap", "lower"]):
        case "remove":
            del parent[key]
        case "add" if isinstance(parent, dict):
            parent["odd_key"] = dice.choice(STRANGERS)
        case "swap":
            other, other_key = dice.choice(list(places(request)))
            parent[key] = copy.deepcopy(other[other_key])
        case "lower" if type(parent[key]) is int:
            parent[key] -= 1
        case _:
            parent[key] = dice.choice(STRANGERS)


def shape_fault(fake, route, request):
    headers = {
        "x-api-key": "key",
        "anthropic-version": "2026-10-21",
        "anthropic-beta": ",".join(TABLE["betas"]),
    }
    fake.request("POST", route, json.dumps(request), headers)
    response = fake.getresponse()
    body = response.read().decode()
    assert response.status < 500, body
    rule = response.getheader("x-mockvisor-rule")
    return body if rule in SHAPE_RULES or (rule in SHARED_RULES and SHAPE_WORDS.search(body)) else None


@pytest.mark.parametrize("root", ROUTES)
def test_the_fake_refuses_a_shape_exactly_when_json_schema_does(root, schemas, fake):
    dice = random.Random(int(os.environ.get("SEED", "1")))
    whole = {"$ref": f"#/components/schemas/{root}", "components": {"schemas": schemas}}
    validator = jsonschema.Draft202012Validator(whole)
    verdicts = Counter()
    for number in range(REQUESTS):
        request = generate(schemas[root], schemas, dice)
        if number % 4:
            mutate(request, dice)
        # A thread that the fake does not hold is refused before the rest of the request is read.
        if isinstance(request.get("thread"), dict) and request["thread"].get("type") == "continue":
            continue
        is_valid = validator.is_valid(request)
        fault = shape_fault(fake, ROUTES[root], request)
        assert is_valid == (fault is None), f"{fault or 'The fake took it.'}\n{json.dumps(request)}"
        verdicts[is_valid] += 1
    assert min(verdicts[True], verdicts[False]) > REQUESTS / 5, verdicts


def test_the_table_is_what_the_tool_makes_of_the_file(vendor_schemas):
    table = refresh_shapes.Table(vendor_schemas)
    for root in refresh_shapes.ROOTS:
        table.add(root)
    assert table.types == TABLE["types"]


@pytest.fixture
def table_copy(tmp_path):
    path = tmp_path / "table.json"
    path.write_bytes(refresh_shapes.TABLE.read_bytes())
    return path


def test_a_refresh_keeps_the_betas_that_the_file_no_longer_lists(vendor_schemas, table_copy, capsys):
    refresh_shapes.refresh(table_copy, vendor_schemas, SDK_VERSION, may_drop=False)
    assert table_copy.read_bytes() == refresh_shapes.TABLE.read_bytes()
    assert "token-counting-2024-11-01" in TABLE["betas"]
    assert "token-counting-2024-11-01" in capsys.readouterr().out


def test_a_refresh_stops_before_it_loses_any_other_name(vendor_schemas, table_copy, capsys):
    schemas = copy.deepcopy(vendor_schemas)
    keys = schemas["BetaCreateMessageParams"]["properties"]
    del keys["stop_sequences"]
    keys["service_tier"]["enum"].remove("auto")
    with pytest.raises(SystemExit, match="--drop"):
        refresh_shapes.refresh(table_copy, schemas, "v9.0.0", may_drop=False)
    assert table_copy.read_bytes() == refresh_shapes.TABLE.read_bytes()
    assert capsys.readouterr().out.splitlines()[1:] == [
        "  CreateMessageParams.service_tier: auto",
        "  CreateMessageParams.stop_sequences",
    ]
    refresh_shapes.refresh(table_copy, schemas, "v9.0.0", may_drop=True)
    assert "stop_sequences" not in json.loads(table_copy.read_text())["types"]["CreateMessageParams"]["keys"]
