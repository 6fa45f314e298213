"""A path as one or more tables, by the kind of file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from lagwise.errors import DataError, LagwiseError
from lagwise.io.files.delimited import read_delimited
from lagwise.io.files.frames import table_of
from lagwise.io.files.workbook import read_workbook
from lagwise.io.options import Options
from lagwise.io.table import RawTable, require_shape

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_UNREAD = {".json", ".jsonl", ".zip", ".mat", ".h5", ".pkl", ".npz", ".pdf", ".dta", ".rds"}


def read_file(path: Path, options: Options) -> list[tuple[str, RawTable]]:
    """The file's tables, each with a short name that tells it from other files or sheets."""
    suffix = path.suffix.lower()
    try:
        if not path.is_file():
            fault = "is not a file" if path.exists() else "does not exist"
            raise DataError(f"{path} {fault}. Give the path of a CSV, xlsx or Parquet file.")
        if suffix in _UNREAD:
            raise DataError(f"{path.name} is not a kind that is read. Save it as CSV or Parquet.")
        if suffix in _WORKBOOKS:
            return read_workbook(path, options)
        return [(path.stem, _READERS.get(suffix, read_delimited)(path, options))]
    except LagwiseError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(path, error) from None


def _read_array(path: Path, options: Options) -> RawTable:
    try:
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise _unreadable(path, error) from None
    return replace(table_of(array, options), source=path.name)


def _read_parquet(path: Path, options: Options) -> RawTable:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path, pre_buffer=False) as file:
        require_shape(file.metadata.num_rows, file.metadata.num_columns, options)
        columns = file.read(use_threads=False)
    frame = columns.to_pandas(split_blocks=True, self_destruct=True, date_as_object=False)
    pa.default_memory_pool().release_unused()
    return table_of(frame, options, path.name)


def _read_netcdf(path: Path, options: Options) -> RawTable:
    try:
        import xarray

        with xarray.open_dataset(path) as data:
            return replace(table_of(data, options), source=path.name)
    except LagwiseError:
        raise
    except (ImportError, ValueError, TypeError) as error:
        raise DataError(
            f"{path.name} cannot be read ({str(error)[:120]}). netCDF needs a whole file and some "
            "more packages: pip install xarray netCDF4"
        ) from None


_READERS = {
    ".npy": _read_array,
    **dict.fromkeys([".parquet", ".pq"], _read_parquet),
    **dict.fromkeys([".nc", ".nc4", ".cdf"], _read_netcdf),
}


def _unreadable(path: Path, error: Exception) -> DataError:
    reason = getattr(error, "strerror", None) or str(error)
    return DataError(
        f"{path.name} cannot be read ({reason[:200]}). Check that it is whole, that it is of the "
        "kind its name says, and that you may open it."
    )
