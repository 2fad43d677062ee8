# SPDX-License-Identifier: BSD-3-Clause
"""A running weir with a control socket. Every answer is held to docs/reference/openapi.yaml."""

import functools
import http.client
import json
import re
import shutil
import socket

import jsonschema
import yaml
from conftest import PATIENCE_S, ROOT
from live_support import SMALL, sets, wait_until
from shipped import INCAST, STAR

# With this timeout, no stall makes a sender repeat itself.
ENDLESS = sets("jobs.incast.size=1000GB", 'transport={timeout="1h"}')
LISTEN = ["--listen", "127.0.0.1:0"]
SAMPLE = re.compile(r'(\w+)(?:\{(.*)\})? (\S+)')


@functools.cache
def openapi():
    return yaml.load((ROOT / "docs/reference/openapi.yaml").read_text(), yaml.CSafeLoader)


def resolved(node):
    """With each $ref replaced by what it names."""
    if not isinstance(node, dict):
        return node
    if "$ref" in node:
        return resolved(functools.reduce(dict.get, node["$ref"].split("/")[1:], openapi()))
    return {key: resolved(value) for key, value in node.items()}


def validate(value, schema):
    jsonschema.Draft202012Validator(resolved(schema)).validate(value)


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("weir")
        self._path = path

    def connect(self):
        self.sock = connect(self._path)


def connect(path):
    link = socket.socket(socket.AF_UNIX)
    link.connect(str(path))
    link.settimeout(PATIENCE_S)
    return link


class Metrics:
    def __init__(self, text):
        self.text = text
        matches = (SAMPLE.fullmatch(line) for line in text.splitlines() if line[0] != "#")
        self.samples = [(name, dict(re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', labels or "")),
                         float(value)) for name, labels, value in map(re.Match.groups, matches)]

    def values(self, name, /, **wanted):
        return [value for sample, labels, value in self.samples
                if sample == name and wanted.items() <= labels.items()]

    def __call__(self, name, /, **wanted):
        values = self.values(name, **wanted)
        assert values, f"there is no {name} with {wanted}"
        return sum(values)


class Running:
    """`weir COMMAND ... --socket ctl`, once it answers."""

    def __init__(self, weir, folder, *args, name="ctl", **keywords):
        self._weir = weir
        self.path = folder / name
        self.process = weir.start(*args, "--socket", name, "--json", "-", **keywords)
        wait_until(self._listens)
        self.get("/v1/status")

    def _listens(self):
        assert self.process.popen.poll() is None, self.process.stderr
        with socket.socket(socket.AF_UNIX) as link:
            return link.connect_ex(str(self.path)) == 0

    @property
    def address(self):
        """Of a weir that was given LISTEN."""
        return self.process.wait_for(r"^listening at http://(\S+)$")[1]

    def request(self, method, target, body=None, status=200):
        connection = UnixConnection(self.path)
        connection.request(method, target, body if isinstance(body, (bytes, type(None)))
                           else json.dumps(body))
        with connection.getresponse() as response:
            text = response.read().decode()
        connection.close()
        assert response.status == status, text
        kind = response.headers.get_content_type()
        answer = json.loads(text) if kind == "application/json" else text
        if status in (404, 405):
            validate(answer, {"$ref": "#/components/schemas/Error"})
            return answer
        operation = resolved(openapi()["paths"][target.split("?")[0]][method.lower()])
        validate(answer, operation["responses"][str(status)]["content"][kind]["schema"])
        if status == 200 and body is not None:
            validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
        if status == 200 and "?" in target:
            assert [parameter["name"] for parameter in map(resolved, operation["parameters"])] \
                == ["only"]
        return answer

    def get(self, target, status=200):
        return self.request("GET", target, status=status)

    def post(self, target, body=None, status=200):
        return self.request("POST", target, body, status)

    def set(self, *overrides):
        self.post("/v1/set", {"set": list(overrides)})

    def port(self, name):
        [port] = self.get(f"/v1/ports?only={name}")["ports"]
        return port

    def queue(self, name, priority=3):
        queues = self.get(f"/v1/queues?only={name}")["queues"]
        return next(queue for queue in queues if queue["priority"] == priority)

    def metrics(self):
        return Metrics(self.get("/metrics"))

    def ctl(self, *args, code=0):
        return self._weir("ctl", "--socket", self.path, *args, code=code)

    def table(self, *words):
        """The rows of what `weir ctl show` prints, each by title."""
        lines = self.ctl("show", *words).stdout.split("\n\n")[0].splitlines()
        titles, *rows = (re.split(r"  +", line.strip()) for line in lines)
        return [dict(zip(titles, row)) for row in rows]

    def wait_for_more(self, port, counter):
        before = self.port(port)[counter]
        wait_until(lambda: self.port(port)[counter] > before)

    def stop(self, code=None):
        return self.process.stop(code).json


def incast(weir, folder, *args, pausing="h8"):
    """An endless lossless incast to h0, on a copy of the star in lab.cfg, once it pauses."""
    shutil.copy(STAR, folder / "lab.cfg")
    running = Running(weir, folder, "run", "lab.cfg", INCAST, *SMALL, *ENDLESS, "--slowdown", 100,
                      *args)
    wait_until(lambda: running.port(pausing)["pfc_rx_frames"])
    return running


def switch(weir, folder, *args, lab=STAR, **keywords):
    """A switch that no generator has joined."""
    return Running(weir, folder, "switch", lab, *SMALL, "--link-socket", "link", *args, **keywords)
