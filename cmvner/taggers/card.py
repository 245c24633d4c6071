"""The model card: a README.md that says what a saved model is, and how to call it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cmvner.corpus.reading import is_model_labelled
from cmvner.corpus.tokenizers import ROBERTA_TYPES
from cmvner.scoring import Counts, Scores
from cmvner.settings import Effect, Settings, flags_with
from cmvner.util.console import percent
from cmvner.util.files import atomic_file, read_json
from cmvner.util.hub import HUB_PREFIX, is_hub_name

CARD = "README.md"
ScoresByPart = Mapping[str, Mapping[str, Scores]]

_TITLES = {"bert": "BERT", "bilstm": "a BiLSTM-CRF", "perceptron": "an averaged perceptron"}
_HABITS = (
    "max_seq_length",
    "windows",
    "predict_position",
    "do_lower_case",
    "crf",
    "language",
    "label_map",
)
_EXAMPLE = "Ada Berg left Oslo."
_CALL = f"""\
## Use

With cmv-ner installed, run this in the model's folder, or put the folder's path in place of `"."`.

```python
import ner

for entity in ner.load(".").tag("{_EXAMPLE}"):
    print(entity.type, entity.text, entity.start, entity.end)
```"""
_PIPELINE = """\
Hugging Face's `pipeline` also runs the model, on PyTorch. It takes no votes and ignores a CRF, so
the scores of cmv-ner do not hold for it. Without `stride`, it tags only the start of a long text.

```python
from transformers import pipeline

tag = pipeline("token-classification", model=".", aggregation_strategy="{0}", stride={1})
print(tag("{2}"))
```"""


def write_card(
    folder: Path,
    labels: Sequence[str],
    run: Settings | None,
    scores: ScoresByPart,
    kept_epoch: int | None = None,
) -> None:
    """Describe the model in `folder`. The `run` that trained it names its data and its sources."""
    config = read_json(folder / "config.json")
    kind = config.get("tagger", "bert")
    paragraphs = [
        _metadata(config, run),
        f"# Named entity recognition with {_TITLES[kind]}",
        f"The model's labels are {', '.join(map(_code, labels))}.",
        _CALL,
    ]
    if kind == "bert":
        # "first" joins pieces into words, whose ends it can find only in a WordPiece vocabulary.
        strategy = "simple" if config["model_type"] in ROBERTA_TYPES else "first"
        paragraphs.append(_PIPELINE.format(strategy, config["max_seq_length"] // 4, _EXAMPLE))
    if settings := "\n".join(_setting_lines(config, run)):
        paragraphs += ["## Training", settings]
    for path in filter(is_model_labelled, run.train_files if run else ()):
        paragraphs.append(f"The training file {_code(Path(path).name)} is model-labelled.")
    if kept_epoch and "dev" in scores:
        paragraphs.append(
            f"These are the weights of epoch {kept_epoch}. The development data chose it, so the "
            "scores on that data lean high."
        )
    for part, by_method in scores.items():
        title = "development" if part == "dev" else part
        paragraphs += [f"## Scores on the {title} data", _score_table(by_method)]
    with atomic_file(folder / CARD) as file:
        file.write(_with_checksum("\n\n".join(paragraphs)))


def is_edited(card: Path) -> bool:
    """Whether the file is there, and is not as `write_card` left it."""
    if not card.is_file():
        return False
    text = card.read_text(encoding="utf-8", errors="replace")
    return text != _with_checksum(text.rpartition("\n\n")[0])


def _with_checksum(text: str) -> str:
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    return (
        f"{text}\n\n<!-- You may edit this card. cmv-ner can tell by a checksum: {checksum} -->\n"
    )


def _metadata(config: Mapping[str, Any], run: Settings | None) -> str:
    """The hub's YAML header. Its values are JSON, since YAML reads a bare `no` as false."""
    fields = {
        "pipeline_tag": "token-classification",
        "library_name": "cmv-ner" if "tagger" in config else "transformers",
        "language": config["trained_with"].get("language"),
    }
    if run and run.bert_model and is_hub_name(run.bert_model):
        fields["base_model"] = run.bert_model.removeprefix(HUB_PREFIX).partition("@")[0]
    lines = (f"{key}: {json.dumps(value)}" for key, value in fields.items() if value)
    return "\n".join(["---", *lines, "---"])


def _setting_lines(config: Mapping[str, Any], run: Settings | None) -> Iterator[str]:
    stored = {**config, **config["trained_with"]}
    settings = _sources(run) if run else {}
    settings |= {name: stored.get(name) for name in (*_HABITS, *flags_with(Effect.SAVED))}
    for name, value in settings.items():
        values = value if isinstance(value, list | tuple) else [value]
        if value is True:
            yield f"- `{name}`"
        elif value is not False and value not in (None, "") and values:
            yield f"- `{name}`: {', '.join(map(_code, values))}"


def _sources(run: Settings) -> dict[str, Any]:
    """The models and files that the run read, without the folders that they were in."""
    sources = {}
    for flag in (*flags_with(Effect.SOURCE), "train_data", "dev_data", "test_data"):
        given = getattr(run, flag) or []
        paths = [given] if isinstance(given, str) else given
        if flag == "init_checkpoint":  # Google's files have the same names in every model.
            sources[flag] = [Path(path).absolute().parent.name for path in paths]
        elif flag in ("bert_model", "frozen_bert") and all(map(is_hub_name, paths)):
            sources[flag] = paths
        elif flag not in ("tagger", "vocab_file", "bert_config_file"):
            sources[flag] = [Path(path).absolute().name for path in paths]
    return sources


def _score_table(by_method: Mapping[str, Scores]) -> str:
    """Each method in total, and then each type by the method that `tag` takes by default."""
    methods = [method for method in by_method if not method.isdigit()]  # not the start positions
    default = next((name for name in methods if name.endswith(("CMVV", "NCV"))), methods[0])
    rows: list[tuple[str, str, Counts]] = [(name, "all", by_method[name]) for name in methods]
    for name, counts in by_method[default].by_type.items():
        rows.append((default, _code(name).replace("|", r"\|") if name else "untyped", counts))
    lines = [
        f"The scores are in percent, and count whole entities. The default method is {default}.\n",
        "| Method | Type | Entities | Precision | Recall | F1 |",
        "|---|---|--:|--:|--:|--:|",
    ]
    for method, name, counts in rows:
        figures = " | ".join(map(percent, (counts.precision, counts.recall, counts.f1)))
        lines.append(f"| {method} | {name} | {counts.gold:,} | {figures} |")
    return "\n".join(lines)


def _code(value: object) -> str:
    """A code span on one line, in which Markdown sees no markup."""
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))
    fence = "`" + max(re.findall("`+", text), default="")
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
