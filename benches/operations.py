"""CPU time for each request, against the number of operations in the document."""

import itertools
import json
import resource
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import campaign

SIZES = [50, 2_000]
FIELDS = {"title": {"type": "string"}, "size": {"type": "integer"}}


def document(operations: int) -> dict[str, Any]:
    """Five operations for each resource."""

    def content(schema: dict[str, Any]) -> dict[str, Any]:
        return {"content": {"application/json": {"schema": schema}}}

    def operation(status: int, reply: dict[str, Any] | None, takes_body: bool = False) -> dict[str, Any]:
        body = {"requestBody": {"required": True, **content({"type": "object", "required": ["title"], "properties": FIELDS})}}
        return {"responses": {str(status): content(reply) if reply else {}, "4XX": {}}, **(body if takes_body else {})}

    row = {"type": "object", "properties": {"id": {"type": "integer"}, **FIELDS}}
    key = [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}]
    paths: dict[str, Any] = {}
    for letters in itertools.islice(itertools.product("bdfgklmnprtvz", repeat=3), operations // 5):
        name = "o".join(letters) + "ots"
        paths[f"/{name}"] = {"get": operation(200, {"type": "array", "items": row}), "post": operation(201, row, True)}
        one = {"get": operation(200, row), "patch": operation(200, row, True), "delete": operation(204, None)}
        paths[f"/{name}/{{id}}"] = {"parameters": key, **one}
    return {"openapi": "3.0.3", "paths": paths}


class Tables(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1
    tables: dict[str, dict[str, dict[str, Any]]] = {}
    numbers = itertools.count(1)

    def fields(self) -> dict[str, Any] | None:
        try:
            body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))))
        except ValueError:
            return None
        is_valid = isinstance(body, dict) and isinstance(body.get("title"), str) and type(body.get("size", 0)) is int
        return {name: body[name] for name in FIELDS if name in body} if is_valid else None

    def answer(self) -> tuple[int, object]:
        fields, (name, *key) = self.fields(), self.path.strip("/").split("/")
        table = self.tables.setdefault(name, {})
        match self.command, key:
            case "POST", [] if name == "reset":
                self.tables.clear()
                return 204, None
            case "GET", []:
                return 200, list(table.values())
            case "POST", [] if fields:
                number = next(self.numbers)
                return 201, table.setdefault(str(number), {"id": number, **fields})
            case _, [row] if row not in table:
                return 404, {}
            case "GET", [row]:
                return 200, table[row]
            case "PATCH", [row] if fields:
                table[row].update(fields)
                return 200, table[row]
            case "DELETE", [row]:
                del table[row]
                return 204, None
        return 422, {}

    def do_GET(self) -> None:
        status, body = self.answer()
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cpu_time(binary: Path, requests: int) -> None:
    print("| command | " + " | ".join(f"{size:,} operations" for size in SIZES) + " |\n|---|" + "---:|" * len(SIZES))
    with ThreadingHTTPServer(("127.0.0.1", 0), Tables) as server, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = Path(folder) / "tlafuzz.toml"
        address = f"http://127.0.0.1:{server.server_port}"
        config.write_text(f'[target]\nbase_url = "{address}"\nopenapi = "api.json"\nreset = {{ request = "POST /reset" }}\n')
        for command in ["fuzz", "explore"]:
            cells = []
            for size in SIZES:
                config.with_name("api.json").write_text(json.dumps(document(size)))
                before = children_cpu_seconds()
                summary = campaign.run(binary, [command, "-c", config, "--seed", 1, "--max-requests", requests]).summary
                sent = summary["requests"] + summary["shrink_requests"]
                cells.append(f"{(children_cpu_seconds() - before) / sent * 1000:.2f} ms")
            print(f"| `{command}` | " + " | ".join(cells) + " |")
        server.shutdown()
