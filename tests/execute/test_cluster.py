"""Real worker processes, on loopback, give the tables of local threads."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from distributed import Client, LocalCluster

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort
from tests.helpers.assertions import assert_identical_folders
from tests.helpers.cohorts import regulated
from tests.helpers.files import write_vcf
from tests.helpers.shell import flags

BOOTSTRAP = {"method": "2spls", "bootstrap": 8, "permutations": 200}


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def data():
    return regulated()


@pytest.fixture(scope="module")
def inputs(data, tmp_path_factory):
    return write_cohort(data.cohort, tmp_path_factory.mktemp("in")) | {"no_qc": True}


@pytest.fixture(scope="module")
def expected(inputs):
    return eqtlnet.run(**inputs, **BOOTSTRAP)


def n_tasks(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


def after_some_parts(out, count, is_over):
    while (
        not is_over()
        and sum(name.endswith(".part") for *_, names in os.walk(out) for name in names) < count
    ):
        time.sleep(0.002)
    return not is_over()


def test_each_step_by_itself(client, inputs, expected, tmp_path):
    address = f"--scheduler={client.scheduler.address}"
    counts = [n_tasks(client)]
    for words in (
        ["map", *flags(inputs), "--permutations=200", f"--out={tmp_path}"],
        ["finemap", str(tmp_path)],
        ["network", str(tmp_path), "--method=2spls", "--bootstrap=8"],
    ):
        main([*words, address])
        counts.append(n_tasks(client))
    assert counts == sorted(set(counts))
    assert_identical_folders(eqtlnet.report(tmp_path), expected)


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("interact", {"state": "state1", "trans": True}),
        ("interact", {"state": "state1", "method": "nathan", "model": "nb"}),
        ("interact", {"state": "state1", "method": "airqtl"}),
        ("run", {"model": "linear", "kinship": "estimate", "method": "signet", "bootstrap": 1}),
    ],
)
def test_objects_and_other_methods(client, data, command, options, tmp_path):
    run = getattr(eqtlnet, command)
    before = n_tasks(client)
    results = run(**data.inputs, **options, no_qc=True, scheduler=client, out=tmp_path)
    assert n_tasks(client) > before
    assert_identical_folders(results, run(**data.inputs, **options, no_qc=True))


def test_a_worker_that_is_killed_half_way(client, inputs, expected, tmp_path):
    victim = min(client.run(os.getpid).values())
    is_over = threading.Event()
    killed = []

    def kill():
        if after_some_parts(tmp_path, 12, is_over.is_set):
            killed.append(os.kill(victim, signal.SIGKILL))

    threading.Thread(target=kill).start()
    try:
        results = eqtlnet.run(**inputs, **BOOTSTRAP, scheduler=client, out=tmp_path)
    finally:
        is_over.set()
    assert killed
    assert_identical_folders(results, expected)


def test_a_client_that_is_killed_and_started_again(client, inputs, expected, tmp_path):
    options = inputs | BOOTSTRAP | {"scheduler": client.scheduler.address, "out": tmp_path}
    with subprocess.Popen([sys.executable, "-m", "eqtlnet", "run", *flags(options)]) as process:
        assert after_some_parts(tmp_path, 12, lambda: process.poll() is not None)
        process.kill()
    results = eqtlnet.run(**options)
    assert results.record["n_parts_resumed"] > 0
    assert_identical_folders(results, expected)


def test_a_worker_with_another_version(client, inputs, tmp_path, monkeypatch):
    monkeypatch.setattr(eqtlnet, "__version__", "9.9")
    with pytest.raises(OSError, match=r"has eqtlnet [\d.]+, and this program has 9.9"):
        eqtlnet.map(**inputs, scheduler=client, out=tmp_path)


def test_a_worker_that_cannot_see_the_files(client, samples, tmp_path, monkeypatch):
    submit = client.submit

    def elsewhere(task, batch, path, *arguments, **options):
        return submit(task, batch, f"{path}-on-another-disk", *arguments, **options)

    monkeypatch.setattr(client, "submit", elsewhere)
    with pytest.raises(OSError, match=r"cannot see .*storage that workers share"):
        samples.map(
            genotypes=write_vcf(tmp_path / "g.vcf", samples), scheduler=client, out=tmp_path / "a"
        )


def test_a_run_with_no_cluster_opens_no_socket(samples, monkeypatch):
    monkeypatch.setattr("socket.socket.bind", lambda *_: pytest.fail("a socket was bound"))
    assert len(eqtlnet.run(**samples.inputs).cis)
