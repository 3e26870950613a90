"""Judgement at scale, on the synthetic fabric."""

from collections import Counter

import pytest

from support.model_fabric import slow_host_trial


@pytest.mark.trials
def test_a_thousand_trials_name_every_slow_host_and_no_other():
    counts = Counter(missed=0, blamed_wrongly=0, inconclusive=0)
    slow_hosts = 0
    for seed in range(1000):
        victims, diagnosis = slow_host_trial(seed)
        named = set(diagnosis.culprit_hosts)
        slow_hosts += len(victims)
        counts.update(
            missed=len(victims - named),
            blamed_wrongly=len(named - victims) + len(diagnosis.culprit_pairs),
            inconclusive=not diagnosis.settled,
        )
    print(f"{slow_hosts} slow hosts: {dict(counts)}")
    assert not counts.total()
