"""A full disk fails jobs by name, and can be emptied through the service. Backups are whole."""

import io
import os
import shutil
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import romcert
from romcert.files.documents import to_npz
from romcert.wire import api
from romcert_client import Client
from romcert_server.entries import Entry
from romcert_server.store import Store, backup
from tests.support.disks import fill, free, small_disk
from tests.support.foreign import ForeignWorker
from tests.support.processes import TOKEN, until
from tests.support.rod import INPUT

MB = 2**20


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 24) as folder:
        yield folder


def assert_is_sound(data):
    for path in data.glob("*.sqlite"):
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_full_disk_fails_the_job_and_cancel_delete_and_retry_work(disk, lab, heat_model):
    worker, server = lab.rod(size=200), lab.coordinator(data=disk / "data")
    with Client(server.url, token=TOKEN) as client, ForeignWorker(lambda _: slow.hang()) as slow:
        kept, spare = client.add_model(heat_model), client.add_model(heat_model)
        solver, waiting = (
            client.add_solver(worker.url),
            client.learn(client.add_solver(slow.url), inputs=[INPUT]),
        )
        until(lambda: slow.rows)
        # A full disk takes a new job only until some other write has freed the reserve.
        worker.popen.send_signal(signal.SIGSTOP)
        try:
            job = client.learn(solver, inputs=[INPUT], rank=4).cancel()
        finally:
            worker.popen.send_signal(signal.SIGCONT)
        filler = fill(disk)
        job.retry()
        for _ in range(2):
            with pytest.raises(api.StorageFull, match="disk is full"):
                job.wait(100)
            assert (job.state, job.steps) == ("failed", 0)
            job.retry()
        job.cancel()
        size = filler.stat().st_size
        fill(disk)  # and the room of the reserve too
        assert "disk is full" in waiting.refresh().notice
        os.truncate(filler, size)
        waiting.cancel().delete()
        client.delete_model(spare)
        filler.unlink()
        assert job.retry().wait(100).rank == 4
        assert np.array_equal(client.model(kept).basis, heat_model.basis)
    server.stop()
    assert_is_sound(disk / "data")


def fill_with_answers(store, size):
    with pytest.raises(api.StorageFull):  # noqa: PT012
        while True:
            batch = [Entry(os.urandom(16), False, bytes(size)) for _ in range(1 + MB // 4 // size)]
            store.answers.add("solver", "job", batch, list)


@pytest.mark.parametrize("size", [300, 16_000, 2 * MB])
@pytest.mark.parametrize("released", [False, True], ids=["new", "version 1"])
def test_deleting_answers_gives_their_room_back(disk, size, released):
    if released:
        shutil.copytree(Path(__file__).parent / "version-1", disk / "data")
    store = Store(disk / "data", 2**40)
    store.answers.add("other", "job", [Entry(bytes(16), False, b"kept")], list)
    before = free(disk)
    fill_with_answers(store, size)
    assert free(disk) < before - 10 * MB
    taken = fill(disk).stat().st_size
    store.answers.forget_solver("solver")
    assert free(disk) + taken > before - 3 * MB
    assert [entry.value for entry in store.answers.fetch("other", [bytes(16)])] == [b"kept"]
    assert_is_sound(disk / "data")


def stored_models(folder, model, count):
    store = Store(folder, 0)
    for _ in range(count):
        store.models.add(io.BytesIO(to_npz(model.to_tree())), model.summary())
    return store


def test_a_backup_that_fills_its_disk_is_refused_and_can_be_repeated(disk, tmp_path, heat_model):
    stored_models(tmp_path / "data", heat_model, 20)
    filler = fill(disk, but=300_000)
    with pytest.raises(romcert.RomcertError, match=r"backup failed.*(space|full)"):
        backup.back_up(tmp_path / "data", disk / "copy")
    with pytest.raises(romcert.InvalidInput, match="did not finish"):
        Store(disk / "copy", 0)
    filler.unlink()
    backup.back_up(tmp_path / "data", disk / "copy")
    assert len(Store(disk / "copy", 0).models.page(99, 0)) == 20


def test_a_backup_that_is_killed_is_refused(tmp_path, heat_model, monkeypatch):
    stored_models(tmp_path / "data", heat_model, 1)
    monkeypatch.setattr(
        shutil, "copy", lambda *_: shutil.copytree(tmp_path / "copy", tmp_path / "left")
    )
    backup.back_up(tmp_path / "data", tmp_path / "copy")
    with pytest.raises(romcert.InvalidInput, match="did not finish"):
        Store(tmp_path / "left", 0)


def test_a_model_that_is_deleted_during_a_backup_is_not_listed(tmp_path, heat_model, monkeypatch):
    store, copy = stored_models(tmp_path / "data", heat_model, 2), shutil.copy
    gone, kept = store.models.page(9, 0)

    def delete_first(source, target):
        if source.stem == gone.id:
            store.models.delete(gone.id)
        copy(source, target)

    monkeypatch.setattr(shutil, "copy", delete_first)
    backup.back_up(tmp_path / "data", tmp_path / "copy")
    models = Store(tmp_path / "copy", 0).models
    assert (models.page(9, 0), romcert.load(models.path(kept.id)).rank) == ([kept], 6)
