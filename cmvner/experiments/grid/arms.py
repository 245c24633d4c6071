"""From flags to the arms of a grid, and whether those may join what a folder already holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from cmvner.errors import InputError
from cmvner.experiments.grid.plan import FINAL, PLAN_FILE, SEARCH, Arm, Grid, point_flags
from cmvner.experiments.grid.runs import Run, State
from cmvner.experiments.recipes import RECIPES, SETUPS, Recipe, find_recipe, recipe_name
from cmvner.files import require_file, sha256_of
from cmvner.options import Settings, parse_settings
from cmvner.preflight import require_corpus

# The thesis's Table 5.7, in the order of Point's fields, and its five repetitions.
THESIS_VALUES: dict[str, list[Any]] = {
    "num_train_epochs": [1, 2, 3, 4],
    "batch_size": [2, 4, 8, 16],
    "learning_rate": [2e-5, 3e-5, 5e-5],
}
THESIS_SEEDS = [1, 2, 3, 4, 5]

_DATA_FLAGS = ("train_data", "dev_data", "test_data")
# The grid gives these to each run itself, or they make no sense in a search.
_REFUSED_FLAGS = {
    "checkpoint_dir": "each run has a folder of its own",
    "train_on_dev": "the final runs are made both with and without it",
    "ner_model_dir": "every run would save there; train the chosen settings once more to save them",
    "use_ner_model": "a grid trains its models",
}
# These move no score, or are compared otherwise: the data files by their content.
_UNSTORED_SETTINGS = (
    *("checkpoint_steps", "checkpoint_minutes", "log_steps"),
    *("recipe", "output_file", "data_dir", "models_dir"),
    *_DATA_FLAGS,
    *THESIS_VALUES,
)
# These may change on the way, say after running out of memory, though no checkpoint survives that.
_DEVICE_SETTINGS = ("num_gpus", "cpu_replicas", "accumulation_steps")


@dataclass(frozen=True)
class Request:
    recipes: Sequence[str]
    flags: list[str]  # of the main command
    values: dict[str, list[Any]]  # those that take the place of the thesis's
    seeds: list[int]
    published: bool
    sentence_in_context: bool
    windows_per_gpu: int | None


def arms_of(request: Request) -> list[Arm]:
    """Every run's flags are checked here, and not hours later in a queue."""
    if not request.recipes:
        return [_arm(request, [])]
    groups: dict[tuple[str, bool], list[Recipe]] = {}
    for recipe in _recipes(request.recipes):
        groups.setdefault((recipe.model, recipe.method == "Single"), []).append(recipe)
    return [_arm(request, recipes) for recipes in groups.values()]


def merged(old: Grid, arms: list[Arm]) -> tuple[Grid, list[Run]]:
    """The folder's grid with these arms, and the runs whose attempts no longer count.

    Results bind an arm to its settings. One that has none gives way, so a typo costs no folder.
    """
    new = {arm.name: arm for arm in arms}
    kept, abandoned = {}, []
    for arm in old.arms:
        runs = [run for stage in (SEARCH, FINAL) for run in Grid(old.folder, [arm]).runs(stage)]
        idle = [run for run in runs if run.state() in (State.FAILED, State.MISSING)]
        if len(idle) < len(runs):
            kept[arm.name] = _continued(old, arm, new[arm.name]) if arm.name in new else arm
        successor = kept.get(arm.name) or new.get(arm.name)
        if not successor or _differences(arm, successor) or _devices(arm) != _devices(successor):
            abandoned += idle
    return Grid(old.folder, sorted((new | kept).values(), key=lambda arm: arm.name)), abandoned


def require_same_data(grid: Grid) -> None:
    digests = {(path, digest) for arm in grid.arms for path, digest in arm.data.items()}
    for path, digest in sorted(digests):
        require_file(path, f"that it is still where {grid.folder / PLAN_FILE} names it")
        if sha256_of(path) != digest:
            raise InputError(
                f"{path}: has changed since the grid in {grid.folder} began; "
                "restore it, or start a grid in another --output_dir"
            )


def _recipes(names: Sequence[str]) -> list[Recipe]:
    """A model's name stands for its three methods, and `all` for the whole of Table 6.3."""
    plain = [recipe for recipe in RECIPES.values() if not recipe.train_on_dev]
    groups = {model.lower(): [r for r in plain if r.model == model] for model in SETUPS}
    groups["all"] = plain
    chosen = (recipe for name in names for recipe in groups.get(name) or [find_recipe(name)])
    wanted = {recipe_name(recipe.model, recipe.method) for recipe in chosen}
    return [recipe for recipe in plain if recipe.name in wanted]


def _arm(request: Request, recipes: list[Recipe]) -> Arm:
    flags = [*(("--recipe", recipes[0].name) if recipes else ()), *request.flags]
    settings = parse_settings(flags)
    for flag, reason in _REFUSED_FLAGS.items():
        if getattr(settings, flag):
            raise InputError(f"a grid takes no --{flag}: {reason}")
    data = _data_digests(settings)
    _check_model(settings, recipes)

    kind, methods = _methods(settings)
    # Emptying --dev_data saves predicting the same file twice.
    search_flags = ["--test_data", str(settings.dev_data), "--dev_data="]
    if request.sentence_in_context and "CMV" in methods:
        search_flags.append("--sentence_in_context")
    windows = request.windows_per_gpu or (recipes[0].setup.windows_per_gpu if recipes else None)
    if settings.accumulation_steps > 1 or kind == "perceptron":
        windows = None
    arm = Arm(
        name=f"{recipes[0].model.lower()}-{kind}" if recipes else kind,
        methods=_recipe_methods(methods, recipes) if recipes else dict.fromkeys(methods.values()),
        values=_values(request, settings),
        seeds=sorted(set(request.seeds or THESIS_SEEDS)),
        flags=request.flags,
        search_flags=search_flags,
        windows_per_step=windows and windows * max(1, settings.num_gpus),
        working_dir=str(Path.cwd()),
        settings=_as_stored(settings),
        data=data,
    )
    for point in arm.points:
        parse_settings([*flags, *search_flags, *point_flags(point, arm.windows_per_step)])
    return arm


def _check_model(settings: Settings, recipes: list[Recipe]) -> None:
    """A recipe's hub name is known to be right, and checking it would mean downloading it."""
    from cmvner.loading import open_pretrained

    known = [recipe.setup.hub_name for recipe in recipes]
    if settings.tagger == "bert" and settings.bert_model not in known:
        open_pretrained(settings).check(load_tensorflow=False)


def _values(request: Request, settings: Settings) -> list[list[Any]]:
    values = THESIS_VALUES | request.values
    if settings.tagger == "perceptron":
        for name in ("batch_size", "learning_rate"):
            if name in request.values:
                raise InputError(f"--{name} has no effect on --tagger perceptron; drop it")
            values[name] = [getattr(settings, name)]
    return [] if request.published else [sorted(set(given)) for given in values.values()]


def _methods(settings: Settings) -> tuple[str, dict[str, str]]:
    """The kind of training, and for each of its methods the name in the records."""
    if settings.tagger == "perceptron":
        return "perceptron", {"Perceptron": "AP"}
    if settings.nocontext:
        return "single", {"Single": "NC"}
    if settings.documentwise:
        return "documentwise", {"CMV": "D-CMV", "First": "D-F"}
    return "context", {"CMV": "CMV", "First": "F"}


def _recipe_methods(methods: dict[str, str], recipes: list[Recipe]) -> dict[str, str | None]:
    for recipe in recipes:
        if recipe.method not in methods:
            raise InputError(
                f"with these flags, the recipe {recipe.name} has no method {recipe.method}; "
                "leave out --nocontext or --tagger, or name the data without a recipe"
            )
    return {methods[recipe.method]: recipe.name for recipe in recipes}


def _data_digests(settings: Settings) -> dict[str, str]:
    if not settings.dev_data or not settings.test_data:
        raise InputError("a grid needs --dev_data to choose on, and --test_data for the final runs")
    paths = [Path(getattr(settings, flag)).absolute() for flag in _DATA_FLAGS]
    for flag, path in zip(_DATA_FLAGS, paths, strict=True):
        require_corpus(settings, flag, path)
    digests = [sha256_of(path) for path in paths]
    if digests[1] == digests[2]:
        raise InputError(
            f"{settings.dev_data}: --dev_data is the same as --test_data, and a search must not "
            "see the test data; set a part of the training data aside instead"
        )
    return dict(zip(map(str, paths), digests, strict=True))


def _as_stored(settings: Settings) -> dict[str, Any]:
    fields = {
        key: value for key, value in asdict(settings).items() if key not in _UNSTORED_SETTINGS
    }
    return json.loads(json.dumps(fields, default=str))


def _continued(grid: Grid, old: Arm, new: Arm) -> Arm:
    """A search may grow until its test scores are known: after that, they would be choosing."""
    differences = _differences(old, new)
    tested = grid.has_final_results(old)
    if bool(old.values) != bool(new.values):
        differences.append("--published")
    else:
        flags = ("--seeds", *(f"--{name}" for name in THESIS_VALUES))
        for flag, had, has in zip(
            flags, [old.seeds, *old.values], [new.seeds, *new.values], strict=False
        ):
            if not set(had) <= set(has) or (tested and old.values and had != has):
                differences.append(f"{flag} {' '.join(map(str, had))}")
    if differences:
        raise InputError(
            f"{grid.folder}: holds {old.name} runs of a different grid, with "
            f"{', '.join(differences)}; repeat its flags, or choose another --output_dir"
        )
    return replace(new, methods=old.methods | new.methods)


def _devices(arm: Arm) -> list[int | None]:
    return [arm.windows_per_step, *map(arm.settings.get, _DEVICE_SETTINGS)]


def _differences(old: Arm, new: Arm) -> list[str]:
    """How the old arm's runs were made otherwise. A setting that it predates is no difference."""
    differences = [
        f"{key} {json.dumps(value)}"
        for key, value in old.settings.items()
        if key not in _DEVICE_SETTINGS and new.settings.get(key, value) != value
    ]
    if list(old.data.values()) != list(new.data.values()):
        differences.append("other data")
    if len(old.search_flags) != len(new.search_flags):
        differences.append("another choice of --sentence_in_context")
    return differences
