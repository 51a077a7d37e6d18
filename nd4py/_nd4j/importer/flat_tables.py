"""FlatBuffers tables from a file that may be damaged. The `flatbuffers` package checks no offset itself."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from nd4py._core.errors import FormatError
from nd4py._core.lazy_imports import import_extra

_SHARING = (
    4  # Tables may point to the same data, but not so often that a small file fills the memory.
)


class FlatFile:
    """The content of a file, and how much more of it may be read."""

    def __init__(self, data: bytes, what: str) -> None:
        self.data, self.what, self.budget = data, what, _SHARING * len(data)
        self.library = import_extra("import_nd4j", "flatbuffers", "nd4j")

    def check_range(self, start: int, size: int) -> None:
        """Raise unless the file has these bytes."""
        if start < 0 or start + size > len(self.data):
            raise FormatError(
                f"{self.what} is cut off or damaged: it needs the bytes {start} to {start + size}, "
                f"got {len(self.data)} bytes"
            )

    def take(self, start: int, size: int) -> None:
        """As `check_range`, for bytes that the caller copies."""
        self.check_range(start, size)
        self.budget -= size
        if self.budget < 0:
            raise FormatError(
                f"{self.what} is damaged: its tables describe more data than its {len(self.data)} bytes"
            )

    def read_number(self, place: int, kind: str) -> Any:
        """Return the number of a type, such as "Int32", at a place."""
        flags = getattr(self.library.number_types, f"{kind}Flags")
        self.check_range(place, flags.bytewidth)
        return self.library.encode.Get(flags.packer_type, self.data, place)

    def follow(self, place: int) -> int:
        """Return where the offset at a place points."""
        return int(place + self.read_number(place, "Uint32"))

    def find_vector(self, place: int, width: int) -> tuple[int, int]:
        """Return the start and the length of the vector to which the offset at a place points."""
        start = self.follow(place)
        length = self.read_number(start, "Uint32")
        self.take(start + 4, length * width)
        return start + 4, length

    def read_text(self, place: int) -> str:
        """Return the string to which the offset at a place points."""
        start, length = self.find_vector(place, 1)
        try:
            return self.data[start : start + length].decode()
        except UnicodeDecodeError as error:
            raise FormatError(
                f"{self.what} is damaged: its text must be UTF-8, got {error.object[:40]!r}"
            ) from None


class FlatTable:
    """The table to which the offset at `place` points. Its fields have the numbers of their order in the schema."""

    def __init__(self, file: FlatFile, place: int) -> None:
        start = file.follow(place)
        vtable = start - file.read_number(start, "Int32")
        file.check_range(vtable, file.read_number(vtable, "Uint16") + 1)
        self.file, self._table = file, file.library.Table(file.data, start)

    def find(self, field: int) -> int | None:
        """Return the place of a field, or None if it is left out."""
        offset = self._table.Offset(4 + 2 * field)
        return self._table.Pos + offset if offset else None

    def read_number(self, field: int, kind: str) -> Any:
        """Return a number, which is 0 by default."""
        place = self.find(field)
        return 0 if place is None else self.file.read_number(place, kind)

    def read_text(self, field: int) -> str:
        """Return a string, which is empty by default."""
        place = self.find(field)
        return "" if place is None else self.file.read_text(place)

    def read_table(self, field: int) -> FlatTable | None:
        """Return a table, or None."""
        place = self.find(field)
        return None if place is None else FlatTable(self.file, place)

    def _list_places(self, field: int, width: int) -> range:
        place = self.find(field)
        start, length = (0, 0) if place is None else self.file.find_vector(place, width)
        return range(start, start + length * width, width)

    def read_bytes(self, field: int) -> memoryview:
        """Return a vector of bytes, without a copy."""
        places = self._list_places(field, 1)
        return memoryview(self.file.data)[places.start : places.stop]

    def read_numbers(self, field: int, kind: str) -> list[Any]:
        """Return a vector of numbers."""
        width = getattr(self.file.library.number_types, f"{kind}Flags").bytewidth
        return [self.file.read_number(place, kind) for place in self._list_places(field, width)]

    def read_texts(self, field: int) -> list[str]:
        """Return a vector of strings."""
        return list(map(self.file.read_text, self._list_places(field, 4)))

    def read_tables(self, field: int) -> Iterator[FlatTable]:
        """Yield the tables of a vector."""
        return (FlatTable(self.file, place) for place in self._list_places(field, 4))
