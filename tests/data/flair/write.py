"""Writes this folder's files. Run it in an environment of benchmarks/peers/flair.txt."""

import json
from pathlib import Path

import numpy as np
import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import FlairEmbeddings, PooledFlairEmbeddings, StackedEmbeddings
from flair.models import LanguageModel, SequenceTagger

FOLDER = Path(__file__).parent
# Words, and (type, start, stop) of each entity. The dictionary lacks ø, 東 and 京.
SENTENCES = [
    ("Ada Berg left Oslo .", [("PER", 0, 2), ("LOC", 3, 4)]),
    ("Oslo", [("LOC", 0, 1)]),
    ("Señor Juan de Mena saw Tromsø and 東京 .", [("PER", 1, 4), ("LOC", 5, 6), ("LOC", 7, 8)]),
    ("Berg left , and left again , for New Oslo", [("PER", 0, 1), ("LOC", 8, 10)]),
]
UNSEEN = ["Mena saw Ada in Oslo .", "Juan Berg left New Tromsø"]
LONG = "Ada saw a long road and " * 25 + "Oslo"  # Flair reads it in two chunks.
TEXTS = [*(text for text, _ in SENTENCES), *UNSEEN, LONG]
CHARACTERS = sorted(set("".join(TEXTS)) - set("ø東京") | {"\n", "|"})


def dictionary_of(items, add_unk=True):
    dictionary = Dictionary(add_unk)
    for item in items:
        dictionary.add_item(item)
    return dictionary


def language_model(name, forward, **more):
    """Its weights are random, and large enough for a wrong step to show."""
    model = LanguageModel(dictionary_of(CHARACTERS), forward, 8, embedding_size=5, **more)
    for weight in model.parameters():
        torch.nn.init.uniform_(weight, -1, 1)
    model.save(path := FOLDER / f"{name}-zip.pt")
    saved, legacy = torch.load(path, weights_only=False), FOLDER / f"{name}-legacy.pt"
    torch.save(saved, legacy, pickle_protocol=4, _use_new_zipfile_serialization=False)
    return FlairEmbeddings(str(legacy))


def one_by_one(embedding):
    sentences = [Sentence(text.split()) for text in TEXTS]
    for sentence in sentences:
        embedding.embed(sentence)
    names = [embedding.name]
    return np.array([word.get_embedding(names).numpy() for words in sentences for word in words])


def labelled(text, entities=()):
    sentence = Sentence(text.split())
    for kind, start, stop in entities:
        sentence[start:stop].add_label("ner", kind)
    return sentence


torch.manual_seed(0)
forward = language_model("forward", True, nlayers=1)
backward = language_model("backward", False, nlayers=2, nout=6, document_delimiter="|\n")
gru = LanguageModel(dictionary_of("a"), True, 2, 1, embedding_size=2, recurrent_type="GRU")
gru.save(FOLDER / "gru.pt")
arrays = {"forward": one_by_one(forward), "backward": one_by_one(backward)}
arrays |= {way: one_by_one(PooledFlairEmbeddings(forward, way)) for way in ("min", "max", "mean")}
np.savez_compressed(FOLDER / "embeddings.npz", **arrays)

types = dictionary_of(["LOC", "PER"], add_unk=False)
types.span_labels = True
stack = StackedEmbeddings([forward, backward])
tagger = SequenceTagger(stack, types, "ner", hidden_size=6, locked_dropout=0, word_dropout=0)
training = [labelled(*sentence) for sentence in SENTENCES]
# Until its best paths are valid, as ours always are.
optimizer = torch.optim.Adam(tagger.parameters(), 0.01)
while (loss := tagger.forward_loss(training)[0]) > 2:
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
tagger.eval()
tested = [Sentence(text.split()) for text in TEXTS[:-1]]
tagger.predict(tested, force_token_predictions=True)
weights = {n: w.numpy() for n, w in tagger.state_dict().items() if not n.startswith("embeddings.")}
np.savez_compressed(FOLDER / "tagger.npz", **weights)
expected = {
    "texts": TEXTS,
    "labels": tagger.label_dictionary.get_items(),
    "gold": [tagger._get_gold_labels([sentence]) for sentence in training],
    "loss": tagger.forward_loss(training)[0].item(),
    "paths": [[word.get_label("ner").value for word in sentence] for sentence in tested],
}
lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in expected.items()]
(FOLDER / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
