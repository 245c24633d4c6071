"""Writes this folder's models, and what transformers makes of them. Needs it and PyTorch."""

import string
from pathlib import Path

import numpy as np
import torch
import transformers

HERE = Path(__file__).parent
WORDS = ["Ada", "Berg", "quitte", "l'Irlande", "☃", "."]
LABELS = {"id2label": dict(enumerate(["O", "B-PER", "I-PER"]))}
SIZES = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"max_position_embeddings": 66}

word_pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "'", "Ada", "##land"]
word_pieces += [mark + letter for mark in ("", "##") for letter in string.ascii_letters]
vocab = {piece: index for index, piece in enumerate(word_pieces)}
# As in camembert-base, <unk> is listed twice.
specials = ["<s>NOTUSED", "<pad>", "</s>NOTUSED", "<unk>", "<unk>", "<s>", "</s>", "<mask>"]
sentence_pieces = [(piece, 0.0) for piece in specials]
sentence_pieces += [(piece, -1.0) for piece in ["▁", "▁Ada", "land", *".'", *string.ascii_letters]]


def write(name, tokenizer, **settings):
    torch.manual_seed(0)
    folder = HERE / name
    config = transformers.AutoConfig.for_model(
        name.partition("-")[0], **SIZES, **LABELS, **settings
    )
    model = transformers.AutoModelForTokenClassification.from_config(config).eval()
    for key, weight in model.named_parameters():  # Else every bias is 0 and every scale 1.
        weight.data.normal_(key.lower().endswith("norm.weight"), 0.4)
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder, max_shard_size="6KB" if name == "distilbert" else "1GB")
    if name != "distilbert":
        (folder / "model.safetensors").unlink()
        as_zip = name != "camembert"
        file = folder / "pytorch_model.bin"
        torch.save(model.state_dict(), file, _use_new_zipfile_serialization=as_zip)
    token_ids = tokenizer([WORDS], is_split_into_words=True, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        probabilities = model(token_ids).logits.softmax(-1)
    np.savez(folder / "expected.npz", words=WORDS, token_ids=token_ids, probabilities=probabilities)


cased = {"vocab": vocab, "do_lower_case": False}
write("distilbert", transformers.DistilBertTokenizer(**cased), vocab_size=len(vocab), hidden_dim=12)
electra = {"vocab_size": len(vocab), "intermediate_size": 12}
write("electra", transformers.BertTokenizer(**cased), embedding_size=8, **electra)
write("electra-small", transformers.BertTokenizer(**cased), embedding_size=6, **electra)
write(
    "camembert",
    transformers.CamembertTokenizer(vocab=sentence_pieces),
    vocab_size=len(sentence_pieces),
    intermediate_size=12,
    type_vocab_size=1,
    layer_norm_eps=1e-5,
)
