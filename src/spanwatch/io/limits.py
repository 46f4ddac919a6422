"""What reading refuses, and how much of a file it holds. The limits lie well above real use."""

from spanwatch.errors import InputError

MOST_CHANNELS = 1024
MOST_COLUMNS = 100_000
MOST_VARIABLES = 20_000
LONGEST_LINE = 4 * 2**20  # bytes
LARGEST_UNPACKED = 2 * 2**30  # bytes, of a format that cannot be read in parts
LARGEST_TYPED = 256 * 2**20  # bytes, of a manifest or a settings file
MOST_COMPRESSED = 1000  # times, of a file that unpacks to more than LARGEST_UNPACKED
MOST_CELLS = 100_000_000  # of a sheet

BLOCK_VALUES = 2**20
HELD_MAPPABLE = 32 * 2**20  # bytes of samples kept in memory, where reading again is cheap
HELD_PARSED = 128 * 2**20  # and where it means parsing or decoding again


def require_channels(name: object, count: int, most: int = MOST_CHANNELS) -> None:
    if count > most:
        raise InputError(f"{name} has {count:,} channels, past the limit of {most:,}; save those you need.")


def require_unpacked(name: object, size: int, most: int = LARGEST_UNPACKED) -> None:
    if size > most:
        raise InputError(
            f"{name} unpacks to {size / 2**20:,.0f} MiB, past the limit of {most // 2**20:,} MiB for such a "
            "file; split it, or save recordings as CSV, NPY or HDF5, which may have any size."
        )


def require_plausible(name: object, size: int, packed: int) -> None:
    """Measurements hardly compress, so a vast array in a tiny file is a fault in its header."""
    if size > max(LARGEST_UNPACKED, MOST_COMPRESSED * packed):
        raise InputError(
            f"{name} claims {size / 2**20:,.0f} MiB of samples, past the limit of {MOST_COMPRESSED:,} times "
            "its own size; it is probably corrupt, so export it again."
        )
