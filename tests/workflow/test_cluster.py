"""A real Dask cluster on loopback gives the model that one machine gives."""

import os
import signal
import socket

import numpy as np
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from made_up import blobs, loans, rings, saved
from sklearn.base import clone

from surefit import SRMSVC, AutoClassifier, AutoRegressor, SpanClassifier
from surefit.learners.span import training
from surefit.learners.svm.gram import Gram
from surefit.numerics.progress import listening


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def on_cluster(client, model, data):
    with client.as_current(), parallel_config(backend="dask", client=client):
        return model.fit(*data)


@pytest.mark.parametrize(("method", "data"), [("exact", blobs(300, 4)), ("cells", rings(2500))])
def test_the_same_model(client, method, data):
    before = len(client.get_task_stream())
    remote = on_cluster(client, SRMSVC(method=method), data)
    assert len(client.get_task_stream()) > before
    assert np.array_equal(
        remote.decision_function(data[0]),
        SRMSVC(method=method).fit(*data).decision_function(data[0]),
    )


def test_the_same_span_machine(client, monkeypatch):
    monkeypatch.setattr(training, "EXACT_ROWS", 100)
    monkeypatch.setattr(training, "_CENTRES", 60)
    data, before = rings(1100), len(client.get_task_stream())
    remote = on_cluster(client, SpanClassifier(), data)
    assert len(client.get_task_stream()) > before
    local = SpanClassifier().fit(*data)
    assert np.array_equal(remote.predict_proba(data[0]), local.predict_proba(data[0]))


@pytest.mark.parametrize("model", [AutoClassifier(), AutoRegressor()])
def test_the_same_blend(client, model):
    (X, y), before = rings(700), len(client.get_task_stream())
    remote = on_cluster(client, clone(model), (X, y + 0)).model_
    assert len(client.get_task_stream()) > before + 50
    local = clone(model).fit(X, y + 0).model_
    assert np.array_equal(remote.outputs(remote.inputs(X)), local.outputs(local.inputs(X)))


def test_the_data_is_not_sent_with_each_task(client, monkeypatch):
    sent, reduce = [], Gram.__reduce__
    monkeypatch.setattr(Gram, "__reduce__", lambda gram: sent.append(1) or reduce(gram))
    model = on_cluster(client, SRMSVC(), blobs(300, 4))
    assert len(sent) <= 4 < len(model.selection_)  # Dask pickles it twice, for search and for fit


def test_the_command_line(cli, client):
    fit = f"fit {saved(loans())} --target outcome --json"
    assert cli(fit, "--scheduler", client.scheduler.address).json == cli(fit).json


def test_a_scheduler_that_does_not_answer(cli, monkeypatch):
    monkeypatch.setattr("surefit.cli.process._PATIENCE", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        cli(f"fit {saved(loans())} --target outcome --scheduler {address}").assert_refused(address)


def test_a_worker_killed_halfway(client):
    data, polls, victim = blobs(600, 3, spread=2), [], min(client.run(os.getpid).values())

    def kill_at_the_third_poll(_):
        polls.append(1)
        if len(polls) == 3:
            os.kill(victim, signal.SIGKILL)

    with listening(kill_at_the_third_poll):
        remote = on_cluster(client, SRMSVC(), data)
    assert len(polls) > 3
    assert np.array_equal(
        remote.decision_function(data[0]), SRMSVC().fit(*data).decision_function(data[0])
    )
