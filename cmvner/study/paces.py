"""What `doctor` measured of a model on a device, from which a grid reckons its hours."""

from dataclasses import asdict, dataclass
from pathlib import Path

from cmvner.errors import InputError
from cmvner.settings import Settings
from cmvner.util.files import StrPath, read_json, require_known_format, write_json
from cmvner.util.hub import split_revision

FORMAT_VERSION = 1
PACE_FILE = "doctor.json"


@dataclass(frozen=True)
class Work:
    """What decides the cost of a window."""

    model: str
    max_seq_length: int
    nocontext: bool
    crf: bool
    precision: str
    num_gpus: int
    freeze_encoder: bool = False


@dataclass(frozen=True)
class Pace:
    work: Work
    batch_size: int
    device: str
    seconds_a_step: float
    seconds_a_predicted_window: float
    seconds_to_start: float  # loading and compiling, which each run pays once
    peak_memory_bytes: int  # of one GPU, or of the process on the CPU

    def __str__(self) -> str:
        return (
            f"{self.work.model} on {self.device} takes {self.seconds_a_step:.3g} s a step of "
            f"{self.batch_size} windows, {self.seconds_a_predicted_window:.3g} s a predicted "
            f"window, {self.seconds_to_start:.0f} s to start, and at most "
            f"{self.peak_memory_bytes / 1e9:.1f} GB"
        )


def work_of(settings: Settings, on_gpu: bool = True) -> Work:
    """A model goes by the last part of its name, which a fetched folder shares with the hub."""
    model = Path(settings.bert_model or Path(settings.bert_config_file or "").parent)
    return Work(
        split_revision(model.resolve().name)[0],
        settings.max_seq_length,
        settings.nocontext,
        settings.crf,
        settings.precision,
        settings.num_gpus if on_gpu else 0,
        settings.freeze_encoder,
    )


def read_paces(path: StrPath) -> list[Pace]:
    if not Path(path).exists():
        return []
    stored = read_json(path)
    try:
        require_known_format(path, stored["format_version"], FORMAT_VERSION)
        return [Pace(**pace | {"work": Work(**pace["work"])}) for pace in stored["paces"]]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path}: was not written by `ner.py doctor`; move it away") from error


def add_pace(path: StrPath, new: Pace) -> None:
    """The file keeps the latest measurement of each work and batch size."""
    latest = {(pace.work, pace.batch_size): pace for pace in (*read_paces(path), new)}
    write_json(path, {"format_version": FORMAT_VERSION, "paces": [*map(asdict, latest.values())]})
