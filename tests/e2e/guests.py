# SPDX-License-Identifier: BSD-3-Clause
"""Linux guests in QEMU, for what the host's kernel may lack: Soft-RoCE, MACsec and PCI NICs.

    from guests import Nic, guests  # noqa: F401

    guest = guests.boot(Nic("tap0", "10.0.0.1/24"))    # tap0 is in guest.namespace
    guest.soft_roce()
    server = guest.start("ib_write_bw -x 1")
    guest.run(f"{BINARY} --version").stdout

A guest sees the host's files at their own paths, so it runs the host's programs. What it writes
stays in its memory, and it may not see a file that changed after it booted. `guest.folder` is the
exception to both, and is where commands start. Busybox is at the end of PATH.
With `kernel=["with_systemd=yes"]`, the host's systemd is its first process.

WEIR_GUEST_CACHE is where the image is kept, and WEIR_GUEST_ACCEL=tcg forces software emulation.
"""

import dataclasses
import functools
import itertools
import os
import pathlib
import platform
import re
import shlex
import shutil
import subprocess

import pytest
from conftest import PATIENCE_S, ROOT, SANITIZER_REPORT
from live_support import wait_until
from namespaces import Namespace

QEMU = "qemu-system-x86_64"
LIFETIME_S = 900
# Soft-RoCE's GID of the interface's first IPv4 address.
IPV4_GID = 1


@functools.cache
def image():
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        pytest.skip("a guest is made of this machine's files, which must be Debian's for x86-64")
    if not shutil.which(QEMU):
        pytest.skip(f"needs {QEMU}: run scripts/install-deps.sh test")
    made = subprocess.run([ROOT / "scripts/guest-image.sh"], capture_output=True, text=True)
    assert made.returncode == 0, made.stderr
    return made.stdout.strip()


def accelerator():
    """Some virtual machines have a /dev/kvm but not the processor's help, and Linux hangs on it."""
    helped = re.search(r"\b(vmx|svm)\b", pathlib.Path("/proc/cpuinfo").read_text())
    usable = helped and os.access("/dev/kvm", os.R_OK | os.W_OK)
    return os.environ.get("WEIR_GUEST_ACCEL") or ("kvm" if usable else "tcg")


@dataclasses.dataclass
class Nic:
    """The guest's next ethN, and the tap at the other end of its cable.

    `model` is QEMU's device, with any options. With an address the guest brings the interface up.
    """

    tap: str
    address: str | None = None
    model: str = "virtio-net-pci"
    mac: str | None = None
    mtu: int = 1500
    capture: bool = False


@dataclasses.dataclass
class Outcome:
    """How a command ended."""

    code: int
    stdout: str
    stderr: str


class Job:
    """A shell command that runs in a guest."""

    def __init__(self, guest, stem, line):
        self._guest = guest
        self._stem = stem
        self._line = line

    def _read(self, suffix):
        path = self._stem.with_suffix(suffix)
        return path.read_text(errors="replace") if path.exists() else ""

    @property
    def stdout(self):
        return self._read(".stdout")

    @property
    def stderr(self):
        return self._read(".stderr")

    @property
    def ended(self):
        return self._read(".status").endswith("\n")

    def wait_for(self, pattern, timeout=PATIENCE_S):
        """Waits until either output matches a regular expression, and returns the match."""
        def search():
            return re.search(pattern, self.stdout + self.stderr, re.MULTILINE)

        self._guest.wait_until(lambda: self.ended or search(), self, timeout)
        return search() or pytest.fail(f"it never said {pattern!r}: {self}")

    def wait(self, code=0, timeout=PATIENCE_S):
        """Waits for the end. Any other exit status fails the test, unless `code` is None."""
        self._guest.wait_until(lambda: self.ended, self, timeout)
        outcome = Outcome(int(self._read(".status")), self.stdout, self.stderr)
        if SANITIZER_REPORT.search(outcome.stderr):
            pytest.fail(f"a sanitizer tripped in {self}")
        if code is not None and outcome.code != code:
            pytest.fail(f"exit status {outcome.code}, not {code}, of {self}")
        return outcome

    def stop(self, code=None, signal="TERM"):
        """Signals all its processes and waits. Start it with `exec` to get the program's status."""
        pid = self._guest.wait_until(lambda: self._read(".pid").strip(), self)
        self._guest.run(f"kill -{signal} -{pid}", code=None)
        return self.wait(code)

    def __str__(self):
        return f"`{self._line}`:\n{self.stdout[-4000:]}{self.stderr[-4000:]}"


class Guest:
    """It boots in the background, and its first command waits for that.

    `qemu` and `kernel` are more arguments for each. `modules` are loaded once it is up, and must
    be among those of scripts/guest-image.sh.
    """

    def __init__(self, folder, namespace, nics, *, memory_mb=512, cpus=1, qemu=(), kernel=(),
                 modules=(), lifetime_s=LIFETIME_S):
        self.folder = folder
        self.namespace = namespace
        self.nics = nics
        self._modules = modules
        self._jobs = folder / "jobs"
        self._numbers = itertools.count()
        self._is_up = False
        self._jobs.mkdir()

        share = "local,security_model=none,multidevs=remap"
        # On a busy machine, Linux would find its timer too slow at boot, and panic.
        line = ["console=ttyS0", "quiet", "panic=-1", "mitigations=off", "cryptomgr.notests",
                "no_timer_check", f"folder={folder}", f"lifetime_s={lifetime_s}", *kernel]
        args = [QEMU, "-accel", accelerator(), "-cpu", "max", "-m", memory_mb, "-smp", cpus,
                "-nodefaults", "-display", "none", "-no-reboot",
                "-kernel", f"{image()}/kernel", "-initrd", f"{image()}/initramfs",
                "-append", " ".join(line),
                "-serial", f"file:{self._jobs}/console", "-serial", "stdio", *qemu,
                "-virtfs", f"{share},mount_tag=root,path=/,readonly=on",
                "-virtfs", f"{share},mount_tag=folder,path={folder}"]
        for nic in nics:
            self._make_tap(nic)
            # With a vnet header the guest would leave its checksums unfinished.
            args += ["-netdev",
                     f"tap,id={nic.tap},ifname={nic.tap},script=no,downscript=no,vnet_hdr=off",
                     "-device", f"{nic.model},netdev={nic.tap},mac={nic.mac},romfile="]
            if nic.capture:
                args += ["-object", f"filter-dump,id=dump-{nic.tap},netdev={nic.tap},"
                         f"file={self.capture(nics.index(nic))}"]
        # The guest powers itself off. This is for one that has hung.
        limit = ["timeout", "--kill-after=5", lifetime_s + PATIENCE_S]
        with (self._jobs / "qemu").open("wb") as log:
            self._qemu = subprocess.Popen([*namespace.prefix, *map(str, limit + args)], bufsize=0,
                                          stdin=subprocess.PIPE, stdout=log, stderr=log)

    def _make_tap(self, nic):
        self.namespace.run(f"ip tuntap add {nic.tap} mode tap")
        if os.path.exists("/proc/net/if_inet6"):
            self.namespace.run(f"ip link set {nic.tap} addrgenmode none")
        self.namespace.run(f"ip link set {nic.tap} mtu {nic.mtu} txqueuelen 10000 arp off up")

    def capture(self, index=0):
        """QEMU's pcap of all that a NIC with `capture` has sent and been sent."""
        return self.folder / f"eth{index}.pcap"

    @property
    def console(self):
        """What QEMU and the kernel have said."""
        logs = self._jobs / "qemu", self._jobs / "console"
        return "".join(log.read_text(errors="replace") for log in logs if log.exists())

    def wait_until(self, condition, what, timeout=PATIENCE_S):
        """As live_support's, but it fails at once if the guest has gone."""
        try:
            wait_until(lambda: self._qemu.poll() is not None or condition(), timeout)
        except pytest.fail.Exception:
            pass
        return condition() or pytest.fail(f"gave up waiting for {what}\n{self.console[-4000:]}")

    def wait_for_boot(self):
        if self._is_up:
            return
        self.wait_until((self._jobs / "ready").exists, "the guest to boot")
        self._is_up = True
        # In the order of the NICs, which thus get their names in that order.
        drivers = [nic.model.split(",")[0].removesuffix("-pci") for nic in self.nics]
        lines = [f"busybox modprobe {name}" for name in dict.fromkeys([*drivers, *self._modules])]
        for index, nic in enumerate(self.nics):
            if nic.address:
                lines += [f"busybox ip link set eth{index} mtu {nic.mtu} up",
                          f"busybox ip address add {nic.address} dev eth{index}"]
        self.run("\n".join(lines))

    def start(self, line):
        """Starts shell commands in the background. They end at the first that fails."""
        self.wait_for_boot()
        stem = self._jobs / str(next(self._numbers))
        stem.with_suffix(".sh").write_text(
            f"set -e\necho $$ >{shlex.quote(str(stem))}.pid\n"
            f"cd {shlex.quote(str(self.folder))}\n{line}\n")
        self._qemu.stdin.write(f"{stem.name}\n".encode())
        return Job(self, stem, line)

    def run(self, line, code=0, timeout=PATIENCE_S):
        return self.start(line).wait(code, timeout)

    def soft_roce(self, interface="eth0"):
        """Makes the RDMA device rxe0."""
        self.run("busybox modprobe -a crc32_generic rdma_rxe rdma_ucm\n"
                 f"rdma link add rxe0 type rxe netdev {interface}")

    def wait_for_listener(self, port):
        """Waits until something listens on a TCP port, as perftest's server does on 18515."""
        self.run(f"until busybox grep -qs ':{port:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6\n"
                 "do busybox sleep 0.05; done")

    def close(self):
        self._qemu.terminate()
        self._qemu.wait()
        self._qemu.stdin.close()


class Guests:
    """Boots guests, whose taps are all in one network namespace unless they are given another."""

    def __init__(self, tmp_path_factory):
        image()
        self.namespace = Namespace()
        self._folders = tmp_path_factory
        self._guests = []

    def boot(self, *nics, namespace=None, **options):
        for index, nic in enumerate(nics):
            nic.mac = nic.mac or f"52:54:00:00:{len(self._guests) + 1:02x}:{index:02x}"
        folder = self._folders.mktemp("guest")
        self._guests.append(Guest(folder, namespace or self.namespace, nics, **options))
        return self._guests[-1]

    def close(self):
        for guest in self._guests:
            guest.close()
        self.namespace.close()


@pytest.fixture(scope="module")
def guests(tmp_path_factory):
    """Its guests last until the last test of the file has run."""
    booted = Guests(tmp_path_factory)
    yield booted
    booted.close()
