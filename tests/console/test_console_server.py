"""Who gets in. Every connection here goes to a console port that the test itself has opened."""

import http.client
import socket
from contextlib import closing
from urllib.parse import urlsplit

import msgspec
import pytest
import viser
from cells import until
from websockets import InvalidStatus
from websockets.sync.client import connect

from hilctl.errors import ConfigError
from hilctl.teach.console.server import HttpServer

VISER = [f"viser-v{viser.__version__}"]


@pytest.fixture(scope="module")
def site():
    async def greet(connection):
        await connection.send("hello")

    with closing(HttpServer(0)) as site:
        site.open(greet)
        site.url = urlsplit(site.link)
        yield site


def get(site, path, **headers):
    with closing(http.client.HTTPConnection(site.url.netloc, timeout=30)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read(), response.headers


def dial(site, path, origin, host=None):
    line = socket.create_connection((site.url.hostname, site.url.port))
    address = f"ws://{host or site.url.netloc}{path}"
    return connect(address, sock=line, origin=origin, subprotocols=VISER, max_size=None, open_timeout=30)


def test_the_link_opens_the_page_and_both_sockets(site):
    for place in ("", "main.js", "view/"):
        status, body, headers = get(site, site.url.path + place)
        assert status == 200 and body
        assert headers["Content-Security-Policy"].startswith("default-src 'self'")
        assert headers["Referrer-Policy"] == "no-referrer"
    for place in ("panel", "view"):
        with dial(site, site.url.path + place, f"http://{site.url.netloc}") as line:
            assert line.recv(30)


@pytest.mark.parametrize("secret", ["", "/", "/wrong/", "{short}/", "{whole}x/", "/?{whole}/", "/%C3%A9/"])
def test_without_the_secret_there_is_nothing(site, secret):
    prefix = secret.format(short=site.url.path[:-2], whole=site.url.path[:-1]) or "/x/.."
    for place in ("", "main.js", "view/", "index.html"):
        status, body, _ = get(site, prefix + place)
        assert status == 403 and b"<" not in body and site.url.path.encode() not in body
    for place in ("", "panel", "view"):
        with pytest.raises(InvalidStatus, match="403"):
            dial(site, prefix + place, f"http://{site.url.netloc}")


@pytest.mark.parametrize("place", ["panel", "view"])
@pytest.mark.parametrize(
    "origin", [None, "null", "http://elsewhere.test", "http://127.0.0.1:1", "{own}.test"]
)
def test_another_origin_gets_nothing_even_with_the_secret(site, place, origin):
    with pytest.raises(InvalidStatus, match="403"):
        dial(site, site.url.path + place, origin and origin.format(own=f"http://{site.url.netloc}"))


def test_another_host_name_gets_nothing(site):
    host = f"elsewhere.test:{site.url.port}"
    assert get(site, site.url.path, Host=host)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        dial(site, site.url.path + "view", f"http://{host}", host)
    assert get(site, site.url.path, Host="localhost:9000")[0] == 200  # the near end of a forwarded port


def test_no_file_but_the_page_s_is_served(site):
    assert get(site, site.url.path + "../server.py")[0] == 404


def test_viser_listens_on_the_server_s_loopback_socket(site):
    assert site.url.hostname == site._socket.getsockname()[0] == "127.0.0.1"
    assert site.viser.get_port() == site.url.port


def test_a_page_cannot_open_a_share_tunnel(site, monkeypatch):
    tunnels, asked = [], []
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *arguments: tunnels.append(arguments))
    request = site.viser.request_share_url

    def watched():
        try:
            request()
        finally:
            asked.append(True)

    monkeypatch.setattr(site.viser, "request_share_url", watched)
    with dial(site, site.url.path + "view", f"http://{site.url.netloc}") as line:
        line.send(msgspec.msgpack.encode({"type": "ShareUrlRequest"}))
        until(lambda: asked)
    assert not tunnels


def test_a_port_that_is_taken_is_an_error(site):
    with pytest.raises(ConfigError, match=f"cannot use port {site.url.port}.*console.port"):
        HttpServer(site.url.port)
