"""Renders the conversations on stdin with each template in TRL's wheel, and runs TRL's own checks on it."""

import json
import sys
import types
from pathlib import Path

# It needs `datasets`, and the checks use it only for images.
sys.modules["trl.data_utils"] = types.SimpleNamespace(prepare_multimodal_messages=None)

from tokenizers import AddedToken
from transformers import PreTrainedTokenizerFast
from trl import chat_template_utils as trl

job = json.load(sys.stdin)
tokenizer = PreTrainedTokenizerFast(tokenizer_file=job["tokenizer"], **job["tokens"])
tokenizer.add_tokens([AddedToken(marker, special=True, normalized=False) for marker in job["markers"]])
tokenizer.backend_tokenizer.save(job["saveTokenizerAs"])


def attempt(function, *args, **kwargs):
    try:
        return function(*args, **kwargs)
    except Exception:
        return None


results = {}
for path in sorted((Path(trl.__file__).parent / "chat_templates").glob("*.jinja")):
    tokenizer.chat_template = path.read_bytes().decode()
    results[path.stem] = {
        "renders": [
            attempt(
                tokenizer.apply_chat_template,
                each["messages"],
                tools=each.get("tools"),
                add_generation_prompt=each["addGenerationPrompt"],
                tokenize=False,
                **each["kwargs"],
            )
            for each in job["inputs"]
        ],
        "callsTools": attempt(trl.supports_tool_calling, tokenizer),
        "keepsPrefix": attempt(trl.is_chat_template_prefix_preserving, tokenizer),
        "trainsStop": attempt(trl.is_chat_template_stop_token_trained, tokenizer),
    }
json.dump(results, sys.stdout)
