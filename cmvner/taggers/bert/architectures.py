"""The encoders that are BERT under other names: a row for each `model_type` of transformers."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

# From our names of tensors, which are those of transformers' BERT, to others. Rules apply in order.
Renames = Sequence[tuple[str, str]]


class Architecture(NamedTuple):
    token_classifier: str  # its class in transformers
    root: str  # what the encoder's tensors are under, in a model with a head
    tensor_names: Renames = ()
    config_keys: Mapping[str, str] = {}
    # Fields of ours that its config.json does not set.
    fixed: Mapping[str, Any] = {}
    # Without them, a table of one row stands in, and starts at zero.
    has_segments: bool = True


ARCHITECTURES = {
    "bert": Architecture("BertForTokenClassification", "bert"),
    "roberta": Architecture("RobertaForTokenClassification", "roberta"),
    "xlm-roberta": Architecture("XLMRobertaForTokenClassification", "roberta"),
    "camembert": Architecture("CamembertForTokenClassification", "roberta"),
    "electra": Architecture("ElectraForTokenClassification", "electra"),
    "distilbert": Architecture(
        "DistilBertForTokenClassification",
        "distilbert",
        tensor_names=[
            (r"^encoder\.", "transformer."),
            (r"self\.(.)\w+", r"\1_lin"),
            (r"attention\.output\.dense", "attention.out_lin"),
            (r"attention\.output\.LayerNorm", "sa_layer_norm"),
            (r"intermediate\.dense", "ffn.lin1"),
            (r"output\.dense", "ffn.lin2"),
            (r"output\.LayerNorm", "output_layer_norm"),
        ],
        config_keys={
            "hidden_size": "dim",
            "num_hidden_layers": "n_layers",
            "num_attention_heads": "n_heads",
            "intermediate_size": "hidden_dim",
            "hidden_act": "activation",
            "attention_probs_dropout_prob": "attention_dropout",
        },
        fixed={"type_vocab_size": 1, "layer_norm_eps": 1e-12},
        has_segments=False,
    ),
}


def renamed(name: str, renames: Renames) -> str:
    for pattern, replacement in renames:
        name = re.sub(pattern, replacement, name)
    return name
