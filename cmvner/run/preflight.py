"""Checks that a run will find its inputs, and be able to keep its results, before it starts."""

import re
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cmvner.corpus.reading import require_corpus_files
from cmvner.errors import InputError
from cmvner.run.outputs import FOLDERS, Outputs
from cmvner.settings import Settings
from cmvner.taggers.kinds import KINDS
from cmvner.taggers.storage import cards_in, holds_our_model
from cmvner.util.console import notice
from cmvner.util.files import SET_ASIDE, StrPath, recover_folder, require_writable_folder
from cmvner.util.locks import lock_file

# Saving replaces the whole folder, so it may hold nothing but an earlier model.
MODEL_FILES = {".DS_Store"}.union(*(kind.model_files for kind in KINDS.values()))


def check_paths(
    settings: Settings, in_memory: Container[str] = (), writes_results: bool = True
) -> None:
    for part, path in settings.data_files:
        if path not in in_memory:
            require_corpus(settings, f"{part}_data", path, or_pipe=True)
    if writes_results:
        _check_output_names(settings)
    for path in (*settings.brown_clusters, *settings.word2vec_clusters, *settings.word_vectors):
        if _is_from_recipe(settings, path) and not Path(path).exists():
            raise InputError(f"{path}: no such file; docs/taggers.md says how to get it")
    for folder in FOLDERS if writes_results else ():
        require_writable_folder(Path(settings.output_dir, folder), "--output_dir")
    if settings.checkpoint_dir:
        check_checkpoint_folder(settings)
    if settings.tensorboard and not settings.use_ner_model:
        require_writable_folder(Path(settings.tensorboard, settings.output_file), "--tensorboard")
        _require_outside_model(settings, "tensorboard")
    if settings.ner_model_dir and not settings.use_ner_model:
        _check_model_destination(settings, settings.ner_model_dir, writes_results)


def check_checkpoint_folder(settings: Settings) -> None:
    require_writable_folder(str(settings.checkpoint_dir), "--checkpoint_dir")
    _require_outside_model(settings, "checkpoint_dir")


def require_corpus(settings: Settings, flag: str, path: StrPath, or_pipe: bool = False) -> None:
    corpus = Path(path).parent.name
    if not _is_from_recipe(settings, path):
        cure = f"--{flag}"
    elif corpus == "conll2003":
        cure = "--data_dir, and put your own copy there: CoNLL-2003 needs a signed agreement"
    else:
        cure = f"--data_dir, and run scripts/get-data.sh{' basque' if corpus == 'basque' else ''}"
    require_corpus_files(path, cure, or_pipe)


def _is_from_recipe(settings: Settings, path: StrPath) -> bool:
    data_dir = Path(settings.data_dir).absolute()
    return bool(settings.recipe) and Path(path).absolute().is_relative_to(data_dir)


def _check_output_names(settings: Settings) -> None:
    outputs = Outputs(settings.output_dir, settings.output_file)
    replaced = set(map(Path.resolve, outputs.present()))
    for _, path in settings.data_files:
        if Path(path).resolve() in replaced:
            raise InputError(f"{path}: this run could overwrite it; choose another --output_file")
    if replaced:
        _check_set_aside(
            settings, settings.output_dir, f"{settings.output_file}: names an earlier run"
        )
    for file, owner in outputs.named_alike().items():
        is_of_dev = file.name.startswith(f"{settings.output_file}-dev-")
        if owner and (settings.dev_data if is_of_dev else settings.test_data):
            raise InputError(
                f'{file}: is of the run "{owner}", and this run could overwrite it; '
                "choose another --output_file"
            )


@contextmanager
def outputs_claimed(settings: Settings, writes_results: bool = True) -> Iterator[None]:
    """Refuse to run beside another run that will write the same files."""
    outputs = {}
    if writes_results:
        outputs["--output_file"] = Path(settings.output_dir, "output", settings.output_file)
    if settings.saves_model:
        outputs["--ner_model_dir"] = Path(str(settings.ner_model_dir))
    with ExitStack() as held:
        for flag, path in outputs.items():
            real = path.resolve()
            if not held.enter_context(lock_file(real.with_name(f".{real.name}.{flag[2:]}.lock"))):
                raise InputError(
                    f"{path}: another run is writing under this name; "
                    f"wait until it has ended, or choose another {flag}"
                )
        yield


def _check_model_destination(settings: Settings, folder: str, writes_results: bool) -> None:
    recover_folder(folder)
    target = Path(folder).resolve()
    for written in (target, target.parent):  # The new model is drafted beside the old one.
        require_writable_folder(written, "--ner_model_dir")
    if re.search("[\ud800-\udfff]", str(target)):  # The tokenizer's library could not save there.
        raise InputError(f"{target}: this path is not UTF-8; choose another --ner_model_dir")
    if target.is_mount():
        raise InputError(f"{folder}: is a mount point; give --ner_model_dir a folder inside it")
    for flag in ("output_dir", "bert_model", "frozen_bert"):
        _require_outside_model(settings, flag)
    present = {path.name for path in target.iterdir()} if target.is_dir() else set()
    known = MODEL_FILES | {card.name for card in cards_in(target)}
    foreign = present - known if holds_our_model(target) else present
    if foreign:
        raise InputError(
            f"{folder}: holds {min(foreign)}, which saving a model there would remove; "
            "move it, or choose another --ner_model_dir"
        )
    if present:
        root = settings.output_dir if writes_results else target.parent
        _check_set_aside(settings, root, f"{folder}: holds a model")


def _check_set_aside(settings: Settings, root: StrPath, what: str) -> None:
    if not settings.overwrite:
        require_writable_folder(Path(root, SET_ASIDE), "--output_dir, or give --overwrite")
    fate = "deleted" if settings.overwrite else "set aside, unless the new one is the same"
    notice(f"{what}; in the end it is {fate}")


def _require_outside_model(settings: Settings, flag: str) -> None:
    other, model = getattr(settings, flag), Path(str(settings.ner_model_dir))
    if other and settings.saves_model and Path(other).resolve().is_relative_to(model.resolve()):
        raise InputError(
            f"--{flag} {other} is inside --ner_model_dir {model}, which saving replaces; "
            "give the model a folder of its own"
        )
