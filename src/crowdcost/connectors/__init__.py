"""Ways to reach a source. A new one is a `Connector` in a file here, and a line in this table.

- `connector` has the interface, and `calls` the further types for a source that is paid call by call.
- The connectors are `files`, `page`, `recorded`, `functions`, `llm` and `label_studio`.
- They share `display`, for what is shown of a task; `exports` and `reading_keys`, to read files of answers; and
  `access` and `http_replies`, to speak to servers.
- `embeddings` is no connector. It turns texts into vectors, on this machine or through `llm`'s client.
"""

from crowdcost.connectors.connector import Connector
from crowdcost.connectors.files import Files
from crowdcost.connectors.functions import FUNCTION, Function
from crowdcost.connectors.label_studio import STUDIO, LabelStudio
from crowdcost.connectors.llm import Llm
from crowdcost.connectors.page import PAGE, Page
from crowdcost.connectors.recorded import Recorded

CONNECTORS: dict[str, type[Connector]] = {
    "files": Files,
    PAGE: Page,
    "recorded": Recorded,
    "llm": Llm,
    STUDIO: LabelStudio,
    FUNCTION: Function,
}
