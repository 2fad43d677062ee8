# SPDX-License-Identifier: BSD-3-Clause
"""The manual does what it says. A comment on the line above a block tells how to try it.

The `sh` blocks of a page are one script, run in a folder that is like a checkout. Each command must
exit 0, unless its comment ends in "exit N". After a block that ends in `&`, the script waits for
`forwarding` or `ready`, as a reader would.

    <!-- not run: WHY -->          only its commands' options and files are checked
    <!-- run: in a namespace -->   it runs as root, and has the network and /run to itself
    <!-- run: in a namespace, with snappi -->   likewise, but only if snappi is installed
    <!-- save as: FILE -->         a `python` block that the script uses

In the README and the tutorials, a `text` block is a part of what the last `sh` block above it
prints, if that block is run. A line of `...` stands for lines left out, and a line that ends in
` ...` is cut short.

    <!-- from: FILE -->            it is a part of this file instead, once the script has run
    <!-- not output: WHAT -->      it is neither

A `cfg` block is a lab or a profile, or top-level settings that replace those of one.

    <!-- in: LAB [PROFILE] -->     by default the star and the incast
"""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import site
import subprocess
import sys

import manual
import pytest
from conftest import BINARY, PATIENCE_S, ROOT, dumped_tables

pytestmark = pytest.mark.rig
each_page = pytest.mark.parametrize("page", manual.PAGES)

MARKS = {("python", "not run"), ("python", "save as"), ("text", "from"), ("text", "not output"),
         ("sh", ""), ("sh", "not run"), ("sh", "run"), ("cfg", ""), ("cfg", "in"),
         ("text", ""), ("json", ""), ("yaml", ""), ("ini", "")}
OF_THE_CHECKOUT = re.compile(r"(?<![\w/.])(?:config|traffic-profiles|scripts|contrib|packaging|lib"
                             r"|app|tests|docs)/[\w./-]*\.(?:cfg|sh|py|c|h|md|json|ya?ml)\b")
ADDRESS_OR_PRIVILEGE = re.compile(r"\d+(\.\d+){3}|\w:\w\w:\w|::|iface:|\b(sudo|ssh|ip|mpirun)\b")
PCI_ADDRESS = re.compile(r"\b[0-9a-f]{2}:[0-9a-f]{2}\.\d")
LIVE = ("run", "switch", "gen", "serve", "probe", "qualify")
IN_A_NAMESPACE = ["unshare", "--net", "--mount", "--propagation", "private"]
SHOW_TRUE_OUTPUT = ("README.md", "docs/tutorials/")
END_OF_BLOCK = "\f"


@functools.cache
def help_of(*command):
    return subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True,
                          check=True, timeout=PATIENCE_S).stdout


def commands(script):
    """The words of each simple command, unexpanded."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word.strip(lexer.punctuation_chars):
                words.append(word)
            elif words:
                yield words
                words = []


def weir_commands(script):
    """The arguments of each `weir`, which may follow `sudo` or the like."""
    for words in commands(script):
        if "weir" in words[:-1] and words[0] != "git":
            yield words[words.index("weir") + 1:]


def options(words):
    own = words[:words.index("--")] if "--" in words else words
    return {word for word in own if word.startswith("--")}


def check_options(words, help_text):
    assert options(words) <= set(re.findall(r"--[a-z-]+", help_text)), shlex.join(words)


def describe(weir, arguments):
    """What `weir check` makes of a command's files and overrides; None unless they are shipped."""
    files = [ROOT / word for word in arguments[1:3] if OF_THE_CHECKOUT.fullmatch(word)]
    if not files:
        return None
    overrides = [f"--set={value}" for option, value in zip(arguments, arguments[1:])
                 if option == "--set"]
    return weir("check", *files, *overrides, "--json", "-", code=0).json


def require_harmless(weir, block):
    """A block that could reach a device or another machine is never run as it stands."""
    assert not PCI_ADDRESS.search(block.text)
    assert block.mark == "run" or not ADDRESS_OR_PRIVILEGE.search(block.text), block.text
    for arguments in weir_commands(block.text):
        if arguments[0] in LIVE and "--sim" not in arguments:
            lab = describe(weir, arguments)
            lab = lab or weir("check", arguments[1], "--json", "-", code=0).json
            for device in (port["device"] for port in lab["ports"].values() if "device" in port):
                assert block.mark == "run" and device.startswith("iface:"), block.text


def script_of(blocks):
    text = "set -ex -o pipefail\n"
    for block in blocks:
        text += "first_line=$(($(wc -l <log) + 1))\n"
        text += re.sub(r"(?m)^(.*) # .*\bexit (\d)$", r"s=0; \1 || s=$?; test $s = \2", block.text)
        if block.text.rstrip().endswith("&"):
            text += "until tail -n +$first_line log | grep -xE 'forwarding|ready' >/dev/null;" \
                    " do kill -0 $!; sleep 0.05; done 2>/dev/null\n"
        text += f"(set +x; echo '{END_OF_BLOCK}') 2>/dev/null\n"
    return text


def run_script(folder, script, prefix=()):
    """Returns what each of its blocks printed."""
    (folder / "bin").mkdir()
    (folder / "bin/python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "bin/python3").chmod(0o755)
    environment = os.environ | {
        "PATH": f"{BINARY.parent}:{folder}/bin:{os.environ['PATH']}:/usr/sbin:/sbin",
        "HOME": str(folder), "PYTHONUSERBASE": site.getuserbase(),
        "WEIR_BINARY": str(BINARY), "WEIR_STATE_DIR": str(folder)}
    with (folder / "log").open("a") as log:
        shell = subprocess.Popen([*prefix, "bash", "-c", script], cwd=folder, env=environment,
                                 stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                 start_new_session=True)
    try:
        assert shell.wait(PATIENCE_S) == 0, (folder / "log").read_text()[-4000:]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
    return (folder / "log").read_text(errors="replace").split(f"{END_OF_BLOCK}\n")[:-1]


def is_excerpt(shown, whole):
    """Whether `shown` is whole lines of `whole`, in order, with gaps only where it has `...`."""
    pattern = ""
    for line in map(str.strip, shown.splitlines()):
        if line == "...":
            pattern += r"(?:.*\n)*?"
        else:
            cut = line.endswith(" ...")
            pattern += " *" + re.escape(line.removesuffix("...")) + (r".+\n" if cut else r"\n")
    return bool(re.search(f"^{pattern}", whole, re.M))


def check_text_blocks(page, folder, blocks_run, outputs):
    if not page.startswith(SHOW_TRUE_OUTPUT):
        return
    output_of = dict(zip(blocks_run, outputs, strict=True))
    output = None
    for block in manual.blocks(page):
        if block.language == "sh":
            output = output_of.get(block)
        elif block.mark == "from":
            whole = (folder / block.remark).read_text()
            assert is_excerpt(block.text, whole), f"{page} shows\n{block.text}\nof\n{whole}"
        elif (block.language, block.mark) == ("text", "") and output is not None:
            assert is_excerpt(block.text, output), f"{page} shows\n{block.text}\nof\n{output}"


def run_in_a_namespace(weir, folder, blocks):
    own_run = "mount -t tmpfs tmpfs /run"
    if subprocess.run([*IN_A_NAMESPACE, *own_run.split()], capture_output=True).returncode != 0:
        pytest.skip("needs the privilege to make network namespaces")
    for block in blocks:
        require_harmless(weir, block)
    return run_script(folder, f"{own_run} && ip link set lo up || exit\n{script_of(blocks)}",
                      IN_A_NAMESPACE)


def load_example(weir, folder, block):
    files = ["config/star.cfg", "traffic-profiles/incast.cfg"]
    keys = re.findall(r"^(\w+) *=", block.text, re.M)
    of_profile = bool({"jobs", "transport", "events", "expect"} & set(keys))
    files = block.remark.split() or files[:1 + of_profile]
    kept = "" if "format" in keys else re.sub(rf"(?ms)^({'|'.join(keys)}) *=.*?(?=^\w+ *=|\Z)", "",
                                              (folder / files[of_profile]).read_text())
    files[of_profile] = "example.cfg"
    (folder / "example.cfg").write_text(kept + block.text)
    weir("check", *files, code=0)


@pytest.fixture
def checkout(tmp_path):
    for folder in "config", "traffic-profiles":
        shutil.copytree(ROOT / folder, tmp_path / folder,
                        ignore=shutil.ignore_patterns("*.keys", "*.token"))
    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    return tmp_path


@each_page
def test_the_examples_work(weir, checkout, page):
    assert {(block.language, block.mark) for block in manual.blocks(page)} <= MARKS
    blocks = [block for block in manual.blocks(page, "sh") if not block.mark]
    for block in blocks:
        require_harmless(weir, block)
    check_text_blocks(page, checkout, blocks, run_script(checkout, script_of(blocks)))
    for block in manual.blocks(page, "cfg"):
        load_example(weir, checkout, block)


@pytest.mark.parametrize("page", [page for page in manual.PAGES
                                  if any(block.mark == "run" for block in manual.blocks(page))])
def test_the_examples_for_root_work_in_a_namespace(weir, checkout, page):
    run_in_a_namespace(weir, checkout, [block for block in manual.blocks(page)
                                        if block.mark == "run" and "snappi" not in block.remark])


def test_the_snappi_tutorial_prints_what_it_shows(weir, checkout):
    pytest.importorskip("snappi", reason="needs snappi, which Debian does not package")
    page = "docs/tutorials/snappi.md"
    for block in manual.blocks(page, "python"):
        (checkout / block.remark).write_text(block.text)
    blocks = [block for block in manual.blocks(page) if block.mark == "run"]
    outputs = run_in_a_namespace(weir, checkout, blocks)
    check_text_blocks(page, checkout, blocks, outputs)
    assert not re.search(r"^h2\.p0 +\d{3}", "".join(outputs), re.M), "the flow was flooded"


@pytest.mark.parametrize("shown, matches", [
    ("b  2\nc  3\n", True), ("a  1\n...\nc  3\n", True), ("a ...\nb  2\n", True),
    ("a  1\nc  3\n", False), ("c  3\n...\na  1\n", False), ("a  2\n", False), ("a 1\n", False),
    ("a\n", False), ("1\n", False), ("a  .\n", False)])
def test_an_excerpt_leaves_out_only_what_it_marks(shown, matches):
    assert is_excerpt(shown, "a  1\n  b  2\nc  3\n") == matches


@each_page
def test_commands_that_are_not_run_have_real_options_and_files(weir, page):
    for block in manual.blocks(page, "sh"):
        if block.mark != "not run":
            continue
        for arguments in weir_commands(block.text):
            check_options(arguments, help_of(arguments[0]))
            if "--collect" not in arguments:  # `check` cannot know what a hook will collect
                describe(weir, arguments)
        for words in commands(block.text):
            for i, word in enumerate(words):
                script = ROOT / re.sub(r"^weir-(.*)", r"scripts/\1.sh", word)
                if script.parent == ROOT / "scripts" and script.is_file():
                    sources = [script, *(ROOT / "scripts" / script.stem).glob("*.py")]
                    check_options(words[i:], "".join(path.read_text() for path in sources))
    for span in manual.code_spans(page):
        if match := re.match(r"weir ([a-z]+) ", span):
            check_options(re.findall(r"--[a-z-]*", span), help_of(match[1]))


@each_page
def test_links_and_paths_lead_somewhere(page):
    for link in re.findall(r"\]\((?!https://)([^)]+)\)", manual.prose(page)):
        path, _, anchor = link.partition("#")
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link
    assert [path for path in OF_THE_CHECKOUT.findall(manual.text_of(page))
            if not (ROOT / path).exists()] == []


def test_every_page_is_in_a_table_of_contents():
    listed = {(ROOT / page).parent / link for page in ("README.md", "docs/reference/README.md")
              for link in re.findall(r"\]\(([^)#]+)\)", manual.prose(page))}
    assert {ROOT / page for page in manual.PAGES[1:]} - listed == set()


def test_the_sources_cite_pages_that_exist():
    files = [path for folder in ("app", "lib", "config", "contrib", "packaging", "scripts", "tests")
             for path in (ROOT / folder).rglob("*") if path.is_file() and path.suffix != ".pyc"]
    cited = {page for path in files for page in
             re.findall(r"\bdocs/[\w/-]+\.(?:md|yaml)", path.read_text(errors="replace"))}
    assert cited and [page for page in cited if not (ROOT / page).exists()] == []


def test_the_generated_tables_are_up_to_date():
    done = subprocess.run([ROOT / "scripts/update-reference.py", "--check", BINARY.parents[1]],
                          capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 0, f"run scripts/update-reference.py\n{done.stdout}{done.stderr}"


def test_every_table_of_keys_is_in_the_tree_that_the_list_of_keys_is_made_from():
    sources = "".join(path.read_text() for path in ROOT.glob("lib/reader/**/*.c"))
    tables = "".join(re.findall(r"(?s)struct weir_key \w+\[\] = .*?\};", sources))
    names = set(re.findall(r'(?:\{(?!ALGORITHM)[A-Z_]+\(|\.name = )"(\w+)"', tables))
    listed = {key["path"].rpartition(".")[2] for key in dumped_tables()["keys"]}
    assert len(names) > 200 and names - listed == set()


def test_every_option_is_described():
    described = set(re.findall(r"^\| `(--[a-z-]+)", manual.text_of("docs/reference/commands.md"),
                               re.M))
    listed = re.findall(r"^  (\w+) ", help_of(), re.M)
    assert len(listed) > 10
    for command in listed:
        assert set(re.findall(r"^  (--[a-z-]+)", help_of(command), re.M)) <= described, command
