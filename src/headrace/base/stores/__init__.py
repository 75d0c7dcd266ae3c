"""Files and folders on whatever fsspec reaches, made to act as those of a disk do."""

from headrace.base.stores.spooling import SpooledFile, close_at_exit
from headrace.base.stores.store import FileStatistics, Store
