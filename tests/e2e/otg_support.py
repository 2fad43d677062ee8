# SPDX-License-Identifier: BSD-3-Clause
"""`weir serve --otg`, and a client. With WEIR_TEST_DATA, every answer is held to OTG's schema."""

import functools
import http.client
import json
import os
import pathlib
import re
import ssl
import subprocess

import jsonschema
import pytest
import yaml
from conftest import PATIENCE_S
from live_support import SMALL, wait_until

# Two hosts on one cable.
BACK_TO_BACK = 'format = 1; hosts = { h0 = { link = "h1"; }; h1 = {}; };'
MACS = "02:00:00:00:01:01", "02:00:00:00:01:02"


def refuse_unknown_keys(node):
    """The schema allows keys that it does not name, but Go's client does not."""
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, (dict, list)):
            refuse_unknown_keys(child)
    if isinstance(node, dict) and node.get("type") == "object" and "properties" in node:
        node["additionalProperties"] = False


@functools.cache
def model():
    """OTG's OpenAPI document, or None without the outside data."""
    folder = os.environ.get("WEIR_TEST_DATA")
    if not folder:
        return None
    text = pathlib.Path(folder, "ecosystem/otg/openapi.yaml").read_text()
    document = yaml.load(text, yaml.CSafeLoader)
    refuse_unknown_keys(document["components"]["schemas"])
    return document


def validate(method, path, status, answer):
    # A config comes back as it was sent, with snappi's strings where the schema has integers.
    if model() is None or (method, status, path) == ("GET", 200, "/config"):
        return
    response = model()["components"]["responses"]["Failure"]
    if status == 200:
        response = model()["paths"][path][method.lower()]["responses"]["200"]
    if "$ref" in response:
        response = model()["components"]["responses"][response["$ref"].split("/")[-1]]
    schema = response["content"]["application/json"]["schema"]
    jsonschema.Draft4Validator({**schema, "components": model()["components"]}).validate(answer)


def choice(name, value):
    return {"choice": name, name: value}


def header(kind, **fields):
    """A field that is no dictionary is a `value`."""
    return choice(kind, {key: field if isinstance(field, dict) else choice("value", field)
                         for key, field in fields.items()})


def udp(dscp=0, queue=0, **fields):
    return [header("ethernet", src=MACS[0], dst=MACS[1], pfc_queue=queue),
            header("ipv4", src="10.0.0.1", dst="10.0.0.2",
                   priority=choice("dscp", {"phb": choice("value", dscp)})),
            header("udp", **{"src_port": 5000, "dst_port": 6000, **fields})]


def flow(name="f", tx="p0", rx="p1", packets=None, **keys):
    duration = choice("fixed_packets", {"packets": packets}) if packets else {}
    return {"name": name, "tx_rx": choice("port", {"tx_name": tx, "rx_names": [rx]}),
            "packet": udp(), "rate": choice("pps", "100000"), "size": choice("fixed", 128),
            "duration": duration, "metrics": {"enable": True, "loss": True}, **keys}


def ports(count=2):
    return [{"name": f"p{i}", "location": f"h{i}"} for i in range(count)]


def device(number, address, gateway, port=None, **ethernet):
    family = "ipv6_addresses" if ":" in address else "ipv4_addresses"
    return {"name": f"d{number}", "ethernets": [{
        "name": f"eth{number}", "mac": f"02:00:00:00:02:{number:02x}",
        "connection": choice("port_name", port or f"p{number}"),
        family: [{"name": f"ip{number}", "address": address, "gateway": gateway}], **ethernet}]}


def address(number, family):
    return f"10.9.0.{number + 1}" if family == "ipv4" else f"2001:db8::{number + 1}"


def roce_device(number, others, family="ipv4", **qp):
    peers = [{"name": f"peer{number}-{other}", "destination_ip_address": address(other, family),
              "qps": [{"qp_name": f"q{number}-{other}",
                       "connection_type": choice("reliable_connection", {"dscp": 26, **qp})}]}
             for other in others]
    return {**device(number, address(number, family), address(others[0], family)),
            "rocev2": {f"{family}_interfaces": [{f"{family}_name": f"ip{number}", "peers": peers}]}}


def flows_to(target, senders, percent="98", **keys):
    return choice("rocev2", [{"tx_ports": [
        {"port_name": f"p{number}", "transmit_type": choice("target_line_rate", {
            "value": percent,
            "flows": [{"name": f"f{number}", "tx_endpoint": f"q{number}-{target}", **keys}]})}
        for number in senders]}])


def options(numbers, **rocev2):
    return {"per_port_options": [
        {"port_name": f"p{number}", "protocols": [choice("rocev2", rocev2)]} for number in numbers]}


class OtgClient:
    """Of a weir on loopback, whose WEIR_STATE_DIR is `state` in the folder."""

    def __init__(self, folder, port):
        self._folder = folder
        self.port = port
        self.connection = self.connect()

    def connect(self):
        trust = ssl.create_default_context(cafile=self._folder / "state/tls/certificate.pem")
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE_S,
                                           context=trust)

    def request(self, method, path, body=None, headers=()):
        """Returns the status and the answer."""
        text = body if isinstance(body, (str, bytes, type(None))) else json.dumps(body)
        self.connection.request(method, path, text,
                                {"Content-Type": "application/json", **dict(headers)})
        with self.connection.getresponse() as response:
            data = response.read()
        if response.getheader("Content-Type") != "application/json":
            return response.status, data
        answer = json.loads(data)
        assert yaml.load(data, yaml.CSafeLoader) == answer, "snappi reads answers as YAML"
        validate(method, path, response.status, answer)
        return response.status, answer

    def ask(self, method, path, body=None, status=200, headers=()):
        got, answer = self.request(method, path, body, headers)
        assert got == status, answer
        return answer if status == 200 or isinstance(answer, bytes) else answer["errors"][0]

    def configure(self, status=200, **config):
        return self.ask("POST", "/config", {"ports": ports(), **config}, status)

    def control(self, group, kind, status=200, **keys):
        return self.ask("POST", "/control/state", choice(group, choice(kind, keys)), status)

    def transmit(self, state, *names, status=200):
        return self.control("traffic", "flow_transmit", status, state=state, flow_names=names)

    def metrics(self, kind="flow", **keys):
        """By name."""
        answer = self.ask("POST", "/monitor/metrics", choice(kind, keys))
        return {row.get("name") or row["flow_name"]: row for row in answer[answer["choice"]]}

    def states(self, kind, **keys):
        return self.ask("POST", "/monitor/states", choice(kind, keys))[kind]

    def wait_for(self, name, condition, kind="flow"):
        return wait_until(lambda: condition(row := self.metrics(kind)[name]) and row)

    def wait_for_end(self, name="f"):
        return self.wait_for(name, lambda row: row["transmit"] == "stopped"
                             and row["frames_rx"] == row["frames_tx"])

    def fetch(self, port, **keys):
        return self.ask("POST", "/monitor/capture", {"port_name": port, **keys})

    def capture(self, port, *fields, display="frame", **keys):
        return self.dissect(self.fetch(port, **keys), *fields, display=display)

    def dissect(self, data, *fields, display="frame"):
        """By frame, what tshark makes of those fields. It checks every checksum and the FCS."""
        path = self._folder / "otg.pcap"
        path.write_bytes(data)
        checks = ["eth.fcs:always", "eth.check_fcs:true", "ip.check_checksum:true",
                  "udp.check_checksum:true", "tcp.check_checksum:true"]
        statuses = ["eth.fcs.status", "ip.checksum.status", "udp.checksum.status",
                    "tcp.checksum.status"]
        text = subprocess.run(
            ["tshark", "-nr", path, "-Y", display, "-T", "fields",
             *(f"-o{check}" for check in checks), *(f"-e{name}" for name in statuses + [*fields])],
            check=True, capture_output=True, text=True).stdout
        rows = [line.split("\t") for line in text.splitlines()]
        self.bad_frames = [row for row in rows if re.search("0", "".join(row[:len(statuses)]))]
        return [tuple(row[len(statuses):]) for row in rows]

    def play(self, sent, *fields, **capture):
        """Sends a flow from p0 to its end, and returns those fields of what p1 received."""
        self.configure(flows=[sent], captures=[{"name": "c", "port_names": ["p1"], **capture}])
        self.control("port", "capture", state="start")
        self.transmit("start")
        self.wait_for_end()
        return self.capture("p1", *fields)


class Otg(OtgClient):
    def __init__(self, weir, folder, *args, lab=BACK_TO_BACK, **keywords):
        if isinstance(lab, str):
            (folder / "lab.cfg").write_text(lab)
            lab = "lab.cfg"
        self.process = weir.start("serve", lab, *SMALL, "--otg", 0, *args, **keywords,
                                  env={**os.environ, "WEIR_STATE_DIR": str(folder / "state")})
        port = int(self.process.wait_for(r"^OTG at 127\.0\.0\.1:(\d+)")[1])
        self.process.wait_for(r"^ready$")
        super().__init__(folder, port)


@pytest.fixture
def otg(weir, tmp_path):
    """Its lab runs in real time, where weir falls short on a busy machine."""
    served = Otg(weir, tmp_path, "--otg-accept-invalid")
    yield served
    served.process.stop()
