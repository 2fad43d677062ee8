# SPDX-License-Identifier: BSD-3-Clause
"""The text of labs and profiles, made from dictionaries."""

import json


def libconfig(settings):
    """A dictionary, which may hold others, as the text of its settings."""
    return " ".join(
        f"{key} = {'{' + libconfig(value) + '}' if isinstance(value, dict) else json.dumps(value)};"
        for key, value in settings.items())


def profile_of(*texts, **jobs):
    """The text of a profile. Its jobs are given whole as text, or by name with their keys."""
    named = (f"{name} = {{ {libconfig(keys) if isinstance(keys, dict) else keys} }};"
             for name, keys in jobs.items())
    return f"format = 1; jobs = {{ {' '.join((*texts, *named))} }};"


def write_profile(path, jobs):
    """Writes a profile of the jobs, each a dictionary of its keys, and returns its path."""
    path.write_text(profile_of(**jobs))
    return path
