"""Write a trained model in another program's format.

original: the folder that the original program opens with --use_ner_model.
onnx: model.onnx, with the tokenizer, labels.txt and task.json.
"""

from dataclasses import dataclass
from pathlib import Path

from cmvner.errors import InputError
from cmvner.taggers.bert import BertKind
from cmvner.taggers.bert.export import save_onnx, save_original
from cmvner.taggers.bert.sources import ModelSource, open_model
from cmvner.taggers.kinds import kind_in
from cmvner.util.console import notice
from cmvner.util.files import require_writable_folder
from cmvner.util.flags import REQUIRED, flag, parse_flags


@dataclass(frozen=True, kw_only=True)
class ExportFlags:
    ner_model_dir: str = flag(REQUIRED, "MODEL", "the trained model")
    format: str = flag(REQUIRED, ("original", "onnx"), "what to write")
    output_dir: str = flag(REQUIRED, "DIR", "a new or empty folder")


def main(arguments: list[str]) -> None:
    flags = parse_flags(ExportFlags, arguments, "ner.py export", __doc__)
    target = Path(flags.output_dir)
    for written in (target, target.resolve().parent):  # The draft is made beside the folder.
        require_writable_folder(written, "--output_dir")
    if target.is_dir() and any(target.iterdir()):
        raise InputError(f"{target}: is not empty; remove it, or choose another --output_dir")
    model = flags.ner_model_dir
    if not isinstance(kind := kind_in(model), BertKind):
        raise InputError(f"{model}: holds {kind.title}, and only BERT can be exported; train one")
    if flags.format == "original":
        _export_original(open_model(model), target)
    else:
        save_onnx(target, open_model(model))
        notice(f"{target / 'model.onnx'}: written; it maps input_ids and attention_mask to logits")


def _export_original(source: ModelSource, target: Path) -> None:
    save_original(target, source)
    # The original builds its windows by its flags, whatever the folder says.
    flags = f"--max_seq_length {source.trained_task().max_seq_length}"
    flags += " --do_lower_case" * source.tokenizer.do_lower_case
    flags += " --no_context" * source.nocontext
    flags += " --documentwise" * (source.trained_with.get("windows") == "documentwise")
    if position := source.trained_with.get("predict_position"):
        flags += f" --predict_position {position}"
    notice(f"{target}: written; run the original on it with --use_ner_model {flags}")
    if source.pad_id:
        notice(f"{target}: [PAD] has moved to id 0, so give it this vocab.txt as --vocab_file")
