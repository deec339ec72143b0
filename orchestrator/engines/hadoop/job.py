"""One stage of the packed plan, as a job for mrjob."""

from typing import Any

from mrjob.job import MRJob
from mrjob.step import MRStep

_WORKER = "sh python.sh -m orchestrator.engines.hadoop.worker {} task.json"


class StageJob(MRJob):
    SORT_VALUES = True
    # Sort by key, kind and part, and choose the reducer by the key alone.
    JOBCONF = {  # noqa: RUF012
        "stream.num.map.output.key.fields": 3,
        "mapreduce.partition.keypartitioner.options": "-k1,1",
    }

    def configure_args(self) -> None:
        super().configure_args()
        self.add_passthru_arg("--rework", action="store_true", help="deal or sample stored rows")

    def steps(self) -> list[Any]:
        mapper = _WORKER.format("rework") if self.options.rework else "cat"
        return [MRStep(mapper_cmd=mapper, reducer_cmd=_WORKER.format("stage"))]


if __name__ == "__main__":
    StageJob.run()
