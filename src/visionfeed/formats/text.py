"""Parsing text, JSON, YAML, XML and MATLAB files within limits. Nothing in them is ever executed."""

import errno
import gzip
import io
import json
import math
import os
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple
from xml.etree import ElementTree

import yaml
from charset_normalizer import from_bytes

from visionfeed import storage
from visionfeed.errors import DatasetError, StorageError, StrPath

MAX_JSON_BYTES = 4 << 30
MAX_TEXT_BYTES = 256 << 20
MAX_XML_BYTES = 16 << 20
MAX_YAML_BYTES = 1 << 20
MAX_YAML_ALIASES = 32
MAX_NESTING = 64
MAX_LINES = 10_000_000
MAX_LINE_LENGTH = 4096
MAX_OBJECTS = 10_000  # in one image

_SHALLOW_XML_BYTES = 1 << 16  # however such a file is nested, it does no harm
_INVISIBLE = re.compile(r"[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding=["']([\w-]+)""")


class Line(NamedTuple):
    """A line that is not blank, without the white space around it."""

    path: str
    number: int
    text: str

    def error(self, expected: str) -> DatasetError:
        return DatasetError(self.path, f"line {self.number} is {self.text[:80]!r}", f"Make it {expected}")

    def fields(self, *types: Callable[[str], Any], expected: str) -> list[Any]:
        """One converted word for each type. The last one takes the rest of the line."""
        try:
            return [cast(word) for cast, word in zip(types, self.text.split(None, len(types) - 1), strict=True)]
        except ValueError:
            hint = ", with decimal points" if re.search(r"\d,\d", self.text) else ""
            raise self.error(expected + hint) from None


def finite(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(word)
    return number


def over_limit(path: StrPath, what: str) -> DatasetError:
    return DatasetError(path, f"has more than {what}", "Check that it is the file you meant", "over a limit")


def read_bytes(path: StrPath, limit: int, has_pixels: bool = False) -> bytes:
    """Storage reads pixels ahead, and keeps labels."""
    try:
        data = storage.read(path) if has_pixels and storage.size(path) <= limit else storage.read_within(path, limit)
        if os.fspath(path).endswith(".gz"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        if len(data) <= limit:
            return data
    except FileNotFoundError:
        remedy = "Restore it from the download or the export"
        raise DatasetError(path, "was expected and is missing", remedy, "missing file") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        if getattr(error, "errno", None) != errno.EFBIG:
            raise DatasetError(path, f"cannot be read ({error})", "Check the file and its permissions") from None
    raise over_limit(path, f"{limit >> 20} MB")


def peek(path: StrPath, size: int = 1 << 16, encoding: str = "ascii") -> str:
    """The text at both ends of a file. Enough to tell a layout; reading the file reports what is wrong with it."""
    try:
        data = storage.read_part(path, 0, size)
        if len(data) == size:
            data += storage.read_part(path, max(size, storage.status(path).size - size), size)
    except OSError:
        return ""
    return data.replace(b"\0", b"").decode(encoding, "ignore")


def decode(data: bytes, path: StrPath) -> str:
    text: str | None
    try:
        text = data.decode("utf-8-sig")  # the library would take it for Windows-1252 if it has a zero-width space
    except UnicodeDecodeError:
        match = from_bytes(data, cp_isolation=["utf_16", "cp1252"], preemptive_behaviour=False).best()
        text = None if match is None else str(match)
    if text is None or "\0" in text:
        raise DatasetError(path, "is not text in UTF-8, UTF-16 or Windows-1252", "Save it as UTF-8")
    return text


def visible(text: str) -> str:
    """Without the characters that show nothing and come along when text is pasted. Joiners are part of some scripts."""
    return text if text.isascii() else _INVISIBLE.sub("", text)


def read_text(path: StrPath, limit: int = MAX_TEXT_BYTES) -> str:
    return decode(read_bytes(path, limit), path)


def require_few_lines(path: StrPath, content: str, most: int) -> None:
    if max(content.count("\n"), content.count("\r")) > most:
        raise over_limit(path, f"{most:,} lines")


def parse_lines(content: str, path: StrPath, most: int = MAX_LINES, longest: int = MAX_LINE_LENGTH) -> Iterator[Line]:
    name = os.fspath(path)
    require_few_lines(path, content, most)
    for number, line in enumerate(io.StringIO(content, newline=None), 1):
        if len(text := line.strip()) > longest:
            raise over_limit(path, f"{longest:,} characters on line {number}")
        if text:
            yield Line(name, number, text)


def parse_json(text: str, path: StrPath, object_hook: Callable[[dict[str, Any]], Any] | None = None) -> Any:
    try:
        return json.loads(text, object_hook=object_hook, strict=False)
    except RecursionError:
        raise over_limit(path, "a few hundred levels of nesting") from None
    except ValueError as error:
        raise DatasetError(path, f"is not valid JSON ({error})", "Export it again") from None


class _TextLoader(yaml.BaseLoader):
    """Every value stays text, so that the classes `no` and `010` stay as written."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if mapping[key.value] != self.construct_object(value, deep):
                raise ValueError(f"it gives {key.value!r} two values")
        return mapping


def read_yaml(path: StrPath) -> Any:
    """A config, whose values have YAML's types."""
    return parse_yaml(read_text(path, MAX_YAML_BYTES), path, yaml.SafeLoader)


def parse_yaml(text: str, path: StrPath, loader: type[yaml.SafeLoader | yaml.BaseLoader] = _TextLoader) -> Any:
    aliases = depth = 0
    try:
        for event in yaml.parse(text):
            aliases += isinstance(event, yaml.AliasEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if aliases > MAX_YAML_ALIASES or depth > MAX_NESTING:
                raise over_limit(path, f"{MAX_YAML_ALIASES} aliases or {MAX_NESTING} levels of nesting")
        return yaml.load(text, loader)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # tags such as !!bool raise these
        raise DatasetError(path, f"is not valid YAML ({' '.join(str(error).split())})", "Correct it") from None


def parse_xml(data: bytes, path: StrPath) -> ElementTree.Element:
    refuse_xml_entities(data, path)
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, ValueError, LookupError):
        with xml_errors(path):
            root = ElementTree.fromstring(xml_text(data, path))
    if len(data) > _SHALLOW_XML_BYTES:
        _require_few_levels(root, path)
    return root


def xml_text(data: bytes, path: StrPath) -> str:
    """For a file that the parser cannot decode itself: it knows no multi-byte encoding, such as GBK."""
    if declared := _XML_ENCODING.match(data):
        with suppress(UnicodeError):
            return data.decode(declared[1].decode()).lstrip()
    return decode(data, path).lstrip()


def refuse_xml_entities(data: bytes, path: StrPath) -> None:
    if b"<!ENTITY" in data.replace(b"\0", b""):
        raise DatasetError(path, "declares XML entities, which are not allowed", "Write them out", "over a limit")


@contextmanager
def xml_errors(path: StrPath) -> Iterator[None]:
    try:
        yield
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DatasetError(path, f"is not valid XML ({error})", "Correct it, or save it again as UTF-8") from None


def _require_few_levels(root: ElementTree.Element, path: StrPath) -> None:
    level = [root]
    for _ in range(MAX_NESTING):
        if not (level := [child for element in level for child in element]):
            return
    raise over_limit(path, f"{MAX_NESTING} levels of nesting")


def read_mat(path: StrPath, variable: str) -> Any:
    """A variable of a MATLAB file, with structs as dicts. A list of one element comes back as that element."""
    from scipy.io import loadmat  # slow to import, and few datasets need it

    try:
        return loadmat(io.BytesIO(storage.read(path)), simplify_cells=True, variable_names=[variable])[variable]
    except StorageError:
        raise
    except Exception as error:  # SciPy has no one exception for a damaged file
        cause = f"is not a MATLAB file with the variable {variable!r} ({error})"
        raise DatasetError(path, cause, "Restore it from the download") from None
