"""The flags of every command that judges."""

from dataclasses import dataclass

from cyclopts import Parameter

from roadstead.core.errors import bad_request
from roadstead.core.items import Json, without_nulls


@Parameter(name="*", group="Judges")
@dataclass(frozen=True, kw_only=True)
class JudgeFlags:
    """Which judges run, and who answers them.

    Args:
        judge: `local` (the default), or the name of a model on the server or at --judge-url.
        judge_url: An OpenAI-compatible base URL. Its key is read from ROADSTEAD_JUDGE_KEY.
        metrics: The built-in judges to run, with commas between. By default, all that have their inputs.
        guideline: A rule that every response must follow. May be repeated.
        prompt: NAME=QUESTION adds a judge that asks the model this, for a yes or no. May be repeated.
        scorer: FILE.py:NAME adds a function or an MLflow scorer. May be repeated.
    """

    judge: str | None = None
    judge_url: str | None = None
    metrics: str | None = None
    guideline: list[str] | None = None
    prompt: list[str] | None = None
    scorer: list[str] | None = None

    def options(self) -> Json:
        """Fields of evaluation's `Options`. This runs the scorers' files."""
        from roadstead.cli.evaluating import load_object

        given = {
            "judge": self.judge,
            "judge_url": self.judge_url,
            "metrics": listed(self.metrics),
            "global_guidelines": self.guideline,
            "prompts": dict(map(_named_prompt, self.prompt or ())),
            "scorers": [load_object(place) for place in self.scorer or ()],
        }
        return without_nulls(given)


DEFAULT_JUDGES = JudgeFlags()


def listed(names: str | None) -> list[str] | None:
    return None if names is None else names.replace(",", " ").split()


def _named_prompt(assignment: str) -> tuple[str, str]:
    name, _, question = assignment.partition("=")
    if not question.strip():
        raise bad_request('--prompt takes NAME=QUESTION, such as "polite=Is the response polite?".')
    return name.strip(), question
