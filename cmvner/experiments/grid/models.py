"""A run's pretrained model, as far as this machine has it without a download."""

from dataclasses import replace
from pathlib import Path

from cmvner.hub import HUB_NAME
from cmvner.neural.sources import ModelSource
from cmvner.options import Settings


def local_model(settings: Settings) -> ModelSource | None:
    """None for a hub name whose model is not in the hub's cache."""
    from cmvner.loading import open_pretrained

    model = settings.bert_model or ""
    name, _, revision = model.partition("@")
    if Path(model).exists() or not HUB_NAME.fullmatch(name):
        return open_pretrained(settings)

    from huggingface_hub import try_to_load_from_cache

    for weights in ("model.safetensors", "tf_model.h5"):
        if isinstance(
            file := try_to_load_from_cache(name, weights, revision=revision or None), str
        ):
            return open_pretrained(replace(settings, bert_model=str(Path(file).parent)))
    return None
