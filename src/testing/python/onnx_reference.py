"""What the native ONNX Runtime makes of a file: for each case on stdin, the logprobs of the given completion.

It answers twice: with its graph optimisations, and without. The two differ only in how they round.
"""

import json
import sys

import numpy as np
import onnxruntime

# An 8-bit graph scales its activations by the range of each piece, so the pieces must be those of the local model.
CHUNK = 32


def open_session(level):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = level
    # Otherwise products of 8-bit numbers can overflow on x64, which they do not in WebAssembly.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(sys.argv[1], options)


def logprobs_of(session, prompt, completion):
    past = [each for each in session.get_inputs() if each.name.startswith("past_key_values.")]
    outputs = ["logits", *(each.name.replace("past_key_values.", "present.") for each in past)]
    pieces = [prompt[start : start + CHUNK] for start in range(0, len(prompt), CHUNK)] + [[id] for id in completion[:-1]]
    cache = [np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32) for each in past]
    length, predictions = 0, []
    for ids in pieces:
        positions = np.arange(length, length + len(ids))
        length += len(ids)
        inputs = {"input_ids": np.array([ids]), "position_ids": positions[None], "attention_mask": np.ones((1, length), np.int64)}
        logits, *cache = session.run(outputs, inputs | {each.name: kept for each, kept in zip(past, cache)})
        predictions.append(logits[0, -1].astype(np.float64))
    return [logits[id] - np.logaddexp.reduce(logits) for logits, id in zip(predictions[-len(completion) :], completion)]


cases = json.load(sys.stdin)
levels = onnxruntime.GraphOptimizationLevel
sessions = map(open_session, [levels.ORT_ENABLE_ALL, levels.ORT_DISABLE_ALL])
json.dump([[logprobs_of(session, case["prompt"], case["completion"]) for case in cases] for session in sessions], sys.stdout)
