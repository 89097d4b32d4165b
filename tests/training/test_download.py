import hashlib
import http.server
import threading

import pytest

from runtime.core import errors
from runtime.gluon import utils

CONTENT = b"weights" * 100


@pytest.fixture
def server(monkeypatch):
    """A local server that gives the answers in `plan`, as (status, body), and then CONTENT."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            made.asked += 1
            status, body = made.plan.pop(0) if made.plan else (200, CONTENT)
            self.send_response(status)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as made:
        made.plan, made.asked, made.url = [], 0, f"http://127.0.0.1:{made.server_port}/net.params?version=1"
        threading.Thread(target=made.serve_forever, args=(0.01,), daemon=True).start()
        yield made
        made.shutdown()


def test_retries_until_whole_and_then_keeps_the_file(server, tmp_path):
    server.plan = [(503, b""), (200, CONTENT[:9])]
    assert utils.download(server.url, tmp_path) == str(tmp_path / "net.params")
    utils.download(server.url, tmp_path, sha1_hash=hashlib.sha1(CONTENT).hexdigest())
    assert (server.asked, (tmp_path / "net.params").read_bytes()) == (3, CONTENT)


def test_failure_keeps_the_old_file(server, tmp_path):
    (path := tmp_path / "old").write_bytes(b"old")
    with pytest.raises(errors.BadFile, match="SHA-1"):
        utils.download(server.url, path, sha1_hash="0" * 40, retries=0)
    server.plan = [(404, b"")]
    with pytest.raises(errors.BadFile, match="404"):
        utils.download(server.url, path, overwrite=True)
    assert (server.asked, list(tmp_path.iterdir()), path.read_bytes()) == (2, [path], b"old")


def test_file_url(tmp_path):
    (tmp_path / "source").write_bytes(CONTENT)
    utils.download((tmp_path / "source").as_uri(), tmp_path / "new" / "copy")
    assert (tmp_path / "new" / "copy").read_bytes() == CONTENT


def test_there_is_no_default_repository(monkeypatch):
    monkeypatch.delenv("MXNET_GLUON_REPO", raising=False)
    with pytest.raises(errors.Unsupported, match="MXNET_GLUON_REPO"):
        utils._get_repo_file_url("gluon/models", "net.zip")
