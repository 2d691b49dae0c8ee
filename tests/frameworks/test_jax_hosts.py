"""Two JAX processes on loopback train the one model that one process does."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from launching import PROGRAMS, run
from orders import ROWS


def test_two_hosts_train_resume_and_evaluate_as_one_does(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]

    def host(process, processes):
        run(PROGRAMS / "jax_hosts.py", port, process, processes, folder=tmp_path)
        return json.loads((tmp_path / f"host{process}of{processes}.json").read_text())

    with ThreadPoolExecutor(3) as pool:
        alone, *hosts = pool.map(host, [0, 0, 1], [1, 2, 2])
    for report in hosts:
        assert report["unbroken"] == pytest.approx(alone["unbroken"], rel=1e-5)
        assert report["resumed"] == [report["unbroken"][done:] for done in range(1, 19)]
        assert report["totals"] == pytest.approx([3 * (np.linspace(0, 1, ROWS) ** 2).sum(), ROWS])
        assert "Add .distribute()" in report["undistributed"]
