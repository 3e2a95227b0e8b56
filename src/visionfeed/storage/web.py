"""Files on a web server, whose folders are the pages that link to them."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from visionfeed.errors import StorageError
from visionfeed.storage.client import Client, Entry, Span
from visionfeed.storage.threads import Threads

_MOST_WITHOUT_RANGES = 16 << 20  # bytes that may be fetched for a part of them


class WebClient(Client):
    """A token in the URL's query goes with every request."""

    def shown(self, name: str) -> str:
        return unquote(name)

    def _get(self, name: str, span: Span) -> bytes:
        data = super()._get(self._with_query(name), span)
        if not span or len(data) <= span[1] - span[0]:
            return data
        if len(data) > _MOST_WITHOUT_RANGES:
            raise StorageError(self.root, "is on a server that sends only whole files", "Download it", "access")
        return data[span[0] : span[1]]

    def _info(self, name: str) -> Entry:
        try:
            detail = self.system.info(self._with_query(name))
        except FileNotFoundError as error:  # fsspec says so of any failure
            raise error.__cause__ or error from None
        if detail.get("mimetype") == "text/html" and not name.endswith((".html", ".htm")):
            return Entry(name, None)
        return self._entry(detail | {"name": name, "size": detail["size"] or len(self._get(name, None))})

    def _list(self, folder: str) -> list[dict[str, Any]]:
        """Only the links to what is directly inside."""
        links = self.system.ls(self._with_query(f"{folder}/"), detail=False)
        names = {link.replace(self._with_query(f"{folder}/").rstrip("/"), folder) for link in links}
        own = {name: name.removeprefix(f"{folder}/").removeprefix("./").removesuffix("/") for name in names}
        return [
            {"name": f"{folder}/{inner}", "type": "directory" if name.endswith("/") else "file"}
            for name, inner in own.items()
            if inner.strip(".") and not set(inner) & set("/?#:")
        ]

    def _completed(self, path: str, details: list[dict[str, Any]], threads: Threads) -> Iterable[Entry]:
        """A page gives no sizes."""

        def entry(detail: dict[str, Any]) -> Entry | None:
            with suppress(FileNotFoundError):  # a dead link
                return self._entry(detail) if detail["type"] == "directory" else self.info(path, detail["name"])
            return None

        return filter(None, threads.map(entry, details))

    def _with_query(self, name: str) -> str:
        query = urlsplit(self.url).query
        return f"{name}?{query}" if query else name
