"""Any agent CLI: the prompt on its standard input, the reply on its standard output."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from cronctl.agents.base import AgentError, Reply, Turn
from cronctl.jobs.tree import Json
from cronctl.system import commands


class CommandAgent:
    def __init__(self, argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> None:
        self._argv, self._folder, self._env = argv, folder, env

    def refusal(self, payload: Json) -> str:
        if "toolsAllow" in payload:
            return "an agent CLI brings its own tools, so toolsAllow cannot be enforced; limit them in its arguments"
        return ""

    def answer(self, turn: Turn, watch: commands.Watch) -> Reply:
        told = {
            "CRONCTL_JOB_ID": turn.job_id,
            "CRONCTL_AGENT_ID": turn.agent_id,
            "CRONCTL_MODEL": turn.payload.get("model", ""),
            "CRONCTL_FALLBACKS": ",".join(turn.payload.get("fallbacks", ())),
            "CRONCTL_THINKING": turn.payload.get("thinking", ""),
        }
        command = commands.Command(self._argv, self._folder, {**self._env, **told}, _with_history(turn), turn.timeout)
        finished = commands.run(command, watch)
        if finished.error:
            raise AgentError(
                ": ".join(
                    filter(None, [finished.error, "\n".join((finished.stderr or finished.stdout).splitlines()[-10:])])
                )
            )
        if not finished.stdout:
            raise AgentError("the agent's reply was empty")
        return Reply(finished.stdout, {})


def _with_history(turn: Turn) -> str:
    if not turn.history:
        return turn.prompt
    earlier = "\n\n".join(f"{message['role'].title()}: {message['content']}" for message in turn.history)
    return f"The conversation so far:\n\n{earlier}\n\nReply to this new message:\n\n{turn.prompt}"
