"""From a split's parquet files to a Hugging Face dataset, wherever they lie."""

import os
from collections.abc import Sequence
from pathlib import Path

from visionfeed import storage
from visionfeed.errors import DatasetError
from visionfeed.formats.rows.hugging_face import HuggingFaceRows
from visionfeed.storage import memory
from visionfeed.storage.archive_cache import Kept, writing

_ROWS_PER_BATCH = 256


def rows_in(paths: Sequence[str], root: Path, split: str) -> HuggingFaceRows:
    try:
        import datasets
    except ImportError:
        cause = "has Hugging Face's parquet files, which need the package `datasets`"
        raise DatasetError(root, cause, "Install it with `pip install datasets`", "layout") from None
    shards = [datasets.Dataset.from_file(os.fspath(_as_arrow(path))) for path in paths]
    try:
        data = datasets.concatenate_datasets(shards)
    except ValueError:
        cause = f"has files with other columns than {paths[0]} in the split {split!r}"
        raise DatasetError(root, cause, "Export the split again", "layout") from None
    return HuggingFaceRows(data, os.path.join(memory.ROOT, root.stem, split))


def _as_arrow(path: str) -> Path:
    """Parquet is read only in whole groups of rows. So it is unpacked once, to a file that all workers map."""
    import pyarrow.parquet

    kept = Kept(storage.real_path(path), storage.status(path))
    try:
        with kept.lock():
            if not kept.copy.exists():
                with storage.stream(path) as stream, writing(kept.copy) as copy:
                    file = pyarrow.parquet.ParquetFile(stream, pre_buffer=False)
                    with pyarrow.ipc.new_stream(copy, file.schema_arrow) as writer:
                        for batch in file.iter_batches(_ROWS_PER_BATCH, use_threads=False):
                            writer.write_batch(batch)
                kept.remove_earlier()
            os.utime(kept.copy)  # for `cache clear --unused`
    except (OSError, pyarrow.ArrowException) as error:
        if getattr(error, "errno", None):
            cause = f"cannot be unpacked into {kept.cache} ({error})"
            raise DatasetError(path, cause, "Make room there, or give another folder as `cache`", "cache") from None
        remedy = "Fetch the file again; in a clone of a repository, run `git lfs pull`"
        raise DatasetError(path, f"is not a whole parquet file ({error})", remedy, "layout") from None
    return kept.copy
