"""A provider's model, from its `provider:name`."""

import os

from pydantic_ai.exceptions import UserError
from pydantic_ai.models import Model, infer_model

from ..tools import InputError, redact


def hosted_model(name: str) -> Model:
    """A new one each time, since its connections belong to one event loop."""
    provider, _, model = name.partition(":")
    try:
        if provider == "vertex":
            return _claude_on_vertex(model) if model.startswith("claude") else infer_model(f"google-cloud:{model}")
        return infer_model(name)
    except ImportError as error:
        advice = 'Install Gatewright with its extra: pip install ".[bedrock]"' if "bedrock" in provider else error
        raise InputError(f"--model {name}: {advice}") from None
    except (UserError, ValueError) as error:
        raise InputError(redact(f"--model {name}: {error}")) from None


def _claude_on_vertex(model: str) -> Model:
    from anthropic import AsyncAnthropicVertex
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    if not (os.environ.get("ANTHROPIC_VERTEX_PROJECT_ID") and os.environ.get("CLOUD_ML_REGION")):
        raise InputError(f"--model vertex:{model} needs ANTHROPIC_VERTEX_PROJECT_ID and CLOUD_ML_REGION.")
    return AnthropicModel(model, provider=AnthropicProvider(anthropic_client=AsyncAnthropicVertex()))
