"""One module for each format, with `read(path, request) -> Recording`, imported when a file needs it."""

import re
from pathlib import Path

TEXT_SUFFIXES = frozenset([".csv", ".tsv", ".txt", ".dat", ".asc", ".tab", ".prn", ".lvm"])
SHEET_SUFFIXES = frozenset([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"])
TABLE_SUFFIXES = TEXT_SUFFIXES | SHEET_SUFFIXES | {".parquet"}

_BY_SUFFIX = {
    suffix: module
    for module, suffixes in {
        "pcm": ".wav .wave .bwf .rf64 .w64 .flac .aif .aiff .aifc .au",
        "media": ".mp3 .m4a .aac .ogg .oga .opus .caf .amr .wma .mp4 .m4v .mov .3gp .3gpp .webm .mkv .avi",
        "numpy_files": ".npy .npz",
        "matlab": ".mat",
        "hdf5": ".h5 .hdf5 .hdf .he5",
        "tdms": ".tdms",
        "uff": ".uff .unv .uff58 .buff",
        "miniseed": ".mseed .miniseed .msd .mseed2 .mseed3 .ms2 .ms3 .seed",
        "tabular": " ".join(TABLE_SUFFIXES),
    }.items()
    for suffix in suffixes.split()
}
_BY_CONTENT = {
    "pcm": rb"(RIF[FX]|RF64|BW64)....WAVE|riff\x2e\x91|fLaC|FORM....AIF|\.snd",
    "media": rb"ID3[\2-\4]|OggS|\0...(ftyp|moov|wide)|caff\0|#!AMR|\x1aE\xdf\xa3|RIFF....AVI",
    "numpy_files": rb"\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}?\.npy",
    "matlab": rb"MATLAB \d\.\d MAT-file",
    "hdf5": rb"\x89HDF",
    "tdms": rb"TDSm",
    "uff": rb"\s* {4}-1 *\r?\n +\d+b?\s",
    "miniseed": rb"[\d \0]{6}[DRQM][ \0][A-Z\d \0]{12}.?[\7\x08]|MS\x03|\d{6}V 01\d",
    "tabular": rb"PAR1|LabVIEW Measurement",
}
_CONTENT = re.compile(b"|".join(b"(?P<%s>%s)" % (m.encode(), p) for m, p in _BY_CONTENT.items()), re.DOTALL)
_SEISMIC_DAY = re.compile(r"\.[a-z0-9]{3}\.d\.\d{4}\.\d{3}$")


def module_for(path: Path) -> str:
    """By the first bytes, since phones and loggers misname files; then by suffix; and else as text."""
    with path.open("rb") as source:
        found = _CONTENT.match(source.read(256))
    return (found and found.lastgroup) or _BY_SUFFIX.get(path.suffix.lower(), "tabular")


def suffix_of(name: str) -> str:
    """In lower case, and seeing through the .gz of a text file."""
    stem, dot, suffix = name.lower().rpartition(".")
    if suffix == "gz" and suffix_of(stem) in TEXT_SUFFIXES:
        return suffix_of(stem)
    return dot + suffix if dot else ""


def has_known_suffix(name: str) -> bool:
    return suffix_of(name) in _BY_SUFFIX or bool(_SEISMIC_DAY.search(name.lower()))
