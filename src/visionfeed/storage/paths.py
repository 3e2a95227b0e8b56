"""How paths are spelt inside the package.

A URL is kept as an absolute path whose first folder is its scheme: `s3://bucket/a` as `/s3:/bucket/a`. That survives
`Path`, `normpath` and joining, so no reader has to know of URLs. `errors.as_typed` spells it as users do again.
"""

import os
import re
from pathlib import Path

from visionfeed.errors import SCHEME, StrPath, without_secrets

_URL = re.compile(rf"/?({SCHEME}):(?:/+|$)(.*)", re.DOTALL)  # `Path` leaves one slash of the two


def absolute(path: StrPath) -> Path:
    """From a path or a URL as a user gives it. It asks no storage, and has no secret of the URL."""
    text = os.fspath(path)
    if is_url(text) and (url := _URL.match(without_secrets(text))):
        scheme, rest = url.groups()
        text = f"/{rest}" if scheme == "file" else f"/{scheme}:/{rest}"
    return Path(os.path.abspath(os.path.expanduser(text)))


def is_url(path: StrPath) -> bool:
    """In either spelling."""
    return bool(_URL.match(os.fspath(path)))
