import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from workers.errors import InputError
from workers.hashing import sha256_of
from workers.trackers import TRACKERS
from workers.trackers.download import Download

CONTENT = bytes(range(256)) * 1000
CHECKSUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TRACKSTRESS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "net.pth").write_bytes(CONTENT)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        threading.Thread(target=web.serve_forever, args=[0.01]).start()
        web.url = f"http://127.0.0.1:{web.server_port}/net.pth"
        yield web
        web.shutdown()


def test_downloads_once_with_a_progress_bar(server, tmp_path, capsys):
    download = Download(server.url, CHECKSUM)
    assert download.fetch().read_bytes() == CONTENT
    assert "net.pth: 100%" in capsys.readouterr().err
    (tmp_path / "net.pth").unlink()
    assert download.fetch().read_bytes() == CONTENT


def test_a_damaged_cache_is_replaced(server):
    download = Download(server.url, CHECKSUM)
    download.fetch().write_bytes(b"damaged")
    assert download.fetch().read_bytes() == CONTENT


def test_a_wrong_checksum_keeps_nothing(server, tmp_path):
    with pytest.raises(InputError, match="wrong checksum"):
        Download(server.url, "0" * 64).fetch()
    assert not (tmp_path / "cache").exists()


def test_offline_says_where_to_get_the_file(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError, match=f"Get {server.url} yourself.*weights:"):
        Download(server.url, CHECKSUM).fetch()


@pytest.mark.parametrize("version", [1, 2, 3])
def test_pinned_checksums_are_those_of_the_published_files(shared, version):
    download = TRACKERS[f"nanotrack-v{version}"].published
    assert download.sha256 == sha256_of(shared / "weights" / download.url.rpartition("/")[2])
