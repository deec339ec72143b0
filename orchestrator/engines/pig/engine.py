"""Running stages and the relational plan as Pig scripts."""

import re
import shutil
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

from hivemix_core.errors import HivemixError
from hivemix_core.line_worker import Task
from orchestrator.engines.remote.folders import PYTHON, FolderEngine, find_command
from orchestrator.engines.remote.lines import Job, Remote
from orchestrator.engines.remote.remedies import deepest_cause

_SCRIPTS = Path(str(files("pig_scripts")))


class PigEngine(FolderEngine):
    """Besides records it keeps *texts*: folders of plain rows, which are dropped like relations."""

    name = "pig"

    def submit(
        self, step: str, scripts: Sequence[str], task: Task | None = None, /, **parameters: object
    ) -> None:
        """Run some of the files in `pig_scripts` as one script."""
        if not (pig := find_command("pig")):
            raise HivemixError("there is no pig command. Put it on PATH, or set PIG_HOME.")
        conf = {"jobName": f"hivemix {step}", **self.settings.others}
        if archive := self.environment():
            conf["mapreduce.job.cache.archives"] = f"{archive}#{archive.rpartition('/')[2]}"
        with self.scratch(task) as scratch:
            for file in [*_SCRIPTS.glob("*.pig"), _SCRIPTS / "sgd.py"]:
                shutil.copyfile(file, scratch / file.name)
            (scratch / "job.pig").write_text(self.text_of(scripts))
            command = [
                pig,
                *(f"-D{name}={value}" for name, value in conf.items()),
                *([] if self.local else ["-files", "python.sh"]),
                *("-x", "local" if self.local else "mapreduce", "-stop_on_failure"),
                *("-logfile", "/dev/stderr"),
                *self.arguments(parameters),
                *("-f", "job.pig"),
            ]
            self.run_client(step, command, scratch)

    @staticmethod
    def text_of(scripts: Sequence[str]) -> str:
        return "\n".join((_SCRIPTS / script).read_text("utf-8") for script in scripts)

    @staticmethod
    def arguments(parameters: dict[str, object]) -> Iterator[str]:
        for name, value in ({"python": PYTHON} | parameters).items():
            yield from ("-param", f"{name.upper()}='{value}'")

    def new_text(self, kind: str, size: float = 0, lines: Sequence[bytes] = ()) -> str:
        """A name for a script's output or, with `lines`, for those."""
        name = f"{kind}_{next(self._serials)}"
        self._remote[name] = Remote(name, size=size)
        if lines:
            self._upload({name: iter(lines)})
        return name

    def store_text(self, relation: str, columns: list[str]) -> str:
        """Some columns of table records, which need no escapes."""
        job = self.job("store", [relation], parameters={"columns": columns, "plain": True})
        text = self.new_text("text", self.size_of(relation))
        self._run_stage(job, "store_text.pig", "write", self.place(text))
        return text

    def text_lines(self, text: str) -> Iterator[bytes]:
        return self._lines([text])

    def _submit(self, job: Job) -> None:
        self._run_stage(job, "store_kinds.pig", "stage", f"{self.folder}/job_{job.serial}")

    def _run_stage(self, job: Job, store: str, role: str, output: str) -> None:
        scripts = ["load_records.pig", *["rework.pig"] * ("rework" in job.task), "stage.pig", store]
        inputs = ",".join(map(self.place, job.inputs))
        self.submit(
            job.step, scripts, job.task, input=inputs, output=output, tasks=job.tasks, role=role
        )

    def _reason(self, log: str) -> str | None:
        said = re.findall(r"ERROR \d+: (.*)", log)
        failed = [line for line in said if "exit status" in line]
        return next(iter(failed), None) or deepest_cause(log) or next(iter(said), None)
