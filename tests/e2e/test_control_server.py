# SPDX-License-Identifier: BSD-3-Clause
"""The control socket as a file, the TCP listener, and clients that are slow or wrong."""

import contextlib
import html
import http.client
import json
import os
import pathlib
import random
import re
import socket
import stat

import pytest
from control_support import Running, connect, incast, switch
from live_support import SMALL, wait_until
from shipped import STAR

CLIENTS = 32
STREAMS = 16
FOLLOW = b"GET /v1/events HTTP/1.0\r\n\r\n"


def refused(weir, *args):
    return weir("switch", STAR, *SMALL, "--link-socket", "other", *args, code=2).stderr


def descriptors(running):
    return len(os.listdir(f"/proc/{running.process.popen.pid}/fd"))


def answer_to(running, request):
    """All that comes back. The server may hang up before it has read the request."""
    answer = b""
    with connect(running.path) as link:
        with contextlib.suppress(ConnectionError):
            link.sendall(request)
        with contextlib.suppress(ConnectionError):
            while more := link.recv(65536):
                answer += more
    return answer


def test_the_socket_is_its_owners_and_replaces_only_a_stale_one(weir, tmp_path):
    (tmp_path / "file").write_text("precious")
    (tmp_path / "symlink").symlink_to("ctl")
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(tmp_path / "ctl"))
    for name in "file", "symlink", ".":
        assert "is not a socket" in refused(weir, "--socket", name)
    assert "No such file" in refused(weir, "--socket", "none/ctl")
    assert (tmp_path / "file").read_text() == "precious"

    umask = os.umask(0)
    try:
        running = switch(weir, tmp_path)
    finally:
        os.umask(umask)
    assert stat.S_IMODE(running.path.stat().st_mode) == 0o600
    assert "a running program listens" in refused(weir, "--socket", "ctl")
    assert running.get("/v1/status")["command"] == "switch"

    # Nor does it remove what has taken its socket's place.
    (tmp_path / "file").replace(running.path)
    running.stop(code=0)
    assert running.path.read_text() == "precious"


def test_a_long_path_works(weir, tmp_path, monkeypatch):
    path = tmp_path / ("x" * 120) / "ctl"
    path.parent.mkdir()
    weir.start("switch", STAR, *SMALL, "--link-socket", "link", "--socket", path) \
        .wait_for("^forwarding")
    monkeypatch.setenv("WEIR_SOCKET", str(path))
    assert weir("ctl", "show", "status", "--json", "-", code=0).json["workers"] == 1


def test_tcp_offers_only_the_metrics_and_the_page(weir, tmp_path):
    lab = tmp_path / '<b>&"lab.cfg'
    lab.write_text(STAR.read_text())
    running = switch(weir, tmp_path, "--listen", "127.0.0.1:0", lab=lab)
    port = int(running.process.wait_for(r"^listening at http://127\.0\.0\.1:(\d+)$")[1])
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        def ask(method, path):
            connection.request(method, path)
            response = connection.getresponse()
            return response.status, response.read().decode()

        for route in running.get("/v1")["routes"]:
            status, _ = ask(route["method"], route["path"])
            assert status == (200 if route["path"] in ("/", "/metrics") else 404)
        assert ask("POST", "/metrics")[0] == ask("HEAD", "/")[0] == 405
        page = ask("GET", "/")[1]
        assert lab.name in html.unescape(page) and "<b>&" not in page
        assert '<b>&\\"lab.cfg"' in ask("GET", "/metrics")[1]
    assert running.get("/v1/status")["changes"] == 0
    assert "already in use" in refused(weir, "--listen", port)


def test_no_tcp_socket_unless_asked(weir, tmp_path):
    pid = switch(weir, tmp_path).process.popen.pid
    targets = " ".join(os.readlink(fd) for fd in pathlib.Path(f"/proc/{pid}/fd").iterdir()
                       if fd.exists())
    ours = set(re.findall(r"socket:\[(\d+)", targets))
    tcp = {line.split()[9] for table in pathlib.Path(f"/proc/{pid}/net").glob("tcp*")
           for line in table.read_text().splitlines()[1:]}
    assert ours and not ours & tcp


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "::1:9100", "x"])
def test_a_bad_address_is_refused(weir, address):
    assert "is not an address and a port" in refused(weir, "--listen", address)


def test_malformed_requests_are_refused(weir, tmp_path):
    running = incast(weir, tmp_path)
    for body in [b"{", b"[]", b"\xff", b"[" * 50_000, {"set": []}, {"set": [1]}, {"set": "a=1"},
                 {"set": ["format=1"], "other": 1}, {"set": ["a\0=1"]}, {"set": ["\033[2J=1"]}]:
        assert running.post("/v1/set", body, status=400)["error"]
    assert running.get("/v1/ports?only=%ff%00%1b", status=400)["error"]
    post = b"POST /v1/reload HTTP/1.1\r\n"
    for request in [b"nonsense\r\n\r\n", b"GET /" + b"a" * 20_000, post + b"A: b\r\n" * 10_000,
                    post + b"Content-Length: 99999999\r\n\r\n",
                    post + b"Content-Length: -1\r\n\r\n"]:
        assert answer_to(running, request).split()[1] in (b"400", b"413")
    # A chunk's header that never ends.
    assert answer_to(running, post + b"Transfer-Encoding: chunked\r\n\r\n" + b"1" * 200_000) == b""

    generator = random.Random(1)
    good = b'POST /v1/counters/clear?only=h0 HTTP/1.1\r\nContent-Length: 13\r\n\r\n{"only":"s0"}'
    for _ in range(200):
        request = bytearray(good)
        request[generator.randrange(len(good))] = generator.randrange(256)
        with connect(running.path) as link:
            link.sendall(request[:generator.randrange(len(good) // 2, 2 * len(good))])
    running.wait_for_more("s0.p0", "tx_frames")
    assert running.get("/v1/status")["changes"] == 0
    assert running.stop(code=3)["totals"]["drops"] == 0


def test_a_body_may_have_a_byte_order_mark(weir, tmp_path):
    running = incast(weir, tmp_path)
    for encoding in "utf-8-sig", "utf-16":
        body = '{"set": ["classes.roce.weight=9"]}\r\n'.encode(encoding)
        head = f"POST /v1/set HTTP/1.0\r\nContent-Length: {len(body)}\r\n\r\n"
        assert answer_to(running, head.encode() + body).split()[1] == b"200"
    assert running.get("/v1/status")["changes"] == 2


def test_slow_clients_hold_up_nothing(weir, tmp_path):
    running = incast(weir, tmp_path)
    idle = descriptors(running)
    with contextlib.ExitStack() as stack:
        def client(request):
            link = stack.enter_context(connect(running.path))
            link.sendall(request)
            return link

        for _ in range(STREAMS):
            assert b"200" in client(FOLLOW).recv(100)
        assert "too many" in running.ctl("events", code=2).stderr
        for _ in range(2 * CLIENTS):
            client(b"GET /metrics HTT")
        # These ask for far more than their sockets hold, and never read.
        for _ in range(4):
            client(b"GET /metrics HTTP/1.1\r\n\r\n" * 1000)
        running.wait_for_more("s0.p0", "tx_frames")
        assert descriptors(running) <= idle + CLIENTS + 1
    wait_until(lambda: descriptors(running) <= idle)
    with connect(running.path) as waiting:
        waiting.sendall(FOLLOW)
        assert b"200" in waiting.recv(100)
        assert running.stop(code=3)["totals"]["drops"] == 0


def test_a_reader_that_falls_behind_is_told_what_it_missed(weir, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    with open(os.open(tmp_path / "fifo", os.O_RDONLY | os.O_NONBLOCK)) as fifo:
        running = Running(weir, tmp_path, "switch", STAR, *SMALL, "--link-socket", "link",
                          "--events", "fifo")
        os.set_blocking(fifo.fileno(), True)
        with connect(running.path) as link, link.makefile() as follower:
            link.sendall(FOLLOW)
            while follower.readline().strip():
                pass
            # Each makes an event of 60 KB.
            count = 90
            for _ in range(count):
                running.set("classes.roce.weight=" + " " * 60_000 + "2")
            events = []
            while not any(event["kind"] == "lost" for event in events):
                running.set("classes.roce.weight=3")
                count += 1
                events.append(json.loads(follower.readline()))
            running.process.popen.terminate()
            events += map(json.loads, follower)
        for seen in events, [json.loads(line) for line in fifo]:
            assert 0 < sum(event["kind"] == "lost" for event in seen)
            assert sum(event.get("entries", 1) for event in seen) == count
    running.process.wait(code=0)
