"""Retests that lay slowness at a host's door or a path's, or show that it was noise."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .judgement import Check, Sample, Yardstick, calmness, is_clear, mean, proven_breaches, yardstick_for
from .limits import Limits
from .measurements import Curve, Endpoint, Pair
from .pairing import neighbours, slower_rate, strided, unordered
from .prober import Prober, Reading

# A suspect: one endpoint, or both ends of a path.
Subject = tuple[Endpoint, ...]

MAX_CROWD_TRIES = 6
MAX_LONE_TRIES = 12
MAX_LONE_LAUNCHES = 600


@dataclass(frozen=True)
class Proof:
    sample: Sample
    breaches: tuple[Check, ...]
    partners: int


@dataclass
class _Case:
    subject: Subject
    # How many of its readings are too old to count.
    since: int = 0
    least_samples: int = 1
    crowd_tries: int = 0
    lone_tries: int = 0


class SpeedTrial:
    """Sorts endpoints that reach each other into `trusted`, `slow` and `unsettled`; the last two also hold paths."""

    def __init__(self, prober: Prober, endpoints: Sequence[Endpoint], limits: Limits) -> None:
        self._prober = prober
        self._endpoints = endpoints
        self._limits = limits
        self._samples: dict[int, Sample] = {}
        self._lone_launches = 0
        self._calm = 1.0
        # Used as an ordered set, so that the same readings always lead to the same launches.
        self.trusted: dict[Endpoint, None] = {}
        self.slow: dict[Subject, Proof] = {}
        self.unsettled: list[Subject] = []
        self.cleared_paths: set[Subject] = set()
        curves: dict[float, list[Curve]] = {}
        for path, readings in prober.by_path.items():
            curves.setdefault(slower_rate(path), []).extend(reading.curve for reading in readings if reading.curve)
        self.yardsticks: dict[float, Yardstick] = {
            rate: yardstick_for(found, rate, limits) for rate, found in curves.items() if found
        }

    def samples(self, readings: Iterable[Reading]) -> list[Sample]:
        return [self._sample(reading, reading.curve) for reading in readings if reading.curve]

    def judge_endpoints(self) -> None:
        self._trust_good_pairs()
        for pairs in self._other_pairings():
            if self.trusted:
                break
            self._prober.measure(pairs)
            self._trust_good_pairs()
        if self.trusted:
            self._settle([_Case((end,)) for end in self._endpoints if end not in self.trusted])

    def judge_paths(self, flagged: Iterable[Pair] = ()) -> None:
        """Retest every path between trusted ends that has looked slow, here or to the caller."""
        seen = self._prober.by_path.items()
        doubted = [path for path, readings in seen if any(sample.breaches for sample in self.samples(readings))]
        paths = dict.fromkeys(map(unordered, (*flagged, *doubted)))
        self._settle([_Case(path) for path in paths if self._is_trusted(path) and not self._is_bad(path)])
        # An end may have been trusted by luck, or gone bad since. Then it is the end, and not the path.
        ends = dict.fromkeys(end for path in paths if path in self.slow for end in path)
        if len(self._endpoints) > 2:
            self._settle([_Case((end,), since=len(self._prober.by_end[end]), least_samples=2) for end in ends])
        for path in paths:
            if not self._is_trusted(path):
                self.slow.pop(path, None)

    def _is_trusted(self, ends: Subject) -> bool:
        return all(end in self.trusted for end in ends)

    def _is_bad(self, path: Pair) -> bool:
        readings = self._prober.readings_of(path)
        return path in self.slow or bool(readings and not readings[-1].curve)

    def _sample(self, reading: Reading, curve: Curve) -> Sample:
        if id(reading) not in self._samples:
            rate = slower_rate(reading.pair)
            if rate not in self.yardsticks:
                self.yardsticks[rate] = yardstick_for([curve], rate, self._limits)
            self._samples[id(reading)] = self.yardsticks[rate].sample(curve, alone=reading.alone)
        return self._samples[id(reading)]

    def _trust_good_pairs(self) -> None:
        """A pair is no faster than either end, so a good one clears both, up to the slower link's rate."""
        members = set(self._endpoints)
        for path, readings in self._prober.by_path.items():
            if members.issuperset(path) and is_clear(self.samples(readings), self._limits):
                self.trusted.update((end, None) for end in path if end.rate_gbps == slower_rate(path))

    def _other_pairings(self) -> Iterable[list[Pair]]:
        """Where no pair was good, each may have had a bad end, or they may have been in each other's way."""
        ends = self._endpoints
        for stride in range(2, min(5, len(ends))):
            yield strided(ends, stride)
        for pair in (neighbours(ends) * 3)[:3]:
            yield from ([pair], [pair]) if len(ends) > 2 else ([pair],)

    def _settle(self, cases: list[_Case]) -> None:
        controls: list[Sample] = []
        while cases := self._still_open(cases, controls):
            # Side by side first: that clears most suspects in one launch.
            crowd = [case for case in cases if len(cases) > 2 and not self._is_ripe(case)]
            if not (self._retest_together(crowd) or self._retest_alone(cases, controls)):
                for case in cases:
                    self._distrust(case.subject, None)
                return

    def _still_open(self, cases: list[_Case], controls: Sequence[Sample]) -> list[_Case]:
        # Each endpoint that is cleared makes its readings count for its partners.
        before = -1
        while len(cases) != before:
            before = len(cases)
            cases = [case for case in cases if not self._decide(case, controls)]
        return cases

    def _decide(self, case: _Case, controls: Sequence[Sample]) -> bool:
        subject = case.subject
        if len(self._prober.usable(subject)) < len(subject):
            return True
        readings = self._readings(case)
        samples = self.samples(readings)
        last_word = case.lone_tries >= MAX_LONE_TRIES or len(readings) - len(samples) >= 2
        never_bad = bool(samples) and not any(sample.breaches for sample in samples)
        if (len(samples) >= case.least_samples and is_clear(samples, self._limits)) or (last_word and never_bad):
            if len(subject) == 1:
                self.trusted[subject[0]] = None
            else:
                self.cleared_paths.add(subject)
            return True
        partners = len({unordered(reading.pair) for reading in readings})
        varied = len(subject) == 2 or partners >= min(2, len(self.trusted) - 1)
        breaches = proven_breaches(samples, controls, self._calm, self._limits) if varied and case.lone_tries else ()
        if breaches or last_word:
            self._distrust(subject, Proof(mean(samples), breaches, partners) if breaches else None)
        return bool(breaches) or last_word

    def _distrust(self, subject: Subject, proof: Proof | None) -> None:
        if proof:
            self.slow[subject] = proof
        else:
            self.unsettled.append(subject)
        if len(subject) == 1:
            self.trusted.pop(subject[0], None)

    def _readings(self, case: _Case) -> list[Reading]:
        if len(case.subject) == 2:
            return self._prober.readings_of((case.subject[0], case.subject[1]))
        (end,) = case.subject
        readings = self._prober.by_end.get(end, [])[case.since :]
        return [
            reading
            for reading in readings
            if reading.other(end) in self.trusted and self._suits(end, reading.other(end))
        ]

    def _suits(self, end: Endpoint, partner: Endpoint) -> bool:
        """A slower partner says nothing about an end's full rate, so it serves only where there is no other."""
        if partner == end or self._is_bad(unordered((end, partner))):
            return False
        return partner.rate_gbps >= end.rate_gbps or not any(
            other.rate_gbps > partner.rate_gbps and other != end for other in self.trusted
        )

    def _is_ripe(self, case: _Case) -> bool:
        samples = self.samples(self._readings(case))
        looks_slow = case.crowd_tries > 0 and len(samples) > 1 and bool(mean(samples).breaches and samples[-1].breaches)
        return looks_slow or case.lone_tries > 0 or case.crowd_tries >= MAX_CROWD_TRIES

    def _retest_together(self, cases: Sequence[_Case]) -> bool:
        partners = deque(self._prober.usable(self.trusted))
        busy: set[Endpoint] = set()
        pairs = []
        for case in sorted(cases, key=lambda case: case.crowd_tries):
            while partners and partners[0] in busy:
                partners.popleft()
            free = (partner for partner in partners if partner not in busy)
            if busy.isdisjoint(case.subject) and (pair := self._pair_for(case, free)):
                case.crowd_tries += 1
                busy.update(pair)
                pairs.append(pair)
        self._prober.measure(pairs)
        return bool(pairs) and not self._prober.stopped

    def _retest_alone(self, cases: Sequence[_Case], controls: list[Sample]) -> bool:
        """One launch for each case, then one of a good pair, to see whether the whole fabric was slow just then."""
        tried = []
        for case in cases:
            pair = self._pair_for(case, self._prober.usable(self.trusted))
            if pair and not self._prober.stopped and self._lone_launches < MAX_LONE_LAUNCHES:
                self._lone_launches += 1
                case.lone_tries += 1
                self._prober.measure([pair])
                tried.append(case)
        doubtful = any(not is_clear(self.samples(self._readings(case)), self._limits) for case in tried)
        suspects = {case.subject for case in cases}
        if doubtful and (control := self._control(suspects)):
            controls += self.samples(self._prober.measure([control]))
            good = (path for path in self._prober.by_path if self._is_good(path, suspects))
            self._calm = calmness([sample for path in good for sample in self.samples(self._prober.by_path[path])])
        return bool(tried)

    def _pair_for(self, case: _Case, partners: Iterable[Endpoint]) -> Pair | None:
        if len(case.subject) == 2:
            return case.subject[0], case.subject[1]
        (end,) = case.subject
        known = []
        for partner in partners:
            if self._suits(end, partner):
                if not self._prober.readings_of((end, partner)):
                    return end, partner
                known.append((end, partner))
        return min(known, key=lambda pair: len(self._prober.readings_of(pair)), default=None)

    def _control(self, suspects: set[Subject]) -> Pair | None:
        for path in self._prober.usable_pairs(self._prober.by_path):
            samples = self.samples(self._prober.by_path[path])
            if self._is_good(path, suspects) and any(not sample.breaches for sample in samples):
                return path
        return None

    def _is_good(self, path: Pair, suspects: set[Subject]) -> bool:
        return self._is_trusted(path) and suspects.isdisjoint((path, path[:1], path[1:])) and not self._is_bad(path)
