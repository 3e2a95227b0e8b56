"""Text, JSON, YAML, XML and MATLAB files, read within limits. Nothing in them is ever executed."""

import gzip
import io
import json
import math
import os
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import yaml

from visionfeed.errors import DatasetError, StrPath

MAX_JSON_BYTES = 4 << 30
MAX_TEXT_BYTES = 256 << 20
MAX_XML_BYTES = 16 << 20
MAX_YAML_BYTES = 1 << 20
MAX_YAML_ALIASES = 32
MAX_NESTING = 64
MAX_LINES = 10_000_000
MAX_LINE_LENGTH = 4096
MAX_OBJECTS = 10_000  # in one image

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


def read_bytes(path: StrPath, limit: int) -> bytes:
    try:
        if os.path.getsize(path) <= limit:
            if not os.fspath(path).endswith(".gz"):
                return Path(path).read_bytes()
            with gzip.open(path) as file:
                if len(data := file.read(limit + 1)) <= limit:
                    return data
    except FileNotFoundError:
        remedy = "Restore it from the download or the export"
        raise DatasetError(path, "was expected and is missing", remedy, "missing file") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise DatasetError(path, f"cannot be read ({error})", "Check the file and its permissions") from None
    raise over_limit(path, f"{limit >> 20} MB")


def peek(path: StrPath, size: int = 1 << 16, encoding: str = "ascii") -> str:
    """The text at both ends of a file. Enough to tell a layout; reading the file reports what is wrong with it."""
    try:
        with open(path, "rb") as file:
            data = file.read(size)
            file.seek(max(len(data), os.path.getsize(path) - size))
            return (data + file.read(size)).replace(b"\0", b"").decode(encoding, "ignore")
    except OSError:
        return ""


def read_text(path: StrPath, limit: int = MAX_TEXT_BYTES) -> str:
    try:
        if "\0" not in (text := read_bytes(path, limit).decode("utf-8-sig")):
            return text
    except UnicodeDecodeError:
        pass
    raise DatasetError(path, "is not UTF-8 text (UTF-16, or a Windows code page?)", "Save it as UTF-8")


def require_few_lines(path: StrPath, content: str, most: int) -> None:
    if max(content.count("\n"), content.count("\r")) > most:
        raise over_limit(path, f"{most:,} lines")


def read_lines(path: StrPath, most: int = MAX_LINES, longest: int = MAX_LINE_LENGTH) -> Iterator[Line]:
    name, content = os.fspath(path), read_text(path)
    require_few_lines(path, content, most)
    for number, line in enumerate(io.StringIO(content, newline=None), 1):
        if len(text := line.strip()) > longest:
            raise over_limit(path, f"{longest:,} characters on line {number}")
        if text:
            yield Line(name, number, text)


def parse_json(text: str, path: StrPath, object_hook: Callable[[dict[str, Any]], Any]) -> Any:
    try:
        return json.loads(text, object_hook=object_hook, strict=False)
    except RecursionError:
        raise over_limit(path, "a few hundred levels of nesting") from None
    except ValueError as error:
        raise DatasetError(path, f"is not valid JSON ({error})", "Export it again") from None


def read_yaml(path: StrPath, loader: type[yaml.SafeLoader | yaml.BaseLoader] = yaml.SafeLoader) -> Any:
    text = read_text(path, MAX_YAML_BYTES)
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


def read_xml(path: StrPath) -> ElementTree.Element:
    data = read_bytes(path, MAX_XML_BYTES)
    try:
        if declared := _XML_ENCODING.match(data):  # the parser knows no multi-byte encoding, such as GBK
            data = data.decode(declared[1].decode()).encode()
        if b"<!ENTITY" in data.replace(b"\0", b""):
            raise DatasetError(path, "declares XML entities, which are not allowed", "Write them out", "over a limit")
        root = ElementTree.fromstring(data.lstrip(), ElementTree.XMLParser(encoding="utf-8" if declared else None))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DatasetError(path, f"is not valid XML ({error})", "Correct it, or save it again as UTF-8") from None
    level = [root]
    for _ in range(MAX_NESTING):
        if not (level := [child for element in level for child in element]):
            return root
    raise over_limit(path, f"{MAX_NESTING} levels of nesting")


def read_mat(path: StrPath, variable: str) -> Any:
    """A variable of a MATLAB file, with structs as dicts. A list of one element comes back as that element."""
    from scipy.io import loadmat  # slow to import, and few datasets need it

    try:
        return loadmat(os.fspath(path), simplify_cells=True, variable_names=[variable], appendmat=False)[variable]
    except Exception as error:  # SciPy has no one exception for a damaged file
        cause = f"is not a MATLAB file with the variable {variable!r} ({error})"
        raise DatasetError(path, cause, "Restore it from the download") from None
