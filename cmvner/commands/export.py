"""Write a trained model in another program's format.

original: the folder that the original program opens with --use_ner_model.
onnx: model.onnx, with the tokenizer, labels.txt and task.json.
"""

from dataclasses import asdict
from pathlib import Path

from cmvner.errors import InputError, import_extra
from cmvner.taggers.bert import BertKind
from cmvner.taggers.bert.original_folder import save_original
from cmvner.taggers.bert.sources import ModelSource, open_model
from cmvner.taggers.kinds import kind_in
from cmvner.util.console import Parser, flag_adder, notice
from cmvner.util.files import atomic_folder, require_writable_folder, write_json
from cmvner.util.permissions import shield

ONNX_FOLDER_VERSION = 1


def main(arguments: list[str]) -> None:
    parser = Parser(prog="ner.py export", description=__doc__)
    add = flag_adder(parser)
    add("--ner_model_dir MODEL", "the trained model", required=True)
    add("--format", "what to write", required=True, choices=list(FORMATS))
    add("--output_dir DIR", "a new or empty folder", required=True)
    flags = parser.parse_args(arguments)

    target = Path(flags.output_dir)
    for written in (target, target.resolve().parent):  # The draft is made beside the folder.
        require_writable_folder(written, "--output_dir")
    if target.is_dir() and any(target.iterdir()):
        raise InputError(f"{target}: is not empty; remove it, or choose another --output_dir")
    model = flags.ner_model_dir
    if not isinstance(kind := kind_in(model), BertKind):
        raise InputError(f"{model}: holds {kind.title}, and only BERT can be exported; train one")
    FORMATS[flags.format](open_model(model), target)


def _export_original(source: ModelSource, target: Path) -> None:
    save_original(target, source)
    # The original builds its windows by its flags, whatever the folder says.
    flags = f"--max_seq_length {source.trained_task().max_seq_length}"
    flags += " --do_lower_case" * source.tokenizer.do_lower_case
    flags += " --no_context" * source.nocontext
    notice(f"{target}: written; run the original on it with --use_ner_model {flags}")
    if source.pad_id:
        notice(f"{target}: [PAD] has moved to id 0, so give it this vocab.txt as --vocab_file")


def _export_onnx(source: ModelSource, target: Path) -> None:
    task = source.trained_task()
    graph = import_extra("cmvner.taggers.bert.onnx_graph", "engine").OnnxGraph(source, task)
    with atomic_folder(target) as draft:
        shield(draft, source.weights.path)
        graph.save_for_padded_windows(draft / "model.onnx")
        source.tokenizer.save(draft)
        (draft / "labels.txt").write_bytes("".join(f"{tag}\n" for tag in task.labels).encode())
        write_json(draft / "task.json", {"format_version": ONNX_FOLDER_VERSION, **asdict(task)})
    notice(f"{target / 'model.onnx'}: written; it maps input_ids and attention_mask to logits")


FORMATS = {"original": _export_original, "onnx": _export_onnx}
