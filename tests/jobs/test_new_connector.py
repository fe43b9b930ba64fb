"""A new connector is one small class with its keys, and a line in the table."""

import polars as pl
from jobs.world import edit, run

from crowdcost.connectors import CONNECTORS
from crowdcost.connectors.connector import Connector, Delivery, SourceKeys


def test_a_job_buys_through_a_connector_that_it_has_never_seen(world, tmp_path, monkeypatch):
    posted, answered = [], {}

    class MailboxKeys(SourceKeys):
        address: str

    class Mailbox(Connector):
        keys = MailboxKeys

        def __init__(self, setup, keys):
            self.address = keys.address

        def order(self, request, account):
            posted.extend(request.tasks["task"])
            account.mark_sent(request, f"Wait for a reply from {self.address}.")

        def collect(self, account):
            if answered:
                account.take(Delivery(pl.DataFrame({"task": list(answered), "label": list(answered.values())}), "mail"))

    monkeypatch.setitem(CONNECTORS, "mailbox", Mailbox)
    folder = world.folder(tmp_path / "job")
    edit(folder, '[sources.experts]\nkind = "files"', '[sources.experts]\nkind = "mailbox"\naddress = "the desk"')

    status, _ = run(folder)
    assert "Wait for a reply from the desk." in status.steps
    while status.state == "waiting":
        world.answer_sheets(folder)
        answered |= {task: world.truth[task] for task in posted}
        status, _ = run(folder)
    assert status.certified
    assert status.sources.filter(source="experts")["labels"].item() == len(posted) == len(set(posted))
