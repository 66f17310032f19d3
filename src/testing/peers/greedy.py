"""What `transformers` replies to each question: the values that a server's recorded calls must have."""

import json
import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

folder, *questions = sys.argv[1:]
model, tokenizer = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), AutoTokenizer.from_pretrained(folder)
replies = {}
for question in questions:
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": question}], add_generation_prompt=True, return_dict=False)
    result = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=40, output_logits=True, return_dict_in_generate=True)
    ids = result.sequences[0, len(prompt) :].tolist()
    logprobs = [logits[0].log_softmax(-1)[id].item() for logits, id in zip(result.logits, ids)]
    replies[question] = {"prompt": prompt, "ids": ids, "logprobs": logprobs}
json.dump(replies, sys.stdout)
