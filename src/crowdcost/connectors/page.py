"""`page`: people answer in a browser. `crowdcost label` serves what is sent here, and records each answer itself."""

from crowdcost.connectors.connector import Account, Connector, Request, Setup, SourceKeys

PAGE = "page"


class Page(Connector):
    def __init__(self, setup: Setup, keys: SourceKeys) -> None:
        """The ledger has all that the page needs."""

    def order(self, request: Request, account: Account) -> None:
        account.mark_sent(request)
