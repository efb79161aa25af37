"""Items that spill to disk come back whole."""

import resource

import numpy as np

from eqtlnet.execute.scratch import Scratch


def test_spilled_items_come_back_whole_and_small_ones_hold_no_descriptor(tmp_path):
    items = [np.arange(size) + 0.5 for size in [300_000, *range(1, 400), 200_000]]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    with Scratch(0, tmp_path) as scratch:
        fetchers = [scratch.store(item, item.nbytes) for item in items]
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, limits[1]))
        try:
            fetched = [fetch() for fetch in fetchers]
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    for copy, item in zip(fetched, items, strict=True):
        np.testing.assert_array_equal(copy, item)
        assert copy.flags.writeable
