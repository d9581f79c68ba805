"""The search for entries by their labels, against a look at every label."""

import re
from dataclasses import replace
from itertools import combinations

import pytest

from romcert.system import Field
from romcert_server.calculators.labels import matching
from tests.support.models import random_model
from tests.support.plate import plate

WORDS = ["t", "q", "y", "node", "cell", "state", "k", "0", "1", "2", "5", "107", "177", "05", "٣"]


@pytest.mark.parametrize("named", [False, True])
def test_it_finds_the_labels_that_hold_all_words(named):
    model = random_model()
    if named:
        fields = *plate().info.system.fields[:2], Field("zone 2", size=4, components=2)
        system = replace(model.system, fields=fields)
        model = replace(model, system=system, initial_state=[0] * 37)
    labels = [model.system.entry(index).label for index in range(model.state_size)]
    own = [set(re.split(r"[][ _/]", each.lower())) for each in labels]
    for words in [(), *combinations(WORDS, 1), *combinations(WORDS, 2)]:
        found = [(each.index, each.label) for each in matching(model, " ".join(words).upper())]
        assert found == [pair for pair in enumerate(labels) if own[pair[0]] >= set(words)]
