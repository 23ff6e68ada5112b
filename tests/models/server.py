"""A scripted model on loopback. It speaks Chat Completions; `wires.py` has the other providers' formats.

    with ModelServer(code(COUNTER), "Done.") as server:
        gatewright.run(harness, model="m", base_url=server.url)
    assert len(server.requests) == 2

Each step answers one request. A step is text, a `Say`, an `Http`, or a function from the request to one of these.
After the last step, `then` answers every request; by default, with an error that is not retried.
"""

import json
import os
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Say:
    text: str | None = None
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    finish: str = "stop"
    """Or `length`, or `content_filter`."""
    counted: bool = True


@dataclass
class Http:
    status: int
    body: object = "failed"
    headers: dict = field(default_factory=lambda: {"Retry-After": "0"})


def events(*chunks):
    """A response of server-sent events."""
    lines = (
        f"data: {chunk}"
        if isinstance(chunk, str)
        else (f"event: {chunk['type']}\n" if "type" in chunk else "") + f"data: {json.dumps(chunk)}"
        for chunk in chunks
    )
    return Http(200, "".join(f"{line}\n\n" for line in lines).encode(), {"Content-Type": "text/event-stream"})


def code(text, info="systemverilog"):
    return f"```{info}\n{text}```"


def call(tool, **arguments):
    return Say(calls=[(tool, arguments)])


def said(request):
    """All the text of a request."""
    return "\n".join(message.get("content") or "" for message in request["messages"])


def last(request):
    """The text that a request adds to its conversation."""
    roles = [message["role"] for message in request["messages"]]
    start = max(index for index, role in enumerate(roles) if role in ("assistant", "system"))
    return said({"messages": request["messages"][start + 1 :]})


class ModelServer:
    """Counts four characters a token, and the longest prefix shared with an earlier request as cached."""

    def __init__(self, *steps, then=None):
        self.steps, self.then = list(steps), then or Http(400, "the script has ended")
        self.requests, self.headers, self.paths = [], [], []
        self._lock, self._prompts = threading.Lock(), []
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                answer = owner._answer(
                    request, {name.lower(): value for name, value in self.headers.items()}, self.path
                )
                body = {"error": {"message": answer.body}} if isinstance(answer.body, str) else answer.body
                data = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(answer.status)
                for name, value in {
                    "Content-Type": "application/json",
                    "Content-Length": len(data),
                    **answer.headers,
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self._server.request_queue_size = 128
        self._server.handle_error = lambda *_: None  # a client that gave up
        self._server.server_bind()
        self._server.server_activate()
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request, headers, path):
        with self._lock:
            self.requests.append(request)
            self.headers.append(headers)
            self.paths.append(path)
            step = self.steps.pop(0) if self.steps else self.then
        step = step(request) if callable(step) else step
        step = Say(step) if isinstance(step, str) else step
        if isinstance(step, Http):
            return step
        reply = self.reply(request, step)
        return self.streamed(reply) if request.get("stream") or "stream" in path.lower() else Http(200, reply, {})

    def streamed(self, reply):
        return events(*self.chunks(reply))

    def chunks(self, reply):
        """A reply in the pieces that the provider would stream."""
        (choice,) = reply["choices"]
        text, deltas = choice["message"]["content"] or "", [{"role": "assistant"}]
        deltas += [{"content": text[start : start + 200]} for start in range(0, len(text), 200)]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            name, arguments = call["function"]["name"], call["function"]["arguments"]
            deltas.append(
                {"tool_calls": [call | {"index": index, "function": {"name": name, "arguments": arguments[:3]}}]}
            )
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": arguments[3:]}}]})
        head = {"id": reply["id"], "object": "chat.completion.chunk", "created": 1, "model": reply["model"]}
        return [
            *(head | {"choices": [{"index": 0, "delta": delta}]} for delta in deltas),
            head | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
            head | {"choices": [], "usage": reply.get("usage")},
            "[DONE]",
        ]

    def reply(self, request, say):
        """The body that carries a `Say`."""
        calls = [
            {
                "id": f"call_{len(self.requests)}_{index}",
                "type": "function",
                "function": {"name": name, "arguments": given if isinstance(given, str) else json.dumps(given)},
            }
            for index, (name, given) in enumerate(say.calls)
        ]
        message = {"role": "assistant", "content": say.text, **({"tool_calls": calls} if calls else {})}
        prompt = json.dumps([request.get("tools"), request["messages"]])
        with self._lock:
            cached = max((len(os.path.commonprefix([prompt, each])) for each in self._prompts), default=0)  # noqa: RUF071
            self._prompts.append(prompt)
        read, written = len(prompt) // 4, len(json.dumps(message)) // 4
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": cached // 4},
        }
        finish = "tool_calls" if calls and say.finish == "stop" else say.finish
        return {
            "id": "scripted",
            "object": "chat.completion",
            "created": 1,
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            **({"usage": usage} if say.counted else {}),
        }
