import hashlib
import http.server
import socket
import threading

import pytest

from moo_nas.core.errors import UserError
from moo_nas.data import download
from moo_nas.data.catalog import DATA_SETS, DataSet, File
from moo_nas.data.uci import load_task

CONTENT = b"".join(b"%d,1.5,13,4,1,71,0,8,0,0,%d\n" % (row, 1 + row % 3) for row in range(214))


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        reply = self.server.reply
        if reply == "silent":
            self.server.finished.wait(5)
            return
        self.send_response(404 if reply == "absent" else 200)
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"cut": CONTENT[:1000], "corrupt": CONTENT[::-1]}.get(reply, CONTENT))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A loopback server that stands in for the publisher of `glass`."""
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.reply, server.requests, server.finished = "whole", [], threading.Event()
        server.address = f"http://127.0.0.1:{server.server_port}"
        server.cache = tmp_path / "cache"
        publish(monkeypatch, f"{server.address}/uci/glass.data", f"sha256:{hashlib.sha256(CONTENT).hexdigest()}")
        monkeypatch.setenv("MOO_NAS_DATA", str(server.cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("MOO_NAS_MIRROR", raising=False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.finished.set()
        server.shutdown()


def publish(monkeypatch, url, checksum):
    monkeypatch.setitem(DATA_SETS, "glass", DataSet("", "", 1, (File("glass.data", url, checksum),)))


def status(name):
    return next(row["status"] for row in download.listing() if row["name"] == name)


def test_a_set_is_downloaded_once(server, capsys):
    assert status("glass") == "not downloaded"
    assert load_task("glass").size == load_task("glass").size == 214
    assert server.requests == ["/uci/glass.data"]
    assert (status("glass"), status("wine")) == ("downloaded", "built in")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("reply", "cause"),
    [("cut", "cut off"), ("corrupt", "checksum"), ("absent", "404"), ("silent", "reached")],
)
def test_a_failure_says_what_to_get_and_leaves_nothing(server, monkeypatch, reply, cause):
    server.reply = reply
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2 if reply == "silent" else 30)
    with pytest.raises(UserError, match=cause) as error:
        download.fetch("glass")
    assert f"Get {server.address}/uci/glass.data and save it as {server.cache / 'glass.data'}" in str(error.value)
    assert not list(server.cache.iterdir())


def test_a_cut_is_noticed_without_a_checksum_and_the_next_try_works(server, monkeypatch):
    publish(monkeypatch, f"{server.address}/glass.data", None)
    server.reply = "cut"
    with pytest.raises(UserError, match="cut off"):
        download.fetch("glass")
    server.reply = "whole"
    assert download.fetch("glass")[0].read_bytes() == CONTENT


def test_a_refused_connection(server, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        publish(monkeypatch, f"http://127.0.0.1:{deaf.getsockname()[1]}/glass.data", None)
        with pytest.raises(UserError, match="could not be reached"):
            download.fetch("glass")


def test_a_changed_file_in_the_cache_is_neither_used_nor_overwritten(server):
    server.cache.mkdir()
    (server.cache / "glass.data").write_bytes(b"mine")
    with pytest.raises(UserError, match="cut short or changed"):
        load_task("glass")
    assert (server.cache / "glass.data").read_bytes() == b"mine"
    assert not server.requests


def test_a_mirror_replaces_the_address(server, monkeypatch):
    monkeypatch.setenv("MOO_NAS_MIRROR", f"{server.address}/mirror/")
    download.fetch("glass")
    assert server.requests == ["/mirror/glass.data"]


def test_a_cache_that_cannot_be_made(server):
    server.cache.write_text("a file")
    with pytest.raises(UserError, match="MOO_NAS_DATA"):
        download.fetch("glass")


def test_an_unknown_set():
    with pytest.raises(UserError, match="Did you mean 'cifar10'"):
        download.fetch("cifar1")


def test_the_checksums_are_those_of_the_real_files(shared, monkeypatch):
    checked = 0
    for folder in ("uci", "nas", "images/mnist"):
        monkeypatch.setenv("MOO_NAS_DATA", str(shared / "data" / folder))
        present = [name for name in DATA_SETS if status(name) == "downloaded"]
        checked += sum(bool(download.fetch(name)) for name in present)
    assert checked == 13
