"""The language server: the protocol's requests, answered by the checker, the formatter and `insight`."""

import asyncio
from collections.abc import Sequence

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from .. import __version__
from ..errors import Diagnostic, Error, Span
from ..limits import Limits
from ..network.build import analyse
from ..network.ir import Source
from ..syntax.codes import Code
from ..syntax.formatter import format_spec
from ..syntax.parser import normalised
from .completion import suggestions
from .insight import Insight

# Typing goes on for this long without a check, so that a large spec is not checked for every key.
PAUSE_SECONDS = 0.1
KINDS = {
    "variable": "Variable",
    "parameter": "Property",
    "constant": "Constant",
    "domain": "Enum",
    "label": "EnumMember",
    "function": "Function",
    "keyword": "Keyword",
}


class Document:
    """One version of a text, checked. It turns places into the client's units, which are often UTF-16."""

    def __init__(self, server: LanguageServer, uri: str, limits: Limits) -> None:
        opened = server.workspace.get_text_document(uri)
        self.text, self.codec = opened.source, opened.position_codec
        self.lines = normalised(self.text).split("\n")
        self.insight: Insight | None = None
        self.diagnostics: Sequence[Diagnostic]
        try:
            analysis = analyse(Source(opened.filename or "model.dbn", self.text), limits)
            self.insight, self.diagnostics = Insight(analysis), analysis.diagnostics
        except Error as error:
            self.diagnostics = [Diagnostic(Code.LIMIT.value, str(error), Span(uri, 1, 1, 1, 1))]

    def place(self, position: types.Position) -> tuple[int, int]:
        # The codec keeps a position inside its line, so the line needs its end.
        line = "".join(self.lines[position.line : position.line + 1]) + "\n"
        own = self.codec.position_from_client_units([line], types.Position(0, position.character))
        return position.line + 1, own.character + 1

    def range(self, span: Span) -> types.Range:
        start = types.Position(span.line - 1, span.column - 1)
        end = types.Position(span.end_line - 1, span.end_column - 1)
        return self.codec.range_to_client_units(self.lines, types.Range(start, end))

    def published(self, found: Diagnostic) -> types.Diagnostic:
        message = f"{found.title}\nhint: {found.hint}" if found.hint else found.title
        severity = types.DiagnosticSeverity[found.severity.title()]
        return types.Diagnostic(self.range(found.span), message, severity, found.code, source="trspnc")


def make_server(limits: Limits) -> LanguageServer:
    server = LanguageServer("trspnc", __version__, text_document_sync_kind=types.TextDocumentSyncKind.Full)
    checked: dict[str, Document] = {}

    def document(uri: str) -> Document:
        if uri not in checked or checked[uri].text != server.workspace.get_text_document(uri).source:
            checked[uri] = Document(server, uri, limits)
        return checked[uri]

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def publish(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        found = list(map(document(uri).published, document(uri).diagnostics))
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, version))

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    async def change(params: types.DidChangeTextDocumentParams) -> None:
        await asyncio.sleep(PAUSE_SECONDS)
        if (
            server.workspace.get_text_document(params.text_document.uri).version
            == params.text_document.version
        ):
            publish(params)

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def close(params: types.DidCloseTextDocumentParams) -> None:
        checked.pop(params.text_document.uri, None)
        server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        text = document(params.text_document.uri)
        if not text.insight or not (found := text.insight.hover(*text.place(params.position))):
            return None
        span, code, remark = found
        # Every line starts with a name or a brace, so no label can close the fence.
        content = types.MarkupContent(types.MarkupKind.Markdown, f"```dbn\n{code}\n```\n{remark}".strip())
        return types.Hover(content, text.range(span))

    @server.feature(types.TEXT_DOCUMENT_DEFINITION)
    def definition(params: types.DefinitionParams) -> types.Location | None:
        text = document(params.text_document.uri)
        span = text.insight.definition(*text.place(params.position)) if text.insight else None
        return types.Location(params.text_document.uri, text.range(span)) if span else None

    @server.feature(types.TEXT_DOCUMENT_DOCUMENT_SYMBOL)
    def outline(params: types.DocumentSymbolParams) -> list[types.DocumentSymbol]:
        text = document(params.text_document.uri)
        if not (insight := text.insight):
            return []
        places = {name: text.range(insight.definitions[name].span) for name in insight.symbols.declared}
        kinds = {name: types.SymbolKind[KINDS[sort]] for name, sort in insight.symbols.declared.items()}
        return [types.DocumentSymbol(name, kinds[name], place, place) for name, place in places.items()]

    @server.feature(types.TEXT_DOCUMENT_COMPLETION)
    def completion(params: types.CompletionParams) -> list[types.CompletionItem]:
        text = document(params.text_document.uri)
        found = suggestions(text.insight, *text.place(params.position)) if text.insight else []
        kinds = types.CompletionItemKind
        return [
            types.CompletionItem(
                each.text, kind=kinds[KINDS[each.sort]], detail=each.detail, sort_text=f"{rank:06}"
            )
            for rank, each in enumerate(found)
        ]

    @server.feature(types.TEXT_DOCUMENT_FORMATTING)
    def formatting(params: types.DocumentFormattingParams) -> list[types.TextEdit] | None:
        text = document(params.text_document.uri)
        try:
            formatted = format_spec(text.text, limits=limits)
        except Error:
            return None
        whole = text.range(Span("", 1, 1, len(text.lines), len(text.lines[-1]) + 1))
        return [] if formatted == normalised(text.text) else [types.TextEdit(whole, formatted)]

    return server
