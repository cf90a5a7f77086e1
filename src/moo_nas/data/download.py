"""The cache of published files, and the downloads that fill it."""

import hashlib
import importlib.util
import os
import sys
from pathlib import Path

from moo_nas.core.errors import UserError, notices, unknown
from moo_nas.data.catalog import DATA_SETS, File

TIMEOUT_SECONDS = 30


def cache_folder() -> Path:
    """Where downloads are kept: `MOO_NAS_DATA`, or else the user's cache."""
    import platformdirs

    return Path(os.environ.get("MOO_NAS_DATA") or platformdirs.user_cache_path("moo-nas")).expanduser()


def listing() -> list[dict[str, str]]:
    """A row of text for each data set: name, about, size, status and credit. Downloads nothing."""
    return [
        {
            "name": name,
            "about": data_set.about,
            "size": f"{data_set.megabytes:,g} MB" if data_set.files else "",
            "status": _status(data_set.files),
            "credit": data_set.credit,
        }
        for name, data_set in DATA_SETS.items()
    ]


def fetch(name: str) -> list[Path]:
    """The checked files of a data set in the cache, downloaded first where they are absent."""
    if name not in DATA_SETS:
        raise unknown("data set", name, DATA_SETS)
    paths = []
    for file in DATA_SETS[name].files:
        path = cache_folder() / file.name
        if not path.is_file():
            _download(file, path)
        elif not _intact(file, path):
            raise UserError(
                f"{path} is cut short or changed: its checksum is not the published one.\n"
                "Delete it to download it again, or name it with --data to read it as it is."
            )
        paths.append(path)
    return paths


def bundled(file_name: str) -> Path:
    """A data file of scikit-learn's, found without the second that importing scikit-learn takes."""
    package = importlib.util.find_spec("sklearn")
    assert package and package.origin, "scikit-learn is a dependency"
    return Path(package.origin).parent / "datasets" / "data" / file_name


def _status(files: tuple[File, ...]) -> str:
    if not files:
        return "built in"
    return "downloaded" if all((cache_folder() / file.name).is_file() for file in files) else "not downloaded"


def _intact(file: File, path: Path) -> bool:
    if file.checksum is None:
        return True
    algorithm, digits = file.checksum.split(":")
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest() == digits


def _download(file: File, path: Path) -> None:
    """pooch writes to a temporary file, so a failure or a parallel download never leaves half a file."""
    import pooch
    import requests

    mirror = os.environ.get("MOO_NAS_MIRROR")
    url = f"{mirror.rstrip('/')}/{file.name}" if mirror else file.url
    notices.warning(f"Downloading {file.name} into {path.parent}")
    pooch.get_logger().setLevel("WARNING")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _ProgressBar(file.name) as bar:
            downloader = pooch.HTTPDownloader(progressbar=bar, timeout=TIMEOUT_SECONDS, chunk_size=2**16)
            pooch.retrieve(url, file.checksum, fname=file.name, path=path.parent, downloader=downloader)
    except requests.HTTPError as error:
        cause = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the reply was cut off"
    except requests.RequestException:
        cause = "the server could not be reached"
    except ValueError:
        cause = "the reply's checksum is not the published one"
    except OSError as error:
        cause = f"the folder cannot be written ({error.strerror}; MOO_NAS_DATA names another)"
    else:
        return
    source = f" from MOO_NAS_MIRROR ({mirror})" if mirror else ""
    raise UserError(
        f"Could not download {file.name}{source}: {cause}.\n"
        f"Get {file.url} and save it as {path}, or name your copy with --data."
    )


class _ProgressBar:
    """Rich's bar, on a terminal only, behind the four names that pooch calls."""

    def __init__(self, title: str) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self.total = 0
        self._bar = Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
        self._task = self._bar.add_task(title)

    def __enter__(self) -> "_ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def update(self, size: int) -> None:
        self._bar.update(self._task, advance=size, total=self.total or None)

    def reset(self) -> None:
        self._bar.reset(self._task)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()
