"""Files that are either whole or absent, in a folder or on S3."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pyarrow as pa
import pyarrow.fs

from workers.errors import InputError
from workers.files import expanded, write_atomically

S3 = "s3://"


@dataclass(frozen=True)
class Storage:
    filesystem: pyarrow.fs.FileSystem
    base: str

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Storage":
        if not (uri := os.fspath(location)).startswith(S3):
            if "://" in uri:
                raise InputError(f"{uri}: a store is a folder, or starts with {S3}")
            root = expanded(uri).absolute()
            if not next(path for path in (root, *root.parents) if path.exists()).is_dir():
                raise InputError(f"{root}: a store is a folder, but a file is in the way")
            return cls(pyarrow.fs.LocalFileSystem(), str(root))
        path, mark, options = uri.partition("?")
        uri = quote(path, safe="/:@%") + mark + options
        # Without an endpoint in the URI, pyarrow would ask AWS for the bucket's region.
        if (endpoint := os.environ.get("AWS_ENDPOINT_URL")) and "endpoint_override=" not in uri:
            uri += f"{'&' if '?' in uri else '?'}endpoint_override={quote(endpoint, safe='')}"
        try:
            filesystem, base = pyarrow.fs.FileSystem.from_uri(uri)
        except (OSError, pa.ArrowInvalid) as error:
            raise InputError(
                f"the store cannot be reached: {str(error).replace(uri, 'its URI')}"
            ) from error
        return cls(filesystem, base.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, pyarrow.fs.LocalFileSystem)

    def location(self, name: str = "") -> Path | str:
        """For people, and without any credentials that the URI held."""
        return Path(self.base, name) if self.is_local else f"{S3}{self.base}/{name}".rstrip("/")

    def path(self, name: str) -> str:
        return f"{self.base}/{name}"

    def names(self, folder: str, suffix: str) -> list[str]:
        """Sorted, without the suffix, and without hidden temporaries."""
        with self._naming(folder, "cannot be listed"):
            selector = pyarrow.fs.FileSelector(self.path(folder), allow_not_found=True)
            found = [each.base_name for each in self.filesystem.get_file_info(selector)]
        return sorted(n.removesuffix(suffix) for n in found if n.endswith(suffix) and n[0] != ".")

    def exists(self, name: str) -> bool:
        with self._naming(name, "cannot be read"):
            return self.filesystem.get_file_info(self.path(name)).is_file

    @contextmanager
    def opened(self, name: str) -> Iterator[pa.NativeFile]:
        with (
            self._naming(
                name, "is damaged or unreadable; if it is damaged, delete it and run again"
            ),
            self.filesystem.open_input_file(self.path(name)) as file,
        ):
            yield file

    def write(self, name: str, content: bytes | memoryview) -> None:
        with self._naming(name, "cannot be written; finished work is kept"):
            if self.is_local:
                write_atomically(Path(self.path(name)), content)
            else:  # an object appears when its stream closes, so the content is complete beforehand
                with self.filesystem.open_output_stream(self.path(name)) as stream:
                    stream.write(content)

    def delete(self, name: str) -> None:
        with self._naming(name, "cannot be deleted"), suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path(name))

    @contextmanager
    def _naming(self, name: str, trouble: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowException) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"{self.location(name)}: {trouble} ({cause})") from error
