"""The supported architectures, an encoder's sizes, and the names and shapes of its tensors."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, asdict, dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

from cmvner.corpus.tokenizers import ROBERTA_TYPES
from cmvner.errors import InputError

Shapes = dict[str, tuple[int, ...]]

PIECES, SEGMENTS, POSITIONS = (
    f"embeddings.{table}_embeddings.weight" for table in ("word", "token_type", "position")
)
TANH_GELU = "gelu_new"
ACTIVATIONS = ("gelu", TANH_GELU, "gelu_pytorch_tanh", "relu")
# keras-bert's value, which the original therefore used with every Google checkpoint.
KERAS_BERT_EPSILON = 1e-14
# Far enough below any score to vanish in the softmax, and within the range of float16.
MASKED = -10_000.0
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


# These encoders are BERT under other names. The keys are the `model_type` of transformers.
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


@dataclass(frozen=True)
class EncoderConfig:
    """Fields are named, and mean the same, as in the config.json of a Hugging Face BERT."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int = 2
    hidden_act: str = "gelu"
    layer_norm_eps: float = 1e-12
    model_type: str = "bert"

    @classmethod
    def from_json(cls, stated: dict[str, Any], file: Path) -> "EncoderConfig":
        def require_one_of(key: str, values: tuple[str, ...]) -> None:
            if stated.get(key, values[0]) not in values:
                raise InputError(
                    f'{file}: {key} "{stated[key]}" is not supported; '
                    f"choose a model with one of: {', '.join(values)}"
                )

        require_one_of("model_type", tuple(ARCHITECTURES))
        architecture = ARCHITECTURES[stated.get("model_type", "bert")]
        kind = ElectraConfig if stated.get("model_type") == "electra" else cls
        keys = {f.name: architecture.config_keys.get(f.name, f.name) for f in fields(kind)}
        require_one_of(keys["hidden_act"], ACTIVATIONS)
        require_one_of("position_embedding_type", ("absolute",))
        stated = {**stated, **architecture.fixed}
        for field in fields(kind):
            value = stated.get(keys[field.name], field.default)
            if value is MISSING or (field.type is int and not (type(value) is int and value > 0)):
                raise InputError(
                    f'{file}: needs a positive integer "{keys[field.name]}"; '
                    "give a BERT model's own configuration"
                )
        config = kind(**{name: stated[key] for name, key in keys.items() if key in stated})
        if config.hidden_size % config.num_attention_heads:
            raise InputError(
                f"{file}: {keys['hidden_size']} is no multiple of {keys['num_attention_heads']}; "
                "give a BERT model's own configuration"
            )
        return config

    def with_padding(self, stated: dict[str, Any], pad_id: int, file: Path) -> "EncoderConfig":
        """With the positions of transformers. `pad_id` is that of the tokenizer's padding."""
        padding = stated.get("pad_token_id", 1)
        # A folder of version 1 states its tokenizer's id, but was trained as if that were 1.
        is_usual = padding == pad_id and (padding == 1 or stated.get("format_version") == 1)
        if is_usual or not self.is_roberta:
            return self
        if type(padding) is not int or not 0 <= padding < self.max_position_embeddings - 1:
            raise InputError(
                f'{file}: "pad_token_id" is {padding}, which leaves no positions after it; '
                "give the model's own configuration"
            )
        return RenumberedConfig(**asdict(self), pad_token_id=padding)

    @property
    def architecture(self) -> Architecture:
        return ARCHITECTURES[self.model_type]

    @property
    def embedding_width(self) -> int:
        return self.hidden_size

    @property
    def projects_embeddings(self) -> bool:
        return self.embedding_width != self.hidden_size

    @property
    def is_roberta(self) -> bool:
        return self.model_type in ROBERTA_TYPES

    @property
    def first_position(self) -> int:
        """RoBERTa numbers its positions from the id after that of its padding, usually 1."""
        return 2 if self.is_roberta else 0

    def uncounted_id(self, pad_id: int) -> int | None:
        """A piece that stands at the position before the first, and that the count passes over."""
        return None

    @property
    def longest_window(self) -> int:
        return self.max_position_embeddings - self.first_position


@dataclass(frozen=True)
class ElectraConfig(EncoderConfig):
    """Its embeddings may be narrower than its layers, and a dense layer then widens them."""

    embedding_size: int = 128

    @property
    def embedding_width(self) -> int:
        return self.embedding_size


@dataclass(frozen=True)
class RenumberedConfig(EncoderConfig):
    """A RoBERTa whose configuration or tokenizer has its padding at another id than 1."""

    pad_token_id: int = 1

    @property
    def first_position(self) -> int:
        return self.pad_token_id + 1

    def uncounted_id(self, pad_id: int) -> int | None:
        """transformers takes this piece for padding, even where it is the tokenizer's <s>.

        Real padding does count, since it is how --predict_position moves a sentence.
        """
        return None if self.pad_token_id == pad_id else self.pad_token_id


def encoder_shapes(config: EncoderConfig) -> Shapes:
    """Every tensor of the encoder, under its name in transformers. Kernels are [inputs, units]."""
    width, hidden = config.embedding_width, config.hidden_size
    shapes: Shapes = {
        PIECES: (config.vocab_size, width),
        SEGMENTS: (config.type_vocab_size, width),
        POSITIONS: (config.max_position_embeddings, width),
        "embeddings.LayerNorm.weight": (width,),
        "embeddings.LayerNorm.bias": (width,),
    }
    if config.projects_embeddings:
        shapes["embeddings_project.weight"] = (width, hidden)
        shapes["embeddings_project.bias"] = (hidden,)
    for index in range(config.num_hidden_layers):
        for name, shape in block_shapes(config).items():
            shapes[f"encoder.layer.{index}.{name}"] = shape
    return shapes


def block_shapes(config: EncoderConfig) -> Shapes:
    hidden, inner = config.hidden_size, config.intermediate_size
    layers = {
        "attention.self.query": (hidden, hidden),
        "attention.self.key": (hidden, hidden),
        "attention.self.value": (hidden, hidden),
        "attention.output.dense": (hidden, hidden),
        "attention.output.LayerNorm": (hidden,),
        "intermediate.dense": (hidden, inner),
        "output.dense": (inner, hidden),
        "output.LayerNorm": (hidden,),
    }
    shapes: Shapes = {}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    return shapes


def head_shapes(config: EncoderConfig, label_count: int, crf: bool) -> Shapes:
    shapes: Shapes = {
        "classifier.weight": (config.hidden_size, label_count),
        "classifier.bias": (label_count,),
    }
    if crf:
        shapes["crf.transitions"] = (label_count, label_count)
    return shapes


def is_kernel(name: str) -> bool:
    """Whether this is a dense layer's matrix, which PyTorch stores transposed."""
    return name.endswith(".weight") and "embeddings." not in name and "LayerNorm" not in name
