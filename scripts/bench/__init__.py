# SPDX-License-Identifier: BSD-3-Clause
"""weir's benchmarks. scripts/bench.sh runs them, and cases.py lists them."""
