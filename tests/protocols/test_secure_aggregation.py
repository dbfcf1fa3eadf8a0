import numpy as np
import pytest
from numpy.testing import assert_allclose

from simulator import InputError
from simulator.network.message import SERVER, GroupSum, Message
from tests.runs import CLIENTS, finished, wired

SECURE = {"protocol__kind": "fl", "protocol__secure_group": 6}


def test_it_learns_what_plain_fl_learns():
    secure, plain = finished(**SECURE)[0], finished(protocol__kind="fl")[0]
    assert_allclose(secure.protocol.models().dense(), plain.protocol.models().dense(), atol=1e-6)


def test_the_server_gets_no_model_but_sums_of_whole_groups():
    _, events = finished(stop__rounds=1, **SECURE)
    to_server = [one for one in events if isinstance(one, Message) and one.receiver == SERVER]
    assert {one.payload for one in to_server} == {None}
    groups = [one.senders for one in events if isinstance(one, GroupSum)]
    assert sorted(map(len, groups)) == [6, 6, 7, 7, 7, 7]
    assert sorted(np.concatenate(groups)) == list(range(CLIENTS))


def test_under_loss_a_sum_holds_the_masked_uploads_that_arrived_and_a_majority():
    _, events = finished(network__loss=0.07, stop__rounds=10, **SECURE)
    arrived = {
        one.walk
        for one in events
        if isinstance(one, Message) and one.kind == "masked upload" and one.delivered
    }
    sums = [one for one in events if isinstance(one, GroupSum)]
    assert 0 < len(sums) < 60
    assert all(set(one.walks) <= arrived and len(one.walks) >= 4 for one in sums)


def test_too_few_clients_online_reveal_no_small_sum():
    churn = {"churn__online": "exponential(1 s)", "churn__offline": "exponential(9 s)"}
    _, events = finished(stop__rounds=60, **churn, **SECURE)
    assert min(len(one.senders) for one in events if isinstance(one, GroupSum)) == 4


def test_a_group_larger_than_a_round_is_refused():
    with pytest.raises(InputError, match="more than the 4 clients of a round"):
        wired(protocol__client_fraction=0.1, **SECURE)
