"""Installs into .toolchain/ the toolchain of environment.yml, ONNX's sources, ONNX Runtime and OpenVINO's headers.

This runs on whatever Python the user has, with nothing but its standard library.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TOOLCHAIN = ROOT / ".toolchain"
ENVIRONMENT = TOOLCHAIN / "env"
MANIFEST = ROOT / "environment.yml"
TEST_ENVIRONMENT = TOOLCHAIN / "test-env"
TEST_MANIFEST = ROOT / "tests" / "environment.yml"

ONNX_SOURCES = TOOLCHAIN / "onnx"
SERVING = TOOLCHAIN / "serving"
ACCELERATORS = TOOLCHAIN / "accelerators"
LITERT = TOOLCHAIN / "litert"
OPENVINO_HEADERS = "openvino/include/openvino/c/"

ONNX = "1.24.0"
ONNXRUNTIME = "1.30.0"
OPENVINO = "2026.5.*"
ONNXRUNTIME_FOR_CUDA = "onnxruntime-gpu==1.32.0"
PERF_ANALYZER = "perf-analyzer==2.60.0"
RATTLER = ("py-rattler==0.30.*", "pyyaml==6.*")


def run(command: Sequence[str | Path], **variables: str) -> None:
    """Runs a command with the toolchain first on the path, and away from pip's isolated build environment."""
    environment = {key: value for key, value in os.environ.items() if key not in ("PYTHONPATH", "PYTHONHOME")}
    environment["PATH"] = f"{ENVIRONMENT / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}"
    done = subprocess.run([str(part) for part in command], env=environment | variables, cwd=ROOT, check=False)
    if done.returncode != 0:
        sys.exit(f"error: {Path(command[0]).name} failed with status {done.returncode}")


def install_with_rattler(manifest: Path, prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as packages:
        has_pip = subprocess.run([sys.executable, "-I", "-c", "import pip"], capture_output=True, check=False)
        python = Path(sys.executable)
        if has_pip.returncode != 0:
            run([python, "-m", "venv", Path(packages, "bootstrap")])
            python = Path(packages, "bootstrap", "bin", "python")
        run([python, "-m", "pip", "install", "--quiet", "--target", packages, *RATTLER])
        run([sys.executable, ROOT / "tools" / "rattler_install.py", manifest, prefix], PYTHONPATH=packages)


def install_environment(manifest: Path = MANIFEST, prefix: Path = ENVIRONMENT) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    manager = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if manager is None:
        install_with_rattler(manifest, prefix)
    else:
        run([manager, "env", "create", "--yes", "--prefix", prefix, "--file", manifest], MAMBA_NO_BANNER="1")


@contextmanager
def wheel_of(requirement: str) -> Iterator[zipfile.ZipFile]:
    with tempfile.TemporaryDirectory() as scratch:
        download = ["pip", "download", "--quiet", "--no-deps", "--only-binary", ":all:", "--dest", scratch, requirement]
        run([ENVIRONMENT / "bin" / "python", "-m", *download])
        with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
            yield wheel


def install_onnx() -> None:
    """Takes ONNX's C++ sources out of its wheel, for cmake/onnx.cmake. conda-forge's libonnx is releases behind."""
    shutil.rmtree(ONNX_SOURCES, ignore_errors=True)
    with wheel_of(f"onnx=={ONNX}") as wheel:
        endings = (".h", ".cc", ".proto", "/LICENSE", "/NOTICE")
        wheel.extractall(ONNX_SOURCES, [member for member in wheel.namelist() if member.endswith(endings)])
    messages = [f"onnx/onnx-{name}.proto" for name in ("ml", "operators-ml", "data")]
    run([ENVIRONMENT / "bin" / "protoc", f"--proto_path={ONNX_SOURCES}", f"--cpp_out={ONNX_SOURCES}", *messages])


def install_onnxruntime() -> None:
    """Takes the library out of its wheel. Depending on that package would overwrite a user's onnxruntime-gpu.

    The whole package is unpacked beside it for the tests, where assay's search for a library does not look.
    """
    folder, package = TOOLCHAIN / "onnxruntime", TOOLCHAIN / "onnxruntime-python"
    for stale in (folder, package):
        shutil.rmtree(stale, ignore_errors=True)
    folder.mkdir()
    with wheel_of(f"onnxruntime=={ONNXRUNTIME}") as wheel:
        wheel.extractall(package)
        for member in wheel.namelist():
            name = Path(member).name
            if name.startswith(("libonnxruntime", "LICENSE", "ThirdPartyNotices")):
                (folder / name).write_bytes(wheel.read(member))


def install_openvino_headers() -> None:
    """Takes the C headers out of OpenVINO's wheel. The worker loads the user's own library at run time."""
    shutil.rmtree(TOOLCHAIN / "openvino", ignore_errors=True)
    with wheel_of(f"openvino=={OPENVINO}") as wheel:
        wheel.extractall(TOOLCHAIN, [name for name in wheel.namelist() if name.startswith(OPENVINO_HEADERS)])


def install_group(group: str, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    python = ENVIRONMENT / "bin" / "python"
    run([python, "-m", "venv", "--without-pip", folder])
    run([python, "-m", "pip", "--python", folder / "bin" / "python", "install", "--quiet", "--group", group])


def packages_of(group: str) -> str:
    return (
        (ROOT / "pyproject.toml")
        .read_text()
        .partition("[dependency-groups]")[2]
        .partition(f"\n{group} = [")[2]
        .partition("\n]")[0]
    )


def install_accelerators() -> None:
    install_group("accelerators", ACCELERATORS)
    with wheel_of(ONNXRUNTIME_FOR_CUDA) as wheel:
        wheel.extractall(ACCELERATORS / "for-cuda", [name for name in wheel.namelist() if "/libonnxruntime" in name])


def install_serving_peers() -> None:
    install_group("serving", SERVING)
    python = ENVIRONMENT / "bin" / "python"
    anyway = ["--no-deps", "--only-binary", ":all:", "--platform", "manylinux_2_38_x86_64"]
    run(
        [
            python,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--root-user-action=ignore",
            *anyway,
            "--target",
            SERVING / "analyzer",
            PERF_ANALYZER,
        ]
    )


def list_licenses() -> None:
    """Writes the licence of each package that has a library, since the wheel carries some of those."""
    parts = ["The libraries in this folder come from these packages of conda-forge, or from some of them."]
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if not any(name.startswith("lib/lib") and ".so" in name for name in package["files"]):
            continue
        parts.append(f"==== {package['name']} {package['version']}: {package.get('license')}")
        texts = Path(package.get("extracted_package_dir") or ENVIRONMENT, "info", "licenses").rglob("*")
        parts += [text.read_text(errors="replace") for text in sorted(texts) if text.is_file()]
    parts.append(f"==== onnx {ONNX}, which is compiled into the program: Apache-2.0")
    parts += [text.read_text() for text in sorted(ONNX_SOURCES.glob("*.dist-info/licenses/*"))]
    (TOOLCHAIN / "licenses.txt").write_text("\n\n".join(parts))


def install_web_packages() -> None:
    run([ENVIRONMENT / "bin" / "npm", "--prefix", ROOT / "web", "--silent", "ci"])


def once(name: str, recipe: str, install: Callable[[], None]) -> None:
    """Installs unless that was done from the same recipe, in this same place."""
    stamp = TOOLCHAIN / f"{name}.stamp"
    digest = hashlib.sha256(f"{ROOT}\n{recipe}".encode()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing the {name} into {TOOLCHAIN}", flush=True)
    stamp.unlink(missing_ok=True)
    install()
    stamp.write_text(digest)


def provision() -> None:
    if platform.system() != "Linux":
        sys.exit("error: assay builds on Linux only")
    TOOLCHAIN.mkdir(exist_ok=True)
    once("environment", MANIFEST.read_text(), install_environment)
    once("sources of ONNX", f"{ONNX}{MANIFEST.read_text()}", install_onnx)
    once("licences", f"{ONNX}{MANIFEST.read_text()}", list_licenses)
    once("onnxruntime", f"{ONNXRUNTIME}, with its package", install_onnxruntime)
    once("headers of OpenVINO", OPENVINO, install_openvino_headers)
    if not (ROOT / "web" / "node_modules").exists():
        (TOOLCHAIN / "viewer's packages.stamp").unlink(missing_ok=True)
    once("viewer's packages", (ROOT / "web" / "package-lock.json").read_text(), install_web_packages)


if __name__ == "__main__":
    provision()
    if sys.argv[1:] == ["--tests"]:
        once("test tools", TEST_MANIFEST.read_text(), lambda: install_environment(TEST_MANIFEST, TEST_ENVIRONMENT))
        once("serving peers", f"{packages_of('serving')}{PERF_ANALYZER}{MANIFEST.read_text()}", install_serving_peers)
        recipe = f"{packages_of('accelerators')}{ONNXRUNTIME_FOR_CUDA}{MANIFEST.read_text()}"
        once("accelerators", recipe, install_accelerators)
        once("litert", f"{packages_of('litert')}{MANIFEST.read_text()}", lambda: install_group("litert", LITERT))
