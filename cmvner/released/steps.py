"""The pipeline's steps, as the release of commit 54b5ca1 divided them. A dry run gets no tagger."""

from collections.abc import Iterable

from cmvner.base.files import StrPath
from cmvner.run import Run
from cmvner.taggers.bert.plan import open_pretrained as open_pretrained
from cmvner.taggers.kinds import KINDS, kind_in
from cmvner.taggers.tagger import Predictions, Tagger, Text


def fine_tune(run: Run, words: Text, tags: Text) -> Tagger | None:
    return _tagger(run, "bert", (words, tags))


def train_perceptron(run: Run, words: Text, tags: Text) -> Tagger | None:
    return _tagger(run, "perceptron", (words, tags))


def reload(run: Run) -> Tagger | None:
    return _tagger(run, kind_in(str(run.settings.ner_model_dir)).name, None)


def predict(run: Run, tagger: Tagger, words: Text) -> Iterable[tuple[str, Predictions]]:
    kind = KINDS["bert" if hasattr(tagger, "evaluate") else "perceptron"]
    return kind.evaluate(tagger, words, run.settings)


def load_perceptron(folder: StrPath) -> Tagger | None:
    return kind.load(folder) if (kind := kind_in(folder)).name == "perceptron" else None


def _tagger(run: Run, name: str, text: tuple[Text, Text] | None) -> Tagger | None:
    kind, settings, session = KINDS[name], run.settings, run.session
    if kind.takes("num_gpus") and not (settings.dry_run or session.devices):
        session.start_devices()
    plan = kind.prepare(settings, *text, session.seed) if text else kind.reopen(settings)
    if settings.dry_run:
        print(*kind.describe(plan, session), sep="\n")
        return None
    return (kind.train if text else kind.restore)(plan, settings, session)
