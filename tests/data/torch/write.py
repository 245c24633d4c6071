"""Writes this folder's files. Needs PyTorch."""

from pathlib import Path

import torch

HERE = Path(__file__).parent

numbers = torch.arange(24.0) / 4 - 2
saved = {
    "state_dict": torch.nn.Linear(2, 1).state_dict(),
    "matrix": numbers.reshape(4, 6),
    "view": numbers.reshape(4, 6)[1:, 2::2].T,
    "half": numbers.half(),
    "bfloat": numbers.bfloat16(),
    "positions": torch.arange(5).expand((1, -1)),
    "scalar": torch.tensor(1.5),
    "empty": torch.zeros(0, 3),
    "parameter": torch.nn.Parameter(torch.ones(2)),
    "plain": [None, True, -3, 2**40, 0.1, "ä", "ä".encode(), (1, 2), {7: []}],
}
for protocol in (2, 4):
    for container in ("zip", "legacy"):
        torch.save(
            saved,
            HERE / f"{container}-{protocol}.pt",
            pickle_protocol=protocol,
            _use_new_zipfile_serialization=container == "zip",
        )
