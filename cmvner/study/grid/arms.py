"""From flags to the arms of a grid, and whether those may join what a folder already holds."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain, product
from pathlib import Path
from typing import Any

from cmvner.corpus.reading import corpus_digest, read_corpus
from cmvner.errors import InputError
from cmvner.recipes import RECIPES, SETUPS, Recipe, find_recipe, recipe_name
from cmvner.run.command_line import in_effect, parse_settings
from cmvner.run.label_map import check_label_map, parse_label_map, types_in
from cmvner.run.preflight import require_corpus
from cmvner.settings import Effect, Settings, flags_with, with_precision
from cmvner.study.grid.design import THESIS_SEEDS, THESIS_VALUES, Design
from cmvner.study.grid.plan import Arm, Grid, Point, point_flags
from cmvner.study.grid.runs import GridRun, State
from cmvner.taggers.bert.sources import local_model, open_pretrained
from cmvner.taggers.kinds import KINDS
from cmvner.util.hub import is_hub_name

# The grid gives these to each run itself, or they make no sense in a search.
_REFUSED_FLAGS = {
    "checkpoint_dir": "each run has a folder of its own",
    "train_on_dev": "it makes train+dev runs of its own, unless --no_train_dev is given",
    "ner_model_dir": "every run would save there; give --keep_models to save the final models",
    "use_ner_model": "a grid trains its models",
}
# These may change on the way, say after running out of memory, though no checkpoint survives that.
_DEVICE_SETTINGS = flags_with(Effect.DEVICES)


def arms_of(design: Design, flags: list[str], may_download: bool) -> list[Arm]:
    """`flags` are the main command's. Each run's are checked now, not hours later in a queue."""
    groups: dict[tuple[str, bool], list[Recipe]] = {}
    for recipe in _recipes(design.recipe):
        groups.setdefault((recipe.model, recipe.method == "Single"), []).append(recipe)
    alternatives = [
        [["--max_seq_length", str(length)] for length in design.max_seq_length] or [[]],
        [["--train_share", str(share)] for share in design.train_share] or [[]],
        *([[], [f"--{switch}"]] for switch in design.vary),
    ]
    arms = [
        _arm(design, [*flags, *chain(*more)], recipes, may_download)
        for recipes in groups.values() or [[]]
        for more in product(*alternatives)
    ]
    return list({arm.name: arm for arm in arms}.values())


def merged(old: Grid, arms: list[Arm]) -> tuple[Grid, list[GridRun]]:
    """The folder's grid with these arms, and the runs whose attempts no longer count.

    Results bind an arm to its settings. One that has none gives way, so a typo costs no folder.
    """
    new = {arm.name: arm for arm in arms}
    kept, abandoned = {}, []
    for arm in old.arms:
        runs = old.runs_of(arm)
        idle = [run for run in runs if run.state() in (State.FAILED, State.MISSING)]
        if len(idle) < len(runs):
            kept[arm.name] = _continued(old, arm, new[arm.name]) if arm.name in new else arm
        successor = kept.get(arm.name) or new.get(arm.name)
        if not successor or _differences(arm, successor) or _devices(arm) != _devices(successor):
            abandoned += idle
    return replace(old, arms=sorted((new | kept).values(), key=lambda arm: arm.name)), abandoned


def _recipes(names: Sequence[str]) -> list[Recipe]:
    """A model's name stands for its three methods, and `all` for the whole of Table 6.3."""
    plain = [recipe for recipe in RECIPES.values() if not recipe.train_on_dev]
    groups = {model.lower(): [r for r in plain if r.model == model] for model in SETUPS}
    groups["all"] = plain
    chosen = (recipe for name in names for recipe in groups.get(name) or [find_recipe(name)])
    wanted = {recipe_name(recipe.model, recipe.method) for recipe in chosen}
    return [recipe for recipe in plain if recipe.name in wanted]


def _arm(design: Design, given: list[str], recipes: list[Recipe], may_download: bool) -> Arm:
    flags = [*(("--recipe", recipes[0].name) if recipes else ()), *given]
    settings = parse_settings(flags, needs_outcome=False)
    for flag, reason in _REFUSED_FLAGS.items():
        if getattr(settings, flag):
            raise InputError(f"a grid takes no --{flag}: {reason}")
    if not settings.test_data:
        raise InputError("a grid needs --test_data, on which it scores its final runs")
    data = _data_digests(settings, design.search)
    _check_model(settings, recipes, may_download)

    kind = KINDS[settings.tagger]
    variant, titles = kind.variant(effective := in_effect(settings))
    variant += _marks(effective, names_length=len(set(design.max_seq_length)) > 1)
    methods = {title: name for name, title in titles.items()}
    # Emptying --dev_data saves predicting the same file twice.
    dev_data = settings.dev_data if settings.scores_each_epoch else ""
    search_flags = ["--test_data", settings.dev_data or "", f"--dev_data={dev_data}"]
    if design.sentence_in_context and "CMV" in methods:
        search_flags.append("--sentence_in_context")
    windows = design.windows_per_gpu or (recipes[0].setup.windows_per_gpu if recipes else None)
    if settings.accumulation_steps > 1 or not kind.takes("accumulation_steps"):
        windows = None
    values = _values(design, settings)
    arm = Arm(
        name=f"{recipes[0].model.lower()}-{variant}" if recipes else variant,
        methods=_recipe_methods(methods, recipes) if recipes else dict.fromkeys(methods.values()),
        values=values if design.search else [],
        seeds=sorted(set(design.seeds or THESIS_SEEDS)),
        flags=given,
        search_flags=search_flags,
        windows_per_step=windows and windows * max(1, settings.num_gpus),
        working_dir=str(Path.cwd()),
        settings=_as_stored(settings),
        data=data,
        fixed={} if design.search else _fixed(design, settings),
        train_dev_runs=bool(settings.dev_data) and not design.no_train_dev,
        keeps_models=design.keep_models,
    )
    for point in arm.points or map(arm.fixed_point, arm.methods):
        parse_settings([*flags, *point_flags(point, arm.windows_per_step)])
    return arm


def _marks(settings: Settings, names_length: bool) -> str:
    """What tells an arm from those that differ from it in a side experiment."""
    marks = {
        f"-length{settings.max_seq_length}": names_length,
        f"-share{settings.train_share}": settings.train_share < 1,
        "-shuffled": settings.shuffle_sentences,
        "-frozen": settings.freeze_encoder,
    }
    return "".join(mark for mark, applies in marks.items() if applies)


def _check_model(settings: Settings, recipes: list[Recipe], may_download: bool) -> None:
    """A recipe's hub name is known to be right, and checking it would mean downloading it."""
    model = str(settings.bert_model)
    is_known = any(f"{model}@".startswith(f"{recipe.setup.hub_name}@") for recipe in recipes)
    if KINDS[settings.tagger].takes("bert_model") and not (is_known and is_hub_name(model)):
        source = open_pretrained(settings) if may_download else local_model(settings)
        if source:
            source.check(load_tensorflow=False)


def _values(design: Design, settings: Settings) -> list[list[Any]]:
    values = {**THESIS_VALUES, **KINDS[settings.tagger].search_values(settings), **design.values}
    for name in THESIS_VALUES:
        if not KINDS[settings.tagger].takes(name):
            if name in design.values:
                raise InputError(f"--{name} has no effect on --tagger {settings.tagger}; drop it")
            values[name] = [getattr(settings, name)]
    return [sorted(set(given)) for given in values.values()]


def _fixed(design: Design, settings: Settings) -> dict[str, Any]:
    """A value that is not given is each recipe's own, or else the main command's default."""
    fixed = {}
    for name, flag in zip(Point._fields, THESIS_VALUES, strict=True):
        if len(set(design.values.get(flag, ()))) > 1:
            raise InputError(
                f"--no_search takes one value of --{flag}, as the test data must not choose among "
                "several; give one, or search with --dev_data"
            )
        if flag in design.values:
            fixed[name] = design.values[flag][0]
        elif not design.recipe:
            fixed[name] = getattr(settings, flag)
    return fixed


def _recipe_methods(methods: dict[str, str], recipes: list[Recipe]) -> dict[str, str | None]:
    for recipe in recipes:
        if recipe.method not in methods:
            raise InputError(
                f"with these flags, the recipe {recipe.name} has no method {recipe.method}; "
                "leave out --nocontext, --votes or --tagger, or name the data without a recipe"
            )
    return {methods[recipe.method]: recipe.name for recipe in recipes}


def _data_digests(settings: Settings, search: bool) -> dict[str, str]:
    if search and not settings.dev_data:
        raise InputError(
            "a search needs --dev_data to choose on; give it, or test fixed values with --no_search"
        )
    paths = [(part, Path(name).absolute()) for part, name in settings.data_files]
    for part, path in paths:
        require_corpus(settings, f"{part}_data", path)
    digests = {path: corpus_digest(path) for _, path in paths}
    of_part = {part: digests[path] for part, path in paths}
    if of_part.get("dev") == of_part["test"]:
        raise InputError(
            f"{settings.dev_data}: --dev_data is the same as --test_data, and a search or training "
            "must not see the test data; set a part of the training data aside instead"
        )
    if names := parse_label_map(settings.label_map):
        read = [path for part, path in paths if part != "test" or not search]  # by every run
        tags = [row for path in read for row in read_corpus(path, settings.reading).tags]
        check_label_map(names, types_in(tags))
    return {str(path): digest for path, digest in digests.items()}


def _as_stored(settings: Settings) -> dict[str, Any]:
    """All that can move a score, but for what the grid varies. Data is compared by its content."""
    names = {"reading", *flags_with(Effect.SOURCE | Effect.SCORE | Effect.DEVICES)} - {
        *THESIS_VALUES
    }
    return json.loads(json.dumps({k: v for k, v in asdict(settings).items() if k in names}))


def _continued(grid: Grid, old: Arm, new: Arm) -> Arm:
    """A search may grow until its test scores are known: after that, they would be choosing."""
    if old.superseded_model and not new.names_its_model:
        new = replace(new, settings=new.settings | {"bert_model": old.superseded_model})
    differences = _differences(old, new)
    tested = grid.has_final_results(old)
    if bool(old.values) != bool(new.values):
        differences.append("a search" if old.values else "--no_search or --published")
    else:
        if old.fixed != new.fixed:
            differences += (f"{name} {value}" for name, value in old.fixed.items())
            differences += [] if old.fixed else ["--published"]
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
    had, has = ({**arm.settings, **arm.settings.get("reading", {})} for arm in (old, new))
    differences = [
        f"{key} {json.dumps(value)}"
        for key, value in with_precision(had).items()
        if key not in (*_DEVICE_SETTINGS, "reading") and has.get(key, value) != value
    ]
    if list(old.data.values()) != list(new.data.values()):
        differences.append("other data")
    if len(old.search_flags) != len(new.search_flags):
        differences.append("another choice of --sentence_in_context")
    return differences
