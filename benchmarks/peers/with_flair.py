"""Flair's SequenceTagger, with its defaults. An epoch is its trainer's, less the logging."""

import random
from typing import Any

import numpy as np
import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import FlairEmbeddings, StackedEmbeddings, WordEmbeddings
from flair.models import LanguageModel, SequenceTagger
from flair.training_utils import store_embeddings
from tagging import LMS, VECTORS, WORK, serve

BATCH_SIZE = 32


def dictionary_of(items: Any, add_unk: bool) -> Dictionary:
    dictionary = Dictionary(add_unk)
    for item in sorted(set(items)):
        dictionary.add_item(item)
    return dictionary


# To read the file itself, Flair would need gensim.
rows = [line.split(" ") for line in VECTORS.read_text(encoding="utf-8").splitlines()[1:]]
vocab = {row[0]: index for index, row in enumerate(rows)}
stack = [WordEmbeddings(None, vocab=vocab, embedding_length=len(rows[0]) - 1, name="vectors")]
stack[0].embedding.weight[:-1] = torch.from_numpy(np.array([r[1:] for r in rows], np.float32))
for way, path in LMS.items():  # Their weights are random, which takes no more or less time.
    characters = dictionary_of("\n ".join(vocab), add_unk=True)
    LanguageModel(characters, way == "forward", WORK["lm_units"], 1).save(path)
    stack.append(FlairEmbeddings(str(path)))

types = dictionary_of((span[0] for spans in WORK["spans"] for span in spans), add_unk=False)
types.span_labels = True
tagger = SequenceTagger(StackedEmbeddings(stack) if LMS else stack[0], types, "ner")
optimizer = torch.optim.SGD(tagger.parameters(), 0.1)
training, test = ([Sentence(words) for words in WORK[part]] for part in ("words", "test"))
for sentence, spans in zip(training, WORK["spans"], strict=True):
    for kind, start, stop in spans:
        sentence[start:stop].add_label("ner", kind)


def epoch() -> None:
    tagger.train()
    random.shuffle(training)
    for start in range(0, len(training), BATCH_SIZE):
        batch = training[start : start + BATCH_SIZE]
        optimizer.zero_grad()
        tagger.forward_loss(batch)[0].backward()
        torch.nn.utils.clip_grad_norm_(tagger.parameters(), 5.0)
        optimizer.step()
        store_embeddings(batch, "cpu", [])  # Only the first epoch computes them.


def prediction() -> None:
    tagger.eval()
    tagger.predict(test, mini_batch_size=BATCH_SIZE)


serve(epoch=epoch, prediction=prediction)
