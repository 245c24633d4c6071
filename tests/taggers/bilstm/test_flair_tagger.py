"""With the weights of a SequenceTagger that Flair trained, its loss and its paths."""

import json

import numpy as np
import pytest
from support import DATA

from cmvner.taggers.bilstm.config import BiLstmConfig, NetworkShape
from cmvner.taggers.bilstm.embeddings.strings import ContextualStrings
from cmvner.taggers.bilstm.inputs import EncodedText
from cmvner.taggers.bilstm.lm.storage import read_flair_file
from cmvner.taggers.bilstm.model import BiLstmModel
from cmvner.taggers.bilstm.tagger import BiLstmTagger
from cmvner.taggers.bilstm.vocab import Bioes, Vocabulary
from cmvner.training.devices import one_device

pytestmark = pytest.mark.numerical

FLAIR = DATA / "flair"
EXPECTED = json.loads((FLAIR / "expected.json").read_text())
SENTENCES = [text.split() for text in EXPECTED["texts"]]
BIOES = Bioes(["LOC", "PER"])


@pytest.fixture(scope="module")
def tagger():
    assert [*BIOES.labels, "<START>", "<STOP>"] == EXPECTED["labels"]
    theirs, labels = np.load(FLAIR / "tagger.npz"), len(BIOES.labels)
    moves = theirs["crf.transitions"].T  # Flair's are [to, from].
    arrays = {
        "projection.kernel": theirs["embedding2nn.weight"].T,
        "projection.bias": theirs["embedding2nn.bias"],
        "output.kernel": theirs["linear.weight"][:labels].T,
        "output.bias": theirs["linear.bias"][:labels],
        "crf.transitions": moves[:labels, :labels],
        "crf.start": moves[-2, :labels],
        "crf.stop": moves[:labels, -1],
    }
    for way, layer in {"forward": "l0", "backward": "l0_reverse"}.items():
        arrays[f"{way}.kernel"] = theirs[f"rnn.weight_ih_{layer}"].T
        arrays[f"{way}.recurrent"] = theirs[f"rnn.weight_hh_{layer}"].T
        arrays[f"{way}.bias"] = theirs[f"rnn.bias_ih_{layer}"] + theirs[f"rnn.bias_hh_{layer}"]
    lms = [read_flair_file(FLAIR / f"{way}-zip.pt") for way in ("forward", "backward")]
    shape = NetworkShape(labels, sum(lm.width for lm in lms), projection=None, units=6)
    config = BiLstmConfig(BIOES, Vocabulary([], []), list(map(ContextualStrings, lms)), shape)
    return BiLstmTagger(config, shape.first_weights(0) | arrays)


def test_the_loss_is_flairs(tagger):
    gold, config = EXPECTED["gold"], tagger.config
    text = EncodedText([SENTENCES[: len(gold)]], config.vocabulary, config.embeddings)
    label_ids = np.array([BIOES.labels.index(label) for row in gold for label in row], np.int32)
    model = BiLstmModel(tagger.network, one_device(), text, label_ids, dropout=0)
    [share] = model.split_batch(text.sentences, 1, np.random.default_rng(0))
    assert float(model.loss(share)) == pytest.approx(EXPECTED["loss"], abs=1e-5)


def test_the_paths_are_flairs(tagger):
    paths = EXPECTED["paths"]
    in_iob2 = [[tag.replace("S-", "B-").replace("E-", "I-") for tag in path] for path in paths]
    tagged = tagger.tag_document(SENTENCES[: len(paths)])
    assert [[word.tag for word in sentence] for sentence in tagged] == in_iob2
