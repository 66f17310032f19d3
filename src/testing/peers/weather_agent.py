"""One episode of an agent with the SDK's default settings. OPENAI_BASE_URL says where it runs."""

import asyncio
import json
import sys

from agents import Agent, FunctionTool, Runner, set_tracing_disabled

set_tracing_disabled(True)
asked = []


async def look_up(_context, arguments: str) -> str:
    asked.append(json.loads(arguments)["city"])
    return "Sunny"


# The tiny model calls a tool only if it is declared exactly as in its training data. Its answer is nonsense.
get_weather = FunctionTool(
    name="get_weather",
    description="Current weather",
    params_json_schema={"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
    strict_json_schema=False,
    on_invoke_tool=look_up,
)


async def episode(mode: str):
    agent = Agent(name="Weather", tools=[get_weather])
    question = "Weather in Paris?"
    if mode == "streamed":
        result = Runner.run_streamed(agent, question)
        async for _ in result.stream_events():
            pass
        return result
    return await Runner.run(agent, question, auto_previous_response_id=mode == "previous_response_id")


result = asyncio.run(episode(sys.argv[1]))
print(json.dumps({"asked": asked, "answer": result.final_output}))
