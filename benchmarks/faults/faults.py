"""The faults. Each returns once its cause has gone; nothing here repairs Roadstead's own state."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from random import Random

import psutil

from benchmarks.faults.callers import Callers
from benchmarks.faults.site import Site
from roadstead.core.errors import RoadsteadError
from tests.support.server import Server

LEAK_BYTES = 200 * 2**20


@dataclass(frozen=True)
class Scene:
    site: Site
    callers: Callers
    # The one that the fault strikes.
    node: Server
    choose: Random

    def linger(self) -> None:
        time.sleep(self.choose.uniform(0.2, 1.5))

    def try_to_deploy(self) -> None:
        with suppress(RoadsteadError):
            self.site.deploy()


def worker_killed(scene: Scene) -> None:
    for worker in scene.node.workers:
        with suppress(psutil.NoSuchProcess):
            worker.kill()


def node_killed(scene: Scene) -> None:
    scene.node.kill()
    scene.site.start_again(scene.node)


def node_terminated(scene: Scene) -> None:
    scene.node.stop()
    scene.site.start_again(scene.node)


def postgresql_restarted(scene: Scene) -> None:
    scene.site.postgres.stop(scene.choose.choice(["fast", "immediate"]))
    scene.linger()
    scene.site.postgres.start()


def disk_full(scene: Scene) -> None:
    with scene.site.disk_full():
        # A large answer needs more room than the database's files have to spare.
        scene.callers.ask(scene.choose.choice(["whole", "stream"]), "long")
        scene.linger()


def storage_away(scene: Scene) -> None:
    with scene.site.storage_away():
        scene.try_to_deploy()
        if scene.choose.random() < 0.5:
            worker_killed(scene)
        scene.linger()


def slow_client(scene: Scene) -> None:
    way = scene.choose.choice(["stream", "chat_stream", "background"])
    scene.callers.ask(way, "long", to=scene.node, read_pause=0.1)


def vanishing_clients(scene: Scene) -> None:
    for way in scene.choose.choices(["stream", "chat_stream", "keyed_stream", "background"], k=6):
        scene.callers.ask(way, to=scene.node, leave_after=scene.choose.randint(1, 20))


def agent_leaks(scene: Scene) -> None:
    """The worker is killed once it has grown by LEAK_BYTES, as the kernel does at a memory limit."""
    before = {}
    with ThreadPoolExecutor(1) as pool:
        asking = pool.submit(scene.callers.ask, "whole", "leak", to=scene.node)
        while not asking.done():
            for worker in scene.node.workers:
                with suppress(psutil.NoSuchProcess):
                    size = worker.memory_info().rss
                    if size - before.setdefault(worker.pid, size) > LEAK_BYTES:
                        worker.kill()
            time.sleep(0.1)


def agent_hangs(scene: Scene) -> None:
    scene.callers.ask(scene.choose.choice(["whole", "stream", "keyed", "background"]), "hang")


def agent_floods_its_log(scene: Scene) -> None:
    scene.callers.ask("stream", "print")


def agent_floods_its_answer(scene: Scene) -> None:
    scene.callers.ask("stream", "flood", leave_after=scene.choose.choice([20, 100]))


def deploy(scene: Scene) -> None:
    scene.site.deploy()


def node_killed_in_a_deploy(scene: Scene) -> None:
    with ThreadPoolExecutor(1) as pool:
        deploying = pool.submit(scene.try_to_deploy)
        scene.linger()
        node_killed(scene)
        deploying.result()


FAULTS = (
    worker_killed,
    node_killed,
    node_terminated,
    postgresql_restarted,
    disk_full,
    storage_away,
    slow_client,
    vanishing_clients,
    agent_leaks,
    agent_hangs,
    agent_floods_its_log,
    agent_floods_its_answer,
    deploy,
    node_killed_in_a_deploy,
)
