"""Runs the commands of docs/walkthrough.md, and compares their output with the page's."""

import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from support import ROOT

from cmvner.serving import server

PAGE = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")
ADDRESS = "http://127.0.0.1:8080/"
SCORE = re.compile(r"(?<= )(\d+\.\d\d)\b")


def steps():
    """Each command, with the lines shown under it."""
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL):
        for step in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            yield command, shown


def check(shown, output):
    """… stands for any text. Another processor may move a score by a few points."""
    lines = [" ".join(line.split()) for line in output.splitlines()]
    for line in shown:
        parts = SCORE.split(" ".join(line.split()))  # text and scores in turn
        texts = (re.escape(text).replace("…", ".*") for text in parts[::2])
        pattern = SCORE.pattern.join(texts)
        match = next(filter(None, (re.fullmatch(pattern, own) for own in lines)), None)
        assert match, output
        expected = list(map(float, parts[1::2]))
        assert list(map(float, match.groups())) == pytest.approx(expected, abs=5), output


def in_shell(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "no_proxy": "127.0.0.1"}
    return subprocess.check_output(
        command, shell=True, env=environment, encoding="utf-8", timeout=600
    )


def test_a_score_of_nothing_is_not_the_pages():
    check(["test D-CMV 91.67 …"], "test  D-CMV  90.15  90.15")
    with pytest.raises(AssertionError):
        check(["test D-CMV 91.67 …"], "test  D-CMV  0.00  0.00")


@pytest.mark.slow
def test_the_walkthrough(cli, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("examples", "conlleval.py"):
        Path(name).symlink_to(ROOT / name)
    *before, (serve, announced), (ask, answer) = steps()

    def run(command):
        """ner.py runs in this process, so that TensorFlow starts only once."""
        if not command.startswith("python ner.py "):
            return in_shell(command)
        command, _, file = command.partition(" > ")
        status, out, err = cli(*shlex.split(command)[2:])
        assert status == 0, err
        if file:
            Path(file).write_text(out, encoding="utf-8")
        return err if file else err + out

    for command, shown in before:
        check(shown, run(command))

    create_server, addresses = server.create_server, []

    def asked_once(app, listener):
        service = create_server(app, listener)
        thread = threading.Thread(target=service.run, daemon=True)

        def ask_and_stop():
            thread.start()
            addresses.append(server.url_of(listener))
            try:
                check(answer, in_shell(ask.replace(ADDRESS, addresses[0])))
            finally:
                service.task_dispatcher.shutdown()
                service.trigger.pull_trigger(lambda: service.asyncore.close_all(service._map))
                thread.join()

        service.run = ask_and_stop
        return service

    monkeypatch.setattr(server, "create_server", asked_once)
    check(announced, run(f"{serve} --port 0").replace(addresses[0], ADDRESS))

    [program] = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
    exec(program, {})
    check([program.rpartition("# ")[2].removesuffix(", …\n")], capsys.readouterr().out)
