# SPDX-License-Identifier: BSD-3-Clause
"""Who may use an API server, with the gNMI server as the example; and clients that behave badly."""

import socket
import subprocess
import time

import control_support
import pytest
from conftest import PATIENCE_S
from gnmi_support import GNMI, MS, Client, address_of, pb, refusal, subscription_list
from live_support import SMALL, wait_until
from shipped import STAR

PASSWORD = "correct horse battery"
DATA, HEADERS, SETTINGS, WINDOW_UPDATE = 0, 1, 4, 8


@pytest.fixture(autouse=True)
def own(tmp_path, monkeypatch):
    """The certificate that weir makes."""
    monkeypatch.setenv("WEIR_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state/tls/certificate.pem"


def private(path, content):
    path.write_bytes(content)
    path.chmod(0o600)
    return path


def openssl(*args):
    return subprocess.run(["openssl", *map(str, args)], check=True, capture_output=True,
                          text=True).stdout


def certify(folder, name, ca=None):
    key, certificate = folder / f"{name}.key", folder / f"{name}.pem"
    openssl("req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
            "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key,
            "-out", certificate, *(["-CAkey", ca[0], "-CA", ca[1]] if ca else []))
    return key, certificate


def switch(weir, folder, *args):
    running = control_support.switch(weir, folder, *GNMI, *args)
    return running, address_of(running.process)


def test_the_certificate_is_made_once_and_kept(weir, tmp_path, own):
    for _ in range(2):
        running, address = switch(weir, tmp_path)
        assert Client(address, own).capabilities()
        assert refusal(Client(address).capabilities).startswith("UNAVAILABLE")
        fingerprint = openssl("x509", "-in", own, "-noout", "-fingerprint", "-sha256")
        assert f"{own}\n  SHA-256 {fingerprint.split('=')[1]}" in running.process.stderr
        running.stop()
        own.rename(tmp_path / f"{len(list(tmp_path.glob('*.pem')))}.pem")
    assert (tmp_path / "0.pem").read_text() == (tmp_path / "1.pem").read_text()
    assert "PRIVATE" not in (tmp_path / "0.pem").read_text()
    assert (own.parent / "key.pem").stat().st_mode & 0o777 == 0o600


def test_a_password_is_needed_and_never_shown(weir, tmp_path, own):
    file = private(tmp_path / "password", f"\ufeff{PASSWORD}\r\n".encode())
    running, address = switch(weir, tmp_path, "--password-file", file)
    for guess in None, PASSWORD[:-1], PASSWORD + "x", "x" * 2000:
        client = Client(address, own, guess)
        assert refusal(client.capabilities).startswith("UNAUTHENTICATED")
        client = Client(address, own, guess)
        assert refusal(client.subscribe("/").until_sync).startswith("UNAUTHENTICATED")
    assert Client(address, own, PASSWORD).get("/.../oper-status")
    assert "horse" not in str(running.stop()) + running.process.stderr


def test_a_client_needs_a_certificate_from_the_ca(weir, tmp_path, own):
    ca = certify(tmp_path, "ca")
    key, certificate = certify(tmp_path, "server", ca)
    _, address = switch(weir, tmp_path, "--tls-cert", certificate, "--tls-key", key,
                        "--client-ca", ca[1])
    assert Client(address, ca[1], None, *certify(tmp_path, "friend", ca)).capabilities()
    for identity in (), certify(tmp_path, "stranger"):
        assert refusal(Client(address, ca[1], None, *identity).capabilities).startswith(
            "UNAVAILABLE")
    assert not own.parent.exists()


def test_what_would_be_unsafe_or_cannot_work_is_refused(weir, tmp_path):
    certify(tmp_path, "a")
    certify(tmp_path, "b")[0].chmod(0o644)
    private(tmp_path / "good", PASSWORD.encode())
    private(tmp_path / "short", b"horse\n")
    private(tmp_path / "wide", PASSWORD.encode("utf-16"))
    private(tmp_path / "lines", f"admin\n{PASSWORD}\n".encode())
    private(tmp_path / "open", PASSWORD.encode()).chmod(0o644)
    # An address for documentation, which no machine has: were the guard gone, bind() would fail.
    for args, cause in (
            ("--gnmi 192.0.2.1:9339", "needs --client-ca FILE or --password-file FILE"),
            ("--gnmi [2001:db8::1]:9339", "needs --client-ca FILE or --password-file FILE"),
            ("--gnmi 192.0.2.1:9339 --password-file good --no-tls", "only for the loopback"),
            ("--gnmi weir", "is not an address and a port"),
            ("--listen 0 --password-file good", "--password-file is only for --gnmi and --otg"),
            ("--gnmi 0 --no-tls --client-ca a.pem", "--no-tls does not go with"),
            ("--gnmi 0 --password-file short", "at least 12 characters"),
            ("--gnmi 0 --password-file wide", "save it as UTF-8"),
            ("--gnmi 0 --password-file lines", "one line"),
            ("--gnmi 0 --password-file open", "chmod 600"),
            ("--gnmi 0 --tls-key a.key", "--tls-key needs --tls-cert"),
            ("--gnmi 0 --tls-cert none", "cannot read none: No such file"),
            ("--gnmi 0 --tls-cert good", "good does not hold a certificate"),
            ("--gnmi 0 --tls-cert a.pem", "a.pem does not hold the certificate's key"),
            ("--gnmi 0 --tls-cert b.pem --tls-key a.key", "does not hold the certificate's key"),
            ("--gnmi 0 --tls-cert b.pem --tls-key b.key", "other users have access to the key"),
            ("--gnmi 0 --client-ca good", "good does not hold a CA's certificate")):
        error = weir("switch", STAR, *SMALL, *args.split(), code=2).stderr
        assert cause in error and "horse" not in error


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def connect(address):
    link = socket.create_connection(("127.0.0.1", int(address.split(":")[1])), PATIENCE_S)
    link.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0))
    return link


def subscribe(stream, request):
    headers = b"\x83\x86\x01\x01w\x04\x14/gnmi.gNMI/Subscribe\x0f\x10\x10application/grpc"
    message = request.SerializeToString()
    return frame(HEADERS, 4, stream, headers) + frame(DATA, 0, stream,
                                                      len(message).to_bytes(5) + message)


def test_idle_connections_make_way(weir, tmp_path):
    _, address = switch(weir, tmp_path, "--no-tls")
    stream = Client(address).subscribe("/.../oper-status", mode="POLL")
    assert stream.until_sync()
    idle = [connect(address) for _ in range(40)]
    assert Client(address).capabilities() and stream.poll()
    wait_until(lambda: idle[0].recv(1000) == b"")


def test_nothing_piles_up_for_a_client_that_does_not_read(weir, tmp_path):
    _, address = switch(weir, tmp_path, "--no-tls")
    witness = Client(address).subscribe("weir:/.../size_bytes", each={"mode": "SAMPLE"})
    witness.until_sync()
    with connect(address) as link, link.makefile("rb") as answer:
        link.sendall(subscribe(1, subscription_list(*["weir:/"] * 256, each={"mode": "SAMPLE"})))
        # It asks for 20 MB each 10 ms. The other client is served all the same.
        for _ in range(50):
            assert witness.next()
        opened_ns = time.time_ns()
        link.sendall(b"".join(frame(WINDOW_UPDATE, 0, stream, (1 << 30).to_bytes(4))
                              for stream in (0, 1)))
        data = b""
        while len(data) < 400_000:
            header = answer.read(9)
            payload = answer.read(int.from_bytes(header[:3]))
            data += payload if header[3] == DATA else b""
    while len(data) > 100_000:
        end = 5 + int.from_bytes(data[1:5])
        response, data = pb().SubscribeResponse.FromString(data[5:end]), data[end:]
    assert response.update.timestamp >= opened_ns - 200 * MS, "that was read long before"
