"""A verifiers taskset and its harness, for `vf-eval loupe-trial` with this folder on PYTHONPATH.

The harness runs in the evaluation's own process, since the built-in ones install packages when they start.
As a script, it evaluates each config file named, and so imports verifiers only once.
"""

import sys

from openai import AsyncOpenAI

import verifiers.v1 as vf
from verifiers.v1.envs.single_agent import SingleAgentEnv
from verifiers.v1.runtimes import ProgramResult

__all__ = ["TrialEnv", "TrialHarness", "TrialTaskset"]

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Current weather",
        "parameters": {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    },
}

PROMPTS = {
    "chat": "Name a colour.",
    "parts": "Name a colour.",
    "streamed": "Say hello.",
    "retry": "Say hello.",
    "edit": "Say hello.",
    "subagent": "Name a colour.",
    "refused": "Say hello.",
    "strip": "What is 2 + 3?",
    "think": "What is 2 + 3?",
    "tool": "Weather in Paris?",
    "tools_withdrawn": "Weather in Paris?",
    "finalize_fails": "Say hello.",
}


def user(text):
    return {"role": "user", "content": text}


class TrialHarness(vf.Harness[vf.HarnessConfig]):
    APPENDS_SYSTEM_PROMPT = True
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(self, ctx, trace, runtime, endpoint, secret, mcp_urls, data):
        # verifiers passes a harness's headers on, so each rollout is recorded under its own id.
        session = {"x-tokenloupe-session": trace.id}
        async with AsyncOpenAI(base_url=endpoint, api_key=secret, default_headers=session, max_retries=0) as client:

            async def ask(messages, **fields):
                reply = await client.chat.completions.create(model=ctx.model, messages=messages, **fields)
                if fields.get("stream"):
                    deltas = [choice.delta.model_dump() async for chunk in reply for choice in chunk.choices]
                    texts = {key: "".join(d.get(key) or "" for d in deltas) for key in ("content", "reasoning_content")}
                    return {"role": "assistant", **texts}
                return reply.choices[0].message.model_dump(exclude_none=True)

            await play(data.name, ask, [user(data.prompt)])
        return ProgramResult(exit_code=0, stdout="", stderr="")


async def play(name, ask, opening):
    fields = {"tools": [WEATHER]} if name.startswith("tool") else {"stream": name == "streamed"}
    reply = await ask(opening, **fields)
    follow_up = user("Count to twenty.")
    match name:
        case "chat" | "think":
            await ask([*opening, reply, follow_up])
        case "streamed":
            await ask([*opening, reply, follow_up], **fields)
        case "parts":
            await ask([*opening, {**reply, "content": [{"type": "text", "text": reply["content"]}]}, follow_up])
        case "retry" | "tools_withdrawn":
            await ask(opening)
        case "edit":
            await ask([*opening, {"role": "assistant", "content": "No."}, follow_up])
        case "subagent":
            await ask([{"role": "system", "content": "Be brief."}, user("Say hello.")])
        case "refused":
            await ask([*opening, reply, user("word " * 9000)])
        case "strip":
            await ask([*opening, {"role": "assistant", "content": reply["content"]}, follow_up])
        case "tool":
            results = [{"role": "tool", "tool_call_id": call["id"], "content": "18 C"} for call in reply["tool_calls"]]
            await ask([*opening, reply, *results], **fields)


class TrialTask(vf.Task[vf.TaskData]):
    @vf.reward(weight=0.5)
    async def turns(self, trace) -> float:
        return trace.num_turns

    @vf.metric
    async def branches(self, trace) -> float:
        return trace.num_branches


class TrialTaskset(vf.Taskset[TrialTask, vf.TasksetConfig]):
    def load(self):
        return [TrialTask(vf.TaskData(name=name, prompt=prompt), self.config.task) for name, prompt in PROMPTS.items()]


class TrialEnv(SingleAgentEnv):
    async def finalize(self, task, episode):
        if task.data.name == "finalize_fails":
            raise ValueError("no verdict")


if __name__ == "__main__":
    from verifiers.v1.cli.eval.main import main

    for config in sys.argv[1:]:
        main(["@", config])
