"""An XML file whose elements know their lines, so that a fault can point to one."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, TreeBuilder
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from ..errors import SpecError
from ..network.ir import Source
from ..syntax.codes import Code
from ..syntax.wording import quoted, suggestion
from .entries import fault


class Document:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.root, self.lines = _parse(source)

    def fault(self, element: Element, code: Code, title: str, hint: str = "") -> SpecError:
        return fault(self.source, self.lines[element], code, title, hint)

    def children(self, element: Element, *tags: str) -> Iterator[Element]:
        for child in element:
            if child.tag not in tags:
                title = f"<{element.tag}> cannot hold the element {quoted(child.tag)}"
                raise self.fault(child, Code.SYNTAX, title, suggestion(child.tag, tags))
            yield child

    def only(self, element: Element, *tags: str) -> Element:
        found = [child for child in element if child.tag in tags]
        if len(found) != 1:
            wanted = " or ".join(f"<{tag}>" for tag in tags)
            raise self.fault(
                element, Code.SYNTAX, f"<{element.tag}> needs one {wanted}, and has {len(found)}"
            )
        return found[0]

    def attribute(self, element: Element, name: str) -> str:
        words = element.get(name, "").split()
        if len(words) != 1:
            raise self.fault(element, Code.SYNTAX, f"<{element.tag}> needs a one-word {name}")
        return words[0]


def words_of(element: Element) -> list[str]:
    return (element.text or "").split()


def _parse(source: Source) -> tuple[Element, dict[Element, int]]:
    """The root, and the line of each element."""
    text = source.text.lstrip("\ufeff \t\r\n")
    skipped = source.text.count("\n", 0, len(source.text) - len(text))
    lines: dict[Element, int] = {}

    def placed(tag: str, attributes: dict[str, str]) -> Element:
        element = Element(tag.rpartition("}")[2], attributes)
        lines[element] = expat.CurrentLineNumber + skipped
        return element

    parser = DefusedXMLParser(target=TreeBuilder(element_factory=placed))
    expat = parser.parser
    try:
        parser.feed(text)
        return parser.close(), lines
    except ParseError as error:
        title = f"this is not well-formed XML: {ErrorString(error.code)}"
        raise fault(source, error.position[0] + skipped, Code.SYNTAX, title) from None
    except DefusedXmlException:
        title = "XML entities are not read, since they can expand without bound"
        raise fault(source, expat.CurrentLineNumber + skipped, Code.SYNTAX, title) from None
    except UnicodeError:
        raise fault(source, 1, Code.SYNTAX, "this text holds characters that XML does not allow") from None
