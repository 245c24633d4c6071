"""transformers on PyTorch at its best: dynamic padding, fused attention and a fused AdamW."""

import numpy as np
import torch
from timing import BATCH_SIZE, MODEL, PRECISION, RATE, VARIANT, serve
from transformers import AutoModelForTokenClassification

device = "cuda" if torch.cuda.is_available() else "cpu"
model = AutoModelForTokenClassification.from_pretrained(
    MODEL, attention_probs_dropout_prob=0.0, classifier_dropout=0.0
).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=RATE, eps=1e-6, fused=True)
dtype = getattr(torch, PRECISION)
network = torch.compile(model) if VARIANT == "compiled" else model
scaler = torch.amp.GradScaler(enabled=dtype == torch.float16)


def logits_of(token_ids: np.ndarray) -> torch.Tensor:
    present = token_ids != model.config.pad_token_id
    ids = torch.tensor(token_ids[:, : present.sum(axis=1).max()], device=device).long()
    with torch.autocast(device, dtype, enabled=dtype != torch.float32):
        return network(ids, attention_mask=ids != model.config.pad_token_id).logits.float()


def train(token_ids: np.ndarray, label_ids: np.ndarray, weights: np.ndarray) -> float:
    model.train()
    logits = logits_of(token_ids)
    labels, counted = (
        torch.tensor(array[:, : logits.shape[1]], device=device) for array in (label_ids, weights)
    )
    losses = torch.nn.functional.cross_entropy(logits.mT, labels.long(), reduction="none")
    loss = (losses * counted).sum() / token_ids.size
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    scaler.step(optimizer)
    scaler.update()
    optimizer.zero_grad()
    return loss.item()


def predict(token_ids: np.ndarray) -> None:
    model.eval()
    by_length = token_ids[np.argsort((token_ids != model.config.pad_token_id).sum(axis=1))]
    with torch.inference_mode():
        for start in range(0, len(by_length), BATCH_SIZE):
            logits_of(by_length[start : start + BATCH_SIZE]).softmax(-1).cpu()


serve(train, predict)
