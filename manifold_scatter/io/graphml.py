"""GraphML, read as a stream and with the line of every edge."""

import os
from dataclasses import dataclass, field
from xml.parsers import expat

import numpy as np

from ..errors import InputError, report_repair
from ..memory import require_memory
from .edge_list import EdgeList
from .table_lines import read_limited
from .table_numbers import parse_numbers, shorten

_NUMERIC_TYPES = ("int", "long", "float", "double")


@dataclass
class _Key:
    """A declared attribute, and the text that it has on each node or edge, by their numbers."""

    name: str
    owner: str
    is_numeric: bool
    default: str = ""
    cells: dict[str, dict[int, str]] = field(default_factory=lambda: {"node": {}, "edge": {}})


class _Reader:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path
        self.keys: dict[str, _Key] = {}
        self.nodes: dict[str, int] = {}
        self.ends: list[str] = []
        self.lines: dict[str, list[int]] = {"node": [], "edge": []}
        self.n_graphs, self.is_directed = 0, False
        # Each open element's name, and its key or its number.
        self._open: list[tuple[str, str | int]] = []
        self._text: list[str] = []
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler = self._text.append
        self._parser.EntityDeclHandler = self._refuse_entity

    def parse(self, content: bytes) -> None:
        try:
            self._parser.Parse(content, True)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            raise self._error(f"damaged or truncated XML ({cause})") from None
        except InputError:
            raise
        except (LookupError, ValueError) as error:  # an encoding that expat does not know
            raise self._error(str(error)) from None

    def _error(self, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self._parser.CurrentLineNumber}: {cause}")

    def _refuse_entity(self, *_: object) -> None:
        raise self._error("GraphML may not declare XML entities")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        def required(name: str) -> str:
            if name not in attributes:
                raise self._error(f"<{tag}> lacks its attribute '{name}'")
            return attributes[name]

        self._text.clear()
        identity: str | int = ""
        if tag == "key":
            identity = required("id")
            name, owner = attributes.get("attr.name", identity), attributes.get("for", "all")
            self.keys[identity] = _Key(name, owner, attributes.get("attr.type") in _NUMERIC_TYPES)
        elif tag == "graph":
            self.n_graphs += len(self._open) == 1
            if self.n_graphs > 1:
                raise self._error("a second graph begins; save each graph in a file of its own")
            self.is_directed |= attributes.get("edgedefault") == "directed"
        elif tag == "hyperedge":
            raise self._error("hyperedges are not supported")
        elif tag == "data":
            identity = required("key")
        elif tag in self.lines:
            identity = len(self.lines[tag])
            self.lines[tag].append(self._parser.CurrentLineNumber)
            if tag == "edge":
                self.ends += required("source"), required("target")
                self.is_directed |= attributes.get("directed") == "true"
            elif self.nodes.setdefault(required("id"), identity) != identity:
                raise self._error(f"node {shorten(attributes['id'])} is declared twice")
        self._open.append((tag, identity))

    def _end(self, _: str) -> None:
        tag, identity = self._open.pop()
        parent, owner = self._open[-1] if self._open else ("", "")
        if tag == "default" and parent == "key":
            self.keys[str(owner)].default = "".join(self._text).strip()
        elif tag == "data" and parent in self.lines:
            key = self.keys.setdefault(str(identity), _Key(str(identity), "all", False))
            key.cells[parent][int(owner)] = "".join(self._text).strip()

    def numbers(self, key: _Key, owner: str, fallback: str) -> np.ndarray:
        """An attribute of all nodes or all edges."""
        lines, given = self.lines[owner], key.cells[owner]
        cells = [given.get(index, key.default or fallback) for index in range(len(lines))]
        return parse_numbers(cells, " ", ".", lambda index: f"{self.path}, line {lines[index]}")


def read_graphml(path: str | os.PathLike[str], weight: str | bool | None) -> EdgeList:
    """Nodes in the file's order, with their numeric attributes as signals (NaN where missing)."""
    reader, content = _Reader(path), read_limited(path)
    if not content.strip():
        raise InputError(f"{path}: the file is empty")
    reader.parse(content)
    if not reader.nodes:
        raise InputError(f"{path}: the file holds no GraphML nodes")
    pairs = np.array([reader.nodes.get(end, -1) for end in reader.ends], np.int64)
    if (pairs < 0).any():
        end = int(pairs.argmin())
        line, name = reader.lines["edge"][end // 2], shorten(reader.ends[end])
        raise InputError(f"{path}, line {line}: the edge's node {name} is not declared")
    wanted = weight if isinstance(weight, str) else "weight"
    keys = [
        key
        for key in reader.keys.values()
        if key.name.casefold() == wanted.casefold() and key.owner in ("edge", "all")
    ]
    if isinstance(weight, str) and not keys:
        raise InputError(f"{path}: the edges have no attribute {shorten(weight)}")
    weights = None
    if keys and weight is not False:
        weights = reader.numbers(_merged(keys), "edge", "1")
    if reader.is_directed:
        report_repair(f"{path}: the graph is directed; its edges are read as undirected")
    named: dict[str, list[_Key]] = {}
    for key in reader.keys.values():
        if key.is_numeric and (key.owner == "node" or key.cells["node"]):
            named.setdefault(key.name, []).append(key)
    require_memory(8 * len(named) * len(reader.nodes), f"the nodes' attributes in {path}")
    signals = {name: reader.numbers(_merged(same), "node", "") for name, same in named.items()}
    labels = list(reader.nodes)
    return EdgeList(pairs.reshape(-1, 2), weights, labels, reader.lines["edge"], signals=signals)


def _merged(keys: list[_Key]) -> _Key:
    """NetworkX declares an attribute once for its integers and once for its fractions."""
    for other in keys[1:]:
        for owner, cells in other.cells.items():
            keys[0].cells[owner] |= cells
    return keys[0]
