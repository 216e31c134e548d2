"""The store's SQL function checksum(), for tests and benchmarks that write rows themselves.

It is an independent implementation of src/store/checksum.h, on the system's libxxhash.
"""

import ctypes
import ctypes.util

SQLITE_INTEGER, SQLITE_TEXT, SQLITE_BLOB, SQLITE_NULL = 1, 3, 4, 5

hash_with_seed = ctypes.CDLL(ctypes.util.find_library("xxhash")).XXH3_64bits_withSeed
hash_with_seed.argtypes = [ctypes.c_char_p, ctypes.c_size_t, ctypes.c_uint64]
hash_with_seed.restype = ctypes.c_int64


def encode_value(value):
    if isinstance(value, int):
        return SQLITE_INTEGER, value.to_bytes(8, "little", signed=True)
    if isinstance(value, str):
        return SQLITE_TEXT, value.encode()
    return (SQLITE_NULL, b"") if value is None else (SQLITE_BLOB, value)


def compute_checksum(*values):
    checksum = 0
    for value_type, data in map(encode_value, values):
        checksum = hash_with_seed(data, len(data), (checksum + value_type) % 2**64)
    return checksum


def define_checksum_function(connection):
    """Defines checksum() on the sqlite3 `connection`, and returns the connection."""
    connection.create_function("checksum", -1, compute_checksum, deterministic=True)
    return connection
