"""Usage: write-inspect-log.py TRACES_JSONL LOG_FOLDER

Replays each conversation through a real Inspect evaluation, and prints the path of its log.
"""

import json
import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageUser, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import solver

MODEL = "mockllm/model"

traces_path, log_folder = sys.argv[1:]
with open(traces_path, encoding="utf-8") as lines:
    traces = [json.loads(line)["traces"][0] for line in lines]
conversations = {trace["id"]: [node["message"]["content"] for node in trace["nodes"]] for trace in traces}


def output_of(text):
    output = ModelOutput.from_content(MODEL, text)
    # Without a usage, the mock model downloads a tokenizer to count with.
    output.usage = ModelUsage()
    return output


@solver
def replay():
    async def solve(state, generate):
        state = await generate(state)
        for prompt in conversations[state.sample_id][2::2]:
            state.messages.append(ChatMessageUser(content=prompt))
            state = await generate(state)
        assert [message.text for message in state.messages] == conversations[state.sample_id]
        return state

    return solve


samples = [Sample(id=name, input=texts[0]) for name, texts in conversations.items()]
replies = [output_of(text) for texts in conversations.values() for text in texts[1::2]]
[log] = eval(
    Task(name="replay", dataset=samples, solver=replay()),
    model=get_model(MODEL, custom_outputs=replies),
    # One at a time, so that the replies and the log keep the order of the file.
    max_samples=1,
    log_dir=log_folder,
    log_realtime=False,
    display="none",
)
if log.status != "success":
    sys.exit(log.error.traceback)
print(log.location)
