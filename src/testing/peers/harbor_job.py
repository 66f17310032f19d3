"""Runs a real Harbor job into the folder given. Its agent is scripted, and its environment runs no command."""

import asyncio
import sys
import tempfile
from pathlib import Path

from harbor.agents.base import BaseAgent
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.job import Job
from harbor.models.job.config import JobConfig
from harbor.models.trajectories import Agent, Metrics, Step, Trajectory

TASKS = {
    "solved": "",
    "continued": "",
    "late": "[agent]\ntimeout_sec = 0.2\n",
    "unbuilt": "",
    "staged": '[[steps]]\nname = "plan"\n[[steps]]\nname = "act"\n',
}


class Environment(BaseEnvironment):
    @staticmethod
    def type():
        return "scripted"

    def _validate_definition(self):
        pass

    async def start(self, force_build):
        if self.environment_name == "unbuilt":
            raise RuntimeError("no image")

    async def exec(self, command, **_):
        return ExecResult(stdout="", stderr="", return_code=0)

    async def download_dir(self, source_dir, target_dir):
        if source_dir.endswith("verifier"):
            Path(target_dir, "reward.txt").write_text("0" if self.environment_name == "late" else "1")

    async def nothing(self, *_, **__):
        pass

    stop = upload_file = upload_dir = download_file = nothing


class Scripted(BaseAgent):
    @staticmethod
    def name():
        return "scripted"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    def write(self, file, question, **more):
        tokens = Metrics(prompt_token_ids=list(question.encode()), completion_token_ids=[7, 8], logprobs=[-0.5, -0.25])
        steps = [
            Step(step_id=1, source="user", message=question),
            Step(step_id=2, source="agent", message=f"Did {question}", metrics=tokens),
        ]
        trajectory = Trajectory(agent=Agent(name=self.name(), version="1"), steps=steps, **more)
        (self.logs_dir / file).write_text(trajectory.model_dump_json(indent=2, exclude_none=True))

    async def run(self, instruction, environment, context):
        question = instruction.strip()
        following = "trajectory.cont-1.json" if question == "continued" else None
        self.write("trajectory.json", question, continued_trajectory_ref=following)
        (self.logs_dir / "own-log.json").write_text('{"messages": [{"role": "assistant", "content": "A copy"}]}')
        if following:
            self.write(following, "the rest")
        if question == "late":
            await asyncio.sleep(60)


def write_task(folder, config):
    parts = [folder / "steps" / name for name in ("plan", "act")] if "steps" in config else [folder]
    for part in parts:
        (part / "tests").mkdir(parents=True)
        (part / "tests/test.sh").touch()
        (part / "instruction.md").write_text(part.name)
    (folder / "environment").mkdir()
    (folder / "task.toml").write_text(config)


async def main(out, tasks):
    for name, config in TASKS.items():
        write_task(tasks / name, config)
    config = JobConfig(
        job_name=out.name,
        jobs_dir=out.parent,
        quiet=True,
        environment={"import_path": "__main__:Environment"},
        agents=[{"import_path": "__main__:Scripted"}],
        tasks=[{"path": tasks / name} for name in TASKS],
    )
    await (await Job.create(config)).run()


with tempfile.TemporaryDirectory() as tasks:
    asyncio.run(main(Path(sys.argv[1]), Path(tasks)))
