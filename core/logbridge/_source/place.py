"""Where bytes are: a local path, or a path in any fsspec file system or archive."""

from __future__ import annotations

import io
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import IO, Any, cast

from logbridge._content import Content
from logbridge._errors import LogbridgeError, UsageError
from logbridge._model import Floats, Ints
from logbridge._secrets import mask_text
from logbridge._source.hub import hub_address, is_hub, is_repository
from logbridge._source.members import MemberTree

_BACK_ENDS = {
    "s3": "s3fs",
    "gs": "gcsfs",
    "gcs": "gcsfs",
    "az": "adlfs",
    "abfs": "adlfs",
    "hf": "huggingface_hub",
    "http": "aiohttp requests",
    "https": "aiohttp requests",
    "sftp": "paramiko",
    "ssh": "paramiko",
}


def scheme_of(path: str) -> str:
    match = re.match(r"([a-z][a-z0-9+.-]+):(?://|:)", path)
    return match[1] if match else ""


def check_password(text: str) -> None:
    """Parsers end a URL's host at such a character, and then quote the password as its port."""
    if re.search(r"(?:https?|s?ftp|ssh)://[^/:@\[]*:(?!\d*[/#?])[^@/#?]*[/#?][^@]*@", text):
        raise UsageError(
            "a URL's password holds / # or ?. Over HTTP, write those as %2F, %23 and %3F; "
            "over SSH, log in with a key"
        )


def remote_key(url: str) -> str:
    """The same for two spellings of a URL that differ in the login or a closing slash."""
    return re.sub(r"(?<=://)[^/]*@", "", url).rstrip("/")


@dataclass(frozen=True)
class Place:
    path: str
    shown: str
    """How messages name it: as the user typed it, less any password."""
    fs: Any = None
    """An fsspec file system or an `Archive`. A local path has none, and so needs no fsspec."""
    is_folder: bool = False
    label: str | None = None
    """The path that names runs, where `path` is a temporary copy or lies inside an archive."""
    copy: str | None = None
    """A local file that stands in for its content."""
    content: bytes | None = None
    """Or the content itself, for a log inside another."""
    target: str | None = None
    """On an SSH server, the real path of a link or of what lies below one."""
    data: Any = field(default=None, compare=False, repr=False)
    """The `Log` or `Run` that a program gave in place of a path."""
    lister: Callable[[Place], list[Place]] | None = field(default=None, compare=False, repr=False)
    """In a followed folder: gives `children` from the listings that are kept."""
    arrivals: Callable[[Ints], Floats] | None = field(default=None, compare=False, repr=False)
    """For a followed pipe: the Unix times at which the lines of those numbers arrived."""

    @classmethod
    def at(cls, path: str) -> Place:
        """The existing file or folder that the user named."""
        if not scheme_of(path) or os.path.exists(path):
            return cls(os.path.abspath(path), path, None, stat.S_ISDIR(os.stat(path).st_mode))
        fs, inner = file_system(url := hub_address(path))
        # Any web page with links would pass for a folder.
        is_folder = not scheme_of(url).startswith("http") and fs.info(inner)["type"] == "directory"
        return cls(inner, mask_text(url if is_folder else path), fs, is_folder)

    @property
    def is_web(self) -> bool:
        return scheme_of(self.path) in ("http", "https")

    @property
    def members(self) -> MemberTree | None:
        """Of the archive that it lies in."""
        return getattr(self.fs, "members", None)

    @property
    def is_link(self) -> bool:
        if self.fs is None:
            return os.path.islink(self.path)
        return bool(self.target or (self.members and self.members.is_link(self.path)))

    @property
    def url(self) -> str:
        """The address by which another library could open it."""
        return self.path if self.fs is None else str(self.fs.unstrip_protocol(self.path))

    @cached_property
    def origin(self) -> str:
        """How a tracker cites it: in full, and with no password."""
        return mask_text(self.shown if self.fs is not None or self.label else self.path)

    @cached_property
    def segments(self) -> tuple[str, ...]:
        """The full path from which run names are cut."""
        path = self.label or self.path
        if scheme_of(path):
            from urllib.parse import unquote, urlsplit

            url = urlsplit(path)
            path = f"{url.hostname or ''}/{unquote(url.path)}"
        return tuple(filter(None, path.replace(os.sep, "/").split("/")))

    @property
    def name(self) -> str:
        return self.segments[-1] if self.segments else ""

    def open(self) -> IO[bytes]:
        if self.content is not None:
            return io.BytesIO(self.content)
        if self.fs is None:
            return open(self.copy or self.path, "rb")
        # Streaming asks a web server for no ranges, which many do not serve.
        streamed = {"block_size": 0} if self.is_web else {}
        return cast(IO[bytes], self.fs.open(self.path, "rb", **streamed))

    def as_content(self) -> Content:
        if self.fs is None:
            return Content.at(self.copy or self.path)
        return Content.downloaded(0, self._download)

    def _download(self, folder: str) -> str:
        with self.open() as stream, open(path := os.path.join(folder, "file"), "wb") as copy:
            shutil.copyfileobj(stream, copy)
        return path

    def size(self) -> int | None:
        return (
            os.path.getsize(self.copy or self.path) if self.fs is None else self.fs.size(self.path)
        )

    def modified(self) -> float | None:
        if self.data is not None:
            return None
        if self.fs is None:
            return os.path.getmtime(self.copy or self.path)
        if is_hub(self.fs):
            return None if self.is_folder else float(self.fs.modified(self.path).timestamp())
        info = self.fs.info(self.path)
        if "date_time" in info:
            return datetime(*info["date_time"]).timestamp()
        moment = info.get("mtime") or info.get("LastModified") or info.get("last_modified")
        if isinstance(moment, datetime):
            return moment.timestamp()
        return float(moment) if isinstance(moment, int | float) else None

    def child(self, name: str, is_folder: bool = False) -> Place:
        label = self.label and _joined(self.label, name)
        path, shown = _joined(self.path, name), _joined(self.shown, name)
        target = self.target and _joined(self.target, name)
        return Place(path, shown, self.fs, is_folder, label, target=target, lister=self.lister)

    def parent(self) -> Place:
        shown, label = os.path.dirname(self.shown.rstrip("/")), os.path.dirname(self.label or "")
        above = os.path.dirname(self.path)
        # Above the current folder, the path as it was typed says nothing.
        if self.fs is None and shown != above and os.path.abspath(shown) != above:
            shown = above
        return Place(above, shown, self.fs, True, label or None)

    @property
    def is_stream(self) -> bool:
        """It is a pipe's copy, or data in memory, and so has no path of the user's."""
        return self.fs is None and bool(self.label)

    def folders_above(self) -> Iterator[Place]:
        """The nearest first, which for a folder is itself."""
        # A web server would be asked for a dozen addresses that the user never named.
        if scheme_of(self.path) or self.is_stream:
            return
        folder = self if self.is_folder else self.parent()
        # The empty path is the top of an archive. Above a bucket lie only other buckets.
        while folder.path or self.members or hasattr(self.fs, "fo"):
            yield folder
            is_top = is_hub(self.fs) and is_repository(folder.path)
            if is_top or (parent := folder.parent()).path == folder.path:
                return
            folder = parent

    def find(self, relative: str) -> Place | None:
        """The file or folder at that path below this folder, if there is one."""
        path = _joined(self.path, relative)
        # Dozens of names are tried beside each log, and `access` raises nothing for an absent one.
        if self.fs is None and path.isprintable() and not os.access(path, os.F_OK):
            return None
        probe = os.path if self.fs is None else self.fs
        return self.child(relative, probe.isdir(path)) if probe.exists(path) else None

    def children(self) -> list[Place]:
        """Files and folders in natural order. Pipes, devices and broken links are left out."""
        if self.lister:
            return self.lister(self)
        links: list[str] = []
        if self.fs is None:
            with os.scandir(self.path) as listing:
                found = [(e.name, os.path.isdir(e)) for e in listing if is_ordinary(e)]
        else:
            kinds = {
                entry["name"].rstrip("/").rpartition("/")[2]: entry["type"]
                for entry in self.fs.ls(self.path, detail=True)
                if entry["name"].strip("/") != self.path.strip("/")
            }
            if _is_ssh(self.fs):
                links = [name for name, kind in kinds.items() if kind == "link"]
            found = [
                (name, kind == "directory") for name, kind in kinds.items() if name not in links
            ]
        children = [self.child(*entry) for entry in found if entry[0] != "."]
        children += filter(None, map(self._ssh_link, links))
        # Behind a `tar://` URL, the members of `tar -C folder .` lie under "./".
        if (".", True) in found:
            children += replace(self, path=self.child(".").path).children()
        return sorted(children, key=lambda child: natural(child.name))

    def _ssh_link(self, name: str) -> Place | None:
        link = self.child(name)
        try:
            is_folder = self.fs.info(link.path)["type"] == "directory"
            return replace(link, is_folder=is_folder, target=self.fs.ftp.normalize(link.path))
        except OSError:
            return None


def _joined(path: str, name: str) -> str:
    return f"{path.rstrip('/')}/{name}" if path else name


def is_ordinary(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir() or entry.is_file()
    except OSError:
        return False


def _is_ssh(fs: Any) -> bool:
    return hasattr(getattr(fs, "ftp", None), "normalize")


def file_system(url: str) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path in it. Over SSH, the host's key is checked."""
    from fsspec import register_implementation
    from fsspec.core import url_to_fs

    # Under a name of its own, so that the caller's `sftp://` stays as it is.
    checked = re.sub(r"(?:^|(?<=::))(?:sftp|ssh)(?=://)", "logbridgessh", url)
    try:
        if checked != url:
            from logbridge._source.ssh import CheckedSftp

            register_implementation("logbridgessh", CheckedSftp, clobber=True)
        fs, inner = url_to_fs(checked)
        if _is_ssh(fs) and fs.ftp.sock.closed:
            # fsspec hands out the same instance again, and followed logs hold on to it.
            fs._connect()
    except ImportError as error:
        scheme = scheme_of(url.rpartition("::")[2])
        fix = f"run `pip install {_BACK_ENDS[scheme]}`" if scheme in _BACK_ENDS else str(error)
        raise LogbridgeError(f"{scheme}:// needs a back end: {fix}") from None
    except (LogbridgeError, ValueError) as error:
        raise LogbridgeError(mask_text(str(error))) from None
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise
        # Back ends that connect at once, as SSH does, raise errors of their own.
        raise LogbridgeError(mask_text(f"it cannot be opened: {error}")) from None
    # As a keyword, this would be handed on to back ends that do not know it. The Hub's has no such
    # switch, and asks for each file's size unless it may keep its listings.
    if not is_hub(fs):
        fs.dircache.use_listings_cache = False
    fs.dircache.clear()
    return fs, inner


def natural(text: str) -> list[tuple[int, str]]:
    """A sort key that puts `slurm-9` before `slurm-10`."""
    pieces = re.findall(r"([0-9]{0,18})([^0-9]*)", text)
    return [(int(digits or -1), rest) for digits, rest in pieces]
