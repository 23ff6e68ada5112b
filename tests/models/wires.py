"""The scripted model in each hosted provider's own format, errors included."""

import json
import struct
import zlib

from tests.models.server import Http, ModelServer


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
            "model": request.get("model", "claude-sonnet-5-5"),  # Vertex has it in the path
            "content": content,
            "stop_reason": stops[say.finish],
            "usage": usage,
        }

    def chunks(self, reply):
        yield {
            "type": "message_start",
            "message": reply | {"content": [], "stop_reason": None, "usage": reply["usage"] | {"output_tokens": 1}},
        }
        for index, block in enumerate(reply["content"]):
            empty, deltas = {
                "thinking": (
                    {"thinking": "", "signature": ""},
                    {"thinking": block.get("thinking"), "signature": block.get("signature")},
                ),
                "text": ({"text": ""}, {"text": block.get("text")}),
                "tool_use": ({"input": {}}, {"partial_json": json.dumps(block.get("input"))}),
            }[block["type"]]
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            for name, value in deltas.items():
                kind = "input_json_delta" if name == "partial_json" else f"{name}_delta"
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, name: value}}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": {"stop_reason": reply["stop_reason"]}, "usage": reply["usage"]}
        yield {"type": "message_stop"}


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

    def chunks(self, reply):
        yield {
            "type": "response.created",
            "response": reply | {"output": [], "status": "in_progress", "usage": None, "incomplete_details": None},
        }
        for index, item in enumerate(reply["output"]):
            place = {"output_index": index, "item_id": item["id"], "content_index": 0}
            empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(item["type"], {})
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            if item["type"] == "function_call":
                yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"], **place}
            for part in item.get("content", ()):
                text = part.get("text") or part["refusal"]
                yield {"type": f"response.{part['type']}.delta", "delta": text, **place}
                yield {
                    "type": f"response.{part['type']}.done",
                    **place,
                    **{name: part[name] for name in ("text", "refusal") if name in part},
                }
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{reply['status']}", "response": reply}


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

    def chunks(self, reply):
        return [reply]


class Bedrock(ModelServer):
    """The ConverseStream API, for replies of text."""

    def streamed(self, reply):
        def message(kind, payload):
            names = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
            headers = b"".join(
                bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
                for name, value in names.items()
            )
            body = json.dumps(payload).encode()
            prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
            whole = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
            return whole + struct.pack(">I", zlib.crc32(whole))

        usage = {"inputTokens": 100, "outputTokens": 7, "totalTokens": 107}
        messages = [
            message("messageStart", {"role": "assistant"}),
            message("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": reply}}),
            message("contentBlockStop", {"contentBlockIndex": 0}),
            message("messageStop", {"stopReason": "end_turn"}),
            message("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
        ]
        return Http(200, b"".join(messages), {"Content-Type": "application/vnd.amazon.eventstream"})

    def reply(self, request, say):
        return say.text
