"""The scripted model in each hosted provider's own format, errors included."""

import json

from tests.models.server import ModelServer


class Anthropic(ModelServer):
    model, key = "anthropic:claude-sonnet-5-5", "ANTHROPIC_API_KEY"
    turns = "messages"

    def variables(self):
        return {"ANTHROPIC_BASE_URL": self.root}

    @staticmethod
    def error(fault):
        status, kind, message = {
            "key": (401, "authentication_error", "invalid x-api-key"),
            "rate": (429, "rate_limit_error", "Too many requests"),
            "busy": (529, "overloaded_error", "Overloaded"),
            "credit": (402, "billing_error", "Your credit balance is too low"),
            "context": (400, "invalid_request_error", "prompt is too long: 210000 tokens > 200000 maximum"),
        }[fault]
        return status, {"type": "error", "error": {"type": kind, "message": message}}

    def reply(self, request, say):
        content = [{"type": "thinking", "thinking": "Hmm.", "signature": "c2lnbmVk"}]
        content += [{"type": "text", "text": say.text}] if say.text else []
        content += [
            {"type": "tool_use", "id": f"toolu_{len(self.requests)}", "name": name, "input": given}
            for name, given in say.calls
        ]
        stops = {"stop": "tool_use" if say.calls else "end_turn", "length": "max_tokens", "content_filter": "refusal"}
        usage = {
            "input_tokens": 10,
            "cache_creation_input_tokens": 30,
            "cache_read_input_tokens": 60,
            "output_tokens": 7,
        }
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": content,
            "stop_reason": stops[say.finish],
            "usage": usage,
        }


class OpenAI(ModelServer):
    """The Responses API."""

    model, key = "openai:gpt-6.1-sol", "OPENAI_API_KEY"
    turns = "input"

    def variables(self):
        return {"OPENAI_BASE_URL": self.url}

    @staticmethod
    def error(fault):
        status, kind, message = {
            "key": (401, "invalid_api_key", "Incorrect API key provided: dummy-key-123"),
            "rate": (429, "rate_limit_exceeded", "Rate limit reached"),
            "busy": (503, "server_error", "The engine is currently overloaded"),
            "credit": (429, "insufficient_quota", "You exceeded your current quota"),
            "context": (400, "context_length_exceeded", "Your input exceeds the context window of this model."),
        }[fault]
        return status, {"error": {"type": kind, "code": kind, "message": message}}

    def reply(self, request, say):
        number = len(self.requests)
        output = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "c2lnbmVk"}]
        if say.text:
            refusal = {"type": "refusal", "refusal": say.text}
            part = (
                refusal
                if say.finish == "content_filter"
                else {"type": "output_text", "text": say.text, "annotations": []}
            )
            output.append(
                {
                    "type": "message",
                    "id": f"msg_{number}",
                    "role": "assistant",
                    "status": "completed",
                    "content": [part],
                }
            )
        output += [
            {
                "type": "function_call",
                "id": f"fc_{number}",
                "call_id": f"call_{number}",
                "name": name,
                "arguments": json.dumps(given),
            }
            for name, given in say.calls
        ]
        cut = {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        usage = {
            "input_tokens": 100,
            "input_tokens_details": {"cached_tokens": 60},
            "output_tokens": 7,
            "output_tokens_details": {"reasoning_tokens": 3},
            "total_tokens": 107,
        }
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1,
            "model": request["model"],
            "output": output,
            "usage": usage,
            **(cut if say.finish == "length" else {"status": "completed"}),
        }


class Google(ModelServer):
    model, key = "google:gemini-3.8-flash", "GOOGLE_API_KEY"
    turns = "contents"

    def variables(self):
        return {"GOOGLE_GEMINI_BASE_URL": self.root}

    @staticmethod
    def error(fault):
        status, kind, message = {
            "key": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
            "rate": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted"),
            "busy": (503, "UNAVAILABLE", "The model is overloaded."),
            "credit": (400, "FAILED_PRECONDITION", "Please enable billing on your project."),
            "context": (
                400,
                "INVALID_ARGUMENT",
                "The input token count (2000000) exceeds the maximum number of tokens allowed (1048576).",
            ),
        }[fault]
        details = [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "API_KEY_INVALID"}] * (
            fault == "key"
        )
        return status, {"error": {"code": status, "status": kind, "message": message, "details": details}}

    def reply(self, request, say):
        parts = [{"text": say.text}] if say.text else []
        parts += [
            {"functionCall": {"name": name, "args": given}, "thoughtSignature": "c2lnbmVk"} for name, given in say.calls
        ]
        finish = {"stop": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}[say.finish]
        usage = {
            "promptTokenCount": 100,
            "cachedContentTokenCount": 60,
            "candidatesTokenCount": 4,
            "thoughtsTokenCount": 3,
            "totalTokenCount": 107,
        }
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": finish}],
            "usageMetadata": usage,
            "modelVersion": "gemini-3.8-flash",
        }
