# SPDX-License-Identifier: BSD-3-Clause
"""The manual's pages, taken apart: their prose, their blocks of code, and the names in them."""

import collections
import dataclasses
import re
import textwrap

from conftest import ROOT

PAGES = ["README.md", *sorted(str(path.relative_to(ROOT)) for path in ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^(?: *<!-- ([\w ]+): (.*?) -->\n)? *```(\w*)\n((?s:.*?))^ *```\n", re.M)


@dataclasses.dataclass(frozen=True)
class Block:
    """A fenced block, and the `<!-- MARK: REMARK -->` on the line above it, if there is one."""

    mark: str
    remark: str
    language: str
    text: str
    offset: int


def text_of(page):
    return (ROOT / page).read_text()


def blocks(page, language=None):
    return [Block(match[1] or "", match[2] or "", match[3], textwrap.dedent(match[4]),
                  match.start())
            for match in BLOCK.finditer(text_of(page)) if language in (None, match[3])]


def prose(page):
    return BLOCK.sub("", text_of(page))


def code_spans(page):
    return re.findall(r"`([^`\n]+)`", prose(page))


def names(page):
    """Every word that the page sets as code. `a.b` names both a and b."""
    return {word for span in code_spans(page) for word in re.findall(r"\w+", span)}


def anchors(page):
    """Those that GitHub makes of the headings."""
    counts = collections.Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
                                 for title in re.findall(r"^#+ (.*)", prose(page), re.M))
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}
