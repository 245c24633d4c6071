"""Writing a model for another program: as the original's folder, or as ONNX."""

from dataclasses import asdict

from cmvner.errors import InputError, import_extra
from cmvner.taggers.bert.config import PIECES, POSITIONS
from cmvner.taggers.bert.keras_bert_file import write_hdf5
from cmvner.taggers.bert.sources import ModelSource
from cmvner.util.files import StrPath, atomic_folder, read_json, shield, write_json

ONNX_FOLDER_VERSION = 1


def save_onnx(folder: StrPath, source: ModelSource) -> None:
    task = source.trained_task()
    graph = import_extra("cmvner.taggers.bert.onnx_graph", "engine").OnnxGraph(source, task)
    with atomic_folder(folder) as draft:
        shield(draft, source.weights.path)
        graph.save_for_padded_windows(draft / "model.onnx")
        source.tokenizer.save(draft, task.max_seq_length)
        (draft / "labels.txt").write_bytes("".join(f"{tag}\n" for tag in task.labels).encode())
        write_json(draft / "task.json", {"format_version": ONNX_FOLDER_VERSION, **asdict(task)})


def save_original(folder: StrPath, source: ModelSource) -> None:
    """A model that would tag otherwise in the original is refused."""
    task = source.trained_task()
    _require_expressible(source)
    source.check()
    arrays = dict(source.tensors(task, seed=0))
    arrays[POSITIONS] = arrays[POSITIONS][: task.max_seq_length]

    # A piece that a vocabulary repeats has its last id, and the earlier line only holds a place.
    by_id = {index: piece for piece, index in source.tokenizer.vocab.items()}
    pieces = [by_id.get(index, f"[repeated{index}]") for index in range(max(by_id) + 1)]
    # keras-bert masks id 0, so [PAD] changes places with whatever has that id.
    pad = source.pad_id
    pieces[0], pieces[pad] = pieces[pad], pieces[0]
    arrays[PIECES][[0, pad]] = arrays[PIECES][[pad, 0]]

    config = {
        "do_lower_case": source.tokenizer.do_lower_case,
        "max_seq_length": task.max_seq_length,
        **({"nocontext": True} if task.nocontext else {}),  # for us; the original ignores it
    }
    with atomic_folder(folder) as draft:
        shield(draft, source.weights.path)
        write_hdf5(draft / "model.hdf5", source.config, task, arrays)
        for name, lines in (("vocab.txt", pieces), ("labels.txt", task.labels)):
            (draft / name).write_bytes("".join(f"{line}\n" for line in lines).encode())
        write_json(draft / "config.json", config)


def _require_expressible(source: ModelSource) -> None:
    settings = source.tokenizer.vocabulary_file.with_name("tokenizer_config.json")
    stated = read_json(settings) if settings.is_file() else {}
    accents, chinese = stated.get("strip_accents"), stated.get("tokenize_chinese_chars", True)
    obstacles = [
        (source.config.is_roberta, "is a RoBERTa, and the original runs only BERT; train a BERT"),
        (
            source.config.projects_embeddings,
            "has a layer that widens its embeddings, and the original has none; train a BERT",
        ),
        (
            bool(source.tokenizer.added_tokens),
            "its tokenizer has added tokens, which the original would split into other pieces; "
            "train from a model without them, or export it with --format onnx",
        ),
        (source.crf, "has a CRF, and the original has none; train it without --crf"),
        (
            accents not in (None, source.tokenizer.do_lower_case),
            f"its tokenizer has strip_accents={accents}, and the original strips accents exactly "
            "when it lowers the case; train from a model without that setting",
        ),
        (
            not chinese,
            "its tokenizer has tokenize_chinese_chars=False, and the original always splits "
            "Chinese characters; train from a model without that setting",
        ),
        (
            source.closing_sep,
            "its head needs a [SEP] at the end of each window, which the original does not put "
            "there; fine-tune it first, with --bert_model, --train_data and --ner_model_dir",
        ),
    ]
    for applies, reason in obstacles:
        if applies:
            raise InputError(f"{source.name}: {reason}")
