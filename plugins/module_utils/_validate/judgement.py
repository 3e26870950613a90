"""Whether readings are good enough, and when there are enough of them to say. Nothing here launches anything."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from .limits import Limits
from .measurements import Curve, Point

# Below this size a message's time says little about bandwidth, and above the next little about latency.
BANDWIDTH_FROM_BYTES = 64 * 1024
LATENCY_UP_TO_BYTES = 4096
# What a large message may take on top of its time on the wire: the handshake before it, and a longer route.
HANDSHAKE_US = 10
ROUTE_US = 2
# Enough that, of the tens of thousands of slow hosts in a thousand large runs, none gets through by luck.
CERTAINTY_SIGMAS = 5.5
_MAD_TO_SIGMA = 1.4826


@dataclass(frozen=True)
class Check:
    # Bandwidth is that at the largest size, peak the best at any size, latency the time at the smallest.
    measure: Literal["bandwidth", "peak", "latency"]
    against: Literal["peers", "floor", "baseline"]
    limit: float
    expected: float

    def value(self, curve: Curve) -> float:
        if self.measure == "latency":
            return curve[0].usec
        return curve[-1].gbps if self.measure == "bandwidth" else peak(curve).gbps

    def fails(self, curve: Curve) -> bool:
        return self.value(curve) > self.limit if self.measure == "latency" else self.value(curve) < self.limit


@dataclass(frozen=True)
class Yardstick:
    """What is expected of the pairs whose slower end has one link rate."""

    typical: Curve
    # The standard deviation of the logarithm of healthy pairs' bandwidth.
    spread: float
    checks: tuple[Check, ...]

    def share(self, curve: Curve) -> float:
        return self.typical[-1].usec / curve[-1].usec

    def breaches(self, curve: Curve) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.fails(curve))

    def sample(self, curve: Curve, *, alone: bool = False) -> Sample:
        return Sample(curve, self, self.share(curve), self.breaches(curve), alone)


@dataclass(frozen=True)
class Sample:
    curve: Curve
    yardstick: Yardstick
    share: float
    breaches: tuple[Check, ...]
    # Whether nothing else of ours was running.
    alone: bool = False


def peak(curve: Curve) -> Point:
    return max(curve, key=lambda point: point.gbps)


def yardstick_for(curves: Sequence[Curve], rate_gbps: float, limits: Limits) -> Yardstick:
    """Peers are the pairs near the best ones, so the slow may be the majority without setting the standard."""
    centre = min(curve[-1].usec for curve in curves)
    for _ in range(3):
        peers = [curve for curve in curves if curve[-1].usec * (1 - limits.tolerance) <= centre]
        centre = median(curve[-1].usec for curve in peers)
    typical = tuple(Point(points[0].bytes, median(point.usec for point in points)) for points in zip(*peers))
    spread = _MAD_TO_SIGMA * median(abs(math.log(curve[-1].usec / centre)) for curve in peers)
    latency = sorted(curve[0].usec for curve in curves)[len(curves) // 4]
    checks = (*_bandwidth_checks(typical[-1], rate_gbps, limits), *_latency_checks(typical, latency, rate_gbps, limits))
    return Yardstick(typical, spread, checks)


def _bandwidth_checks(typical: Point, rate_gbps: float, limits: Limits) -> list[Check]:
    floors = [limits.min_bandwidth_gbps]
    checks = []
    if typical.bytes >= BANDWIDTH_FROM_BYTES:
        slowest = Point(typical.bytes, max(typical.usec / (1 - limits.tolerance), typical.usec + ROUTE_US))
        checks.append(Check("bandwidth", "peers", slowest.gbps, typical.gbps))
        if wire_gbps := rate_gbps * limits.min_link_share:
            floors.append(Point(typical.bytes, HANDSHAKE_US + typical.bytes * 8 / wire_gbps / 1000).gbps)
        checks += [
            Check("peak", "baseline", earlier.bandwidth_gbps * (1 - limits.tolerance), earlier.bandwidth_gbps)
            for earlier in limits.baseline
            if earlier.bandwidth_gbps and earlier.rate_gbps == rate_gbps
        ]
    return [*checks, Check("peak", "floor", max(floors), max(floors))] if any(floors) else checks


def _latency_checks(typical: Curve, latency: float, rate_gbps: float, limits: Limits) -> list[Check]:
    def allowed(usec: float) -> float:
        return usec * limits.latency_factor + limits.latency_slack_us

    checks = [Check("latency", "peers", allowed(latency), latency)]
    checks += [
        Check("latency", "baseline", allowed(earlier.latency_us), earlier.latency_us)
        for earlier in limits.baseline
        if earlier.latency_us and earlier.rate_gbps == rate_gbps
    ]
    if limits.max_latency_us and typical[0].bytes <= LATENCY_UP_TO_BYTES:
        checks.append(Check("latency", "floor", limits.max_latency_us, limits.max_latency_us))
    return checks


def mean(samples: Sequence[Sample]) -> Sample:
    """The mean, since a best or a median would hide lost packets. It is of the last sample's link rate."""
    yardstick = samples[-1].yardstick
    curves = [sample.curve for sample in samples if sample.yardstick is yardstick]
    if len(curves) == 1:
        return samples[-1]
    points = (Point(points[0].bytes, sum(point.usec for point in points) / len(points)) for points in zip(*curves))
    return yardstick.sample(tuple(points))


def is_clear(samples: Sequence[Sample], limits: Limits) -> bool:
    """Whether the latest samples show good health. After a bad one, a single good one may be luck."""
    if limits.software:
        late = [any(check.measure == "latency" for check in sample.breaches) for sample in samples]
        return any(not sample.breaches for sample in samples) and not any(late[-2:])
    for count in range(1, len(samples) + 1):
        if samples[-count].breaches:
            break
        enough = count > 1 or not any(sample.breaches for sample in samples)
        if enough and _beyond_luck(mean(samples[-count:]), count, limits):
            return True
    return False


def _beyond_luck(sample: Sample, count: int, limits: Limits) -> bool:
    """Whether noise could not have lifted a clearly slow pair this high, so that noisier clusters get more retests."""
    clearly_slow = 1 - 1.5 * limits.tolerance
    luck = math.exp(CERTAINTY_SIGMAS * sample.yardstick.spread / math.sqrt(count))
    return sample.share >= min(1, clearly_slow * luck) or sample.curve[-1].bytes < BANDWIDTH_FROM_BYTES


def calmness(samples: Sequence[Sample]) -> float:
    """The share of the typical that good pairs reach three times in four: near 1 unless the cluster is noisy."""
    return min(1, sorted(sample.share for sample in samples)[len(samples) // 4]) if samples else 1


def proven_breaches(
    samples: Sequence[Sample], controls: Sequence[Sample], calm: float, limits: Limits
) -> tuple[Check, ...]:
    """The checks that a suspect fails beyond doubt. `controls` are of a good pair, taken between its lone samples."""
    confirmations = 3 if limits.software else 1
    alone = [sample for sample in samples if sample.alone]
    if len(samples) < 3 or len(alone) < confirmations:
        return ()
    controls = controls[-confirmations:]

    def proven(check: Check) -> bool:
        # Half-way from the expected value to the limit, a sample already speaks against its pair.
        doubt = Check(check.measure, check.against, (check.limit + check.expected) / 2, check.expected)
        steady = sum(doubt.fails(sample.curve) for sample in samples) >= 0.75 * len(samples)
        if not steady or not all(check.fails(sample.curve) for sample in alone[-confirmations:]):
            return False
        if check.against == "peers" and not controls:
            return False
        if limits.software and (check.measure, check.against) == ("bandwidth", "peers"):
            return _stands_out([sample.share for sample in alone], controls, calm * (1 - limits.tolerance))
        return not any(other.measure == check.measure for control in controls for other in control.breaches)

    return tuple(filter(proven, mean(samples).breaches))


def _stands_out(shares: Sequence[float], controls: Sequence[Sample], gap: float) -> bool:
    """A narrow link reads the same each time. Readings that scatter may be bad luck, and so take many more."""
    enough = min(shares) > 0.9 * max(shares) or len(shares) >= 8
    return enough and max(shares) < gap * min(control.share for control in controls)
