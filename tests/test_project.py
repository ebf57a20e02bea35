"""The layout, the docs and the package."""

import re
import subprocess
import sys
from pathlib import Path

import provision
from support import ASSAY, DIGITS, ROOT, assay, only

SOURCES = ROOT / "src" / "assay"

# A folder includes only from its own and from those before it.
LAYERS = ["base", "tensor", "ir", "io", "kernels", "ops", "interp", "numerics", "inputs", "net", "engines", "cluster"]
LAYERS += [
    "scenario",
    "run",
    "probe",
    "verify",
    "diff",
    "compare",
    "metrics",
    "conform",
    "inspect",
    "lint",
    "rewrite",
    "convert",
    "repair",
    "bench",
]
LAYERS += ["independence", "advise", "quantize", "evaluate", "serve", "package", "view", "cli"]


def includes(folder):
    for path in (*folder.rglob("*.h"), *folder.rglob("*.cpp")):
        for header in re.findall(r'^#include ["<](.*)[">]', path.read_text(), re.M):
            yield path.relative_to(ROOT), header


def test_a_folder_includes_only_from_the_layers_below_it():
    assert sorted(path.name for path in SOURCES.iterdir()) == sorted(LAYERS)
    for index, layer in enumerate(LAYERS):
        for path, header in includes(SOURCES / layer):
            assert not header.startswith("assay/") or header.split("/")[1] in LAYERS[: index + 1], (path, header)
            assert layer == "io" or not re.match("onnx/|google/|assay/io/.*proto.h", header), (path, header)


def test_the_worker_needs_nothing_of_the_library():
    """The C++ files directly in an engine's folder are compiled into the library, in its layer `engines`."""
    for path, header in includes(ROOT / "worker"):
        is_library = path.parent.parent == Path("worker/engines")
        if is_library and header.startswith("assay/"):
            assert header.split("/")[1] in LAYERS[: LAYERS.index("engines") + 1], (path, header)
        else:
            assert not re.match("assay/|onnx/|google/", header), (path, header)


def test_each_hypothesis_is_documented():
    code = "".join(path.read_text() for path in SOURCES.rglob("*.cpp"))
    kinds = set(re.findall(r'Explanation\{"([a-z-]+)"', code))
    assert len(kinds) >= 10
    assert kinds <= set(re.findall(r"`([a-z-]+)`", (ROOT / "docs/reference/findings.md").read_text()))


def flags_in(text):
    """Whole flags, so that `--shape` is not found in `--shapes`, nor `--op` in `--opset`."""
    return set(re.findall(r"(?<![\w-])--[a-z][a-z0-9-]*", text))


def flags_by_command():
    """As the parser has them, which starts a line of its help with each."""
    commands = re.findall(r"^  ([a-z]+)  ", assay("--help").stdout, re.M)
    assert len(commands) >= 17
    heads = r"^ {2,10}(?:-\w, +)?(--[a-z0-9-]+)"
    return {
        command: set(re.findall(heads, assay(command, "--help").stdout.partition("Examples:")[0], re.M)) - {"--help"}
        for command in commands
    }


def flags_in_first_column(page):
    return flags_in(" ".join(re.findall(r"^\| (`-.*?) \|", page, re.M)))


def test_each_command_has_exactly_its_flags_in_the_reference():
    page = (ROOT / "docs/reference/flags.md").read_text()
    sections = dict(re.findall(r"^## `?([^`\n]+)`?\n(.*?)(?=^## |\Z)", page, re.M | re.S))
    for command, flags in flags_by_command().items():
        shared = flags_in(sections[command].partition("[Shared flags]")[2])
        assert "--json" in flags
        assert flags_in_first_column(sections[command]) | shared == flags, command
        assert shared <= flags_in_first_column(sections["Shared flags"])


def test_the_flags_that_the_docs_explain_exist():
    explained = flags_in_first_column("".join(path.read_text() for path in ROOT.glob("docs/**/*.md")))
    assert explained == set().union(*flags_by_command().values())


def test_each_link_in_the_docs_leads_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        for file, anchor in re.findall(r"\]\((?!https:)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                page,
                anchor,
            )


def test_the_readme_shows_what_the_demo_prints():
    Path("examples").symlink_to(ROOT / "examples")
    printed = subprocess.run(["sh", "examples/demo.sh", ASSAY], capture_output=True, text=True, check=True).stdout
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]

    def steady(text):
        """Times, and scores, which depend on the CPU's vector width, are left out."""
        return re.sub(r"\d+\.\d s|(?<=largest error).*|(?<=time:).*", "", text)

    assert steady(shown) in steady(printed)


def test_a_second_run_of_cmake_leaves_nothing_to_compile_again(tmp_path):
    def commands():
        settings = [f"-DCMAKE_PREFIX_PATH={provision.ENVIRONMENT}", f"-DASSAY_TOOLCHAIN={provision.TOOLCHAIN}"]
        provision.run(["cmake", "-G", "Ninja", "-B", tmp_path, *settings], CC="gcc", CXX="g++")
        return set((tmp_path / "compile_commands.json").read_text().splitlines())

    first = commands()
    assert len(commands() - first) == 0


def test_the_wheel_works_in_a_new_environment_and_needs_only_the_c_library(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    subprocess.run([sys.executable, "-m", "venv", "new env"], check=True)
    home = tmp_path / "new env"
    subprocess.run([home / "bin/python", "-m", "pip", "install", "--no-index", *tmp_path.glob("*.whl")], check=True)

    def run(*command):
        return subprocess.run(command, env=only(), capture_output=True, text=True, check=True).stdout

    assert "ok: every node" in run(home / "bin/assay", "verify", DIGITS)
    assert str(home) in run(home / "bin/python", "-m", "assay", "engines")
    for file in ("include/assay/plugin.h", "lib/cmake/assay/assay-config.cmake", "lib/assay/python/assay_worker.py"):
        assert (home / file).exists()
    assert list(home.glob("lib/python3*/site-packages/assay/worker/engines/tvm/backend.py"))
    for program in ("bin/assay", "lib/assay/assay-worker", "lib/assay/testing/libassay_testing.so"):
        for name, found in re.findall(r"(\S+) => (.*) \(", run("/usr/bin/ldd", home / program)):
            assert found.startswith(str(home)) or re.match(r"lib(c|m|dl|rt|pthread)\.so", name), found
