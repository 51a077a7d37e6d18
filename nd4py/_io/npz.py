"""Named arrays as a zip archive of .npy streams."""

from __future__ import annotations

import contextlib
import errno
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any, Self

from nd4py._core.arrays.lib import NDArray
from nd4py._core.errors import FormatError
from nd4py._io.npy import read_data, read_header, write_array

SIGNATURES = (b"PK\3\4", b"PK\5\6")  # the second starts an archive without members


def write_archive(stream: IO[bytes], arrays: Mapping[str, NDArray], compress: bool) -> None:
    """Write each array as the member `name.npy`."""
    import zipfile

    method = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(stream, "w", method) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array)


@contextlib.contextmanager
def report_damage(what: str) -> Iterator[None]:
    """Turn the errors of a damaged zip archive into a `FormatError`."""
    import zipfile
    import zlib

    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, OverflowError) as error:
        raise FormatError(f"{what} is damaged or cut off: {error or 'it ends early'}") from error
    except RuntimeError as error:  # zipfile's error for a password, or a method that it lacks
        raise FormatError(f"{what} cannot be unpacked: {error}") from error
    except (OSError, ValueError) as error:
        # A damaged offset makes a seek fail; other errors of the system are not the file's fault.
        if isinstance(error, FormatError) or getattr(error, "errno", None) not in (
            None,
            errno.EINVAL,
        ):
            raise
        raise FormatError(f"{what} is damaged: {error}") from error


def read_member(archive: Any, name: str, what: str) -> NDArray:
    """Read an .npy file from an open zip archive."""
    info = archive.getinfo(name)
    with report_damage(what), archive.open(info) as member:
        header = read_header(member, what)
        header.check_length(info.file_size - member.tell(), what)
        if header.nbytes > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
            raise FormatError(
                f"{what} must fit this machine's {memory} bytes when unpacked, got {header.nbytes}"
            )
        array = read_data(member, header, what)
        if member.read(1):  # only a member that is read to its end has its checksum checked
            raise FormatError(f"{what} is damaged: it has more data than shape {header.shape}")
    return array


class Archive(Mapping[str, NDArray]):
    """The arrays of an .npz file by name. Each look-up reads its array anew."""

    def __init__(self, file: Any, what: str) -> None:
        import zipfile

        with report_damage(what):
            self._zip = zipfile.ZipFile(file)
        self._what = what
        names = self._zip.namelist()
        self._members = {name[:-4]: name for name in names if name.endswith(".npy")}
        if names and not self._members:
            self.close()
            raise FormatError(f"{what} must hold .npy files, got a zip archive with {names[0]!r}")

    @property
    def files(self) -> list[str]:
        """The arrays' names."""
        return list(self._members)

    def __getitem__(self, name: str) -> NDArray:
        if name not in self:
            raise KeyError(f"{self._what} has the arrays {self.files}, got {name!r}")
        if self._zip.fp is None:
            raise ValueError(f"{self._what} must be open to read {name!r}, got a closed archive")
        return read_member(
            self._zip, self._members.get(name, name), f"{self._what}, array {name!r},"
        )

    def __contains__(self, name: object) -> bool:
        return name in self._members or name in self._members.values()

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def close(self) -> None:
        """Close the file, unless the caller opened it. Arrays that were read stay valid."""
        self._zip.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<.npz archive of {self.files}>"
