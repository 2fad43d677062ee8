# SPDX-License-Identifier: BSD-3-Clause
"""Profiles made from dictionaries."""

import json


def write_profile(path, jobs):
    """Writes a profile of the jobs, each a dictionary of its keys, and returns its path."""
    groups = (f"{name} = {{ {' '.join(f'{k} = {json.dumps(v)};' for k, v in keys.items())} }};"
              for name, keys in jobs.items())
    path.write_text(f"format = 1; jobs = {{ {' '.join(groups)} }};")
    return path
