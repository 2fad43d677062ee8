# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of BFD and LACP share."""

import subprocess


def log_of(result, kind):
    """The log's entries of one kind, by port."""
    found = {}
    for entry in result["log"]["entries"]:
        if entry["kind"] == kind:
            found.setdefault(f"{entry['node']}.{entry['port']}", []).append(entry)
    return found


def tshark_fields(path, display_filter, *names):
    """A list of those fields' values for each frame that passes the filter."""
    done = subprocess.run(["tshark", "-r", path, "-o", "udp.check_checksum:TRUE", "-Y",
                           display_filter, "-T", "fields", *(f"-e{name}" for name in names)],
                          capture_output=True, text=True, check=True)
    return [line.split("\t") for line in done.stdout.splitlines()]
