"""How an endpoint's turns are shared among its versions."""

import zlib

from roadstead.store.catalog import Endpoint, Traffic, Version


def route(endpoint: Endpoint, conversation_id: str) -> Version | None:
    """A conversation always draws the same number, so it stays with one version while the split stands.

    A turn outside any gives its own id, which names the conversation if another turn continues it.
    """
    draw = zlib.crc32(f"{endpoint.id}{conversation_id}".encode()) % 100
    for version in endpoint.versions:
        draw -= endpoint.share(version)
        if draw < 0:
            return version
    return None


def scaled(traffic: Traffic, total: int) -> Traffic:
    """The same proportions, adding up to `total`."""
    whole = sum(traffic.values())
    if not whole:
        return {}
    shares = {version_id: share * total // whole for version_id, share in traffic.items()}
    shares[max(traffic, key=traffic.__getitem__)] += total - sum(shares.values())
    return {version_id: share for version_id, share in shares.items() if share}


def with_share(traffic: Traffic, version_id: str, share: int) -> Traffic:
    """The others make room in proportion. A version with no others takes everything, unless it is to have none."""
    others = {other: kept for other, kept in traffic.items() if other != version_id}
    if not share:
        return scaled(others, 100)
    return {**scaled(others, 100 - share), version_id: share if others else 100}
