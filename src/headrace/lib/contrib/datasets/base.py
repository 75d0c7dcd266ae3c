"""What the data set loaders share: their result types, and fetching a missing file."""

import os
from collections.abc import Callable
from typing import Any, NamedTuple

from headrace.base import decoding, files

_TIMEOUT_SECONDS = 30  # of silence, not for the whole file


class Dataset(NamedTuple):
    data: Any
    target: Any


class Datasets(NamedTuple):
    train: Any
    validation: Any
    test: Any


def maybe_download(filename: str, work_directory: files.AnyPath, source_url: str) -> str:
    """The path of `filename` in `work_directory`, downloaded first if it is not there."""
    path = os.path.join(files.as_path(work_directory), filename)
    if not files.exists(path):
        try:
            download(source_url, path)
        except OSError as error:
            raise OSError(f"{error} Get the file elsewhere, and put it at {shown(path)}.") from None
    return path


def download(url: str, path: str, check: Callable[[bytes], object] | None = None) -> None:
    """Save `url` at `path`, whole or not at all. `check` rejects the content with a ValueError."""
    import http.client
    import urllib.request

    try:
        with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
        if is_web_page(content) and not path.endswith((".htm", ".html")):
            raise ValueError("the server sent a web page instead")
        if check:
            check(content)
    except http.client.IncompleteRead:
        raise OSError(f"Could not download {url}: the transfer was cut short.") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise OSError(f"Could not download {url}: {error}.") from None
    files.make_directories(os.path.dirname(path))
    with files.replacing(path) as stream:
        stream.write(content)
    print("Successfully downloaded", os.path.basename(path), len(content), "bytes.")


def is_web_page(content: bytes) -> bool:
    start = decoding.decode(content[:1024], "replace").lstrip().lower()
    return start.startswith(("<!doctype html", "<html", "<head"))


def shown(path: str) -> str:
    """A path that leaves no doubt about the folder that is meant."""
    return path if files.is_absolute(path) else os.path.abspath(path)
