"""An ipyparallel cluster on this machine, whose engines can be started one by one, each with its own environment."""

import contextlib
import logging
import os
import subprocess
import sys
import time
from typing import NamedTuple

import psutil


class Engine(NamedTuple):
    id: int
    process: psutil.Process

    @property
    def name(self):
        return f"engine{self.id}"

    @property
    def cpu(self):
        return f"{self.name}/cpu"

    def kill(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            self.process.kill()


class Cluster:
    def __init__(self, folder):
        import ipyparallel

        self.folder, self._processes = folder, []
        self._cluster = ipyparallel.Cluster(profile_dir=str(folder), cluster_id="", log_level=logging.ERROR)
        self._cluster.start_controller_sync()
        self.client = self._cluster.connect_client_sync()
        self.connection_file = str(folder / "security/ipcontroller-client.json")

    def add(self, count=1, **environment):
        """They run in a folder of their own."""
        before, command = (
            set(self.client.ids),
            [sys.executable, "-m", "ipyparallel.engine", f"--profile-dir={self.folder}"],
        )
        environment = os.environ | {"IPYTHONDIR": str(self.folder)} | environment
        with open(self.folder / "engines.log", "a") as log:
            for _ in range(count):
                self._processes.append(
                    subprocess.Popen(command, cwd=self.folder, env=environment, stdout=log, stderr=log)
                )
        until(lambda: len(set(self.client.ids) - before) == count)
        ids = sorted(set(self.client.ids) - before)
        return [Engine(id, psutil.Process(self.client[id].apply_sync(os.getpid))) for id in ids]

    def remove(self, engine):
        engine.kill()
        until(lambda: engine.id not in self.client.ids)

    def close(self):
        self.client.close()
        for process in self._processes:
            process.kill()
            process.wait()
        self._cluster.stop_controller_sync()


def until(holds, seconds=90):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline, "it never came to be"
        time.sleep(0.05)
