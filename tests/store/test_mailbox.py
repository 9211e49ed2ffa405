from helse_desktop.base.owner import Owner
from helse_desktop.store.mailbox import Mailbox


def test_a_letter_keeps_its_answer_and_goes_with_its_owner(service):
    parts = service.parts
    sender = Owner(parts.home.state / "owners")
    theirs, ours = (Mailbox(parts.database, "test/1", owner) for owner in (sender, parts.owner))
    theirs.post("question", text="first")
    assert theirs.answer_to("question") is None
    ours.answer("question", "yes")
    ours.answer("withdrawn", "too late")
    theirs.post("question", text="second")
    assert ours.letters() == {"question": {"owner": sender.id, "text": "second", "answer": "yes"}}
    sender.close()
    assert (ours.letters(), ours.items()) == ({}, [])
