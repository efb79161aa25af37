"""Opens a user's text file, compressed or not, and reads it as lines."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from eqtlnet.errors import InputError
from eqtlnet.io.tables.workbooks import WORKBOOK_SUFFIXES, sheet_as_text

_CHUNK_BYTES = 8 << 20
# This limit keeps a file with no line breaks from filling the memory.
_MAX_LINE_BYTES = 64 << 20


def existing_file(path: str | Path) -> Path:
    """Return a path with ~ expanded, and refuse it unless it is a file."""
    path = Path(path).expanduser()
    if not path.is_file():
        problem = "is not a file" if path.exists() else "no such file"
        raise InputError(f"{path}: {problem}")
    return path


def line_chunks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes in chunks of whole lines.

    The file is decompressed as its suffix says, and a workbook is converted to tab-separated text.
    """
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        yield sheet_as_text(path)
        return
    compression = "gzip" if suffix in (".gz", ".bgz") else "detect"
    try:
        with pa.input_stream(path, compression=compression) as stream:
            partial_line = b""
            # The stream's plain read method leaks its buffer if it fails.
            while chunk := stream.read_buffer(_CHUNK_BYTES).to_pybytes():
                last_line_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
                if last_line_end:
                    yield partial_line + chunk[:last_line_end]
                    partial_line = chunk[last_line_end:]
                else:
                    partial_line += chunk
                if len(partial_line) > _MAX_LINE_BYTES:
                    raise InputError(f"{path}: a line is over {_MAX_LINE_BYTES >> 20} MiB long")
            if partial_line:
                yield partial_line
    except OSError as error:
        raise InputError(f"{path}: cannot be read to its end ({error})") from error


def text_lines(path: str | Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, which may be compressed, without their line endings."""
    path = existing_file(path)
    try:
        for chunk in line_chunks(path):
            yield from chunk.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise encoding_error(path) from error


def encoding_error(path: Path) -> InputError:
    """Return the error for a file that is not UTF-8."""
    return InputError(f"{path}: is not UTF-8 text; save it as such")
