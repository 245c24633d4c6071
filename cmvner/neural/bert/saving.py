"""Writing a model as a Hugging Face token-classification folder."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
from safetensors.numpy import save_file

from cmvner.base.files import StrPath, atomic_folder
from cmvner.corpus.tokenizers import Tokenizer, import_transformers
from cmvner.neural.bert.architectures import renamed
from cmvner.neural.bert.config import POSITIONS, SEGMENTS, EncoderConfig, Task, is_kernel

FORMAT_VERSION = 1


def save_model(
    folder: StrPath,
    config: EncoderConfig,
    task: Task,
    tokenizer: Tokenizer,
    arrays: Iterable[tuple[str, np.ndarray]],
    trained_with: Mapping[str, Any] | None = None,
) -> None:
    tensors = _pytorch_tensors(config, arrays)
    description = import_transformers().AutoConfig.for_model(
        **_their_settings(config),
        architectures=[config.architecture.token_classifier],
        id2label=dict(enumerate(task.labels)),
        label2id={label: index for index, label in enumerate(task.labels)},
        pad_token_id=tokenizer.vocab[tokenizer.pad_token],
        format_version=FORMAT_VERSION,
        do_lower_case=tokenizer.do_lower_case,
        max_seq_length=task.max_seq_length,
        nocontext=task.nocontext,
        crf=task.crf,
        closing_sep=task.closing_sep,
        trained_with=dict(trained_with or {}),
    )
    with atomic_folder(folder) as draft:
        description.save_pretrained(draft)
        labels = "".join(f"{label}\n" for label in task.labels)
        (draft / "labels.txt").write_text(labels, encoding="utf-8")
        try:
            tokenizer.save(draft)
            save_file(tensors, draft / "model.safetensors", metadata={"format": "pt"})
        except Exception as error:  # These writers are in Rust, and a full disk is no OSError.
            raise OSError(str(error)) from error
        # safetensors makes its file private, and a model is often shared within a project.
        (draft / "model.safetensors").chmod((draft / "labels.txt").stat().st_mode)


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
