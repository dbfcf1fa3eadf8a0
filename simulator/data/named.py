"""Public data sets that are known by name, and downloaded once."""

import hashlib
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from simulator.common.errors import InputError, suggest

_TIMEOUT_SECONDS = 30
_MAX_FILE_BYTES = 2**30


@dataclass(frozen=True)
class NamedSet:
    url: str
    checksum: str | None
    """Of the archive, as `algorithm:digest`."""
    interactions: str
    graph: str | None = None
    attributes: str | None = None
    file_checksums: Mapping[str, str] = field(default_factory=dict)
    """SHA-256 of the files inside, for an archive whose own checksum is not known."""


_GROUPLENS = "https://files.grouplens.org/datasets"

NAMED_SETS: Mapping[str, NamedSet] = {
    "ml-100k": NamedSet(
        f"{_GROUPLENS}/movielens/ml-100k.zip",
        "md5:0e33842e24a9c977be4e0107933c0723",
        "u.data",
        attributes="u.user",
    ),
    "ml-1m": NamedSet(
        f"{_GROUPLENS}/movielens/ml-1m.zip",
        "md5:c4d9eecfca2ab87c1945afe126590906",
        "ratings.dat",
        attributes="users.dat",
    ),
    "ml-latest-small": NamedSet(
        f"{_GROUPLENS}/movielens/ml-latest-small.zip",
        "sha256:696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436",
        "ratings.csv",
    ),
    "lastfm-2k": NamedSet(
        f"{_GROUPLENS}/hetrec2011/hetrec2011-lastfm-2k.zip",
        "sha256:6738f48195667ff03caaab4d32ca9a3133d8cc026b7c3cdaf6ce1010e913c59c",
        "user_artists.dat",
        graph="user_friends.dat",
    ),
    "filmtrust": NamedSet(
        "https://guoguibing.github.io/librec/datasets/filmtrust.zip",
        None,
        "ratings.txt",
        graph="trust.txt",
        file_checksums={
            "ratings.txt": "241167424e24d588e8871d68641e94ead98d5b3a4f0db01ef3181a74ad35e7a1",
            "trust.txt": "64573a033add72b988a0fb140fdbc0ad3464cb9821f940007aff6fda44b09603",
        },
    ),
}


def fetch(name: str, source: str | None = None) -> Path:
    """The set's file of interactions: under $ARWSIM_DATA, else in the cache, else downloaded.

    `source` is the path or URL of a copy of the publisher's archive, to fill the cache from.
    """
    file = _look_up(name).interactions
    if source is not None:
        _fill_cache(name, source)
    return _locate(name, file)


def fetch_graph(name: str) -> Path:
    """The set's social graph, found in the same way."""
    graph = _look_up(name).graph
    if graph is None:
        others = " and ".join(other for other, known in NAMED_SETS.items() if known.graph)
        raise InputError(f"The data set {name} has no graph. Of the named sets, {others} have one.")
    return _locate(name, graph)


def fetch_attributes(name: str) -> Path:
    """The file of its users' attributes. `name` is any value of data.source."""
    if name not in NAMED_SETS or (file := NAMED_SETS[name].attributes) is None:
        raise InputError(
            "attacker.attribute needs data.attributes, a file with a row for each user. Of the "
            "named sets, ml-100k and ml-1m bring their own."
        )
    return _locate(name, file)


def _look_up(name: str) -> NamedSet:
    if name not in NAMED_SETS:
        raise InputError(f"There is no data set named '{name}'. {suggest(name, NAMED_SETS)}")
    return NAMED_SETS[name]


def _locate(name: str, file: str) -> Path:
    root = os.environ.get("ARWSIM_DATA")
    if root and (given := Path(root).expanduser() / name / file).is_file():
        return given
    if not (_cache(name) / file).is_file():
        _fill_cache(name, NAMED_SETS[name].url)
    return _cache(name) / file


def _cache(name: str) -> Path:
    import pooch

    return Path(pooch.os_cache("arwsim")) / name


def _fill_cache(name: str, source: str) -> None:
    known, folder = NAMED_SETS[name], _cache(name)
    try:
        _install(known, source, folder)
    except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        files = " and ".join(filter(None, (known.interactions, known.graph)))
        raise InputError(
            f"Could not get {name} from {source}: {_reason(error)}. With a copy of {known.url}, "
            f"run `arwsim data fetch {name} --from FILE_OR_URL`. Or unzip it, and put {files} in "
            f"{folder} or in $ARWSIM_DATA/{name}/."
        ) from error


def _install(known: NamedSet, source: str, folder: Path) -> None:
    import pooch

    folder.mkdir(parents=True, exist_ok=True)
    # Files appear by renaming, so an interrupted or a parallel download leaves none half written.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        if "://" in source:
            archive = Path(scratch) / "archive.zip"
            pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)(source, str(archive), None)
        elif not (archive := Path(source).expanduser()).is_file():
            raise ValueError("there is no such file")
        if known.checksum is not None:
            algorithm, digest = known.checksum.split(":")
            if pooch.file_hash(str(archive), algorithm) != digest:
                raise ValueError("the archive does not have the expected checksum")
        for file, content in _unpack(known, archive).items():
            (Path(scratch) / file).write_bytes(content)
            (Path(scratch) / file).replace(folder / file)


def _unpack(known: NamedSet, path: Path) -> dict[str, bytes]:
    """The files that are used, and the publisher's README with its terms of use."""
    wanted = {known.interactions, known.graph} - {None}
    files = {}
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            file = PurePosixPath(member.filename).name
            if file in (*wanted, known.attributes) or file.lower().startswith("readme"):
                if member.file_size > _MAX_FILE_BYTES:
                    raise ValueError(f"{file} in the archive is far larger than expected")
                files[file] = archive.read(member)
    if not wanted <= files.keys():
        raise ValueError("the archive does not hold the expected files")
    for file, digest in known.file_checksums.items():
        if hashlib.sha256(files[file]).hexdigest() != digest:
            raise ValueError(f"{file} does not have the expected checksum")
    return files


def _reason(error: Exception) -> str:
    import requests

    if isinstance(error, requests.exceptions.SSLError):
        if fault := re.search(r"certificate verify failed: (.*?)\.? \(_ssl", str(error)):
            return f"the server's certificate is not valid ({fault[1]})"
        return "no secure connection could be made to the server"
    if isinstance(error, requests.exceptions.InvalidSchema):
        return "a URL must start with http:// or https://"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server could not be reached"
    return str(error)
