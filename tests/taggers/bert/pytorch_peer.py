"""Run by the Python of NER_TORCH_PYTHON: what transformers on PyTorch makes of a model.

usage: pytorch_peer.py MODEL INPUTS.npz OUTPUTS.npz
"""

import os
import re
import sys
from pathlib import Path

import numpy as np
import torch
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer

torch.set_num_threads(1)  # More would only wait for each other beside the other tests.
name, inputs, outputs = sys.argv[1], np.load(sys.argv[2]), sys.argv[3]
tokenizer = AutoTokenizer.from_pretrained(name, add_prefix_space=True)
pieces = tokenizer(inputs["words"].tolist(), is_split_into_words=True, add_special_tokens=False)
token_ids = torch.tensor(inputs["token_ids"]).long()
mask = token_ids != tokenizer.pad_token_id

with torch.no_grad():
    if "TokenClassification" in str(AutoConfig.from_pretrained(name).architectures):
        model, report = AutoModelForTokenClassification.from_pretrained(
            name, output_loading_info=True
        )
        assert not report["missing_keys"], report
        values = model(token_ids, attention_mask=mask).logits.softmax(-1)
    else:
        model = AutoModel.from_pretrained(name)
        values = model(token_ids, attention_mask=mask).last_hidden_state

labels = [model.config.id2label[index] for index in range(model.config.num_labels)]

# The card's call, and then a text that is far longer than the model's positions.
reach = 0.0
if (card := Path(name, "README.md")).exists():
    call = re.findall("```python\n(.*?)```", card.read_text("utf-8"), re.DOTALL)[-1]
    os.chdir(name)
    exec(call, defined := {})
    text = " ".join(inputs["words"].tolist() * 30)
    reach = max(found["end"] for found in defined["tag"](text, ignore_labels=[])) / len(text)

np.savez(outputs, values=values.numpy(), pieces=pieces["input_ids"], labels=labels, reach=reach)
