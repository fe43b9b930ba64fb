"""How models' servers say why a reply ended."""

from typing import Literal, TypeAlias

Ending: TypeAlias = Literal["finished", "cut_off", "refused", "broken"]

# Servers keep adding ways to stop early, so only these say that a reply is whole. Some give no word at all for that.
_FINISHED = ("", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed")
_CALLED_A_TOOL = ("tool_calls", "function_call", "tool_use")
_CUT_OFF = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_REFUSED = ("content_filter", "refusal", "safety", "prohibited_content", "sensitive", "guardrail_intervened")


def ending_of(word: str | None) -> Ending:
    word = (word or "").lower()
    if word in _FINISHED or word in _CALLED_A_TOOL:
        return "finished"
    if word in _CUT_OFF:
        return "cut_off"
    return "refused" if word.startswith(_REFUSED) else "broken"  # Gemini adds which filter it was.
