import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose

import romcert

STATES = np.exp(-np.outer(np.arange(30) * 0.1, [1, 2]))


@pytest.mark.parametrize(
    ("storage", "on_disk"), [({}, True), ({"dtype": ">f4"}, True), ({"compression": "gzip"}, False)]
)
def test_snapshots_in_one_piece_stay_on_disk(storage, on_disk, tmp_path):
    with h5py.File(path := tmp_path / "run.h5", "w", userblock_size=512) as file:
        file.create_dataset("states", data=STATES, **storage)
    (run,) = romcert.JobSpec.of_keywords({"snapshots": path}).snapshots
    assert isinstance(run.states, np.memmap) == on_disk
    assert_allclose(run.states, STATES, rtol=1e-7)
