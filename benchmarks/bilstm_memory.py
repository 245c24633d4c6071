"""Peak memory of training a BiLSTM on a corpus, and on ten copies of it.

Other flags go to ner.py, as in: bilstm_memory.py esp.train --word_vectors es.bin
Each run is stopped after its first steps, by when all the frozen embeddings are in memory.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STEPS = 30


def peak_megabytes(text: bytes, flags: list[str]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        (corpus := Path(folder, "train")).write_bytes(text)
        command = [sys.executable, str(ROOT / "ner.py"), "--tagger=bilstm", "--seed=1", *flags]
        command += [f"--train_data={corpus}", f"--test_data={ROOT}/examples/corpus/test.tsv"]
        command += [f"--output_dir={folder}", f"--log_steps={STEPS}"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            line = ""
            for line in process.stderr or ():
                if line.startswith(f"training: {STEPS}/"):
                    process.kill()
                    usage = os.wait4(process.pid, 0)[2]
                    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    sys.exit(f"training did not reach step {STEPS}: {line}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("corpus", type=Path, help="a column file")
    own, flags = parser.parse_known_args()
    for copies in (1, 10):
        peak = peak_megabytes((own.corpus.read_bytes() + b"\n\n") * copies, flags)
        print(f"{copies} times the corpus: {peak:,.0f} MiB", flush=True)


if __name__ == "__main__":
    main()
