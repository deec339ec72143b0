"""Parquet files, a batch at a time."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq

from hivemix_core.errors import HivemixError
from hivemix_core.formats.source import Mapper, Needs, Reader


class ParquetReader(Reader):
    def __init__(self, name: str, data: pa.Buffer, needs: Needs) -> None:
        super().__init__(name)
        self.data, self.needs = data, needs

    def batches(self, mapper: Mapper) -> Iterator[pa.Table]:
        try:
            file = pq.ParquetFile(pa.BufferReader(self.data), page_checksum_verification=True)
            names = file.schema_arrow.names
            shown = ["" if name.startswith("__index_level_") else name for name in names]
            chosen = self.needs.choose(shown, self.name)
            stored = [names[place] for place in chosen.values()]
            for batch in file.iter_batches(columns=list(set(stored))):
                yield pa.table([batch[name] for name in stored], list(chosen))
        except (OSError, pa.ArrowException) as error:
            raise HivemixError(f"{self.name} is incomplete, or not Parquet: {error}") from error
