"""Parquet, and Arrow's own files. The fields of a struct are columns such as "user.name"."""

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa

from torchtopics.core.threads import chained
from torchtopics.io.files import File, parsing, require_room
from torchtopics.io.tables.table import Part, Table

PARQUET_MARK, ARROW_MARK, STREAM_MARK = b"PAR1", b"ARROW1", b"\xff\xff\xff\xff"
_ROWS = 2**12  # at a time. A file stores a repeated text once, so its own size says too little
_SMALL_GROUP = 2**27  # bytes of a group of rows that a thread may hold whole


def flat(table: pa.Table) -> pa.Table:
    return flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def _parts(batches: Iterable[pa.RecordBatch], name: str, kind: str, is_held: bool = False) -> Iterator[Part]:
    size = 0
    with parsing(name, kind):
        for batch in batches:
            for first in range(0, len(batch), _ROWS):
                yield flat(pa.table(batch[first : first + _ROWS])).to_batches()[0].columns
            if is_held:
                require_room(size := size + batch.nbytes, name)


def read_parquet(file: File) -> Table:
    import pyarrow.parquet as pq

    kind, content = "a Parquet file", pa.py_buffer(file.content())
    with parsing(file.name, kind):
        whole = pq.ParquetFile(content)

    def group(number: int, is_held: bool) -> Iterator[Part]:
        source = pq.ParquetFile(content, metadata=whole.metadata)
        return _parts(source.iter_batches(_ROWS, [number], use_threads=False), file.name, kind, is_held)

    are_small = [
        whole.metadata.row_group(i).total_byte_size < _SMALL_GROUP for i in range(whole.num_row_groups)
    ]
    parts = chained((partial(group, number, is_small), is_small) for number, is_small in enumerate(are_small))
    return Table.of_parts(file.name, flat(whole.schema_arrow.empty_table()).column_names, parts)


def read_arrow(file: File) -> Table:
    """Its form with an index, which is Feather, or its stream, in which Hugging Face saves a data set."""
    kind, content = "an Arrow file", pa.py_buffer(file.content())
    with parsing(file.name, kind):
        if file.start(len(ARROW_MARK)) == ARROW_MARK:
            reader = pa.ipc.open_file(content)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            reader = batches = pa.ipc.open_stream(content)

    def checked(batch: pa.RecordBatch) -> pa.RecordBatch:
        batch.validate(full=True)  # the kernels do not check bounds
        return batch

    columns = flat(reader.schema.empty_table()).column_names
    return Table.of_parts(file.name, columns, _parts(map(checked, batches), file.name, kind))
