"""This node's figures in Prometheus' text format. Imported at the first scrape."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client import GC_COLLECTOR, PLATFORM_COLLECTOR, PROCESS_COLLECTOR, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from sqlalchemy import Connection

from roadstead.core.ids import now_ms
from roadstead.serving.services import Services
from roadstead.store import forwards, recalls
from roadstead.store.database import first_line
from roadstead.store.figures import BOUNDS, Times, VersionFigures

logger = logging.getLogger(__name__)

Labels = tuple[str, ...]

_BY_VERSION = ("endpoint", "version")


@dataclass(frozen=True, slots=True)
class _Scrape:
    metrics: list[Metric]

    def collect(self) -> Iterable[Metric]:
        return self.metrics


async def scrape(services: Services) -> bytes:
    metrics = [*_turns(services), *_load(services)]
    try:
        metrics += await services.database.read(_forwarding)
    except Exception as error:
        logger.warning("The metrics lack the forwards: %s", first_line(error))
    for collector in (PROCESS_COLLECTOR, PLATFORM_COLLECTOR, GC_COLLECTOR):
        metrics += collector.collect()
    return generate_latest(_Scrape(metrics))


def _turns(services: Services) -> Iterator[Metric]:
    statuses: Counter[Labels] = Counter()
    tokens: Counter[Labels] = Counter()
    durations, first_tokens = defaultdict(list), defaultdict(list)
    for labels, figures in _by_name(services):
        # So that the first success is an increase, and not the start of a series.
        statuses.update(
            {(*labels, str(status)): count for status, count in {200: 0, **figures.statuses}.items()}
        )
        tokens.update({(*labels, "input"): figures.input_tokens, (*labels, "output"): figures.output_tokens})
        durations[labels].append(figures.duration)
        first_tokens[labels].append(figures.first_token)
    yield _counter("turns", "Turns that have ended.", (*_BY_VERSION, "status"), statuses)
    yield _counter("tokens", "Tokens that turns reported.", (*_BY_VERSION, "direction"), tokens)
    yield _histogram("turn_seconds", "The length of turns that succeeded.", _BY_VERSION, durations)
    yield _histogram("first_token_seconds", "The wait for a stream's first event.", _BY_VERSION, first_tokens)
    commit: dict[Labels, list[Times]] = {(): [services.turn_log.figures.commit]}
    yield _histogram("commit_seconds", "A turn's wait for its row to be on disk.", (), commit)


def _by_name(services: Services) -> Iterator[tuple[Labels, VersionFigures]]:
    """What has been deleted has no series. Two versions can share a name while one replaces the other."""
    known = services.turn_log.figures.versions
    for endpoint in services.fleet.endpoints.values():
        for version in endpoint.versions:
            yield (endpoint.name, version.name), known[endpoint.id, version.id]
        if (endpoint.id, None) in known:
            yield (endpoint.name, ""), known[endpoint.id, None]


def _load(services: Services) -> Iterator[Metric]:
    endpoints = services.fleet.endpoints.values()
    names = {"": ""} | {endpoint.id: endpoint.name for endpoint in endpoints}
    refusals: dict[Labels, int] = {
        (names[endpoint_id], str(status)): count
        for (endpoint_id, status), count in services.turn_log.figures.refusals.items()
        if endpoint_id in names
    }
    yield _counter("refusals", "Calls that were turned away without a row.", ("endpoint", "status"), refusals)
    under_way: dict[Labels, int] = {(one.name,): services.invoker.under_way[one.id] for one in endpoints}
    yield _gauge("turns_under_way", "Turns that run or wait for a worker.", ("endpoint",), under_way)
    workers: Counter[Labels] = Counter()
    for endpoint in endpoints:
        for version in endpoint.versions:
            if pool := services.fleet.running_pool(version):
                workers[endpoint.name, version.name] += sum(worker.takes_turns for worker in pool.workers)
    yield _gauge("workers", "Workers that take turns.", _BY_VERSION, workers)


def _forwarding(connection: Connection) -> list[Metric]:
    to_delete, now = recalls.waiting(connection), now_ms()
    found = {
        name: GaugeMetricFamily(f"roadstead_forward_{name}", meaning, labels=["forward"])
        for name, meaning in {
            "lag_seconds": "The age of the oldest row that has not been sent.",
            "waiting": "Rows that have not been sent.",
            "rejected": "Rows that the other side rejected.",
            "erasures_waiting": "Erased traces and assessments that are still to be deleted there.",
        }.items()
    }
    for forward in forwards.list_forwards(connection):
        lag = forwards.lag(connection, forward)
        found["lag_seconds"].add_metric([forward.name], max(now - (lag.oldest_at or now), 0) / 1000)
        found["waiting"].add_metric([forward.name], lag.waiting)
        found["rejected"].add_metric([forward.name], lag.rejected)
        found["erasures_waiting"].add_metric([forward.name], to_delete.get(forward.id, 0))
    return list(found.values())


def _counter(name: str, meaning: str, labels: Labels, values: Mapping[Labels, int]) -> Metric:
    return _filled(CounterMetricFamily(f"roadstead_{name}", meaning, labels=labels), values)


def _gauge(name: str, meaning: str, labels: Labels, values: Mapping[Labels, int]) -> Metric:
    return _filled(GaugeMetricFamily(f"roadstead_{name}", meaning, labels=labels), values)


def _filled(family: CounterMetricFamily | GaugeMetricFamily, values: Mapping[Labels, int]) -> Metric:
    for labels, value in values.items():
        family.add_metric(labels, value)
    return family


def _histogram(name: str, meaning: str, labels: Labels, values: Mapping[Labels, list[Times]]) -> Metric:
    family = HistogramMetricFamily(f"roadstead_{name}", meaning, labels=labels)
    bounds = [*(str(float(bound)) for bound in BOUNDS), "+Inf"]
    for key, parts in values.items():
        counts = accumulate(map(sum, zip(*(times.counts for times in parts), strict=True)))
        family.add_metric(key, list(zip(bounds, counts, strict=True)), sum(times.total for times in parts))
    return family
