# SPDX-License-Identifier: BSD-3-Clause
"""The lab of one switch and nine hosts, which two parts use."""

# The watchdog is quicker than one pause (336 us), so it finds storms that a busy machine breaks up.
# Two processes in lockstep wait for each other once in each `delay`, so a long one saves CPU.
LAB = """format = 1;
fabric = {{ topology = "star"; hosts = 9; }};
tester = {{ memory = "64MiB"; }};
defaults = {{
  speed = "100G"; delay = "5us"; mtu = 4200; buffer = {{ size = "8MiB"; alpha = "1/8"; }};
  watchdog = {{ detect = "100us"; restore = "500us"; poll = "10us"; }};
}};
classes = {{
  bulk = {{ priority = 0; }};
  roce = {{ priority = 3; dscp = 26; lossless = true;
           ecn = {{ kmin = "{kmin_kb}KB"; kmax = "800KB"; pmax = "20%"; }}; }};
  cnp = {{ priority = 6; dscp = 48; strict = true; }};
}};
"""
