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
LAYERS += ["verify", "diff", "compare", "conform", "inspect", "lint", "rewrite", "convert", "bench", "independence"]
LAYERS += ["advise", "quantize", "serve", "package", "view", "cli"]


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


def test_each_rule_is_documented():
    code = "".join(path.read_text() for path in SOURCES.rglob("*.cpp"))
    rules = set(re.findall(r'^ASSAY_RULE\(\s*\w+,\s+"([a-z0-9-]+)"', (SOURCES / "base/rule_table.h").read_text(), re.M))
    page = (ROOT / "docs/reference/findings.md").read_text()
    own, lints = (
        set(re.findall(r"^\| `([a-z0-9-]+)` \| (?:error|warning|note)", (ROOT / "docs" / name).read_text(), re.M))
        for name in ("reference/findings.md", "guides/lint.md")
    )
    assert own | lints == rules
    for kind in re.findall(r'Explanation\{"([a-z-]+)"', code):
        assert f"`{kind}`" in page


def test_each_flag_is_documented():
    page = "".join(path.read_text() for path in ROOT.glob("docs/**/*.md"))
    for command in re.findall(r"^  ([a-z]+)  ", assay("--help").stdout, re.M):
        for flag in set(re.findall(r"--[a-z-]+", assay(command, "--help").stdout)) - {"--help"}:
            assert flag in page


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
        return re.sub(r"\d+\.\d s|(?<=closest to the bar).*", "", text)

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

    assert "ok: every node is right" in run(home / "bin/assay", "verify", DIGITS)
    assert str(home) in run(home / "bin/python", "-m", "assay", "engines")
    for file in ("include/assay/plugin.h", "lib/cmake/assay/assay-config.cmake", "lib/assay/python/assay_worker.py"):
        assert (home / file).exists()
    assert list(home.glob("lib/python3*/site-packages/assay/worker/engines/tvm/backend.py"))
    for program in ("bin/assay", "lib/assay/assay-worker", "lib/assay/testing/libassay_testing.so"):
        for name, found in re.findall(r"(\S+) => (.*) \(", run("/usr/bin/ldd", home / program)):
            assert found.startswith(str(home)) or re.match(r"lib(c|m|dl|rt|pthread)\.so", name), found
