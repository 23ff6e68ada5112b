"""Freezes a SymbiYosys job into its check, so that nothing that a candidate holds can change its tasks."""

import msgspec
from msgspec import structs

from ..pack import AnyCheck, Prove
from ..project import Project


def with_job(check: AnyCheck, project: Project) -> AnyCheck:
    """A `prove` check of an `.sby` file, with the job's tasks and all the files that they read. Any other as it is."""
    if not isinstance(check, Prove):
        return check
    jobs = [path for path in check.files if path.lower().endswith(".sby")]
    if check.job or (check.tasks and not jobs):
        key = "job" if check.job else "tasks"
        raise project.error(key, f'"{key}" will not do here. Name an .sby file after `prove:`, and its `tasks` below.')
    if not jobs:
        return check
    if check.files[1:]:
        raise project.error("prove", "a `prove` check takes one .sby job and no other file. Give each its own check.")
    from ..formal.sby.jobs import files_of, read_job

    tasks = [
        structs.replace(task, files={name: project.inside(path.resolve()) for name, path in files_of(task).items()})
        for task in read_job(project.on_disk(jobs[0]), check.tasks or ())
    ]
    files = dict.fromkeys([*jobs, *(path for task in tasks for path in task.files.values())])
    return structs.replace(check, files=tuple(files), job=msgspec.json.encode(tasks).decode())


def top_of_job(check: AnyCheck) -> str:
    """The top module that the check's job names, or nothing."""
    if not isinstance(check, Prove) or not check.job:
        return ""
    from ..formal.sby.jobs import Task
    from ..formal.sby.verific import top_of

    return top_of(msgspec.json.decode(check.job, type=list[Task])[0])
