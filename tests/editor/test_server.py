"""The language server as a process, through a real client."""

import sys

import pytest
import pytest_lsp
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities

pytestmark = pytest.mark.asyncio(loop_scope="module")

COMMAND = [sys.executable, "-c", "from trspn_dsl.cli.main import main; main()", "lsp", "--stdio"]
SPEC = """\
domain Size = {"😀", small, large}
hidden size : Size
observed shunt : {none, small, "very high"}
param risk[Size] : prob = 0.1
initial size ~ {"😀": 0.5, small: rest}
size | prev(size) = prev(size)
shunt | size {
    small -> {small: risk[size], none: rest}
    else  -> none
}
for i in 1..2 {
    reward r = i
}
"""


@pytest_lsp.fixture(config=ClientServerConfig(server_command=COMMAND), scope="module", loop_scope="module")
async def client(lsp_client: LanguageClient):
    await lsp_client.initialize_session(types.InitializeParams(client_capabilities("visual-studio-code")))
    yield
    await lsp_client.shutdown_session()


async def opened(client, name, text):
    uri = f"file:///{name}.dbn"
    client.text_document_did_open(
        types.DidOpenTextDocumentParams(types.TextDocumentItem(uri, "dbn", 1, text))
    )
    await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
    return types.TextDocumentIdentifier(uri)


def after(before, text=SPEC):
    """The position that follows the first `before`, in UTF-16 units."""
    lines = text[: text.index(before) + len(before)].split("\n")
    return types.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


async def test_diagnostics_follow_the_typing(client):
    wrong = SPEC.replace("0.5, small", "0.5, smal")
    document = await opened(client, "typing", wrong.replace("\n", "\r\n"))
    (found,) = client.diagnostics[document.uri]
    assert (found.code, found.severity) == ("E101", types.DiagnosticSeverity.Error)
    assert found.range == types.Range(after("0.5, ", wrong), after("0.5, smal", wrong))
    assert "did you mean `small`?" in found.message
    for version, text in enumerate(["x ~", SPEC], 2):
        change = types.TextDocumentContentChangeWholeDocument(text)
        changed = types.VersionedTextDocumentIdentifier(version, document.uri)
        client.text_document_did_change(types.DidChangeTextDocumentParams(changed, [change]))
    while client.diagnostics[document.uri]:
        await client.wait_for_notification(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)


async def test_hover(client):
    document = await opened(client, "hover", SPEC)
    expected = {
        "shunt | si": 'hidden size : Size = {"😀", small, large}\ninitial size\nsize | prev(size)',
        "{small: ri": "param risk[Size] : prob",
        "-> {sm": '{none, small, "very high"}\n```\nLabel 2 of 3.',
        "= pr": "prev(x)",
    }
    for before, words in expected.items():
        hover = await client.text_document_hover_async(types.HoverParams(document, after(before)))
        assert words in hover.contents.value
    assert await client.text_document_hover_async(types.HoverParams(document, types.Position(99, 0))) is None


async def test_go_to_definition(client):
    document = await opened(client, "definition", SPEC)
    expected = {
        "risk[si": "hidden ",
        "size : Si": "domain ",
        "    sm": '"😀", ',
        "-> {sm": "{none, ",
        "r = ": "for ",
    }
    for before, declared in expected.items():
        place = await client.text_document_definition_async(types.DefinitionParams(document, after(before)))
        assert place.range.start == after(declared)
    outline = await client.text_document_document_symbol_async(types.DocumentSymbolParams(document))
    assert [symbol.name for symbol in outline] == ["Size", "size", "shunt", "risk"]


async def test_completion_in_lines_that_do_not_parse_yet(client):
    text = SPEC.replace("else  -> none", "else -> {") + "reward a | size = size == \nreward b | prev(\nobs"
    document = await opened(client, "completion", text)

    async def offered(before):
        items = await client.text_document_completion_async(
            types.CompletionParams(document, after(before, text))
        )
        return [item.label for item in sorted(items, key=lambda item: item.sort_text)]

    in_table = await offered("else -> {")
    assert in_table[:3] == ["none", "small", '"very high"'] and {"risk", "bernoulli", "rest"} <= set(in_table)
    assert (await offered("size == "))[:3] == ['"😀"', "small", "large"]
    assert await offered("b | prev(") == ["size", "shunt"]
    assert "observed" in await offered("prev(\nobs")


async def test_formatting(client):
    options = types.FormattingOptions(4, True)
    results = []
    for name, text in {"untidy": "const K=1\nconst J=2", "tidy": SPEC, "broken": "const K=("}.items():
        params = types.DocumentFormattingParams(await opened(client, name, text), options)
        results.append(await client.text_document_formatting_async(params))
    (edit,), none, refused = results
    assert (edit.new_text, edit.range.end) == ("const K = 1\nconst J = 2\n", types.Position(1, 9))
    assert not none and refused is None
