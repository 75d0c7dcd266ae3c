"""`tf.strings`."""

from headrace.ops.strings import (
    as_string,
    bytes_split,
    ngrams,
    reduce_join,
    regex_full_match,
    regex_replace,
    split,
    substr,
    unicode_decode,
    unicode_encode,
    unicode_split,
    unicode_transcode,
    unsorted_segment_join,
)
from headrace.ops.strings import string_format as format
from headrace.ops.strings import string_join as join
from headrace.ops.strings import string_length as length
from headrace.ops.strings import string_lower as lower
from headrace.ops.strings import string_strip as strip
from headrace.ops.strings import string_to_hash_bucket as to_hash_bucket
from headrace.ops.strings import string_to_hash_bucket_fast as to_hash_bucket_fast
from headrace.ops.strings import string_to_hash_bucket_strong as to_hash_bucket_strong
from headrace.ops.strings import string_to_number as to_number
from headrace.ops.strings import string_upper as upper
from headrace.tf._lazy import public_module

__getattr__ = public_module(__name__)
