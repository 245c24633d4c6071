"""Writing a model as a Hugging Face token-classification folder."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from cmvner.corpus.tokenizers import Tokenizer, import_transformers
from cmvner.taggers.bert.config import (
    POSITIONS,
    SEGMENTS,
    EncoderConfig,
    RenumberedConfig,
    is_kernel,
    renamed,
)
from cmvner.taggers.storage import model_draft
from cmvner.util.files import StrPath
from common import Task

# Readers of version 1 ignore added tokens and RoBERTa's pad_token_id. A model that depends on
# neither is still saved as version 1.
FORMAT_VERSION = 2


def save_model(
    folder: StrPath,
    config: EncoderConfig,
    task: Task,
    tokenizer: Tokenizer,
    arrays: Iterable[tuple[str, np.ndarray]],
    trained_with: Mapping[str, Any] | None = None,
) -> None:
    pad_id = tokenizer.vocab[tokenizer.pad_token]
    if config.is_roberta and pad_id != 1 and not isinstance(config, RenumberedConfig):
        config, arrays = _renumbered(config, arrays, pad_id)
    is_plain = not tokenizer.added_tokens and not isinstance(config, RenumberedConfig)
    tensors = _pytorch_tensors(config, arrays)
    description = import_transformers().AutoConfig.for_model(
        **{"pad_token_id": pad_id} | _their_settings(config),
        architectures=[config.architecture.token_classifier],
        id2label=dict(enumerate(task.labels)),
        label2id={label: index for index, label in enumerate(task.labels)},
        format_version=1 if is_plain else FORMAT_VERSION,
        do_lower_case=tokenizer.do_lower_case,
        max_seq_length=task.max_seq_length,
        nocontext=task.nocontext,
        crf=task.crf,
        closing_sep=task.closing_sep,
        trained_with=dict(trained_with or {}),
    )
    with model_draft(folder, task.labels) as draft:
        description.save_pretrained(draft)
        labels = "".join(f"{label}\n" for label in task.labels)
        (draft / "labels.txt").write_text(labels, encoding="utf-8")
        tokenizer.save(draft, task.max_seq_length)
        try:
            save_file(tensors, draft / "model.safetensors", metadata={"format": "pt"})
        except Exception as error:  # This writer is in Rust, and a full disk is no OSError.
            raise OSError(str(error)) from error
        # safetensors makes its file private, and a model is often shared within a project.
        (draft / "model.safetensors").chmod((draft / "labels.txt").stat().st_mode)


def _renumbered(
    config: EncoderConfig, arrays: Iterable[tuple[str, np.ndarray]], pad_id: int
) -> tuple[EncoderConfig, Iterable[tuple[str, np.ndarray]]]:
    """Move the rows of the positions to where transformers reads them, after `pad_id`."""

    def moved(table: np.ndarray) -> np.ndarray:
        return np.pad(table[config.first_position :], [(pad_id + 1, 0), (0, 0)])

    changes: dict[str, Any] = {
        "pad_token_id": pad_id,
        "max_position_embeddings": pad_id + 1 + config.longest_window,
    }
    arrays = ((name, moved(array) if name == POSITIONS else array) for name, array in arrays)
    return RenumberedConfig(**asdict(config) | changes), arrays


def _pytorch_tensors(
    config: EncoderConfig, arrays: Iterable[tuple[str, np.ndarray]]
) -> dict[str, np.ndarray]:
    architecture = config.architecture
    # Transposing each as it comes keeps only one copy of the model in memory.
    tensors = {n: np.ascontiguousarray(array.T if is_kernel(n) else array) for n, array in arrays}
    if not architecture.has_segments:
        # Training has moved the row that stood in. It is added at every position, so it goes there.
        tensors[POSITIONS] = tensors[POSITIONS] + tensors.pop(SEGMENTS)
    renames = [*architecture.tensor_names, (r"^(?!classifier\.|crf\.)", f"{architecture.root}.")]
    return {renamed(name, renames): tensor for name, tensor in tensors.items()}


def _their_settings(config: EncoderConfig) -> dict[str, Any]:
    ours = asdict(config) | {"attention_probs_dropout_prob": 0.0, "classifier_dropout": 0.0}
    keys, fixed = config.architecture.config_keys, config.architecture.fixed
    return {keys.get(name, name): value for name, value in ours.items() if name not in fixed}
