"""How sure a model is: by its log-probabilities or, where its server gives none, by its own word."""

from crowdcost.connectors.llm.completions import Completion
from crowdcost.connectors.llm.keys import LlmConfig
from crowdcost.connectors.llm.prompts import PromptBuilder
from crowdcost.connectors.llm.server import Server
from crowdcost.core.phrases import counted


class Confidences:
    """The job learns their worth on one scale, so the way is fixed once the source `has_given` one."""

    def __init__(self, server: Server, builder: PromptBuilder, config: LlmConfig) -> None:
        self._server, self._key, self._config = server, builder.confidence_key, config
        self.has_given = False
        self._has_said, self._news = False, list[str]()
        self._labels = self._lacking = 0

    def of(self, label: Completion) -> float | None:
        server = self._server
        confidence = label.stated_confidence(self._key) if server.asks_confidence else label.chance
        if self._config.keys.confidence and not self.has_given:
            if confidence is None:
                server.leave_out("logprobs")
            if server.asks_confidence and not self._has_said:
                self._has_said = True
                self._news.append(
                    f"{self._config.name} gives no log-probabilities, so it is asked to state its confidence."
                )
        self.has_given |= confidence is not None
        self._labels += 1
        self._lacking += confidence is None
        return confidence

    def news(self) -> list[str]:
        """What the user should hear at once."""
        news, self._news = self._news, []
        return news

    def summary(self) -> list[str]:
        """Of the labels since the last one. The very first may lack a confidence with no harm."""
        notices = []
        if self._config.keys.confidence and self._lacking > max(self._labels / 2, 1):
            advice = "" if self._server.asks_confidence else " With logprobs = false, it is asked to state one."
            notices.append(
                f"{self._config.name} gave no confidence for {self._lacking:,} of {counted(self._labels, 'label')}. "
                f"The job cannot tell which of those to doubt, so it will send more tasks to other sources.{advice}"
            )
        self._labels = self._lacking = 0
        return notices
