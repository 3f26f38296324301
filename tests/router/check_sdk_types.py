"""Check the router's requests and the mock's replies against the providers' own SDK types.

The SDKs are no dependency of ULTRON, so they get an environment of their own:

    python -m venv /tmp/sdks && /tmp/sdks/bin/pip install anthropic openai groq google-genai ollama
    ULTRON_TEST_SDK_PYTHON=/tmp/sdks/bin/python pytest tests/router -k sdk

The test pipes in a JSON list of {provider, request, replies, stream}.
"""

import json
import sys
from typing import get_type_hints

import anthropic.types as claude
import groq.types.chat as groq
import ollama._types as ollama
import openai.types.chat as openai
from google.genai import types as gemini
from pydantic import TypeAdapter


def check_parameters(kind, body):
    """Typed dicts ignore unknown keys and check iterables lazily; this does neither."""
    assert body.keys() <= get_type_hints(kind).keys(), body.keys() - get_type_hints(kind).keys()
    adapter = TypeAdapter(kind)
    assert list(adapter.validate_python(body)["messages"]) == body["messages"]


def check(provider, request, replies, stream):
    if provider == "anthropic":
        kinds = claude.message_create_params
        parameters = (kinds.MessageCreateParamsNonStreaming, kinds.MessageCreateParamsStreaming)
        check_parameters(parameters[stream], request)
        reply = claude.RawMessageStreamEvent if stream else claude.Message
    elif provider == "openai":
        kinds = openai.completion_create_params
        parameters = (
            kinds.CompletionCreateParamsNonStreaming,
            kinds.CompletionCreateParamsStreaming,
        )
        check_parameters(parameters[stream], request)
        reply = openai.ChatCompletionChunk if stream else openai.ChatCompletion
    elif provider == "groq":
        request.pop("stream_options", None)  # its chunk type documents this; its request omits it
        check_parameters(groq.CompletionCreateParams, request)
        reply = groq.ChatCompletionChunk if stream else groq.ChatCompletion
    elif provider == "gemini":
        for content in [*request.pop("contents"), request.pop("systemInstruction")]:
            gemini.Content.model_validate(content)
        gemini.GenerationConfig.model_validate(request.pop("generationConfig"))
        assert not request
        reply = gemini.GenerateContentResponse
    else:
        ollama.ChatRequest.model_validate(request)
        reply = ollama.ChatResponse
    for document in replies:
        TypeAdapter(reply).validate_python(document)


if __name__ == "__main__":
    for case in json.load(sys.stdin):
        check(**case)
