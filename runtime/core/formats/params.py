"""`.params` files: MXNet's list layout in every version, and the NumPy files that 2.0 writes."""

from __future__ import annotations

import io
import math
import os
import struct
import zipfile
from collections.abc import Mapping, Sequence
from typing import IO, Any, NoReturn, cast

import numpy as np

from ..errors import BadArgument, BadFile
from ..ir.dtypes import CODE_BY_DTYPE, MXNET_BFLOAT16, bfloat16, code_of, dtype_of_code, is_bfloat16
from ..sparse.arrays import STYPES, Sparse, from_parts
from .files import PathLike, reading, recognise, replacing

LIST_MAGIC = 0x112
V1, V2, V3 = 0xF993FAC8, 0xF993FAC9, 0xF993FACA
DENSE, ROW_SPARSE, CSR = range(3)
SPARSE_MEMBERS = {
    b"row_sparse": (ROW_SPARSE, ["shape", "data", "indices"]),
    b"csr": (CSR, ["shape", "data", "indptr", "indices"]),
}
MAX_RANK = 32
MAX_EXPANDED_BYTES = 1 << 32  # what a file's sparse and compressed arrays may add to its size
CHUNK_BYTES = 1 << 20

Arrays = list[np.ndarray] | dict[str, np.ndarray]
Stored = np.ndarray | Sparse
StoredArrays = list[Stored] | dict[str, Stored]


def load(path: PathLike) -> Arrays:
    """The arrays in a file, all of them dense."""
    with reading(path) as stream:
        return cast(Arrays, read(stream, os.fspath(path)))


def load_stored(path: PathLike) -> StoredArrays:
    """The arrays in a file, each in the storage type that it was saved in."""
    with reading(path) as stream:
        return read(stream, os.fspath(path), sparse=True)


def parse(content: bytes, source: str, sparse: bool = False) -> StoredArrays:
    return read(io.BytesIO(content), source, sparse)


def read(stream: IO[bytes], source: str, sparse: bool = False) -> StoredArrays:
    """Elements go from the stream straight into their arrays."""
    reader = _Reader(stream, source, sparse)
    start = stream.read(512)
    stream.seek(0)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return [reader.npy(stream, reader.size)]
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):  # The second is an archive with no members.
        return reader.npz()
    if not start or not struct.pack("<Q", LIST_MAGIC).startswith(start[:8]):
        seems = recognise(start)
        reader.fail("not an MXNet parameter file" + (f": it is {seems}" if seems else ""))
    return reader.list_file()


def parse_array(content: bytes, source: str, sparse: bool = False) -> Stored:
    """One array without the list around it, as MXNet pickles it."""
    return _Reader(io.BytesIO(content), source, sparse).array()


class _Reader:
    def __init__(self, stream: IO[bytes], source: str, keeps_sparse: bool) -> None:
        self.keeps_sparse = keeps_sparse
        self.stream, self.source, self.size = stream, source, stream.seek(0, os.SEEK_END)
        self._room = self.size + MAX_EXPANDED_BYTES
        stream.seek(0)

    def reserve(self, size: int, what: str) -> None:
        """Account for memory that the file's own size does not vouch for, before it is allocated."""
        self._room -= size
        if self._room < 0:
            self.fail(f"{what} is too large: a file may expand by at most {MAX_EXPANDED_BYTES >> 30} GiB")

    def fail(self, problem: str) -> NoReturn:
        raise BadFile(f"{self.source}: {problem}", file=self.source)

    def expect(self, size: int, what: str) -> None:
        offset = self.stream.tell()
        if not 0 <= size <= (left := self.size - offset):
            self.fail(f"truncated or corrupt: {what} claims {size} bytes at {offset}, and {left} are left")

    def take(self, size: int, what: str) -> bytes:
        self.expect(size, what)
        return self.stream.read(size)

    def filled(self, stream: Any, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
        """A new array in this machine's byte order. It is read in chunks, as a zip member copies each."""
        array = np.empty(shape, dtype.newbyteorder("="))
        memory = array.reshape(-1).view("uint8")
        for start in range(0, len(memory), CHUNK_BYTES):
            chunk = memory[start : start + CHUNK_BYTES]
            if stream.readinto(chunk) != len(chunk):
                self.fail(f"truncated: it ends within an array of shape {tuple(shape)}")
        return array if dtype.isnative else array.byteswap(inplace=True)

    def unpack(self, layout: str, what: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}"), what))

    def count(self, what: str) -> int:
        (count,) = self.unpack("Q", f"the number of {what}")
        if count > self.size:
            self.fail(f"corrupt: it claims {count} {what} in {self.size} bytes")
        return int(count)

    def list_file(self) -> StoredArrays:
        self.unpack("QQ", "the header")
        arrays = [self.array() for _ in range(self.count("arrays"))]
        raw = [self.take(self.unpack("Q", "a name")[0], "a name") for _ in range(self.count("names"))]
        if len(raw) not in (0, len(arrays)):
            self.fail(f"corrupt: it has {len(raw)} names for {len(arrays)} arrays")
        return dict(zip((name.decode(errors="replace") for name in raw), arrays)) if raw else arrays

    def dims(self, rank: int, code: str = "q") -> tuple[int, ...]:
        if not 0 <= rank <= MAX_RANK:
            self.fail(f"corrupt: an array claims {rank} axes")
        shape = self.unpack(f"{rank}{code}", "a shape")
        if min(shape, default=0) < 0 or math.prod(filter(None, shape)) >= 1 << 59:
            self.fail(f"corrupt: an array claims the shape {shape}")
        return shape

    def shape(self) -> tuple[int, ...]:
        return self.dims(*self.unpack("i", "a shape"))

    def elements(self, code: int, shape: Sequence[int]) -> np.ndarray:
        if (dtype := dtype_of_code(code)) is None:
            self.fail(f"corrupt: {code} is not a dtype code")
        self.expect(math.prod(shape) * dtype.itemsize, f"an array of shape {tuple(shape)}")
        return self.filled(self.stream, shape, dtype.newbyteorder("<"))

    def array(self) -> Stored:
        (version,) = self.unpack("I", "an array")
        storage = self.unpack("i", "an array")[0] if version in (V2, V3) else DENSE
        if storage not in (DENSE, ROW_SPARSE, CSR):
            self.fail(f"corrupt: {storage} is not a storage type")
        if storage != DENSE:
            self.shape()  # That of the values, which is stale if MXNet wrote it before they were ready.
        rank = self.unpack("i", "a shape")[0] if version in (V1, V2, V3) else version
        if rank == (-1 if version == V3 else 0):  # An array that never had a value.
            return np.zeros(0, "float32")
        shape = self.dims(rank, "q" if version in (V1, V2, V3) else "I")
        _, _, code = self.unpack("iii", "an array")
        return self.elements(code, shape) if storage == DENSE else self.sparse(storage, code, shape)

    def sparse(self, storage: int, code: int, shape: Sequence[int]) -> Stored:
        layouts = [(self.unpack("i", "an index")[0], self.shape()) for _ in range(storage)]
        stored = math.prod(layouts[-1][1]), *(shape[1:] if storage == ROW_SPARSE else ())
        values, *indices = (self.elements(*layout) for layout in [(code, stored), *layouts])
        return self.assemble(storage, shape, values, indices)

    def assemble(
        self, storage: int, shape: Sequence[int], values: np.ndarray, indices: Sequence[np.ndarray]
    ) -> Stored:
        """`indices` are the row numbers, or else the row pointers and the column numbers."""
        if not self.keeps_sparse:
            size = abs(math.prod(shape)) * values.itemsize
            self.reserve(size, f"the dense form of a sparse array of shape {shape}")
        if storage == CSR and shape and not indices[0].any():  # Its row pointers need not be in the file.
            self.reserve(8 * abs(shape[0]), f"an empty csr array of shape {shape}")
        try:
            if any(each.dtype.kind not in "iu" for each in indices) or min(shape, default=0) < 0:
                raise BadArgument("they must be whole, and sizes must not be negative")
            array = from_parts(STYPES[storage], shape, values, *indices[::-1])
        except BadArgument as error:
            self.fail(f"corrupt: the indices of a sparse array do not fit its shape {shape} ({error})")
        return array if self.keeps_sparse else np.asarray(array)

    def npy(self, stream: IO[bytes], size: int) -> np.ndarray:
        try:
            major, _ = np.lib.format.read_magic(stream)
            read_header = (
                np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            )
            shape, is_fortran, dtype = read_header(stream)
            if dtype == MXNET_BFLOAT16:
                dtype = bfloat16()
            elif dtype.newbyteorder("=") not in CODE_BY_DTYPE:
                raise ValueError(f"the dtype {dtype} is not supported")
            if min(shape, default=0) < 0 or math.prod(shape) * dtype.itemsize > size - stream.tell():
                raise ValueError(f"it claims the shape {shape} in {size} bytes")
            if is_fortran:
                return self.filled(stream, shape[::-1], dtype).T.copy()
            return self.filled(stream, shape, dtype)
        except BadFile:
            raise
        except Exception as error:  # NumPy's header parser raises many kinds.
            self.fail(f"a truncated or corrupt .npy array: {error}")

    def npz(self) -> StoredArrays:
        try:
            with zipfile.ZipFile(self.stream) as archive:
                members = archive.infolist()
                if others := [each.filename for each in members if not each.filename.endswith(".npy")]:
                    self.fail(f"not an MXNet parameter file: it is a zip archive that holds {others[0]!r}")
                self.reserve(sum(each.file_size for each in members), "the content of the zip archive")
                return self.members(archive)
        except BadFile:
            raise
        except Exception as error:  # So does zipfile.
            self.fail(f"a truncated or corrupt zip archive: {error}")

    def members(self, archive: zipfile.ZipFile) -> StoredArrays:
        """A sparse array is a folder of members. The header of its `format` is garbled, so go by the end."""
        left, arrays = {each.filename[:-4]: each for each in archive.infolist()}, {}

        def take(name: str) -> np.ndarray:
            with archive.open(member := left.pop(name)) as stream:
                return self.npy(stream, member.file_size)

        for key in [key for key in left if key.endswith("/format")]:
            content = archive.open(left[key]).read(min(left[key].file_size, CHUNK_BYTES))
            if kind := next((kind for kind in SPARSE_MEMBERS if content.endswith(kind)), None):
                del left[key]
                name, (storage, parts) = key.removesuffix("/format"), SPARSE_MEMBERS[kind]
                shape, values, *indices = (take(f"{name}/{part}") for part in parts)
                arrays[name] = self.assemble(storage, shape.tolist(), values, indices)
        return {name: take(name) for name in list(left)} | arrays


def elements_of(array: np.ndarray) -> memoryview:
    """Its bytes as files hold them. That is its own memory, if it is contiguous."""
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1).view("uint8").data


def _packed_shape(shape: Sequence[int]) -> bytes:
    return struct.pack(f"<i{len(shape)}q", len(shape), *shape)


def _pieces(array: Stored, numpy_shapes: bool) -> list[bytes | memoryview]:
    version = V3 if numpy_shapes or array.ndim == 0 else V2
    tail = _packed_shape(array.shape) + struct.pack("<iii", 1, 0, code_of(array.dtype))
    if not isinstance(array, Sparse):
        return [struct.pack("<Ii", version, DENSE) + tail, elements_of(array)]
    storage = STYPES.index(array.stype)
    indices = [array.indptr, array.indices][-storage:]
    head = struct.pack("<Ii", V2, storage) + _packed_shape(array.values.shape) + tail
    layouts = [struct.pack("<i", CODE_BY_DTYPE[each.dtype]) + _packed_shape(each.shape) for each in indices]
    return [head, *layouts, *map(elements_of, [array.values, *indices])]


def pack_array(array: Stored, numpy_shapes: bool) -> bytes:
    return b"".join(_pieces(array, numpy_shapes))


def save(path: PathLike, arrays: Sequence[Stored] | Mapping[str, Stored], numpy_shapes: bool) -> None:
    names = [name.encode() for name in arrays] if isinstance(arrays, Mapping) else []
    with replacing(path) as stream:
        stream.write(struct.pack("<QQQ", LIST_MAGIC, 0, len(arrays)))
        for array in arrays.values() if isinstance(arrays, Mapping) else arrays:
            stream.writelines(_pieces(array, numpy_shapes))
        stream.write(struct.pack("<Q", len(names)))
        for name in names:
            stream.write(struct.pack("<Q", len(name)) + name)


def save_zip(path: PathLike, arrays: Mapping[str, Stored]) -> None:
    """NumPy's layout, in which every array is dense."""
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in zip(arrays, map(np.asarray, arrays.values())):
            with archive.open(f"{name}.npy", "w", force_zip64=array.nbytes >= 1 << 31) as member:
                write_npy(member, array)


def write_npy(stream: IO[bytes], array: np.ndarray) -> None:
    descr = MXNET_BFLOAT16.descr if is_bfloat16(array.dtype) else array.dtype.newbyteorder("<").str
    header = {"descr": descr, "fortran_order": False, "shape": array.shape}
    np.lib.format.write_array_header_1_0(stream, header)
    stream.write(elements_of(array))
