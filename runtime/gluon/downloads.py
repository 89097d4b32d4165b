"""Fetching the one URL that a user asks for. Nothing else in the runtime uses the network."""

from __future__ import annotations

import hashlib
import os
import warnings
from pathlib import Path
from urllib.parse import urlsplit

from ..core.errors import BadArgument, BadFile, Unsupported
from ..core.formats.files import PathLike, replacing

_TIMEOUT_SECONDS = 60


def check_sha1(filename: PathLike, sha1_hash: str) -> bool:
    with open(filename, "rb") as stream:
        return hashlib.file_digest(stream, "sha1").hexdigest() == sha1_hash


def download(
    url: str,
    path: PathLike | None = None,
    overwrite: bool = False,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
) -> str:
    """Save `url` as the file `path`, or in the folder `path`. Returns the file's name.

    A file that is already there, with the right hash if one is given, is kept. A failure changes nothing.
    """
    import http.client
    import urllib.error

    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "file"):
        raise BadArgument(f"cannot download {url!r}: it is not an http, https or file URL")
    if retries < 0:
        raise BadArgument(f"retries must be at least 0, not {retries}")
    target = os.path.expanduser(path) if path is not None else ""
    if not target or os.path.isdir(target):
        name = parts.path.rpartition("/")[2]
        if name in ("", ".", ".."):
            raise BadArgument(f"{url} does not end in a file name; pass one as path")
        target = os.path.join(target, name)
    if not overwrite and os.path.exists(target) and (not sha1_hash or check_sha1(target, sha1_hash)):
        return target
    if not verify_ssl:
        warnings.warn(f"the certificate of {parts.netloc} is not checked, as verify_ssl is off", stacklevel=2)
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    for _ in range(retries + 1):
        try:
            _fetch(url, target, sha1_hash, verify_ssl)
            return target
        except (OSError, BadFile, http.client.HTTPException) as error:
            failure = error
            if parts.scheme == "file" or (isinstance(error, urllib.error.HTTPError) and error.code < 500):
                break
    raise BadFile(f"cannot download {url}: {failure}", file=target) from failure


def _fetch(url: str, target: str, sha1_hash: str | None, verify_ssl: bool) -> None:
    import ssl
    import urllib.request

    context, digest = None, hashlib.sha1()
    if not verify_ssl:
        context = ssl.create_default_context()
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS, context=context) as response,
        replacing(target) as stream,
    ):
        while chunk := response.read(1 << 20):
            digest.update(chunk)
            stream.write(chunk)
        promised = response.headers.get("Content-Length", "")
        if promised.isdigit() and stream.tell() != int(promised):
            raise BadFile(f"only {stream.tell()} of {promised} bytes arrived")
        if sha1_hash and digest.hexdigest() != sha1_hash:
            raise BadFile(f"its SHA-1 is {digest.hexdigest()}, not {sha1_hash}")


def _get_repo_url() -> str:
    """The mirror that the user named. There is no default, as MXNet's own is no longer maintained."""
    if not (url := os.environ.get("MXNET_GLUON_REPO")):
        raise Unsupported(
            "downloading from MXNet's repository is not supported. Put the file where the package looks for "
            "it (usually under ~/.mxnet), or set MXNET_GLUON_REPO to the URL of a mirror."
        )
    return url.rstrip("/") + "/"


def _get_repo_file_url(namespace: str, filename: str) -> str:
    return f"{_get_repo_url()}{namespace}/{filename}"
