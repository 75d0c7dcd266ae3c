"""Ops on strings, which are bytes. All run on the host."""

from headrace.ops.strings.base64 import decode_base64, encode_base64
from headrace.ops.strings.buckets import (
    fingerprint,
    sparse_cross,
    sparse_cross_hashed,
    string_to_hash_bucket,
    string_to_hash_bucket_fast,
    string_to_hash_bucket_strong,
)
from headrace.ops.strings.editing import (
    string_length,
    string_lower,
    string_strip,
    string_upper,
    substr,
)
from headrace.ops.strings.joining import (
    ngrams,
    reduce_join,
    string_format,
    string_join,
    unsorted_segment_join,
)
from headrace.ops.strings.numbers import as_string, string_to_number
from headrace.ops.strings.patterns import regex_full_match, regex_replace
from headrace.ops.strings.splitting import split, string_split
from headrace.ops.strings.unicode import (
    bytes_split,
    unicode_decode,
    unicode_encode,
    unicode_split,
    unicode_transcode,
)
