# SPDX-License-Identifier: BSD-3-Clause
"""weir's soak, which scripts/soak.py runs. It uses the clients of the end-to-end tests."""

import pathlib
import sys

sys.path.append(str(pathlib.Path(__file__).resolve().parents[2] / "tests/e2e"))
