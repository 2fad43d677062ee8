# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of training, inference and traces share."""


def star(hosts, **defaults):
    return {"fabric": {"topology": "star", "hosts": hosts},
            "defaults": {"speed": "400G"} | defaults,
            "classes": {"roce": {"priority": 3, "dscp": 26, "lossless": True}}}


def sim_with_peak(weir, *arguments):
    """The outcome of weir sim, and the most bytes of memory that it had."""
    outcome = weir.sim(*arguments, prefix=(
        "/usr/bin/python3", "-c", "import resource, subprocess, sys; subprocess.run("
        "sys.argv[1:], check=True); print(resource.getrusage(-1).ru_maxrss)"))
    return outcome, int(outcome.stdout.split()[-1]) << 10
