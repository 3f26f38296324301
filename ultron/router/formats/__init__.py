"""The wire formats. Each module builds a request and reads replies, whole or streamed."""

from ultron.router.formats import anthropic, gemini, ollama, openai
from ultron.router.formats.base import Format

FORMATS: dict[str, Format] = {
    "anthropic": anthropic,
    "openai": openai,
    "gemini": gemini,
    "ollama": ollama,
}
