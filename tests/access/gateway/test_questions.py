"""Holding a connection while a person decides, and remembering the answer."""

import asyncio

import pytest

from helse_desktop.access.gateway.admission import MAX_QUESTIONS, Admission
from helse_desktop.access.gateway.refusals import RefusalError, entry_to_allow
from helse_desktop.access.hosts import Target
from helse_desktop.model.events import HostDecision
from tests.support.running import eventually


class Person:
    """Answers at once with `decision`, or else when `answer` is set."""

    def __init__(self, decision=None):
        self.asked = []
        self.answer = asyncio.get_running_loop().create_future()
        if decision:
            self.answer.set_result(decision)

    async def __call__(self, host, port):
        self.asked.append((host, port))
        return await self.answer


async def test_connections_wait_for_one_answer_that_lasts_for_the_run(open_gateway, web, grants):
    person = Person()
    door = await open_gateway(ask=person)
    held = asyncio.gather(*(door.knock(web.entry) for _ in range(5)))
    await eventually(lambda: person.asked)
    assert not held.done()
    person.answer.set_result(HostDecision.ONCE)
    assert all(" 200 " in line for line in await held)
    assert (await door.fetch(web.url)).status == 200
    assert person.asked == [("host.helse.internal", web.port)]
    assert grants.list() == ()


async def test_always_is_remembered_for_this_project_until_it_is_revoked(open_gateway, web, grants, tmp_path):
    await (await open_gateway(ask=Person(HostDecision.ALWAYS))).fetch(web.url)
    later, elsewhere = await open_gateway(), await open_gateway(project=tmp_path)
    assert [(await door.fetch(web.url)).status for door in (later, elsewhere)] == [200, 403]
    (grant,) = grants.list()
    assert grant.host == web.entry
    grants.revoke(grant)
    assert (await later.fetch(web.url)).status == 403


async def test_always_without_a_project_lasts_for_the_run_and_says_so(open_gateway, web, grants):
    door = await open_gateway(project=None, ask=Person(HostDecision.ALWAYS))
    assert (await door.fetch(web.url)).status == 200
    assert grants.list() == ()
    assert "this run only" in door.notices[0]


async def test_a_denied_host_is_not_asked_about_again(open_gateway, web):
    person = Person(HostDecision.DENY)
    door = await open_gateway(ask=person)
    assert [(await door.fetch(web.url)).status for _ in range(2)] == [403, 403]
    assert (len(person.asked), web.seen) == (1, [])


async def test_a_flood_of_unknown_hosts_gets_a_bounded_number_of_questions(open_gateway, look_ups):
    person = Person(HostDecision.DENY)
    door = await open_gateway(ask=person)
    lines = await asyncio.gather(*(door.knock(f"h{number}.test:443") for number in range(100)))
    assert all(" 403 " in line for line in lines)
    assert (len(person.asked), look_ups) == (MAX_QUESTIONS, [])


async def test_a_question_ends_with_the_run_and_its_host_is_listed(open_gateway):
    person = Person()
    door = await open_gateway(ask=person)
    held = asyncio.create_task(door.knock("a.test:443"))
    await eventually(lambda: person.asked)
    await door.close()
    assert await held == ""
    assert person.answer.cancelled()
    assert [entry_to_allow(each) for each in door.gateway.connections] == ["a.test:443"]


@pytest.mark.parametrize("host", ["169.254.169.254", "10.0.0.1", "127.0.0.1", "localhost"])
async def test_a_person_is_never_asked_about_an_inner_address(host):
    person = Person(HostDecision.ONCE)
    with pytest.raises(RefusalError, match="--allow-host"):
        await Admission([], None, None, [].append, person).admit(Target(host, 80))
    assert person.asked == []
