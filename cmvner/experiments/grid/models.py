"""A run's pretrained model, as far as this machine has it without a download."""

from pathlib import Path

from cmvner.hub import HUB_NAME, cached_folder
from cmvner.neural.sources import ModelSource
from cmvner.options import Settings


def local_model(settings: Settings) -> ModelSource | None:
    """None for a hub name whose model is not in the hub's cache."""
    from cmvner.loading import open_pretrained

    model = settings.bert_model or ""
    if HUB_NAME.fullmatch(model) and not Path(model).exists() and not cached_folder(model):
        return None
    return open_pretrained(settings)
