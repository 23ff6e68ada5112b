"""Campaigns on the public suites."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..agents import Agent, AgentOptions, check_options
from ..suites import REFERENCE, START, CampaignBudget, Plan, Progress, Summary, Written, run_campaign, write_tasks
from ..tools import InputError, cores
from .harnesses import StrPath


def bench(
    suite: str,
    path: StrPath,
    out: StrPath,
    *,
    answers: StrPath | None = None,
    only: str | Sequence[str] = (),
    hidden: bool = False,
    agent: str | Callable[[], Agent] = "",
    model: str = "",
    base_url: str = "",
    effort: str = "",
    command: str = "",
    branches: int = 1,
    direct: bool = False,
    samples: int = 1,
    iterations: int | None = None,
    tokens: int | None = None,
    cost: float | None = None,
    seconds: float | None = None,
    jobs: int | None = None,
    requests: int = 16,
    cluster: str = "",
    progress: Progress | None = None,
) -> Summary:
    """Run an agent on a suite's tasks, or score `answers`: a file, a folder, "reference" or "start".

    `tokens`, `cost` and `seconds` limit the whole campaign. Called again with the same `out`, it goes on.
    """
    name, factory = (agent, None) if isinstance(agent, str) else ("", agent)
    options = check_options(AgentOptions(name, model, base_url, command, branches, effort))
    for option, value in {"samples": samples, "iterations": iterations, "jobs": jobs, "requests": requests}.items():
        if value is not None and value < 1:
            raise InputError(f"--{option} must be at least 1.")
    if answers is not None and (factory or options != AgentOptions() or samples > 1 or iterations):
        raise InputError("--answers takes the place of an agent. Give either it or the options of an agent.")
    if answers is None and suite == "autoeval" and not model:
        raise InputError("autoeval needs testbenches to grade. Give --answers, or --model to have them written.")
    if direct and (suite != "autoeval" or not model):
        raise InputError("--direct is for autoeval with --model.")
    plan = Plan(
        suite=suite,
        path=Path(path),
        out=Path(out).resolve(),
        only=_globs(only),
        answers=None if answers is None else str(answers) if answers in (REFERENCE, START) else Path(answers),
        hidden=hidden and answers is not None,
        options=options,
        direct=direct,
        samples=samples,
        iterations=iterations,
        budget=CampaignBudget(tokens, cost, seconds),
        jobs=jobs or cores(),
        requests=requests,
        cluster=cluster,
    )
    return run_campaign(plan, factory, progress)


def write_suite(suite: str, path: StrPath, out: StrPath, *, only: str | Sequence[str] = ()) -> Written:
    """Write each task as a folder with a harness, to look at or to run alone."""
    return write_tasks(suite, Path(path), Path(out), _globs(only))


def _globs(only: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(filter(None, [only] if isinstance(only, str) else only))
