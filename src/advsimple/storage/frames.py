"""Tables of measurements in Parquet files."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from advsimple.storage.atomic import atomic_path
from advsimple.storage.header import (
    HEADER_KEY,
    Header,
    damaged,
    decode_header,
    encode_header,
    require_file,
)


def write_frame(path: str | Path, frame: pd.DataFrame, header: Header) -> None:
    table = pa.Table.from_pandas(frame, preserve_index=False)
    table = table.replace_schema_metadata({HEADER_KEY: encode_header(header)})
    with atomic_path(path) as scratch:
        pq.write_table(table, scratch, write_page_checksum=True)


def read_frame(path: str | Path) -> tuple[pd.DataFrame, Header]:
    path = require_file(path)
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
    except (pa.ArrowException, OSError) as error:
        raise damaged(path, error) from error
    header = decode_header((table.schema.metadata or {}).get(HEADER_KEY.encode(), b""), path)
    return table.to_pandas(), header
