"""The messages in a bag's storage files, as far as they can be read.

A bag's metadata.yaml is written last, so a power loss leaves none. It is never needed here.
"""

from __future__ import annotations

import logging
import shlex
import shutil
import sqlite3
import struct
import sys
from collections.abc import Collection, Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ftm_localization.errors import FtmError, InputError
from ftm_localization.formats.bags.bag_types import STORAGE_SUFFIXES, decode, typestore

_COMPRESSED = ".zstd"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_RECORD = struct.Struct("<BQ")  # its kind and length
_MCAP_FOOTER, _MCAP_CHUNK, _MCAP_DATA_END, _MCAP_PRIVATE = 0x02, 0x06, 0x0F, 0x80
_CHUNK_HEAD_BYTES = 40
_LENGTH_OF_COMPRESSION_NAME = slice(28, 32)
_MCAP_END_WITH_NO_INDEX = _MCAP_RECORD.pack(_MCAP_FOOTER, 20) + bytes(20) + _MCAP_MAGIC

_log = logging.getLogger(__name__)


def is_storage_file(path: Path) -> bool:
    return path.name.removesuffix(_COMPRESSED).endswith(tuple(STORAGE_SUFFIXES.values()))


def bag_messages(path: Path, types: Collection[str]) -> Iterator[tuple[str, str, Any]]:
    """Yield the topic, type and content of each message of these types in a folder or a file."""
    if not path.exists():
        raise InputError("cannot be read: No such file or directory", path)
    files = sorted(filter(is_storage_file, path.iterdir() if path.is_dir() else [path]))
    if not files:
        raise InputError("is not a bag: no .mcap or .db3 file", path)
    typestore()
    for file in files:
        try:
            for topic, type_name, data in _records(file, types):
                yield topic, type_name, decode(data, type_name)
        except FtmError:
            raise
        # rosbags, sqlite and the decompressors report damage by errors of many types.
        except Exception as error:
            cause = " ".join(str(error).split())[:200] or type(error).__name__
            raise InputError(f"is damaged ({cause}): {_remedy(file)}", file) from None


def _remedy(file: Path) -> str:
    quoted = shlex.quote(str(file))
    if file.suffix == _COMPRESSED:
        return f"unpack what is left with: zstd -dc {quoted} > repaired{Path(file.stem).suffix}"
    if file.suffix == STORAGE_SUFFIXES["mcap"]:
        return f"repair it with: mcap recover {quoted} -o repaired.mcap"
    return f"repair it with: sqlite3 {quoted} .recover | sqlite3 repaired.db3"


def _records(file: Path, types: Collection[str]) -> Iterator[tuple[str, str, bytes]]:
    from rosbags.rosbag2 import Reader

    with TemporaryDirectory() as folder:
        copy = Path(folder, "bag" + Path(file.name.removesuffix(_COMPRESSED)).suffix)
        if file.suffix == _COMPRESSED:
            with _zstd().open(file) as packed, copy.open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
        elif not file.stat().st_size:
            _log.warning("%s is empty, as after a power loss, and is passed over", file)
            return
        elif _lacks_mcap_end(file):
            _copy_whole_records(file, copy)
            _log.warning("%s is cut short, so its end is lost: %s", file, _remedy(file))
        elif (journal := Path(f"{file}-wal")).exists():
            _copy_with_journal(file, journal, copy)
        else:
            copy.symlink_to(file.resolve())  # rosbags puts the path in a URI, unescaped
        with Reader(copy) as reader:
            wanted = [link for link in reader.connections if link.msgtype in types]
            for link, _, data in reader.messages(wanted) if wanted else ():
                packed_alone = data[:4] == _ZSTD_MAGIC
                yield link.topic, link.msgtype, _zstd().decompress(data) if packed_alone else data


def _zstd() -> Any:
    try:
        return import_module(
            "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        )
    except ImportError:
        raise FtmError("a compressed bag needs rosbags 0.11.7: pip install -U rosbags") from None


def _lacks_mcap_end(file: Path) -> bool:
    with file.open("rb") as stream:
        is_mcap = stream.read(len(_MCAP_MAGIC)) == _MCAP_MAGIC
        stream.seek(max(file.stat().st_size - len(_MCAP_MAGIC), 1))
        return is_mcap and stream.read() != _MCAP_MAGIC


def _copy_whole_records(file: Path, copy: Path) -> None:
    """Close an MCAP file after its last whole record, so that rosbags will scan it."""
    shutil.copyfile(file, copy)
    end, size = len(_MCAP_MAGIC), copy.stat().st_size
    with copy.open("r+b") as stream:
        while end + _MCAP_RECORD.size <= size:
            stream.seek(end)
            kind, length = _MCAP_RECORD.unpack(stream.read(_MCAP_RECORD.size))
            is_cut = end + _MCAP_RECORD.size + length > size
            if is_cut and kind == _MCAP_CHUNK and _is_uncompressed(stream.read(_CHUNK_HEAD_BYTES)):
                # Its records are then ordinary ones, after a head that readers will pass over.
                stream.seek(end)
                stream.write(_MCAP_RECORD.pack(_MCAP_PRIVATE, length := _CHUNK_HEAD_BYTES))
            elif is_cut or kind in (0, _MCAP_DATA_END):
                break
            end += _MCAP_RECORD.size + length
        stream.truncate(end)
        stream.seek(end)
        stream.write(_MCAP_END_WITH_NO_INDEX)


def _is_uncompressed(chunk_head: bytes) -> bool:
    return len(chunk_head) == _CHUNK_HEAD_BYTES and not any(chunk_head[_LENGTH_OF_COMPRESSION_NAME])


def _copy_with_journal(file: Path, journal: Path, copy: Path) -> None:
    """An unclosed database has its newest messages in a journal, which rosbags does not read."""
    shutil.copyfile(file, copy)
    shutil.copyfile(journal, f"{copy}-wal")
    with closing(sqlite3.connect(copy)) as database:
        database.execute("PRAGMA journal_mode = DELETE")
