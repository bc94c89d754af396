"""Files and compressed bodies, through the official Python SDK."""

import gzip

import anthropic
import httpx2
import pytest


@pytest.fixture(params=["stable", "beta"])
def client(request, playing):
    client = playing({"say": "Done."})
    return client.beta if request.param == "beta" else client


def show(client, kind, file_id):
    content = [{"type": kind, "source": {"type": "file", "file_id": file_id}}]
    return client.messages.create(
        model="claude-sonnet-5", max_tokens=64, messages=[{"role": "user", "content": content}]
    )


def test_a_file_can_be_used_from_its_upload_to_its_deletion(client):
    file = client.files.upload(file=("notes.txt", b"The sky is blue."))
    assert (file.filename, file.mime_type, file.size_bytes) == ("notes.txt", "text/plain", 16)
    assert client.files.retrieve_metadata(file.id) == file
    assert show(client, "document", file.id).content[0].text == "Done."
    with pytest.raises(anthropic.BadRequestError, match="text/plain"):
        show(client, "image", file.id)
    with pytest.raises(anthropic.BadRequestError, match="file_not_downloadable"):
        client.files.download(file.id)

    assert client.files.delete(file.id).type == "file_deleted"
    with pytest.raises(anthropic.NotFoundError, match=f"File `{file.id}` not found"):
        show(client, "document", file.id)


def test_files_are_listed_newest_first_across_pages(client):
    ids = [client.files.upload(file=b"same", expires_in_seconds=3600).id for _ in range(5)]
    assert [file.id for file in client.files.list(limit=2)] == ids[::-1]
    assert [file.id for file in client.files.list(ids=[ids[1], "file_gone"])] == [ids[1]]


class Compressing(httpx2.HTTPTransport):
    def handle_request(self, request):
        headers = {**request.headers, "content-encoding": "gzip"}
        del headers["content-length"]
        body = gzip.compress(request.read())
        return super().handle_request(httpx2.Request("POST", request.url, headers=headers, content=body))


def test_a_client_may_compress_what_it_sends(playing):
    with httpx2.Client(transport=Compressing()) as http_client:
        client = playing({"say": "Done."}).with_options(http_client=http_client)
        file = client.files.upload(file=("notes.txt", b"The sky is blue."))
        assert show(client, "document", file.id).content[0].text == "Done."
