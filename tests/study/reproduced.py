"""The runs in benchmarks/reproduction."""

import gzip
import json
import re
from dataclasses import asdict

from support import ROOT

from cmvner.corpus.read_options import ReadOptions
from cmvner.run.command_line import parse_settings
from cmvner.run.records import read_record
from cmvner.settings import with_precision

FOLDER = ROOT / "benchmarks" / "reproduction"
SPANISH = {"dev": "conll2002/esp.testa", "test": "conll2002/esp.testb"}


def record_of(name):
    return read_record(FOLDER / f"results-{name}.json")


def stored(name, part="test", kind="tags"):
    """A list of tags, or of confidences, for each sentence. The pattern admits no corpus text."""
    path = FOLDER / f"{name}{'-dev' * (part == 'dev')}.{kind}.gz"
    text = gzip.decompress(path.read_bytes()).decode("ascii")
    cell = {"tags": "O|[BI]-(PER|LOC|ORG|MISC)", "confidences": r"[01]\.\d{4}"}[kind]
    assert re.fullmatch(rf"((({cell})\n)+\n)+", text)
    return [sentence.split("\n") for sentence in text.split("\n\n")[:-1]]


def differences(flags, record):
    """The record's settings that the flags do not give. It lacks the flags that it predates."""
    settings = json.loads(json.dumps(asdict(parse_settings(flags))))
    recorded = with_precision(record["settings"])
    recorded["reading"] = asdict(ReadOptions(**recorded["reading"]))
    return {name: value for name, value in recorded.items() if value != settings[name]}
