"""Citations of the request's sources, and the container of code execution."""

from conversation import LOOK, assistant, call, outline, results, user

ON = {"citations": {"enabled": True}}
TEXT = "Café crème 🥐 costs 4 €. The sky is blue."
CODE = {"type": "code_execution_20250825", "name": "code_execution"}
OUTPUT = {
    "type": "bash_code_execution_result",
    "stdout": "4",
    "stderr": "",
    "return_code": 0,
    "content": [],
}
RUN = {"server_tool": {"name": "bash_code_execution", "result": OUTPUT}}


def text(words):
    return {"type": "text", "text": words}


def document(source, **keys):
    return {"type": "document", "source": source, **ON, **keys}


def plain(data, **keys):
    return document({"type": "text", "media_type": "text/plain", "data": data}, **keys)


def citing(quote, **options):
    return [{"say": "So it says."}, {"cite": {"quote": quote, **options}}]


def citations(reply):
    return [citation.to_dict(exclude_none=True) for citation in reply.content[0].citations]


def test_offsets_count_characters_and_documents_count_across_messages(start):
    fake = start(*citing("The sky is blue."), {"cite": {"quote": "Nothing"}})
    history = [
        user([plain("Nothing here."), text("Read this.")]),
        {"role": "assistant", "content": "Read."},
        user([plain(TEXT, title="Menu"), text("And this.")]),
    ]
    reply = fake.send(history)
    sky, nothing = citations(reply)
    assert TEXT[sky["start_char_index"] : sky["end_char_index"]] == sky["cited_text"]
    assert sky["cited_text"] == "The sky is blue."
    assert (sky["document_index"], sky["document_title"]) == (1, "Menu")
    assert nothing["document_index"] == 0
    fake.send([*history, reply.to_param(), user("Thanks")])

    deltas = [event["delta"].get("type") for event in fake.events(history) if "delta" in event]
    assert deltas.count("citations_delta") == 2


def test_blocks_are_cited_whole(start):
    source = {"type": "content", "content": [text("One. "), text("Two. "), text("Three.")]}
    [citation] = citations(start(*citing("wo. Th")).send([user([document(source)])]))
    assert citation == {
        "type": "content_block_location",
        "cited_text": "Two. Three.",
        "document_index": 0,
        "start_block_index": 1,
        "end_block_index": 3,
    }


def test_a_pdf_is_cited_by_the_scripts_page(start):
    pdf = document({"type": "url", "url": "https://example.com/a.pdf"})
    [citation] = citations(start(*citing("Page two.", page=2)).send([user([pdf])]))
    assert (citation["start_page_number"], citation["end_page_number"]) == (2, 3)


def test_an_uploaded_file_is_cited(start):
    fake = start(*citing("sky"))
    file = fake.client.beta.files.upload(file=("a.txt", TEXT.encode(), "text/plain"))
    history = [user([document({"type": "file", "file_id": file.id})])]
    reply = fake.send(history)
    [citation] = citations(reply)
    assert (citation["file_id"], citation["start_char_index"]) == (file.id, TEXT.index("sky"))
    fake.send([*history, reply.to_param(), user("Thanks")])


def test_a_tools_search_result_is_cited(start):
    fake = start(call(), *citing("blue"))
    found = [
        {"type": "search_result", "source": "a", "title": "A", "content": [text("Red.")], **ON},
        {"type": "search_result", "source": "b", "title": "B", "content": [text(TEXT)], **ON},
    ]
    first = fake.send([user("Hello")], tools=[LOOK])
    history = [user("Hello"), assistant(first), user(results(first, found))]
    assert citations(fake.send(history, tools=[LOOK])) == [
        {
            "type": "search_result_location",
            "cited_text": TEXT,
            "source": "b",
            "title": "B",
            "search_result_index": 1,
            "start_block_index": 0,
            "end_block_index": 1,
        }
    ]


def test_nothing_is_cited_unless_citations_are_on(start):
    fake = start(*citing("sky"))
    reply = fake.send([user([plain(TEXT, citations={"enabled": False})])])
    assert (outline(reply), reply.content[0].citations) == ("So it says. | end_turn", None)
    assert "Skipped `cite`" in fake.notes()


def test_code_runs_in_a_container_that_can_be_used_again(start):
    fake = start(RUN, {"say": "Four."})
    history = [user("Hello")]
    assert fake.send(history).container is None
    first = fake.converse(history, tools=[CODE]).container
    assert first.id.startswith("container_01")
    history.append(user("Again"))
    assert fake.send(history, tools=[CODE]).container.id != first.id
    fake.advance(60)
    again = fake.send(history, tools=[CODE], container=first.id).container
    assert (again.id, (again.expires_at - first.expires_at).seconds) == (first.id, 60)
    fake.advance(30 * 86_400)
    assert "expired" in fake.refusal(history, tools=[CODE], container={"id": first.id})["message"]
