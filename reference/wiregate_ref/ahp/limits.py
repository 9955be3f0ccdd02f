"""The client's bounds. Each is inclusive."""

from dataclasses import dataclass

MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    hosts: int = 8
    sessions: int = 500
    catalogue_pages: int = 10
    channels: int = 16  # Besides the root.
    turns: int = 2000
    state_bytes: int = 8 * MIB
    host_bytes: int = 16 * MIB
    frame_bytes: int = 8 * MIB
    queued_frames: int = 128
    queued_bytes: int = 8 * MIB
    refresh_ms: int = 30_000
    # The spec leaves the rest to each product.
    request_timeout_ms: int = 10_000
    policy_timeout_ms: int = 5_000
    echo_timeout_ms: int = 8_000
    history_pages: int = 20
    resource_bytes: int = MIB
