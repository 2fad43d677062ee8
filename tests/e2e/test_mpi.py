# SPDX-License-Identifier: BSD-3-Clause
"""weir gen and sweeps under mpirun. MPI talks by shared memory and loopback."""

import contextlib
import os
import pathlib
import re
import shutil
import signal
import socket
import subprocess

import pytest
from conftest import BINARY, ROOT
from live_support import sets, wait_until
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, wrpcap
from shipped import STAR

ALLREDUCE = ROOT / "traffic-profiles/allreduce.cfg"
MODULE = BINARY.with_name("weir-mpi.so")
# With this timeout, no stall makes a sender repeat itself.
LAB = [*sets("fabric.hosts=4", "defaults.buffer.size=2MiB", "tester.ring_slots=64",
             "tester.memory=8MiB"), "--link-socket", "link", "--slowdown", 20, "--json", "-"]
GEN = [*LAB, *sets('transport={timeout="1h"}')]
BRIEF = sets("jobs.gradients.size=1MB")
ENDLESS = sets("jobs.gradients.size=100GB")
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_plm": "isolated", "OMPI_MCA_ras": "^slurm", "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader", "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo", "OMPI_MCA_osc": "sm", "HWLOC_COMPONENTS": "-gl,-opencl",
    # Open MPI leaks, in plug-ins that it has unloaded by the time of the report.
    "LSAN_OPTIONS": "detect_leaks=0",
}

EVERY_PATTERN = """
format = 1;
jobs = {
  incast = { pattern = "incast"; from = ["h1", "h2", "h3"]; to = "h0"; size = "200KB";
             iterations = 4; gap = "10us"; };
  fetch = { pattern = "incast"; from = "h3"; to = "h0"; size = "100KB"; verb = "read"; };
  within = { pattern = "incast"; from = "h0"; to = "h1"; size = "10KB"; iterations = 3; };
  bursts = { pattern = "microburst"; from = ["h0", "h2"]; to = "h3"; size = "20KB";
             iterations = 3; period = "50us"; };
  shuffle = { pattern = "permutation"; ranks = "all"; size = "50KB"; verb = "send"; };
  tree = { pattern = "allreduce"; ranks = "all"; size = "100KB"; algorithm = "tree"; };
  halving = { pattern = "allreduce"; ranks = "all"; size = "100KB"; iterations = 2;
              algorithm = "halving-doubling"; };
  gather = { pattern = "all-gather"; ranks = "all"; size = "100KB"; channels = 2; qps = 2; };
  scatter = { pattern = "reduce-scatter"; ranks = "all"; size = "100KB"; };
  exchange = { pattern = "all-to-all"; ranks = "all"; size = "100KB"; };
  reduce = { pattern = "reduce"; ranks = "all"; size = "100KB"; root = 1; };
  collect = { pattern = "gather"; ranks = "all"; size = "100KB"; };
  broadcast = { pattern = "broadcast"; ranks = "all"; size = "100KB"; };
  stages = { pattern = "send-receive"; from = "h0"; to = "h3"; size = "100KB"; };
  save = { pattern = "checkpoint"; from = ["h0", "h1"]; to = ["h2", "h3"]; size = "50KB"; };
  calls = { pattern = "rpc"; from = "h0"; to = ["h1", "h2"]; request = 100; response = 5000;
            calls = 5; fanout = 2; };
  noise = { pattern = "background"; ranks = "all"; cdf = "cdf.txt"; load = "5%";
            duration = "100us"; };
  table = { pattern = "matrix"; ranks = "all"; file = "flows.cm"; };
  llm = { pattern = "training"; ranks = "h0-h3:0"; model = { layers = 2; hidden = 32; };
          parallel = { pp = 2; }; batch = { sequence = 16; micro_batches = 2; }; gpu_flops = 1e12;
          iterations = 2; after = "within"; };
  serve = { pattern = "inference"; requests = { rate = 1e5; count = 6; prompt = 8; output = 3; };
            model = { layers = 1; latent = 8; hidden = 32; experts = 4; experts_per_token = 2; };
            prefill = { ranks = "h0:0"; token_time = "1us"; };
            decode = { ranks = "h1-h3:0"; ep = 3; step_time = "5us"; }; };
  stream = { pattern = "stream"; from = "h2"; to = "h1"; rate = "100M"; frames = 20; };
  replay = { pattern = "replay"; file = "in.pcap"; from = "h0"; to = "h3"; };
  storm = { pattern = "pause-storm"; from = "h3"; duration = "50us"; };
};
events = { stuck = { kind = "stuck-pause"; host = "h2"; at = "10us"; duration = "20us"; }; };
"""


class Launcher:
    """Starts weir under mpirun. A shell around each process notes its exit status."""

    def __init__(self, weir, folder):
        self._weir = weir
        self._folder = folder

    def start(self, *args, count=2, second="", wrap=True, command="gen"):
        """`second` is a shell command that process 1 runs first, with weir's command in "$@"."""
        script = 'rank=$OMPI_COMM_WORLD_RANK; if [ $rank = 1 ]; then :; ' + second + '\nfi; '
        script += '"$@"; echo $? >status$rank' if wrap else 'echo $$ >pid$rank; exec "$@"'
        prefix = ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none", "-np", str(count),
                  "sh", "-c", script, "sh"]
        return self._weir.start(command, *args, prefix=prefix, env=os.environ | OPEN_MPI)

    def __call__(self, *args, code, count=2, **keywords):
        outcome = self.start(*args, count=count, **keywords).wait()
        statuses = [int((self._folder / f"status{rank}").read_text()) for rank in range(count)]
        assert statuses == [statuses[0]] * count, outcome.stderr
        assert statuses[0] in (code if isinstance(code, tuple) else (code,)), outcome
        return outcome

    def start_endless(self):
        """Returns mpirun, and the ids of its two processes, once data is moving."""
        capture = self._folder / "h3.pcap"
        process = self.start(STAR, ALLREDUCE, *GEN, *ENDLESS, "--capture", f"h3.p0={capture}",
                             wrap=False)
        wait_until(lambda: process.popen.poll() is not None
                   or capture.exists() and capture.stat().st_size > 0x20000)
        assert process.popen.poll() is None, process.stderr
        return process, [int((self._folder / f"pid{rank}").read_text()) for rank in (0, 1)]


@pytest.fixture
def mpirun(weir, tmp_path):
    if not MODULE.exists():
        pytest.skip("weir was built without MPI")
    if not shutil.which("mpirun.openmpi") or b"ompi_" not in MODULE.read_bytes():
        pytest.skip("needs Open MPI: scripts/install-deps.sh test")
    yield Launcher(weir, tmp_path)
    (tmp_path / "h3.pcap").unlink(missing_ok=True)


@pytest.fixture
def switch(weir):
    process = weir.start("switch", STAR, *LAB)
    process.wait_for("^forwarding")
    return process


def errors(outcome):
    return re.findall(r"^weir: (.*)", outcome.stderr, re.MULTILINE)


def keys(value, path=""):
    """Every path in a result, but within lists."""
    if not isinstance(value, dict):
        return {path}
    return {found for key, member in value.items() for found in keys(member, f"{path}.{key}")}


def test_two_processes_deliver_the_allreduce_of_one(weir, mpirun, switch, tmp_path):
    hooks = ["--before", f"{BINARY} check {STAR} --quiet && echo ran >>hook"]
    two = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, *hooks, code=0).json
    one = weir("gen", STAR, ALLREDUCE, *GEN, *BRIEF, code=0).json
    ports = switch.stop(0).json["nodes"]["s0"]["ports"]

    job = two["jobs"]["gradients"]
    # Three iterations, in each of which each of 4 ranks sends 2 x 3/4 of the buffer.
    assert job["delivered_bytes"] == one["jobs"]["gradients"]["delivered_bytes"] == 18_000_000
    assert job["iterations"] == 3 and job["busbw_bps"] > 0 and job["latency"]["min_s"] > 0
    for total in ("data_tx_frames", "data_rx_frames", "drops", "retransmitted_frames"):
        assert two["totals"][total] == one["totals"][total]
    assert list(two["nodes"]) == ["h0", "h1", "h2", "h3"]
    for n in range(4):
        sent = [result["nodes"][f"h{n}"]["ports"]["p0"]["tx_bytes"] for result in (one, two)]
        assert sum(sent) == ports[f"p{n}"]["rx_bytes"]
    assert sum(two["series"]["jobs"][0]["goodput_bps"]) > 0
    assert {port["port"] for port in two["series"]["ports"]} <= {f"h{n}.p0" for n in range(4)}

    mpi = two["mpi"]
    assert [member["hosts"] for member in mpi["members"]] == [["h0", "h1"], ["h2", "h3"]]
    delays_s = [member["start_delay_s"] for member in mpi["members"]]
    assert mpi["start_skew_s"] == pytest.approx(max(delays_s) - min(delays_s), abs=1e-11)
    assert mpi["clock_uncertainty_s"] == job["latency_uncertainty_s"] == 0
    assert two["tester"]["workers"] == mpi["processes"] == 2
    assert (tmp_path / "hook").read_text() == "ran\n"

    manual = (ROOT / "docs/reference/results.md").read_text()
    assert keys(one) <= keys(two) | {".hooks", ".dut"}
    for key in [*mpi, *mpi["members"][0], *(job.keys() - one["jobs"]["gradients"].keys())]:
        assert f"`{key}`" in manual


def test_two_processes_join_one_tree(weir, mpirun):
    reduces = sets("defaults.reduction.enabled=true")
    switch = weir.start("switch", STAR, *LAB, *reduces)
    switch.wait_for("^forwarding")
    job = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, *reduces,
                 *sets("jobs.gradients.algorithm=in-network"), code=0).json["jobs"]["gradients"]
    assert (job["delivered_bytes"], job["lost_frames"]) == (3 * 4 * 1_000_000, 0)


def test_three_processes_run_every_pattern(weir, mpirun, switch, tmp_path):
    (tmp_path / "all.cfg").write_text(EVERY_PATTERN)
    (tmp_path / "cdf.txt").write_text("1000 0\n20000 100\n")
    (tmp_path / "flows.cm").write_text("Nodes 4\nConnections 2\n0->3 start 0 size 9000\n"
                                       "2->1 start 5000000 size 500\n")
    frame = Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")
    frame /= IP(src="198.18.0.1") / UDP() / bytes(99)
    wrpcap(str(tmp_path / "in.pcap"), [frame] * 3)
    # A stall makes the stream and the storm fall short, which is status 3.
    mark = sets('exact.first={port="h3.p0"; frame=1; action="mark"}')
    live = mpirun(STAR, "all.cfg", *GEN, *mark, "--timeline", "t.json", count=3, code=(0, 3)).json
    simulated = weir("sim", STAR, "all.cfg", *sets("fabric.hosts=4"), "--json", "-", code=0).json

    assert live["totals"]["drops"] == 0 and live["events"]["stuck"]["happened"]
    assert live["exact"]["fired_frames"]["first"] == live["log"]["counts"]["exact"] > 0
    for name, job in simulated["jobs"].items():
        for key in ("finished", "flows", "iterations", "delivered_bytes", "data_rx_frames"):
            assert live["jobs"][name].get(key) == job.get(key), (name, key)
        assert (live["jobs"][name].get("fairness") is None) == (job.get("fairness") is None)
    for key in ("offered_bytes", "compute_s", "bubble_s"):
        assert live["jobs"]["llm"][key] == simulated["jobs"]["llm"][key]
    assert live["jobs"]["llm"]["start_s"] >= live["jobs"]["within"]["completion_s"]
    assert live["jobs"]["serve"]["decode"]["tokens"] == 6 * 3
    timeline = (tmp_path / "t.json").read_text()
    assert timeline.count('"name":"llm rank') == 4 and timeline.count('"MLP, backward"') == 16
    assert live["jobs"]["storm"]["storm_frames"] > 0 and live["jobs"]["stream"]["sent_bps"] > 0


def test_the_steady_goodput_counts_the_receivers_of_every_process(mpirun, switch):
    # Nothing arrives in so short a warm-up.
    warmup = sets("jobs.gradients.warmup=1ns")
    job = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, *warmup, code=0).json["jobs"]["gradients"]
    assert job["steady_goodput_bps"] == pytest.approx(job["goodput_bps"], rel=0.01)


def test_the_latency_by_hop_counts_the_receivers_of_every_process(weir, mpirun):
    traced = sets("defaults.ip_version=6", "defaults.telemetry.enabled=true")
    weir.start("switch", STAR, *LAB, *traced).wait_for("^forwarding")
    job = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, *traced, *sets("transport.congestion=hpcc"),
                 code=0).json["jobs"]["gradients"]
    frames = [hop["frames"] for hop in job["telemetry"]["hops"]["s0"].values()]
    assert frames == [job["data_rx_frames"] / 4] * 4


def test_hosts_of_two_processes_connect_by_rdma_cm(mpirun, switch):
    job = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, *sets("transport.connect=cm"),
                 code=0).json["jobs"]["gradients"]
    assert job["delivered_bytes"] == 18_000_000
    assert job["cm"]["drep_rx_frames"] >= job["cm"]["connections"] == job["flows"]


def test_iterations_of_an_incast_do_not_overlap(mpirun, switch, tmp_path):
    """Each sender is in a process of its own, and must wait for the other each time."""
    (tmp_path / "incast.cfg").write_text("""format = 1; jobs = { incast = { pattern = "incast";
        from = ["h1", "h2"]; to = "h0"; size = "40KB"; iterations = 5; }; };""")
    pins = sets("hosts.h1.process=1", "hosts.h2.process=0", "hosts.h3.process=0")
    result = mpirun(STAR, "incast.cfg", *GEN, *pins, "--capture", "h0.p0=h0.pcap", code=0).json

    assert [member["hosts"] for member in result["mpi"]["members"]] == [["h0", "h2", "h3"], ["h1"]]
    assert result["jobs"]["incast"]["barrier_s"] > 0
    with contextlib.closing(RawPcapReader(str(tmp_path / "h0.pcap"))) as reader:
        senders = [frame[6:12] for frame, _ in reader if len(frame) > 1000]
    assert len(senders) == 5 * 20
    for iteration in range(5):
        assert senders[20 * iteration:20 * (iteration + 1)].count(senders[0]) == 10


def test_another_machine_gets_a_clock_with_an_uncertainty(mpirun, switch):
    """A process with a host name of its own is taken to have a TSC of its own."""
    if subprocess.run(["unshare", "--uts", "true"], capture_output=True).returncode != 0:
        pytest.skip("needs the right to make a UTS namespace")
    rename = """set -- unshare --uts sh -c 'hostname far; exec "$@"' sh "$@" """
    result = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, second=rename, code=0).json
    job, (near, far) = result["jobs"]["gradients"], result["mpi"]["members"]

    assert (near["machine"], far["machine"]) == (socket.gethostname(), "far")
    assert job["latency_uncertainty_s"] == far["clock_uncertainty_s"] > 0
    assert all(value is None or value >= 2 * far["clock_uncertainty_s"]
               for value in job["latency"].values())
    # In truth there is one system clock, which NTP may slew and a stall may make us misread.
    assert abs(far["clock_offset_s"]) < 0.5
    assert job["delivered_bytes"] == 18_000_000


def test_a_queue_pair_that_fails_in_one_process_fails_the_job_in_all(mpirun, switch):
    deaf = sets('jobs.gradients.ranks=["h2", "h3"]',
                "hosts.h3.impair.corrupt=100%", "hosts.h3.verify_icrc=all",
                'transport={timeout="100us"; retries=1}')
    job = mpirun(STAR, ALLREDUCE, *LAB, *BRIEF, *deaf, code=(1, 3)).json["jobs"]["gradients"]
    assert re.match("a queue pair from h[23] to h[23] failed", job["error"])


@pytest.mark.parametrize("args, second, message", [
    ([], 'set -- "$@" --set jobs.gradients.size=2MB',
     r"process 1 on \S+ has another profile than process 0 on \S+, at jobs.gradients.size;"),
    ([], 'sed s/1us/2us/ "$3" >other.cfg; w=$1; shift 3; set -- "$w" gen other.cfg "$@"',
     r"process 1 on \S+ has another lab than process 0 on \S+, at defaults.delay;"),
    ([], 'set -- "$@" --seed 2', r"process 1 on \S+ has another --seed than"),
    ([], 'set -- "$@" --colour', r"process 1 on \S+: .*--colour"),
    (["--capture", "h3.p0=none/x"], "", r"cannot write none/x"),
    (sets("hosts.h0.process=2"), "", r".*hosts.h0.process is 2, and the processes are 0 to 1"),
    (["--sweep", "jobs.gradients.size=1MB,2MB"], "", "--sweep does not work under a launcher"),
])
def test_bad_input_anywhere_is_one_error_and_status_2_everywhere(mpirun, args, second, message):
    outcome = mpirun(STAR, ALLREDUCE, *GEN, *args, second=second, code=2)
    assert len(errors(outcome)) == 1 and re.match(message, errors(outcome)[0]), outcome.stderr
    assert outcome.stdout == ""


def test_a_failure_late_in_one_set_up_leaves_the_switch_free(weir, mpirun, switch):
    outcome = mpirun(STAR, ALLREDUCE, *GEN, second='set -- "$@" --capture h3.p0=none/x', code=2)
    error, = errors(outcome)
    assert re.match(r"process 1 on \S+: --capture", error)
    weir("gen", STAR, ALLREDUCE, *GEN, *BRIEF, code=0)


def test_a_killed_process_ends_the_run_and_not_the_switch(weir, mpirun, switch):
    launcher, pids = mpirun.start_endless()
    os.kill(pids[1], signal.SIGKILL)
    outcome = launcher.wait()

    assert outcome.code != 0 and outcome.stdout == ""
    # Unless the launcher kills process 0 first, it says so too.
    assert re.search(r"process 1 on \S+ has died|rank 1 .* exited on signal 9", outcome.stderr)
    wait_until(lambda: not pathlib.Path(f"/proc/{pids[0]}/fd/0").exists())
    weir("gen", STAR, ALLREDUCE, *GEN, *BRIEF, code=0)


def test_a_silent_process_is_named_and_ended(mpirun, switch):
    """The launcher sees nothing wrong. A signal shortens the wait for an answer."""
    launcher, pids = mpirun.start_endless()
    os.kill(pids[1], signal.SIGSTOP)
    os.kill(pids[0], signal.SIGINT)
    outcome = launcher.wait(2)
    assert re.match(r"process 1 on \S+ has died, hung or been cut off", errors(outcome)[0])


def test_a_signal_to_one_process_interrupts_all(mpirun, switch):
    launcher, pids = mpirun.start_endless()
    cpus = [os.sched_getaffinity(pid) for pid in pids]
    os.kill(pids[1], signal.SIGINT)
    result = launcher.wait(3).json

    assert [entry["kind"] for entry in result["tester"]["shortfalls"]] == ["interrupted"]
    assert result["jobs"]["gradients"]["delivered_bytes"] > 0 and result["totals"]["drops"] == 0
    assert len(os.sched_getaffinity(0)) < 2 or not cpus[0] & cpus[1]


@pytest.mark.parametrize("variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"])
def test_other_commands_refuse_to_run_once_in_each_process(weir, variable):
    launched = os.environ | {variable: "4"}
    assert "has started 4 processes" in weir("check", STAR, env=launched, code=2).stderr
    weir("check", STAR, env=launched | {"WEIR_NO_MPI": "1"}, code=0)
    weir("check", STAR, env=os.environ | {variable: "1", "SLURM_NTASKS": "4"}, code=0)


def test_mpi_is_loaded_only_under_a_launcher(tmp_path):
    assert "libmpi" not in subprocess.run(["ldd", BINARY], capture_output=True, text=True).stdout
    alone = shutil.copy(BINARY, tmp_path)
    outcome = subprocess.run([alone, "gen", STAR, ALLREDUCE], env=os.environ | {"PMI_SIZE": "2"},
                             capture_output=True, text=True)
    assert outcome.returncode == 2
    assert re.search("built without MPI; install|cannot load MPI|MPI knows of 1", outcome.stderr)


def test_the_result_knows_of_an_output_that_another_process_lost(mpirun, switch):
    result = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, code=2,
                    second='mkfifo f; head -c 100 f >head & set -- "$@" --capture h3.p0=f').json
    assert result["verdict"] == "invalid" and "Broken pipe" in result["reasons"][-1]


SWEEP = [STAR, ALLREDUCE, "--sweep", "jobs.gradients.size=1MB,100KB,3MB",
         "--sweep", "defaults.delay=1us,2us,4us", "--set", "expect=[]"]


def test_a_sweep_under_a_launcher_gives_the_same_result(weir, mpirun, tmp_path):
    alone = weir("sim", *SWEEP, "--json", "-", "--csv", "alone.csv", code=0).json
    divided = mpirun(*SWEEP, "--json", "-", "--csv", "divided.csv", command="sim", count=3,
                     code=0).json
    for result in alone, divided:
        for part in result, *result["sweep"]["points"]:
            part.pop("wall_s", None)
    assert divided == alone and len(divided["sweep"]["points"]) == 9
    assert (tmp_path / "divided.csv").read_text() == (tmp_path / "alone.csv").read_text()


def test_a_tuning_under_a_launcher_gives_the_same_result(weir, mpirun):
    args = [STAR, "incast-dcqcn", *sets("jobs.incast.size=200KB", "expect=[]"), "--json", "-",
            "--vary", "classes.roce.ecn.kmin=10KB..1MB", "--vary",
            "classes.roce.ecn.kmax=20KB..1MB", "--maximize", "jobs.incast.goodput_bps",
            "--trials", 12]
    divided = mpirun(*args, command="tune", count=3, code=0).json
    assert divided["tuning"] == weir("tune", *args, code=0).json["tuning"]
    error, = errors(mpirun(*args, second='set -- "$@" --combine mean', command="tune", code=2))
    assert "--combine" in error


def children(folder, rank):
    """The processes that a rank has started to run its points."""
    with contextlib.suppress(OSError, ValueError):
        pid = int((folder / f"pid{rank}").read_text())
        return pathlib.Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def start_endless_sweep(mpirun, folder, sizes):
    launcher = mpirun.start(STAR, ALLREDUCE, "--sweep", f"jobs.gradients.size={sizes}", "--json",
                            "-", command="sim", wrap=False)
    wait_until(lambda: children(folder, 0) and children(folder, 1))
    return launcher


@pytest.mark.parametrize("rank", [0, 1])
def test_each_process_runs_a_point_and_a_signal_to_one_ends_the_sweep(mpirun, tmp_path, rank):
    launcher = start_endless_sweep(mpirun, tmp_path, "100GB,101GB,102GB")
    os.kill(int((tmp_path / f"pid{rank}").read_text()), signal.SIGINT)
    points = launcher.wait(3).json["sweep"]["points"]
    assert [point["verdict"] for point in points] == ["invalid"] * 2


def test_a_point_that_is_killed_in_another_process_is_run_again_by_the_first(mpirun, tmp_path):
    launcher = start_endless_sweep(mpirun, tmp_path, "100GB,101GB")
    os.kill(int(children(tmp_path, 1)[0]), signal.SIGKILL)
    wait_until(lambda: not children(tmp_path, 1))
    first, = children(tmp_path, 0)
    os.kill(int(first), signal.SIGINT)
    wait_until(lambda: children(tmp_path, 0) not in ([], [first]))
    assert not children(tmp_path, 1)
    os.kill(int(children(tmp_path, 0)[0]), signal.SIGKILL)
    assert errors(launcher.wait(2)) == ["the run was ended by signal 9"]


def test_the_first_process_runs_every_point_that_has_hooks(mpirun, tmp_path):
    mpirun(*SWEEP, "--before", "echo $OMPI_COMM_WORLD_RANK >>ranks", command="sim", code=0)
    assert (tmp_path / "ranks").read_text() == "0\n" * 9


@pytest.mark.parametrize("args, second, message", [
    (SWEEP[:2], "", "only weir gen, weir tune and weir sim --sweep divide"),
    ([*SWEEP, "--threads", 2], "", "start more processes"),
    (SWEEP, 'set -- "$@" --sweep defaults.mtu=4200,9000', "has another --sweep"),
    (SWEEP, 'set -- "$@" --fault defaults.mtu=9000', "has another --fault"),
    (SWEEP, 'set -- "$@" --set defaults.mtu=9000', "has another lab"),
])
def test_a_sweep_is_refused_unless_all_can_share_it(mpirun, args, second, message):
    error, = errors(mpirun(*args, second=second, command="sim", code=2))
    assert message in error


def test_each_process_runs_every_member_of_its_bonds(weir, mpirun):
    bonds = sets("fabric.host_links=2", "hosts.*.lags.bond0.balance=round-robin")
    weir.start("switch", STAR, *LAB, *bonds).wait_for("^forwarding")
    result = mpirun(STAR, ALLREDUCE, *GEN, *BRIEF, *bonds, *sets("jobs.gradients.channels=2"),
                    code=(0, 3)).json
    assert result["jobs"]["gradients"]["finished"]
    assert min(port["tx_bytes"] for name in ("h0", "h3")
               for port in result["nodes"][name]["ports"].values()) > 500_000
