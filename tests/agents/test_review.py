import pytest

import gatewright
from tests.models.server import Http, ModelServer, code, last, said
from tests.support import BROKEN, COUNTER, counter_project

TIDY = COUNTER.replace("q + 1", "q + 4'd1")


def run(project, server):
    harness = project(counter_project(BROKEN, "hidden: []\nreview: model\nbudget: {iterations: 2}"))
    return gatewright.run(harness, agent="model", model="m", base_url=server.url)


def test_a_fresh_conversation_reads_the_diff_and_its_objection_goes_back(project):
    with ModelServer(code(COUNTER), "**REJECT**: the literal has no width.", code(TIDY), "Approved.") as server:
        result = run(project, server)
    assert (result.status, result.iterations, result.tokens.requests) == ("accepted", 2, 4)
    review = server.requests[1]
    assert (
        len(review["messages"]) == 2 and "Count up" in said(review) and "+    else if (en) q <= q + 1;" in said(review)
    )
    assert "The review objects: the literal has no width." in last(server.requests[2])


@pytest.mark.parametrize(
    "answer",
    ["Hmm.", "I cannot approve this.", "Approve only if it is mended.", "APPROVE\nOn second thought:\nREJECT: no."],
)
def test_only_a_plain_approval_approves(project, answer):
    designs = iter((COUNTER, TIDY))
    with ModelServer(then=lambda request: code(next(designs)) if "tools" in request else answer) as server:
        assert run(project, server).status == "exhausted"


def test_a_stop_during_the_review_loses_no_reply(project):
    with ModelServer(code(COUNTER), Http(401), "APPROVE") as server:
        assert run(project, server).status == "error"
        result = gatewright.resume()
    assert (result.status, result.tokens.requests) == ("accepted", 2)
