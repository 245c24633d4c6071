"""The systems of Agerri's slides as recipes, each with the test F1 that it is measured against."""

from collections.abc import Mapping
from typing import NamedTuple


class SlideCorpus(NamedTuple):
    files: tuple[str, str, str]  # train, development and test, under --data_dir
    test_entities: int


SLIDE_CORPORA = {
    "spanish": SlideCorpus(
        ("conll2002/esp.train", "conll2002/esp.testa", "conll2002/esp.testb"), 3559
    ),
    "basque": SlideCorpus(("basque/train.tsv", "basque/dev.tsv", "basque/test.tsv"), 931),
}
SLIDE_MODELS = {
    "mbert": "google-bert/bert-base-multilingual-cased",
    "xlmr": "FacebookAI/xlm-roberta-base",
    "berteus": "ixa-ehu/berteus-base-cased",
}


class SlideRecipe(NamedTuple):
    flags: str  # {data} stands for --data_dir, and a key of SLIDE_MODELS for that model
    method: str  # whose score counts
    published_f1: float | None = None
    published_as: str = ""


_BASQUE_BERT = (
    "--packed --max_seq_length 256 --batch_size 2 --num_train_epochs 4 --crf --precision bfloat16"
)
_BASQUE_FLAIR = "--tagger bilstm --flair_recipe --frozen_only --word_vectors {data}/basque/eu.bin"
# A name begins with its corpus.
SLIDE_RECIPES = {
    "spanish-perceptron": SlideRecipe(
        "--tagger perceptron --brown_clusters {data}/spanish/es.brown --word2vec_clusters "
        "{data}/spanish/es.100 {data}/spanish/es.400 {data}/spanish/es.1000",
        "AP",
        84.16,
        "ixa-pipe-nerc",
    ),
    "spanish-bilstm": SlideRecipe(
        "--tagger bilstm --word_vectors {data}/spanish/es.bin", "BiLSTM", 85.75, "Lample et al."
    ),
    "spanish-frozen-bert": SlideRecipe(
        "--tagger bilstm --frozen_bert {mbert} --precision bfloat16", "BiLSTM"
    ),
    "spanish-xlmr": SlideRecipe(
        "--bert_model {xlmr} --packed --max_seq_length 256 --batch_size 2 --num_train_epochs 1 "
        "--votes 2 --precision bfloat16",
        "CMV",
    ),
    "spanish-best": SlideRecipe(
        "--bert_model {xlmr} --packed --max_seq_length 256 --batch_size 2 --num_train_epochs 3 "
        "--learning_rate 2e-5 --votes 4 --precision bfloat16",
        "CMVV",
    ),
    "basque-perceptron": SlideRecipe("--tagger perceptron", "AP", 65.00, "Local features"),
    "basque-bilstm": SlideRecipe("--tagger bilstm", "BiLSTM"),
    "basque-vectors": SlideRecipe(_BASQUE_FLAIR, "BiLSTM", 70.56, "FastText-BMC"),
    "basque-mbert": SlideRecipe(f"--bert_model {{mbert}} {_BASQUE_BERT}", "CMV", 81.52, "mBERT"),
    "basque-berteus": SlideRecipe(
        f"--bert_model {{berteus}} {_BASQUE_BERT}", "CMV", 87.06, "BERTeus"
    ),
}


class VoteRecipe(NamedTuple):
    members: Mapping[str, str]  # each one's recipe, and the method whose files vote
    by: str
    min_agreement: int
    published_gain: float  # over the best member


VOTE_RECIPES = {
    "spanish-ensemble": VoteRecipe(
        {
            "spanish-bilstm": "BiLSTM",
            "spanish-frozen-bert": "BiLSTM",
            "spanish-xlmr": "CMV",
            "s-mbert-single": "NC",
        },
        by="entities",
        min_agreement=2,
        published_gain=1.3,
    )
}
# The methods in the record of a vote: its own, and its best member on the same file.
VOTE, BEST_MEMBER = "Vote", "Best"


def corpus_of(recipe: str) -> SlideCorpus:
    return SLIDE_CORPORA[recipe.partition("-")[0]]
