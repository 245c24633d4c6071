"""The network's two classes, as the release of commit 54b5ca1 built them."""

from types import SimpleNamespace
from typing import Any

from cmvner.neural.bert.classifier import TokenClassifier
from cmvner.neural.bert.kernels import Kernels
from cmvner.neural.bert.network import Encoder, NamedWeights, TimeDistributedDense
from cmvner.neural.devices import one_device


class Network:
    def __init__(self, config: Any, task: Any, pad_id: int, kernels: Any, float16: bool) -> None:
        source: Any = SimpleNamespace(config=config, pad_id=pad_id)
        self.encode = Encoder(source, precision="float16" if float16 else "float32")
        vars(self.encode.kernels).update(vars(kernels))
        self.head = TimeDistributedDense(self.encode.width, task)

    def __call__(self, rows: Any, seeds: Any = None) -> Any:
        return self.head(self.encode(rows, seeds=seeds))

    def named_weights(self) -> NamedWeights:
        return iter([*self.encode.named_weights(), *self.head.named_weights()])


class Classifier(TokenClassifier):
    def __init__(
        self,
        source: Any,
        task: Any,
        devices: Any = None,
        *,
        seed: int = 0,
        dropout: float = 0.1,
        mixed_precision: bool = False,
        xla: bool | None = None,
    ) -> None:
        devices, kernels = devices or one_device(), Kernels(source.config, dropout)
        with devices.strategy.scope():
            self.network = Network(source.config, task, source.pad_id, kernels, mixed_precision)
        self.network.encode.source = source
        super().__init__(self.network.encode, self.network.head, devices, seed, xla)
