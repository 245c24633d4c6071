"""`cmv-ner` runs the main job outside the checkout."""

import shutil
import site
import subprocess
import sys
import sysconfig
import venv

import pytest
from support import ROOT, tiny_run


def call(*command, **options):
    finished = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


@pytest.fixture
def source(tmp_path):
    """A repository of the sources as they stand now, committed or not."""
    folder = tmp_path / "source"
    shutil.copytree(
        ROOT / "cmvner", folder / "cmvner", ignore=shutil.ignore_patterns("__pycache__")
    )
    for file in [
        *ROOT.glob("*.py"),
        *(ROOT / n for n in ("README.md", "LICENSE", "pyproject.toml")),
    ]:
        shutil.copy(file, folder)
    call("git", "init", cwd=folder)
    call("git", "add", ".", cwd=folder)
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    call("git", *identity, "commit", "--no-gpg-sign", "-m", "Snapshot", cwd=folder)
    return folder


@pytest.mark.parametrize("form", ["wheel", "git"])
@pytest.mark.slow
def test_the_installed_command(form, source, small_corpus, tmp_path):
    # A fresh environment that borrows this one's libraries, since TensorFlow takes minutes.
    environment, work = tmp_path / "environment", tmp_path / "work"
    venv.create(environment)
    python = environment / "bin" / "python"
    packages = environment / "lib" / f"python{sysconfig.get_python_version()}" / "site-packages"
    (packages / "libraries.pth").write_text("\n".join(site.getsitepackages()))

    requirement = f"git+{source.as_uri()}"
    if form == "wheel":
        call(sys.executable, "-m", "build", "--wheel", "--no-isolation", source)
        [requirement] = source.glob("dist/*.whl")
    offline = "--no-deps", "--no-build-isolation", "--ignore-installed"
    call(python, "-m", "pip", "install", *offline, requirement)
    shipped = {path.relative_to(source) for path in source.glob("cmvner/**/*.*")}
    shutil.rmtree(source)
    assert all((packages / path).is_file() for path in shipped)

    work.mkdir()
    (work / "common.py").write_text("raise SystemExit('the user has a common.py too')")
    out = call(environment / "bin" / "cmv-ner", *tiny_run(small_corpus, "."), cwd=work)
    assert "CMVP" in out
    assert (work / "model" / "model.safetensors").is_file()
    assert str(packages) in call(python, "-c", "import ner; print(ner.__file__)", cwd=tmp_path)
