import json

import pytest

from simulator.data.config import DataConfig
from simulator.data.info import describe_data
from tests.data.content import TEXT


def test_counts_are_of_distinct_pairs_before_any_filter(write):
    config = DataConfig(source=write(TEXT + "1,10,1,1600000000\n"), min_rating=3.0)
    facts = json.loads(json.dumps(describe_data(config).as_dict()))
    assert [facts[key] for key in ("users", "items", "interactions", "rows")] == [2, 3, 4, 5]
    assert facts["filters"] == [
        {"filter": "data.min_rating = 3", "interactions": 1, "users": 0, "items": 1}
    ]
    assert facts["used"]["interactions"] == 3


def test_the_text_shows_the_reading_and_no_control_characters(write):
    path = write("stars;movie;customer\n4,5;\x1b[31mUp;007\n1;Jaws;007\n")
    text = describe_data(DataConfig(source=path, min_rating=2.0)).as_text()
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert {"Read as semicolon-separated", "User 'customer'", "007 Jaws 1"} <= set(lines)
    assert "data.min_rating = 2 dropped 1 interaction" in text
    assert "\x1b" not in text


def test_describes_the_synthetic_set():
    assert "synthetic" in describe_data(DataConfig(users=20)).as_text()


@pytest.mark.parametrize(
    ("keys", "rule"),
    [
        ({}, "last 20% of interactions"),
        ({"hold_out": "last-row"}, "last 20% of rows"),
        ({"time_column": "none"}, "random 20% of items"),
    ],
)
def test_a_held_out_share_is_not_described_as_one_interaction(write, keys, rule):
    config = DataConfig(source=write(TEXT), test_share=0.2, **keys)
    assert f"each user's {rule}" in describe_data(config).as_text()
