"""Writes rollouts in Tokenloupe's minimal format. Keep this file beside your training script.

With TRL's GRPOTrainer, call `log_grpo(trainer)` before `trainer.train()`. With any other trainer,
call `log_rollout` for each rollout. A failure to log is reported once and never stops training.

SPDX-License-Identifier: Apache-2.0
"""

from __future__ import annotations

import itertools
import json
import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

Record = dict[str, Any]
Trainer = TypeVar("Trainer")

MAX_INFO_CHARACTERS = 4000
_ROW_KEY = "tokenloupe_row"
_reported: set[tuple[str, type]] = set()


def log_rollout(
    path: str | os.PathLike[str], token_ids: Any, mask: Any, logprobs: Any = None, **optional: Any
) -> None:
    """Appends one rollout to `path`. Lists, arrays and tensors will all do, without padding.

    `token_ids` is the whole sequence, and `mask` is 1 where the model sampled the token. `logprobs`
    has a value for each token, or for each 1 in the mask. `optional` takes the format's other
    fields, such as `reward`, `step`, `messages` and `info`.
    """
    with _reporting(f"write to {path}"):
        record = {"token_ids": token_ids, "mask": mask, "logprobs": logprobs, **optional}
        line = _to_json({key: value for key, value in record.items() if value is not None})
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with open(path, "ab") as file:
            file.write(f"{line}\n".encode())


def log_grpo(trainer: Trainer, folder: str | os.PathLike[str] | None = None) -> Trainer:
    """Logs each rollout of a GRPOTrainer, by default under `<output_dir>/tokenloupe`.

    It reads what the trainer computes anyway, so there is no extra forward pass, and processes
    never wait for each other.
    """
    with _reporting("attach to this trainer"):
        _GrpoLog(trainer, folder)
    return trainer


@contextmanager
def _reporting(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if (action, type(error)) not in _reported:
            _reported.add((action, type(error)))
            logging.getLogger("tokenloupe").warning("Tokenloupe could not %s: %r", action, error)


def _to_json(value: Any) -> str:
    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else f"<{type(item).__name__}>"

    return json.dumps(value, default=plain, skipkeys=True, separators=(",", ":"))


def _brief(value: Any) -> Any:
    """A dataset's column can hold megabytes of tests, which every rollout would repeat."""
    text = _to_json(value)
    return json.loads(text) if len(text) <= MAX_INFO_CHARACTERS else f"<{len(text)} characters>"


def _sampled(values: Any, mask: list[int]) -> list[float]:
    """A padded row's values at the sampled tokens, to the seven digits that a float32 has."""
    return [float(f"{value:.7g}") for value, flag in zip(values.tolist(), mask) if flag]


class _GrpoLog:
    """Holds each rollout from its generation until the loss has given its logprobs."""

    def __init__(self, trainer: Any, folder: str | os.PathLike[str] | None) -> None:
        self.trainer = trainer
        self.folder = Path(folder or Path(trainer.args.output_dir, "tokenloupe"))
        self.attempt = 0
        self.batches = 0
        self.rows = itertools.count()
        self.waiting: dict[int, tuple[Record, list[int]]] = {}
        self.seen: dict[str, Any] = {}
        hooks: dict[str, Callable[..., None]] = {
            "_generate": lambda result, *_, **__: self.seen.update(generated=result),
            "_calculate_rewards": self.after_rewards,
            "_generate_and_score_completions": self.after_generation,
            "_get_per_token_logps_and_entropies": self.after_forward,
            "compute_loss": self.after_loss,
        }
        # All are looked up first, so that a trainer which lacks one is left as it was.
        methods = {name: getattr(trainer, name) for name in hooks}
        if hasattr(trainer, "_tokenloupe"):
            raise RuntimeError("it is already being logged")
        trainer._tokenloupe = self
        for name, method in methods.items():
            setattr(trainer, name, self.followed_by(method, hooks[name]))
        train = trainer.train

        def train_and_flush(*args: Any, **kwargs: Any) -> Any:
            try:
                return train(*args, **kwargs)
            finally:
                # After a crash, the rollouts that never got through the loss matter most.
                for row in list(self.waiting):
                    self.write(row)

        trainer.train = train_and_flush

    @staticmethod
    def followed_by(method: Callable[..., Any], hook: Callable[..., None]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            result = method(*args, **kwargs)
            with _reporting(f"log the result of {getattr(method, '__name__', method)}"):
                hook(result, *args, **kwargs)
            return result

        return wrapper

    def after_rewards(
        self, scores: Any, inputs: Any, prompts: Any, completions: Any, completion_ids_list: Any
    ) -> None:
        self.seen["scored"] = (scores.tolist(), inputs, prompts, completions, completion_ids_list)

    def after_forward(self, result: Any, *_: Any, **__: Any) -> None:
        self.seen["forward"] = [None if part is None else part.detach() for part in result[:2]]

    def after_generation(self, batch: Record, *_: Any, **__: Any) -> None:
        seen, self.seen = self.seen, {}
        self.batches += 1
        built = [self.build(batch, seen, i) for i in range(len(batch["prompt_ids"]))]
        rows = [next(self.rows) for _ in built]
        # The trainer shuffles the batch and splits it, and takes this column along.
        batch[_ROW_KEY] = batch["prompt_ids"].new_tensor(rows)
        self.waiting.update(zip(rows, built))

    def after_loss(self, _loss: Any, _model: Any, inputs: Record, *_: Any, **__: Any) -> None:
        logprobs, entropies = self.seen.pop("forward", (None, None))
        for i, row in enumerate(inputs[_ROW_KEY].tolist()):
            if row not in self.waiting:
                continue
            record, mask = self.waiting[row]
            if logprobs is not None and "loss_weights" not in record:
                record.setdefault("trainer_logprobs", _sampled(logprobs[i], mask))
                record["entropies"] = None if entropies is None else _sampled(entropies[i], mask)
            self.write(row)

    def write(self, row: int) -> None:
        record, _ = self.waiting.pop(row)
        # Only vLLM and custom rollouts report logprobs. Otherwise the trainer is the sampler.
        if "logprobs" not in record:
            record["logprobs"] = record.pop("trainer_logprobs", None)
        log_rollout(self.path(), **record)

    def path(self) -> Path:
        """A resumed run repeats steps, so each start gets a folder, and each process a file."""
        name = f"process-{self.trainer.accelerator.process_index}.jsonl"
        self.attempt = self.attempt or next(
            n for n in itertools.count(1) if not (self.folder / f"attempt-{n}" / name).exists()
        )
        return self.folder / f"attempt-{self.attempt}" / name

    def build(self, batch: Record, seen: Record, i: int) -> tuple[Record, list[int]]:
        """The record of this process's rollout `i`, and the mask of its completion."""
        trainer, args = self.trainer, self.trainer.args
        scores, inputs, prompts, completions, completion_ids = seen["scored"]
        tokenizer = getattr(trainer.processing_class, "tokenizer", trainer.processing_class)
        training = trainer.model.training
        step = trainer.state.global_step + training
        # Scores are gathered from all processes, and a group may span several.
        place = trainer.accelerator.process_index * len(inputs) + i
        size = trainer.num_generations if training else trainer.num_generations_eval
        name = f"{self.path().parent.name}-step-{step}-batch-{self.batches}"

        prompt = batch["prompt_ids"][i][batch["prompt_mask"][i].bool()].tolist()
        # mask_truncated_completions zeroes the batch's masks, so they cannot say what was sampled.
        reply = batch["completion_ids"][i][: len(completion_ids[i])].tolist()
        mask = list(seen["generated"][2][i]) if "tool_mask" in batch else [1] * len(reply)
        # NaN is how TRL holds the None of a reward function that does not apply.
        parts = zip(trainer.reward_func_names, scores[place], trainer.reward_weights.tolist())
        scored = [part for part in parts if not math.isnan(part[1])]
        ends = [*getattr(trainer, "eos_token_ids", [tokenizer.eos_token_id]), tokenizer.pad_token_id]
        sampling = {
            "max_tokens": args.max_completion_length,
            **{key: getattr(args, key) for key in ("temperature", "top_p", "top_k", "min_p")},
            "repetition_penalty": args.repetition_penalty,
            **(args.generation_kwargs or {}),
        }
        model = tokenizer.name_or_path
        record: Record = {
            "id": f"{name}-{place}",
            "group": f"{name}-group-{place // size}",
            "step": step,
            "split": "train" if training else "eval",
            "model": os.path.abspath(model) if os.path.isdir(model) else model,
            "token_ids": prompt + reply,
            "mask": [0] * len(prompt) + mask,
            "reward": sum(score * weight for _, score, weight in scored) if scored else None,
            "metrics": {function: score for function, score, _ in scored},
            "finish_reason": "stop" if reply and reply[-1] in ends else "length",
            "sampling": {key: value for key, value in sampling.items() if value is not None},
            "tools": self.tools(i),
            "info": {key: _brief(value) for key, value in inputs[i].items() if key != "prompt"},
        }
        messages = _messages(prompts[i], completions[i], mask)
        if messages:
            record["messages"] = messages
        else:
            record["prompt"] = tokenizer.decode(prompt)
        advantage = batch["advantages"][i]
        if advantage.numel() == 1:
            record["advantage"] = advantage.item()
        else:
            record["advantages"] = _sampled(advantage, mask)
        columns = {"sampling_per_token_logps": "logprobs"}
        if batch["completion_mask"][i].any():
            columns["old_per_token_logps"] = "trainer_logprobs"
            columns["ref_per_token_logps"] = "reference_logprobs"
        else:
            # It is out of the loss, and the trainer's passes do not even attend to it.
            record["loss_weights"] = {"rl": [0] * sum(mask)}
        for theirs, ours in columns.items():
            if batch.get(theirs) is not None:
                record[ours] = _sampled(batch[theirs][i], mask)
        return record, mask

    def tools(self, i: int) -> list[Any] | None:
        tools = self.trainer.tools
        if getattr(self.trainer, "environment_factories", None):
            tools = self.trainer._env_tools[self.trainer._batch_environments[i]]
        with _reporting("describe the tools"):
            from transformers.utils import get_json_schema

            return [get_json_schema(tool) for tool in tools or []] or None
        return None


def _messages(prompt: Any, completion: Any, mask: list[int]) -> list[Record] | None:
    """The conversation, if its replies can be paired with the runs of sampled tokens."""
    if isinstance(prompt, str):
        prompt = [{"role": "prompt", "content": prompt}]
    if isinstance(completion, str):
        completion = [{"role": "assistant", "content": completion}]
    earlier, replies = (sum(m["role"] == "assistant" for m in part) for part in (prompt, completion))
    turns = sum(flag for flag, _ in itertools.groupby(mask))
    if replies == turns and (not earlier or all(mask)):
        return [*prompt, *completion]
    return None if earlier else list(prompt)
