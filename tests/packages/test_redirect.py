"""No request reaches production while a sandbox is open. A second fake stands in for production."""

import asyncio
import http.client
import json
import os
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import aiohttp
import anthropic
import boto3
import httpx
import httpx2
import pytest
import requests
from mockvisor import MockvisorError, sandbox
from mockvisor._routing import is_production

# The fake refuses any other key, so an answer shows that the real one was replaced.
SCRIPT = "api_key: dummy\notherwise: [say: {}]"
QUESTION = {"model": "claude-sonnet-5", "max_tokens": 99, "messages": [{"role": "user", "content": "Hi."}]}
HEADERS = {"x-api-key": "real", "anthropic-version": "2023-06-01", "content-type": "application/json"}


@pytest.fixture(scope="module")
def stand_in():
    command = ["mockvisor", "serve", "--port", "0", "--quiet", "--until-stdin-closes"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip().split("=")[1]


def requests_to(url):
    listed = httpx.get(f"{url}/_mock/sandboxes").json()["sandboxes"]
    return sum(one["exchanges"] for one in listed)


@pytest.fixture
def production(stand_in, monkeypatch):
    """Its URL. The test fails if it gets a request."""
    httpx.delete(f"{stand_in}/_mock/sandboxes/default")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", stand_in)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "real")
    yield stand_in
    assert requests_to(stand_in) == 0


def ask(client):
    return client.messages.create(**QUESTION).content[0].text


def with_sdk(url, **options):
    client = anthropic.Anthropic(base_url=url, **options)
    return lambda: client.messages.create(**QUESTION).to_dict()


def with_sdk_streaming(url):
    client = anthropic.Anthropic(base_url=url)

    def send():
        with client.beta.messages.stream(**QUESTION) as stream:
            return stream.get_final_message().to_dict()

    return send


def with_async_sdk(url):
    client = anthropic.AsyncAnthropic(base_url=url)
    return lambda: asyncio.run(client.messages.create(**QUESTION)).to_dict()


def with_aiohttp(url):
    async def send():
        async with aiohttp.ClientSession(url, headers=HEADERS) as session:
            return await (await session.post("/v1/messages", json=QUESTION)).json()

    return lambda: asyncio.run(send())


def with_session(session, url):
    return lambda: session.post(f"{url}/v1/messages", json=QUESTION, headers=HEADERS).json()


def with_async_httpx(url):
    client = httpx.AsyncClient(base_url=url, headers=HEADERS)
    return lambda: asyncio.run(client.post("/v1/messages", json=QUESTION)).json()


def with_urllib(url):
    request = urllib.request.Request(f"{url}/v1/messages", json.dumps(QUESTION).encode(), HEADERS)
    return lambda: json.load(urllib.request.urlopen(request))


def through_proxy(url):
    """The stand-in is the proxy too, so it counts a request that goes that way."""
    session = requests.Session()
    session.trust_env, session.proxies = False, {"http": url}
    return with_session(session, url)


CLIENTS = {
    "sdk": with_sdk,
    "sdk-token": lambda url: with_sdk(url, auth_token="real"),
    "sdk-proxy": lambda url: with_sdk(url, http_client=httpx2.Client(proxy=url)),
    "sdk-stream": with_sdk_streaming,
    "sdk-async": with_async_sdk,
    "httpx": lambda url: with_session(httpx.Client(), url),
    "httpx-async": with_async_httpx,
    "aiohttp": with_aiohttp,
    "requests": lambda url: with_session(requests.Session(), url),
    "requests-proxy": through_proxy,
    "urllib": with_urllib,
}


@pytest.mark.parametrize("make", CLIENTS.values(), ids=CLIENTS)
def test_a_client_that_was_made_earlier_is_served_by_each_sandbox(production, make):
    send = make(production)
    for answer in ["One.", "Two."]:
        with sandbox(SCRIPT.format(answer)):
            assert send()["content"][0]["text"] == answer


def test_the_sdk_on_aiohttp_is_redirected(production):
    async def main():
        async with anthropic.AsyncAnthropic(http_client=anthropic.DefaultAioHttpClient()) as client:
            with sandbox(SCRIPT.format("Hello.")):
                return await client.messages.create(**QUESTION)

    assert asyncio.run(main()).content[0].text == "Hello."


def test_boto3_is_served_whether_it_was_made_before_or_after(production, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", production)
    session = boto3.Session("dummy", "dummy", region_name="us-east-1")
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 99, "messages": QUESTION["messages"]}
    before = session.client("bedrock-runtime")
    with sandbox("otherwise: [say: Hello.]") as fake:
        after = session.client("bedrock-runtime")
        assert (before.meta.endpoint_url, after.meta.endpoint_url) == (production, fake.base_url)
        for client in (before, after):
            reply = client.invoke_model(modelId="global.anthropic.claude-sonnet-5", body=json.dumps(body))
            assert json.load(reply["body"])["content"][0]["text"] == "Hello."


def test_with_no_sandbox_open_nothing_is_redirected(stand_in, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", stand_in)
    environment, before = dict(os.environ), requests_to(stand_in)
    with closing(http.client.HTTPConnection(stand_in.removeprefix("http://"))) as connection:

        def send():
            connection.request("POST", "/v1/messages", json.dumps(QUESTION), HEADERS)
            return json.load(connection.getresponse())["content"][0]["text"]

        send()
        with sandbox(SCRIPT.format("Hello.")):
            assert send() == "Hello."
            assert requests_to(stand_in) == before + 1
        assert send() != "Hello."
    assert requests_to(stand_in) == before + 2
    assert dict(os.environ) == environment


def test_only_what_is_under_the_base_url_is_redirected(stand_in):
    # In a process of its own, which has never had the stand-in's bare URL in its environment.
    program = f"""
import anthropic, mockvisor
with mockvisor.sandbox() as fake:
    for path in ["/s/error-400", "", "/s/error-400x"]:
        client = anthropic.Anthropic(base_url="{stand_in}" + path)
        try:
            client.messages.create(**{QUESTION})
        except anthropic.NotFoundError:
            pass
        assert len(fake.exchanges()) == 1
"""
    environment = {**os.environ, "ANTHROPIC_BASE_URL": f"{stand_in}/s/error-400/v1/"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_a_cached_client_follows_its_test_and_an_open_sandbox_keeps_its_own(production):
    with sandbox(SCRIPT.format("First.")):
        cached = anthropic.Anthropic()
        assert ask(cached) == "First."
    with sandbox("otherwise: [say: Outer.]"):
        outer = anthropic.Anthropic()
        with sandbox("otherwise: [say: Inner.]"), ThreadPoolExecutor() as pool:
            assert [ask(cached), pool.submit(ask, cached).result()] == ["Inner.", "Inner."]
            assert ask(outer) == "Outer."
        assert [ask(cached), ask(anthropic.Anthropic())] == ["Outer.", "Outer."]


def test_concurrent_tests_each_get_their_own_requests_and_an_unclear_one_fails(production):
    shared = anthropic.Anthropic(max_retries=0)
    environment = dict(os.environ)
    all_open, all_asked = threading.Barrier(3, timeout=120), threading.Barrier(3, timeout=120)

    def run(answer):
        with sandbox(SCRIPT.format(answer)) as fake:
            all_open.wait()
            answers = [ask(shared), ask(anthropic.Anthropic())]
            all_asked.wait()
            assert fake.env["ANTHROPIC_BASE_URL"] == fake.base_url
            return answers, len(fake.exchanges())

    with ThreadPoolExecutor(2) as pool:
        results = pool.map(run, ["One.", "Two."])
        all_open.wait()
        with pytest.raises((anthropic.APIConnectionError, MockvisorError)) as raised:
            ask(shared)
        all_asked.wait()
        assert list(results) == [(["One."] * 2, 2), (["Two."] * 2, 2)]
    assert "several sandboxes open" in str(raised.value.__cause__ or raised.value)
    assert dict(os.environ) == environment


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_client_made_at_import_is_served_by_each_tests_own_sandbox(production, tmp_path, workers):
    (tmp_path / "test_app.py").write_text(f"""
import anthropic, pytest
client = anthropic.Anthropic()

@pytest.mark.parametrize("answer", "abcd")
def test_it(mockvisor, answer):
    mockvisor({SCRIPT!r}.format(answer))
    assert client.messages.create(**{QUESTION}).content[0].text == answer
""")
    finished = subprocess.run(["pytest", "-n", workers], cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 0 and "4 passed" in finished.stdout, finished.stdout


def test_the_addresses_of_production_are_known():
    """Only the function that matches sees these, so nothing can be sent to them."""
    with sandbox(check_requests=False) as fake:
        patterns = fake._destination.production
    for url in [
        "https://api.anthropic.com/v1/messages?beta=true",
        "https://API.Anthropic.com.:443",
        "https://aws-external-anthropic.us-west-2.api.aws/v1/messages",
        "https://bedrock-runtime.us-east-1.amazonaws.com/model/m/invoke",
        "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages",
        "https://claude.googleapis.com/v1/projects/p/locations/l/workspaces/w/invoke/v1/messages",
        "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/anthropic/models/m",
        "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/l/publishers/anthropic/models/m",
        "https://mine.services.ai.azure.com/anthropic/v1/messages",
    ]:
        assert is_production(url, patterns), url
    for url in [
        "https://www.anthropic.com/",
        "https://api.anthropic.com.example/v1/messages",
        "https://example.test/api.anthropic.com/",
        "https://s3.us-east-1.amazonaws.com/anthropic/",
        "https://aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/google/models/m",
        "https://mine.services.ai.azure.com/openai/v1/responses",
    ]:
        assert not is_production(url, patterns), url
