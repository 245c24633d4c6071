"""Peak memory of `ner.py predict` on one long document, and on one ten times as long."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# What goes between words, and what after each sentence.
SHAPES = {
    "columns, one document": ("\n", "\n\n"),
    "raw text, no blank line": (" ", "\n"),
    "raw text, one line": (" ", " "),
}


def document(size: int, between_words: str, after_sentence: str) -> str:
    """The example corpus's sentences, over and over, until there are `size` words."""
    blocks = (ROOT / "examples/corpus/train.tsv").read_text(encoding="utf-8").strip().split("\n\n")
    sentences = [[row.split("\t")[0] for row in block.splitlines()] for block in blocks]
    sentences = [words for words in sentences if "-DOCSTART-" not in words]
    parts: list[str] = []
    while size > 0:
        words = sentences[len(parts) % len(sentences)]
        parts.append(between_words.join(words) + after_sentence)
        size -= len(words)
    return "".join(parts)


def peak_megabytes(model: str, text: str) -> float:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        flags = ["--ner_model_dir", model, "--test_data", file.name, "--votes", "4"]
        command = [sys.executable, str(ROOT / "ner.py"), "predict", *flags]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("predict failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ner_model_dir", default=str(ROOT / "tests/data/reference/ner-model"))
    parser.add_argument("--words", type=int, default=30_000, help="in the shorter document")
    flags = parser.parse_args()
    print(f"| Input | {flags.words:,} words | {10 * flags.words:,} words | Ratio |")
    print("|---|---|---|---|")
    for name, separators in SHAPES.items():
        small, large = (
            peak_megabytes(flags.ner_model_dir, document(size, *separators))
            for size in (flags.words, 10 * flags.words)
        )
        print(f"| {name} | {small:.0f} MiB | {large:.0f} MiB | {large / small:.2f} |", flush=True)


if __name__ == "__main__":
    main()
