"""Running stages as Hadoop Streaming jobs, on YARN or on mrjob's local runner."""

import re
import sys

from hivemix_core.errors import HivemixError
from orchestrator.engines.remote.folders import FolderEngine, find_command
from orchestrator.engines.remote.lines import Job
from orchestrator.engines.remote.remedies import deepest_cause


class HadoopEngine(FolderEngine):
    name = "hadoop"

    def _submit(self, job: Job) -> None:
        if not (self.local or find_command("hadoop")):
            raise HivemixError("there is no hadoop command. Put it on PATH, or set HADOOP_HOME.")
        conf = {"mapreduce.job.name": f"hivemix {job.step}", **self.settings.others}
        conf |= {"mapreduce.job.reduces": str(job.tasks)}
        conf |= {"mapreduce.output.fileoutputformat.compress": "false"}
        archive = self.environment()
        with self.scratch(job.task | {"hadoop": self.hadoop}) as scratch:
            options = {
                "runner": "local" if self.local else "hadoop",
                "output-dir": self._for_mrjob(f"{self.folder}/job_{job.serial}"),
                "files": "python.sh,task.json",
                "local-tmp-dir": str(scratch),
            }
            if archive:
                options["archives"] = f"{self._for_mrjob(archive)}#{archive.rpartition('/')[2]}"
            if self.local:
                options["num-cores"] = str(job.tasks)
            else:
                options |= {"hadoop-bin": self.hadoop, "hadoop-tmp-dir": f"{self.folder}/mrjob"}
            command = [
                *(sys.executable, "-P", "-m", f"{__package__}.job"),
                *(f"--{name}={value}" for name, value in options.items()),
                *(f"--jobconf={name}={value}" for name, value in conf.items()),
                *("--no-bootstrap-mrjob", "--no-check-input-paths", "--no-cat-output"),
                *("--no-conf", "--cleanup=NONE", "--cleanup-on-failure=NONE"),
                *([] if self.local else ["--no-read-logs"]),
                *(["--rework"] if "rework" in job.task else []),
                *(self._for_mrjob(self.place(name)) for name in job.inputs),
            ]
            self.run_client(job.step, command, scratch)

    def _files(self, name: str) -> str:
        if name.startswith("summary_"):  # which is the job's ordinary output
            return f"{self.place(name).removesuffix('/summary')}/part-*"
        return super()._files(name)

    def _reason(self, log: str) -> str | None:
        said = re.findall(r"Probable cause of failure:\s+(.*)|^\s*Error[: ](.*)", log, re.MULTILINE)
        return deepest_cause(log) or next(("".join(line) for line in said), None)

    def _for_mrjob(self, url: str) -> str:
        return url.removeprefix("file://") if self.local else url
