#!/usr/bin/env python3
"""Writes the table of request shapes from the OpenAPI file in the vendor's Go SDK.

    tools/refresh_shapes.py v2.27.0

The table keeps facts alone: keys, types, enums, ranges, nulls and betas. Needs Go, to fetch the SDK.

The API goes on taking names that the file no longer lists, so a refresh drops none silently. A beta stays in
the table. Any other name that would be lost stops the refresh, until `--drop` confirms the loss.
"""

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Schema = dict[str, Any]

TABLE = Path(__file__).parent.parent / "server/src/rules/shape/table.json"
SDK = "github.com/anthropics/anthropic-sdk-go"
ROOTS = ["BetaCreateMessageParams", "BetaCountMessageTokensParams"]
# Keywords that carry over as they are, with their names in the table.
FACTS = {
    "type": "type",
    "enum": "values",
    "minimum": "min",
    "exclusiveMinimum": "above",
    "maximum": "max",
    "minLength": "min_length",
    "maxLength": "max_length",
    "pattern": "pattern",
    "minItems": "min_items",
    "maxItems": "max_items",
    "x-anthropic-beta-required": "betas",
    "x-anthropic-beta-required-values": "value_betas",
}
STRUCTURE = {"$ref", "anyOf", "oneOf", "const", "items", "properties", "required", "additionalProperties"}
PROSE = {"title", "description", "example", "examples", "default", "deprecated", "format", "discriminator"}


def fetch_spec(version: str) -> Schema:
    major = version.split(".")[0]
    with tempfile.TemporaryDirectory() as empty:
        command = ["go", "mod", "download", "-json", f"{SDK}/{major}@{version}"]
        module = json.loads(subprocess.run(command, cwd=empty, stdout=subprocess.PIPE, check=False).stdout)
    if "Error" in module:
        sys.exit(f"Cannot fetch the SDK: {module['Error']}")
    spec: Schema = json.loads(
        gzip.decompress((Path(module["Dir"]) / "scripts/mock-spec.json.gz").read_bytes())
    )
    return spec


class Table:
    """The named types that can be reached from the roots."""

    def __init__(self, schemas: dict[str, Schema]) -> None:
        self.schemas = schemas
        self.types: dict[str, Schema] = {}

    def add(self, name: str) -> str:
        short = name.removeprefix("Beta").removeprefix("Request")
        if short not in self.types:
            # Entered first, since a type may hold itself.
            self.types[short] = {}
            self.types[short] = self.shape(self.schemas[name])
        return short

    def shape(self, schema: Schema) -> Schema:
        unread = {key for key in schema if not key.startswith("x-stainless")} - {*FACTS, *STRUCTURE, *PROSE}
        if unread:
            sys.exit(f"The OpenAPI file uses {sorted(unread)}, which this tool and the validator must learn.")
        shape = {ours: schema[theirs] for theirs, ours in FACTS.items() if theirs in schema}
        if "$ref" in schema:
            shape["ref"] = self.add(schema["$ref"].split("/")[-1])
        if "const" in schema:
            shape |= {"type": "string", "values": [schema["const"]]}
        if "items" in schema:
            shape["items"] = self.shape(schema["items"])
        if "properties" in schema:
            shape |= self.keys(schema)
        elif isinstance(schema.get("additionalProperties"), dict):
            shape["entries"] = self.shape(schema["additionalProperties"])
        if "anyOf" in schema or "oneOf" in schema:
            shape = self.union(schema) | shape
        return shape

    def keys(self, schema: Schema) -> Schema:
        keys = {}
        # The API looks at a block's own fields before the blocks inside it.
        for key in sorted(schema["properties"], key=lambda key: (key != "type", key == "content")):
            keys[key] = self.shape(schema["properties"][key])
            if key in schema.get("required", []):
                keys[key]["required"] = True
        is_open = schema.get("additionalProperties") is not False
        return {"keys": keys} | ({"open": True} if is_open else {})

    def union(self, schema: Schema) -> Schema:
        members = schema.get("anyOf") or schema["oneOf"]
        options = [member for member in members if member.get("type") != "null"]
        shape: Schema = {"null": True} if len(options) < len(members) else {}
        tag = schema.get("discriminator", {}).get("propertyName", "type")
        is_tagged = all(self.tags(option, tag) for option in options)
        if is_tagged and (len(options) > 1 or "discriminator" in schema):
            variants = {value: self.shape(option) for option in options for value in self.tags(option, tag)}
            return shape | {"tag": tag, "variants": dict(sorted(variants.items()))}
        shapes = [self.shape(option) for option in options]
        # Named strings beside a free one are only suggestions, as with models.
        if {"type": "string"} in shapes:
            shapes = [one for one in shapes if "values" not in one]
        return shape | (shapes[0] if len(shapes) == 1 else {"any_of": shapes})

    def tags(self, schema: Schema, tag: str) -> list[str]:
        """The values of the key `tag` that select this member of a union."""
        if "$ref" in schema:
            schema = self.schemas[schema["$ref"].split("/")[-1]]
        key = schema.get("properties", {}).get(tag, {})
        forms = key.get("anyOf", [key])
        return [value for form in forms for value in form.get("enum", [form.get("const")]) if value]


def names(shape: Schema, place: str) -> Iterator[str]:
    """Every key, variant, value and admitting beta in a shape, each with its place."""
    for fact in ("values", "betas"):
        yield from (f"{place}: {name}" for name in shape.get(fact, []))
    for value, betas in shape.get("value_betas", {}).items():
        yield from (f"{place}.{value}: {beta}" for beta in betas)
    for name, inner in (shape.get("keys", {}) | shape.get("variants", {})).items():
        yield f"{place}.{name}"
        yield from names(inner, f"{place}.{name}")
    for inner in [*shape.get("any_of", []), *(shape[key] for key in ("items", "entries") if key in shape)]:
        yield from names(inner, place)


def lost_names(old: dict[str, Schema], new: dict[str, Schema]) -> list[str]:
    def all_names(types: dict[str, Schema]) -> set[str]:
        return {name for place, shape in types.items() for name in names(shape, place)}

    return sorted(all_names(old) - all_names(new))


def refresh(path: Path, schemas: dict[str, Schema], version: str, may_drop: bool) -> None:
    old = json.loads(path.read_text())
    table = Table(schemas)
    for root in ROOTS:
        table.add(root)
    if lost := lost_names(old["types"], table.types):
        print(f"{version} no longer has these names:", *lost, sep="\n  ")
        if not may_drop:
            sys.exit(
                "Nothing was written. Add those that the API still takes to overlay.yaml, and pass --drop."
            )

    listed = {name for form in schemas["AnthropicBeta"]["anyOf"] for name in form.get("enum", [])}
    if unlisted := sorted(set(old["betas"]) - listed):
        print(f"Kept these betas, which {version} does not list:", *unlisted, sep="\n  ")
    betas = sorted([*listed, *unlisted])

    source = f"Facts from scripts/mock-spec.json.gz in {SDK} {version}, by Anthropic, under Apache-2.0."
    rows = [
        f"{json.dumps(name)}:{json.dumps(shape, separators=(',', ':'))}"
        for name, shape in sorted(table.types.items())
    ]
    head = (
        f'{{"source":{json.dumps(source)},\n"betas":{json.dumps(betas, separators=(",", ":"))},\n"types":{{\n'
    )
    path.write_text(head + ",\n".join(rows) + "\n}}\n")
    print(f"Wrote {len(rows)} types and {len(betas)} betas. Read the diff, and then overlay.yaml beside it.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("version", help="of the Go SDK, such as v2.27.0")
    parser.add_argument("--drop", action="store_true", help="write the table though it loses names")
    args = parser.parse_args()
    refresh(TABLE, fetch_spec(args.version)["components"]["schemas"], args.version, args.drop)
